"""A panel's DQE and model from a `detector-qc` session, and saving that model into a bench file."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.images import Images
from tomobench.analysis.quality import Efficiency, PanelFit, detective_quantum_efficiency, edge_mtf, fit_panel
from tomobench.analysis.quality.sampling import mean_image
from tomobench.analysis.sessions import session_images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.physics import Spectrum, tube_spectrum
from tomobench.core.progress import Progress, silent
from tomobench.core.session import FrameKind, Series, open_session

_MOST_MISFIT = 0.1
_ASSUMED_KEYS = ("pitch_mm", "fill_factor", "electrons_per_kev", "csi_density_g_cm3")


@dataclass(frozen=True)
class DetectorQuality:
    efficiency: Efficiency
    fit: PanelFit
    kv: float
    spectrum: Spectrum
    """At the panel, in one flood."""
    simulated: bool
    notes: tuple[str, ...]


def measure_detector(
    session: str | Path, *, flood: str | None = None, edge: str | None = None, progress: Progress = silent
) -> DetectorQuality:
    """MTF, NNPS, NEQ, DQE and the fitted panel model.

    `flood` and `edge` name the two series. By default they are the one with no phantom and the one with the edge.
    """
    opened = open_session(session)
    found = session_images(opened)
    floods, edges = _pick(found, flood, "none", "--flood"), _pick(found, edge, "edge", "--edge")
    apparatus = floods.apparatus
    if apparatus is None or floods.kv is None or floods.air_kerma_ugy is None or not floods.from_counts:
        raise InputError(
            f"{session} does not record its bench, kV and air kerma, which a DQE needs. Run the detector-qc "
            "protocol, or use tomobench mtf and tomobench nps."
        )
    if floods.shape[0] < 2:
        raise InputError(f"Series {floods.name} has one realization. The noise needs repeats; 16 or more are usual.")
    mounting = apparatus.geometry
    kerma_ugy = floods.air_kerma_ugy / floods.shape[1] * (mounting.source_to_entrance_mm / mounting.sdd_mm) ** 2
    spectrum = tube_spectrum(apparatus.beam, floods.kv, distance_mm=mounting.sdd_mm).with_kerma(kerma_ugy)
    efficiency = detective_quantum_efficiency(
        floods, edge_mtf(edges), photons_per_mm2=spectrum.fluence_per_mm2, progress=progress
    )
    signal_counts, dark_noise_counts = _levels(opened.series[floods.name])
    fit = fit_panel(
        efficiency, apparatus.panel, spectrum, signal_counts=signal_counts, dark_noise_counts=dark_noise_counts
    )

    notes = []
    if "probe" in opened.header.declared:
        notes.append("The air kerma was declared, not measured, and the DQE is only as right as it is.")
    if edges.kv != floods.kv:
        notes.append(f"The edge was imaged at {edges.kv:g} kV and the floods at {floods.kv:g} kV.")
    if np.median(efficiency.dqe[:3]) > 1:
        notes.append("A DQE above 1 is impossible. Check the probe's calibration and distance, and [beam].")
    return DetectorQuality(efficiency, fit, floods.kv, spectrum, floods.simulated, tuple(notes))


def save_panel(quality: DetectorQuality, bench_file: str | Path) -> None:
    """Put the fitted values in the file's `[panel]`, and leave the rest of it as written."""
    import tomlkit

    path, fit = Path(bench_file), quality.fit
    misfit = max(fit.mtf_misfit, fit.nnps_misfit)
    if misfit > _MOST_MISFIT:
        raise InputError(
            f"The panel model misses the measurement by {misfit:.0%}, so it was not saved. Check the bench's "
            "pitch, binning and [beam], and the probe."
        )
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. Name the bench file that was measured. To adapt a bundled bench, first write a "
            'file with one line such as: base = "sim-park2010"'
        )
    panel = load_bench(path.absolute()).panel
    if any(getattr(panel, key) != getattr(fit.model.panel, key) for key in _ASSUMED_KEYS):
        raise InputError(
            f"{path} differs from the session's panel in one of {', '.join(_ASSUMED_KEYS)}, so the fit does not "
            "apply to it. Name the file of the bench that was measured."
        )
    text = path.read_bytes().decode("utf-8-sig")
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table = document.setdefault(_as_written(document, "panel"), tomlkit.table())
    for key, value in fit.values.items():
        table[_as_written(table, key)] = value
    path = path.resolve()
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(tomlkit.dumps(document), encoding="utf-8", newline="\r\n" if "\r\n" in text else "\n")
    partial.replace(path)


def _pick(found: dict[str, Images], name: str | None, phantom: str, option: str) -> Images:
    fitting = [one for one in found.values() if (one.name == name if name else one.phantom == phantom)]
    if len(fitting) != 1:
        wanted = f"named {name}" if name else f'with the phantom "{phantom}"'
        raise InputError(
            f"The session has {len(fitting)} series {wanted}, and a DQE needs one. Run the detector-qc protocol, or "
            f"pick one with {option}: {', '.join(found)}."
        )
    return fitting[0]


def _levels(series: Series) -> tuple[float, float]:
    """The mean of the floods over dark, and the darks' noise, in counts."""
    darks, floods = series.slots(FrameKind.DARK), series.projections.ravel()
    if len(darks) < 2:
        raise InputError(f"Series {series.layout.name} needs two or more darks, to show the electronic noise.")

    def counts(slot: int) -> Floats:
        return series.read(slot).astype(np.float32)

    dark = mean_image(lambda index: counts(darks[index]), len(darks))
    flood = mean_image(lambda index: counts(floods[index]), len(floods))
    variances = [np.var(counts(first) - counts(second)) / 2 for first, second in itertools.pairwise(darks)]
    return float(np.median(flood - dark)), float(np.sqrt(np.median(variances)))


def _as_written(table: Mapping[str, object], key: str) -> str:
    return next((name for name in table if name.lower().replace("-", "_") == key), key)
