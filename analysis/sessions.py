"""A session's series as corrected images."""

import math
from collections.abc import Iterator
from functools import cache
from threading import Lock

from tomobench.analysis.correction import Correction, Frame
from tomobench.analysis.images import Images, checked_finite
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.session import FrameKind, Series, Session
from tomobench.core.settings import validated


def session_images(session: Session) -> dict[str, Images]:
    """Every series that has a whole realization so far. A realization with a view missing is left out."""
    found = {name: series_images(session, series) for name, series in session.series.items() if len(series.projections)}
    if not found:
        raise InputError(f"{session.folder} has no whole realization yet. Finish it with tomobench resume.")
    return found


def series_correction(session: Session, series: Series) -> Correction:
    """From the darks and flats of one series."""

    def frames(kind: FrameKind) -> Iterator[Frame]:
        return (stored_frame(series, slot) for slot in series.slots(kind))

    saturation_counts = session.apparatus.panel.saturation_counts if session.apparatus else math.inf
    try:
        return Correction(frames(FrameKind.DARK), frames(FrameKind.FLAT), saturation_counts=saturation_counts)
    except InputError as error:
        raise InputError(f"{session.folder}, series {series.layout.name}: {error}") from None


def stored_frame(series: Series, slot: int) -> Frame:
    return Frame(series.read(slot), float(series.rows["time_s"][slot]), float(series.rows["air_kerma_ugy"][slot]))


def series_images(session: Session, series: Series) -> Images:
    """The whole realizations of one series. Darks and flats are read when the first image is."""
    header, layout, slots = session.header, series.layout, series.projections
    correction, building = cache(lambda: series_correction(session, series)), Lock()

    def read(realization: int, view: int) -> Floats:
        frame = stored_frame(series, slots[realization, view])
        if header.line_integrals:
            return checked_finite(frame.counts, layout.name, realization, view)
        with building:
            ready = correction()
        image = ready.line_integrals(frame)
        return checked_finite(image, layout.name, realization, view) if frame.counts.dtype.kind == "f" else image

    kerma_ugy = series.air_kerma_per_realization_ugy
    return Images(
        layout.name,
        (len(slots), len(layout.angles_deg), *header.frame_shape),
        read,
        pitch_mm=header.pitch_mm,
        angles_deg=series.rows["angle_deg"][slots].mean(axis=0),
        geometry=validated(Geometry, header.geometry, str(session.folder)) if header.geometry else None,
        apparatus=session.apparatus,
        kv=layout.kv,
        air_kerma_ugy=None if math.isnan(kerma_ugy) else kerma_ugy,
        phantom=layout.phantom,
        simulated=header.simulated,
        from_counts=not header.line_integrals,
    )
