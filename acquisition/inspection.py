"""Judging a frame by its pixels, before it is stored as good."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tomobench.core.arrays import Floats, Pixels

_LEAST_FLAT_COUNTS = 10.0
_LEAST_TRANSMISSION = 1e-3
# How far brightness may move, by what has changed since the frame that it is compared with.
_SAME_SCENE, _NEW_STIR, _NEW_ANGLE = 0.03, 0.12, 0.25
_BLOCK_MM = 2.0
_LEAST_BLOCKS = 10
_NOISE_ONLY_BELOW = 0.47  # doubling a block leaves 0.25 to 0.35 of noise variance, and most of that of spheres


def fingerprint(pixels: Pixels) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels[:: max(len(pixels) // 16, 1)]).data)


def mean_counts(pixels: Pixels) -> float:
    return float(pixels.sum(axis=1, dtype=np.uint32).sum(dtype=np.uint64) / pixels.size)


def thumbnail(pixels: Pixels, pitch_mm: float) -> Floats:
    """Means over 2 mm blocks, an even number each way."""
    block = max(round(_BLOCK_MM / pitch_mm), 1)
    rows, columns = (size // (2 * block) * 2 for size in pixels.shape)
    blocks = pixels[: rows * block, : columns * block].reshape(rows, block, columns, block)
    means: Floats = blocks.sum(axis=1, dtype=np.uint32).sum(axis=2) / block**2
    return means


def is_rearranged(before: Floats, after: Floats) -> bool:
    """Do two thumbnails differ by more than noise? A field under 20 mm is too small to tell, and passes."""
    if min(after.shape) < _LEAST_BLOCKS:
        return True
    # A straight-line fit takes out the tube's jitter and the panel's drift.
    change = after - np.polyval(np.polyfit(before.ravel(), after.ravel(), 1), before)
    coarser = change.reshape(len(change) // 2, 2, -1, 2).mean(axis=(1, 3))
    return bool(coarser.var() > _NOISE_ONLY_BELOW * change.var())


@dataclass
class Inspector:
    """Remembers enough of the good frames to judge the next."""

    saturation_counts: int
    max_saturated_fraction: float
    dark_counts: float = 0.0
    fingerprints: set[int] = field(default_factory=set)
    _brightness: dict[tuple[str, float], dict[float, float]] = field(default_factory=dict)

    def defect(self, pixels: Pixels) -> str | None:
        """What is wrong with any frame, dark or exposed."""
        mark = fingerprint(pixels)
        repeated = mark in self.fingerprints
        self.fingerprints.add(mark)
        saturated = np.count_nonzero(pixels >= self.saturation_counts) / pixels.size
        if saturated > self.max_saturated_fraction:
            return f"{saturated:.1%} of the frame is saturated. Lower the dose, flat_dose_fraction or the panel's gain."
        if pixels.min() == pixels.max():
            return "The frame is blank. Check the panel's cable and power."
        return "The panel gave an earlier frame again. Restart the panel." if repeated else None

    def brightness(self, counts: float, kerma_ugy: float) -> float:
        return (counts - self.dark_counts) / kerma_ugy

    def saw_no_beam(self, counts: float, kerma_ugy: float, open_beam: tuple[str, float]) -> bool:
        flat = next(iter(self._brightness.get(open_beam, {}).values()), None)
        return counts - self.dark_counts < (_LEAST_TRANSMISSION * flat * kerma_ugy if flat else _LEAST_FLAT_COUNTS)

    def knows(self, scene: tuple[str, float]) -> bool:
        """`scene` is a phantom and a kV."""
        return scene in self._brightness

    def vouches_for(
        self, brightness: float, scene: tuple[str, float], angle_deg: float, *, stirred: bool, retaken: Sequence[float]
    ) -> bool:
        """A half-exposed frame is unlike both its neighbours and another shot of the very same view."""
        if any(math.isclose(brightness, other, rel_tol=_SAME_SCENE) for other in retaken):
            return True
        known = self._brightness.get(scene)
        if not known:
            return False
        if angle_deg in known:
            return math.isclose(brightness, known[angle_deg], rel_tol=_NEW_STIR if stirred else _SAME_SCENE)
        # Angles come in sweeps, so the nearest is the latest or, on a new sweep, the first.
        nearest_deg = min(next(reversed(known)), next(iter(known)), key=lambda other: abs(other - angle_deg))
        return math.isclose(brightness, known[nearest_deg], rel_tol=_NEW_ANGLE)

    def remember(self, brightness: float, scene: tuple[str, float], angle_deg: float) -> None:
        self._brightness.setdefault(scene, {})[angle_deg] = brightness
