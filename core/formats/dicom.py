"""DICOM images, single or multi-frame, as real values that rise with brightness."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.encaps import parse_fragments
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_modality_lut
from pydicom.pixels.utils import get_expected_length, pixel_array, pixel_dtype

from tomobench.core.arrays import Floats, Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats.stack import Stack, damaged, lazy, square_pitch_mm

_PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# The spacing on the detector comes first: PixelSpacing may have been referred to the patient.
_SPACINGS = ("ImagerPixelSpacing", "ImagePlanePixelSpacing", "PixelSpacing")
_GROUPS = {
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "ImagerPixelSpacing": "FramePixelDataPropertiesSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "PositionerPrimaryAngle": "PositionerPositionSequence",
}


def read_dicom(path: Path) -> Stack:
    header = pydicom.dcmread(path, defer_size=1024)
    _check_pixel_data(path, header)
    frames = int(header.get("NumberOfFrames") or 1)
    shape = (frames, header.Rows, header.Columns) if frames > 1 else (header.Rows, header.Columns)
    stored = pixel_dtype(header, as_float="PixelData" not in header)
    dtype = _real_values(np.zeros(1, stored), header, 0).dtype
    if "PerFrameFunctionalGroupsSequence" in header:
        dtype = np.result_type(dtype, np.float32)
    spacing = next(filter(None, (_value(header, keyword) for keyword in _SPACINGS)), ())
    number = header.get("InstanceNumber")
    return Stack(
        lazy(shape, dtype, lambda frame: _real_values(pixel_array(path, index=frame), header, frame), path),
        pitch_mm=square_pitch_mm(path, [float(side) for side in spacing]),
        angles_deg=_angles_deg(header, frames),
        sad_mm=float(header.get("DistanceSourceToIsocenter") or header.get("DistanceSourceToPatient") or 0) or None,
        sdd_mm=float(header.get("DistanceSourceToDetector") or 0) or None,
        kv=float(header.get("KVP") or 0) or None,
        position=None if number is None else (str(header.get("SeriesInstanceUID")), int(number)),
    )


def _check_pixel_data(path: Path, header: pydicom.Dataset) -> None:
    tag = next((tag for tag in _PIXEL_TAGS if tag in header), None)
    if tag is None:
        raise damaged(path, "it has no pixel data")
    if header.SamplesPerPixel != 1 or not header.PhotometricInterpretation.startswith("MONOCHROME"):
        raise InputError(f"{path} is a colour image. Export the detector's grey values instead.")
    syntax = header.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available or syntax.is_deflated:
        raise InputError(f"{path} is compressed as {syntax.name}, which is not readable here. Export it uncompressed.")
    element: Any = header.get_item(tag, keep_deferred=True)
    if syntax.is_compressed:
        with path.open("rb") as file:
            file.seek(element.value_tell)
            fragments = parse_fragments(file)[0] - 1  # the first item is a table of offsets
        if fragments < int(header.get("NumberOfFrames") or 1):
            raise damaged(path, f"it has data for only {fragments} frame(s)")
    else:
        present, needed = min(element.length, path.stat().st_size - element.value_tell), get_expected_length(header)
        if present not in (needed, needed + 1):
            raise damaged(path, f"its pixels need {needed:,} bytes, and it has {present:,}")


def _real_values(stored: Pixels, header: pydicom.Dataset, frame: int) -> Pixels:
    # Unprocessed mammograms are MONOCHROME1 for display alone, and say so: their values already rise with exposure.
    if header.PhotometricInterpretation == "MONOCHROME1" and header.get("PixelIntensityRelationshipSign") != 1:
        stored = (-1 if header.PixelRepresentation else 2**header.BitsStored - 1) - stored
    if header.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, header)
    slope, intercept = (
        float(_value(header, "RescaleSlope", frame) or 1),
        float(_value(header, "RescaleIntercept", frame) or 0),
    )
    if (slope, intercept) == (1, 0):
        return stored
    return (stored * slope + intercept).astype(np.result_type(stored.dtype, np.float32))


def _angles_deg(header: pydicom.Dataset, frames: int) -> Floats | None:
    if frames > 1 and "PositionerPrimaryAngle" in header:  # one angle cannot speak for a whole rotation
        return None
    angles = [_value(header, "PositionerPrimaryAngle", frame) for frame in range(frames)]
    return None if None in angles else np.array(angles, dtype=float)


def _value(header: pydicom.Dataset, keyword: str, frame: int = 0) -> Any:
    """An attribute, from the functional groups of an enhanced image or from the top level."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
    holders = (
        [*(item for group in groups for item in group.get(_GROUPS[keyword], [])), header]
        if keyword in _GROUPS
        else [header]
    )
    return next((holder.get(keyword) for holder in holders if keyword in holder), None)
