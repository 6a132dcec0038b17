"""Speed of the simulator's physics, and its accuracy at sizes too large for the tests."""

import itertools
import time

import numpy as np
from harness import best_time_s
from scipy.spatial import KDTree

from tomobench.app.terminal import text_table
from tomobench.core.apparatus import Apparatus
from tomobench.core.geometry import Crop
from tomobench.core.phantom import load_phantom
from tomobench.core.physics import panel_model, tube_spectrum
from tomobench.simulators.chain import Illumination, ImagingChain, PanelFlaws
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Projector

PARK = Apparatus(
    geometry={"sad_mm": 1090, "sdd_mm": 1230},
    panel={"rows": 1536, "columns": 2048, "pitch_mm": 0.195, "electrons_per_count": 500},
)
GANG = Apparatus(
    geometry={"sad_mm": 935, "sdd_mm": 1440},
    beam={"anode_angle_deg": 14, "filters_mm": {"Al": 1.53, "Cu": 0.1}},
    panel={
        "rows": 1024, "columns": 1024, "pitch_mm": 0.4, "binning": 2, "csi_g_cm2": 0.25, "fill_factor": 0.8,
        "blur_mm2": 0.7, "additive_noise_electrons": 5000, "electrons_per_count": 250,
    },
)  # fmt: skip
CROP = Crop(rows=370, columns=370).window(PARK.panel.frame_shape)
RNG = np.random.default_rng(0)


def packings(name, count):
    phantom = load_phantom(name)
    seconds, overlaps_mm = [], []
    for _ in range(count):
        start = time.perf_counter()
        stir = arrange(phantom, RNG)
        seconds.append(time.perf_counter() - start)
        pairs = KDTree(stir.centres_mm).query_pairs(stir.diameters_mm.max(), output_type="ndarray").T
        apart_mm = np.linalg.norm(stir.centres_mm[pairs[0]] - stir.centres_mm[pairs[1]], axis=1)
        overlaps_mm.append((stir.diameters_mm[pairs].mean(axis=0) - apart_mm).max())
    summary = f"median {1e3 * np.median(seconds):.0f} ms, slowest {1e3 * max(seconds):.0f} ms"
    return stir, (f"pack {name}, {count} times", f"{summary}, worst overlap {max(overlaps_mm):.4f} mm")


def frame_times(name, apparatus, window, stir, kv, kerma_ugy):
    chain, angles = ImagingChain(apparatus, PanelFlaws(), seed=0, window=window), itertools.count(0, 0.45)

    def time_ms(lights):
        return 1e3 * best_time_s(lambda: chain.read_out(lights(), integration_s=0.5, age_s=0, rng=RNG), repeats=10)

    view_ms = time_ms(lambda: [Illumination(stir, next(angles), kv, kerma_ugy)])
    flat_ms = time_ms(lambda: [Illumination(None, 0, kv, kerma_ugy)])
    return name, f"new view {view_ms:.1f} ms, flat {flat_ms:.1f} ms, dark {time_ms(list):.1f} ms"


def noise_against_the_model():
    projector, light = Projector(PARK, window=CROP), Illumination(None, 0, 40, 30)
    taper = np.outer(*[np.hanning(370)] * 2)
    flats = (np.expm1(-projector.line_integrals(light, rng=RNG)) for _ in range(400))
    nnps = sum(np.abs(np.fft.fft2(taper * flat)) ** 2 for flat in flats) / 400 * 0.195**2 / (taper**2).sum()
    model = panel_model(PARK.panel, tube_spectrum(PARK.beam, 40, distance_mm=1230).with_kerma(30 / 1.23**2))
    u, v = np.meshgrid(*[np.fft.fftfreq(370, 0.195)] * 2)
    ratio, band = nnps / model.nnps(u, v), (np.hypot(u, v) / 0.5).astype(int)
    return "NNPS of flats over the model, by 0.5/mm", " ".join(f"{ratio[band == i].mean():.3f}" for i in range(6))


def clutter_power_law(share):
    """Of the clutter's spheres, with no embedded object, from their transforms under a taper that hides the box.

    The walls hold spheres off, so the middle is packed more densely than the whole. Acrylic attenuates 0.0222 /mm.
    """
    phantom = load_phantom("gang2011-clutter")
    spheres = tuple(one.model_copy(update={"count": round(share * one.count)}) for one in phantom.spheres)
    stir = arrange(phantom.model_copy(update={"spheres": spheres, "objects": ()}), RNG)
    inside_mm = np.array(phantom.container.inside_mm)
    taper = np.prod(np.cos(np.pi * stir.centres_mm / inside_mm) ** 2, axis=1)
    frequencies, power = np.geomspace(0.05, 0.5, 40), []
    for frequency in frequencies:
        x = np.pi * stir.diameters_mm * frequency
        amplitudes = 0.0222 * taper * np.pi / 2 * stir.diameters_mm**3 * (np.sin(x) - x * np.cos(x)) / x**3
        directions = RNG.normal(size=(3, 40))
        phases = 2 * np.pi * frequency * stir.centres_mm @ (directions / np.linalg.norm(directions, axis=0))
        power.append(np.mean(np.abs(amplitudes @ np.exp(1j * phases)) ** 2) / np.prod(3 / 8 * inside_mm))
    slope, intercept = np.polyfit(np.log(frequencies), np.log(power), 1)
    packing = np.sum(taper**2 * np.pi / 6 * stir.diameters_mm**3) / np.prod(3 / 8 * inside_mm)
    return (
        f"clutter packed to {packing:.2f} in the middle, 0.05 to 0.5/mm",
        f"beta {-slope:.2f}, kappa {np.exp(intercept):.2g}",
    )


def main():
    arrange(load_phantom("park2010-variable"), RNG)  # compiles
    park, park_row = packings("park2010-variable", 100)
    clutter, clutter_row = packings("gang2011-clutter", 3)
    rows = [
        park_row,
        clutter_row,
        frame_times("370 x 370 of park2010-variable", PARK, CROP, park, 40, 328),
        frame_times("2048 x 1536 of park2010-variable", PARK, None, park, 40, 328),
        frame_times("512 x 512 of gang2011-clutter", GANG, None, clutter, 120, 8.9),
        noise_against_the_model(),
        clutter_power_law(0.875),
        clutter_power_law(1.0),
    ]
    print(text_table(["What (on one core)", "Result"], rows))


if __name__ == "__main__":
    main()
