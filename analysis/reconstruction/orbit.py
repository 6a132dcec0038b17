"""What share of the reconstruction each ray gets, worked out from the measured angles alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_SHORTEST_ARC_DEG = 8.0  # above a full turn given in radians
_REPEAT_STEPS = 0.1  # views closer than this, in mean steps, repeat one angle
_WIDEST_HOLE_DEG = 20.0


@dataclass(frozen=True)
class Orbit:
    """Each view stands for the angles that are nearer to it than to any other view."""

    arc_rad: float
    """From half a step before the first view to half a step after the last."""
    full_turn: bool
    along_rad: Floats
    """Each view's angle from the start of the arc."""
    width_rad: Floats
    """The part of the arc that each view stands for. Repeated views share theirs."""

    @classmethod
    def from_angles(cls, angles_deg: ArrayLike) -> "Orbit":
        """The angles may be uneven, in any order, wrap through zero or cover more than one turn."""
        angles = np.asarray(angles_deg, dtype=float)
        if angles.ndim != 1 or len(angles) < 2 or not np.isfinite(angles).all():
            raise InputError("A reconstruction needs two or more views, and one finite angle for each.")
        around = np.sort(angles % 360)
        start = around[(np.argmax(np.diff(around, append=around[0] + 360)) + 1) % len(around)]
        along = (angles % 360 - start) % 360
        ordered = np.sort(along)
        firsts = ordered[np.diff(ordered, prepend=-np.inf) > _REPEAT_STEPS * ordered[-1] / (len(angles) - 1)]
        stop = np.searchsorted(firsts, along, side="right") - 1
        repeats = np.bincount(stop)
        stops = np.bincount(stop, along) / repeats

        gaps = np.diff(stops) if len(stops) > 1 else np.zeros(1)
        opening, step = 360 - gaps.sum(), gaps.mean()
        # A turn that lacks a few frames is still a turn.
        full_turn = bool(opening <= min(max(2.5 * step, min(10 * step, 10.0)), max(1.5 * step, _WIDEST_HOLE_DEG)))
        before, after = (opening, opening) if full_turn else (gaps[0], gaps[-1])
        widths = (np.append(before, gaps) + np.append(gaps, after)) / 2
        _check_coverage(widths.sum(), gaps, start + stops)
        return cls(
            float(np.radians(widths.sum())),
            full_turn,
            np.radians(along - stops[0] + before / 2),
            np.radians(widths / repeats)[stop],
        )

    @property
    def weighting(self) -> str:
        return "full turn" if self.full_turn else "Parker" if self.arc_rad > np.pi + 1e-9 else "plain"

    def weights(self, fan_rad: ArrayLike = 0.0) -> Floats:
        """Weights in radians, `[view, *fan_rad.shape]`. On the central ray they add up to the arc, or to pi at most.

        `fan_rad` is a ray's angle from the central one, atan(column coordinate / SDD).
        """
        fan = np.asarray(fan_rad, dtype=float)
        along, width = (values.reshape(-1, *[1] * fan.ndim) for values in (self.along_rad, self.width_rad))
        if self.weighting != "Parker":
            return np.asarray(width * np.full(fan.shape, 0.5 if self.full_turn else 1.0))
        excess = self.arc_rad - np.pi
        rising, falling = smooth_rise(along, excess + 2 * fan), smooth_rise(self.arc_rad - along, excess - 2 * fan)
        return np.asarray(width * rising * falling)


def smooth_rise(distance: ArrayLike, length: ArrayLike) -> Floats:
    """From 0 at no distance to 1 at `length`, as sin^2. Where the length is not positive, a step."""
    return np.asarray(np.sin(np.pi / 2 * np.clip(distance / np.maximum(length, 1e-12), 0, 1)) ** 2)


def _check_coverage(arc_deg: float, gaps_deg: Floats, stops_deg: Floats) -> None:
    if arc_deg < _SHORTEST_ARC_DEG:
        raise InputError(
            f"The views span {arc_deg:.3g} degrees, and a reconstruction needs {_SHORTEST_ARC_DEG:g} or more. "
            "If the angles are in radians, convert them to degrees."
        )
    hole = np.argmax(gaps_deg)
    if gaps_deg[hole] > max(_WIDEST_HOLE_DEG, 10 * np.median(gaps_deg)):
        raise InputError(
            f"There are no views between {stops_deg[hole] % 360:.1f} and {stops_deg[hole + 1] % 360:.1f} degrees, "
            "in the middle of the arc. Check the angles, or reconstruct each part by itself."
        )
