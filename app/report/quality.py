"""Plots of the NPS, the MTF and the DQE."""

import numpy as np
from matplotlib.figure import Figure

from tomobench.analysis.quality import NoiseSpectrum, PowerLaw, TransferFunction
from tomobench.app.report.plots import COLOURS, new_figure
from tomobench.studies.detector_qc import DetectorQuality

_FREQUENCY = "Frequency (cycles/mm)"
_WIDE_RANGE = 100  # a spectrum that spans more is drawn on log axes


def nps_figure(spectrum: NoiseSpectrum, law: PowerLaw | None, axial: dict[str, int]) -> Figure:
    """The spectrum (of axial slices, for a volume), and its profiles: radial and along each of the `axial` axes."""
    figure, (picture, profiles) = new_figure(1, 2, width_in=10, height_in=4)
    radial = spectrum.radial()
    steep = radial.nps.max() > _WIDE_RANGE * radial.nps.min() > 0
    plane = spectrum if spectrum.nps.ndim == 2 else spectrum.of_slices(0)
    nyquist = 0.5 / spectrum.spacing_mm
    drawn = picture.imshow(
        np.fft.fftshift(plane.nps), norm="log" if steep else None, origin="lower", extent=(-nyquist, nyquist) * 2
    )
    figure.colorbar(drawn, label="value² mm²")
    picture.set(title="NPS" if plane is spectrum else "NPS of axial slices", xlabel=_FREQUENCY, ylabel=_FREQUENCY)
    picture.grid(visible=False)

    for colour, (name, axis) in zip(COLOURS[1:], axial.items(), strict=False):
        along = spectrum.axial(axis)
        profiles.plot(along.frequency_per_mm, along.nps, color=colour, linewidth=0.8, label=name)
    band = radial.nps - 2 * radial.standard_error, radial.nps + 2 * radial.standard_error
    profiles.fill_between(radial.frequency_per_mm, *band, color=COLOURS[0], alpha=0.25, linewidth=0)
    profiles.plot(radial.frequency_per_mm, radial.nps, color=COLOURS[0], label="radial, ± 2 standard errors")
    if steep:
        profiles.set(xscale="log", yscale="log")
    else:
        profiles.set(xlim=(0, nyquist), ylim=(0, None))
    if steep and law:
        ends = np.array(law.band_per_mm)
        profiles.plot(ends, law.kappa / ends**law.beta, "k--", label=f"β = {law.beta:.2f}")
    profiles.set(xlabel=_FREQUENCY, ylabel=f"NPS (value² mm{'²³'[spectrum.nps.ndim - 2]})")
    profiles.legend()
    return figure


def mtf_figure(transfer: TransferFunction) -> Figure:
    figure, (spread, curve) = new_figure(1, 2)
    distance_mm = transfer.profile.distance * transfer.pitch_mm
    near = np.abs(distance_mm) < np.fmax(2 / transfer.frequency_at(0.5), 10 * transfer.pitch_mm)
    spread.plot(distance_mm[near], transfer.profile.value[near])
    spread.set(title=transfer.target.capitalize(), xlabel="Distance (mm)", ylabel="Profile")
    spread.title.set_fontsize(10)
    curve.plot(transfer.frequency_per_mm, transfer.mtf, label=transfer.direction)
    curve.axvline(transfer.nyquist_per_mm, color="grey", linestyle=":", label="Nyquist frequency")
    curve.set(xlabel=_FREQUENCY, ylabel="MTF", xlim=(0, None), ylim=(0, None))
    curve.legend()
    return figure


def dqe_figure(quality: DetectorQuality) -> Figure:
    """The measurements, with two standard errors, and the fitted model."""
    figure, panels = new_figure(1, 3, width_in=11)
    measured, model = quality.efficiency, quality.fit.model
    dense, error = np.linspace(0, 0.5 / model.panel.frame_pitch_mm, 100), 2 * measured.relative_error
    curves = (
        ("MTF", measured.mtf, None, model.mtf),
        ("NNPS (mm²)", measured.nnps_mm2, measured.nnps_mm2 * error, model.nnps),
        ("DQE", measured.dqe, measured.dqe * error, model.dqe),
    )
    for panel, (name, values, bars, predict) in zip(panels, curves, strict=True):
        panel.errorbar(measured.frequency_per_mm, values, bars, fmt="o", markersize=3, label="measured")
        panel.plot(dense, predict(dense), label="fitted model")
        panel.set(xlabel=_FREQUENCY, ylabel=name, xlim=(0, None), ylim=(0, None))
    panels[0].legend()
    panels[1].set_title(f"{quality.kv:g} kV, {quality.spectrum.air_kerma_ugy:.3g} µGy at the panel")
    return figure
