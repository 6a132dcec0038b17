"""The cascaded model against acquisition through the drivers and FDK, in absolute units. It takes a few minutes."""

import tempfile
from pathlib import Path

import numpy as np

from tomobench.analysis.reconstruction import Grid, Scan, fdk
from tomobench.app.terminal import progress_bar, text_table
from tomobench.core.geometry import Crop
from tomobench.protocols.loading import load_protocol
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector
from tomobench.studies.gang2011 import PhantomInBeam, compare_clutter, compare_noise
from tomobench.studies.gang2011.study import acquire, repeated_scans

REPEATS = 24
CYLINDER = Crop(rows=440, columns=200)


def simulated_signal(images):
    """The middle sphere on one side, without noise: the simulator's polychromatic views with it, less those without."""
    seen, crop = PhantomInBeam(images), Crop(rows=80, columns=200)
    shape, rng = seen.apparatus.panel.frame_shape, np.random.default_rng(0)
    sphere = seen.phantom.labelled("uniform")
    centre_mm = sphere.centres_mm[3]
    # Moved out of view, not removed, so that both phantoms get the same fit of beam hardening.
    places = (sphere.model_copy(update={"centres_mm": (at,), "absent_label": None}) for at in (centre_mm, (0, 0, 100)))
    phantoms = [arrange(seen.phantom.model_copy(update={"objects": (one,)}), rng) for one in places]
    projector = Projector(seen.apparatus, window=crop.window(shape))

    def view(index):
        present, absent = (
            projector.line_integrals(Illumination(one, float(seen.angles_deg[index]), images.kv, 1)) for one in phantoms
        )
        return present - absent

    geometry = seen.apparatus.frame_geometry.of_window(crop.window(shape), shape)
    scan = Scan(view, (crop.rows, crop.columns), seen.angles_deg, geometry)
    return fdk(scan, [Grid((48, 1, 48), 0.52, centre_mm)], extend_truncated=False)[0][:, 0]


def cells(one):
    ratio = one.ratio
    figures = (
        f"{one.predicted:.2f}",
        f"{one.measured.value:.2f}",
        "{:.3f} ({:.3f}-{:.3f})".format(ratio.value, *ratio.ci),
    )
    return f"{one.arc_deg:g}", one.views, *figures


def main():
    paper = load_protocol("gang2011-views")
    uniform = paper.model_copy(update={"series": repeated_scans(REPEATS), "crop": CYLINDER, "phantom": "uniform"})
    plans = {name: plan for name, plan in paper.series.items() if plan.arc_deg in (40, 200, 320, 360)}
    cluttered = paper.model_copy(update={"series": plans, "uniform_repeats": 0})
    header = ["Arc", "Views", "Predicted", "Measured", "Ratio (95%)"]
    with tempfile.TemporaryDirectory() as folder, progress_bar() as progress:
        series, _ = acquire(uniform, Path(folder) / "uniform", progress=progress)
        found = [compare_noise(images, signal=simulated_signal(images)) for images in series.values()]
        rows = [(*cells(one), f"{one.nps_ratios.min():.3f}-{one.nps_ratios.max():.3f}") for one in found]
        print("Task 1, NPW, on the uniform cylinder", text_table([*header, "3D NPS ratio, 12 bands"], rows), sep="\n")

        series, arrangement = acquire(cluttered, Path(folder) / "clutter", progress=progress)
        clutter = PhantomInBeam(series["views-360"]).clutter(arrangement)
        found = [compare_clutter(images, clutter) for images in series.values()]
        rows = [(*cells(one), f"{one.measured.value / one.predicted_on_axis:.3f}") for one in found]
        print("\nTask 3, NPWE, in clutter", text_table([*header, "Ratio to the on-axis model"], rows), sep="\n")


if __name__ == "__main__":
    main()
