"""The sections of a session's report that say what was acquired."""

from itertools import cycle

import numpy as np

from tomobench.analysis.images import Images
from tomobench.app.report.page import Block, Picture, Section, Table
from tomobench.app.report.plots import COLOURS, new_figure, show_image
from tomobench.core.arrays import Floats
from tomobench.core.session import FrameKind, Series, Session, session_info
from tomobench.core.units import counted, dose_text

_PICTURES_ACROSS, _PICTURE_ROWS, _PICTURE_PIXELS = 4, 3, 512
_MOST_CURVES = len(COLOURS)


def acquisition_section(session: Session) -> Section:
    facts, header = session_info(session), session.header
    rows = [
        (
            name,
            one["phantom"] or "not stated",
            _angles_text(session.series[name].layout.angles_deg),
            f"{one['realizations']} of {one['planned_realizations']}",
            _technique_text(session.series[name]),
            f"{one['darks']}, {one['flats']}",
        )
        for name, one in facts["series"].items()
    ]
    geometry = header.geometry
    sentences = [
        f"The session began on {header.created[:16].replace('T', ' at ')}, and is "
        + ("complete." if session.complete else f"not complete. {facts['stopped_because'] or ''}"),
        f"Frames are {header.frame_shape[0]} x {header.frame_shape[1]} pixels"
        + (f" of {header.pitch_mm:g} mm." if header.pitch_mm else "."),
        geometry
        and f"The source is {geometry['sad_mm']:g} mm from the axis and {geometry['sdd_mm']:g} mm from the panel.",
        header.simulated and f"The seed is {header.seed}.",
        facts["stopped_early_because"] and f"It stopped early. {facts['stopped_early_because']}",
        facts["resumes"] and f"It was resumed {counted(facts['resumes'], 'time')}.",
        facts["rejected_frames"] and f"Left out: {counted(facts['rejected_frames'], 'frame')} that failed a check.",
        facts["set_aside_frames"] and f"Left out: {counted(facts['set_aside_frames'], 'frame')} of interrupted stirs.",
        header.declared and f"Declared by a person, not measured: {', '.join(header.declared)}.",
        header.replay_of and "It is a replay of another session, not a new measurement.",
    ]
    blocks: list[Block] = [
        " ".join(sentence for sentence in sentences if sentence),
        Table(("Series", "Phantom", "Angles (degrees)", "Realizations", "Technique", "Darks, flats"), rows),
    ]
    if facts["devices"]:
        blocks.append(Table(("Device", "Identity"), list(facts["devices"].items())))
    if faults := session.events("fault"):
        listed = [(fault["step"], fault["reason"]) for fault in faults[:20]]
        blocks.append(Table(("Step", "Fault"), listed, f"{counted(len(faults), 'fault')} during the run."))
    return Section("What was acquired", blocks)


def projections_section(series: dict[str, Images]) -> Section:
    """The ends and the middle of each series' first realization."""
    views = [
        (images, int(view))
        for images in series.values()
        for view in np.unique(np.linspace(0, images.shape[1] - 1, 3).round())
    ]
    views = views[:: -(-len(views) // (_PICTURES_ACROSS * _PICTURE_ROWS)) or 1]
    if not views:
        return Section("Projections", [])
    rows = -(-len(views) // _PICTURES_ACROSS)
    figure, panels = new_figure(rows, _PICTURES_ACROSS, height_in=2.45 * rows)
    for axes in panels:
        axes.set_axis_off()
    for axes, (images, view) in zip(panels, views, strict=False):
        stride = -(-max(images.shape[2:]) // _PICTURE_PIXELS)
        image = images.read(0, view)[::stride, ::stride]
        angle = "" if images.angles_deg is None else f", {round(images.angles_deg[view], 1) + 0:g}\N{DEGREE SIGN}"
        darkest, brightest = np.percentile(image, (0.5, 99.5))
        show_image(axes, image, images.name + angle, vmin=darkest, vmax=brightest)
    caption = "The first realization, corrected, as -ln(transmission). Each picture has its own grey scale."
    return Section("Projections", [Picture(figure, caption)])


def dose_section(session: Session) -> Section:
    totals = {
        name: series.rows["air_kerma_ugy"][series.projections].sum(axis=1)
        for name, series in session.series.items()
        if series.air_kerma_per_realization_ugy > 0
    }
    if not totals:
        return Section("Delivered dose", [])
    rows = [(name, *_dose_cells(session.series[name].layout.air_kerma_ugy, kerma)) for name, kerma in totals.items()]
    header = ("Series", "Asked for", "Delivered", "Difference", "Spread")
    blocks: list[Block] = [
        Table(header, rows, "Air kerma at the phantom's entrance, for all the views of one realization.")
    ]
    if repeated := [name for name, kerma in totals.items() if len(kerma) > 1][:_MOST_CURVES]:
        figure, (axes,) = new_figure(height_in=2.8)
        for name, colour in zip(repeated, cycle(COLOURS)):
            target_ugy = session.series[name].layout.air_kerma_ugy or totals[name].mean()
            axes.plot(
                np.arange(len(totals[name])) + 1, 100 * (totals[name] / target_ugy - 1), ".-", color=colour, label=name
            )
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(xlabel="Realization", ylabel="Off target (%)")
        axes.locator_params(axis="x", integer=True)
        figure.legend(loc="outside right upper", frameon=False)
        blocks.append(
            Picture(figure, "The probe's reading for each realization, against the dose asked for (or its mean).")
        )
    if (facts := session_info(session))["exposures"]:
        blocks.append(
            f"With warm-up, calibration, flats and any lost frames, the tube made {facts['exposures']} exposures, "
            f"{dose_text(facts['total_air_kerma_ugy'])} in all."
        )
    return Section("Delivered dose", blocks)


def _dose_cells(target_ugy: float | None, kerma_ugy: Floats) -> tuple[str, ...]:
    mean_ugy = float(kerma_ugy.mean())
    spread = f"{kerma_ugy.std(ddof=1) / mean_ugy:.2%}" if len(kerma_ugy) > 1 else ""
    if target_ugy is None:
        return "not by air kerma", dose_text(mean_ugy), "", spread
    return dose_text(target_ugy), dose_text(mean_ugy), f"{mean_ugy / target_ugy - 1:+.2%}", spread


def _angles_text(angles_deg: tuple[float, ...]) -> str:
    if len(angles_deg) <= 5:
        return ", ".join(f"{angle:g}" for angle in angles_deg)
    return f"{len(angles_deg)} from {angles_deg[0]:.4g} to {angles_deg[-1]:.4g}"


def _technique_text(series: Series) -> str:
    rows = series.rows[series.slots(FrameKind.PROJECTION)]
    units = {"kv": "kV", "ma": "mA", "exposure_ms": "ms"}
    known = [key for key in units if len(rows) and np.isfinite(rows[key]).all()]
    return ", ".join(f"{rows[key].mean():.4g} {units[key]}" for key in known) or "not stated"
