"""Packing spheres at random, more densely than placing them one by one can.

All the spheres start at random places, and FIRE (Bitzek et al. 2006) then minimises their summed squared overlaps.
"""

import math

import numpy as np

from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.kernels import kernel
from tomobench.core.phantom import Container

MAX_OVERLAP_MM = 0.02

_MAX_ATTEMPTS = 40
_JAM_PATIENCE = 10_000  # spheres times attempts: a few spheres can jam by bad luck, but many cannot
_LONGEST_STEP = 0.55
_STEPS_BETWEEN_CHECKS = 150
_STALLED_ENERGY_RATIO = 0.9


def pack(
    container: Container, radii_mm: Floats, fixed: tuple[Floats, Floats, Floats], rng: np.random.Generator
) -> Floats:
    """Centres `[sphere, (x, y, z)]` for loose spheres, around the bodies of `Phantom.fixed_bodies`."""
    packing = _Packing(container, radii_mm, fixed)
    tolerance_mm = min(0.99 * MAX_OVERLAP_MM, 0.02 * float(radii_mm.min()))
    stuck = np.flatnonzero(packing.mobility)
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        packing.scatter(stuck, rng)
        overlaps_mm = packing.relax(tolerance_mm)
        if overlaps_mm.max() < tolerance_mm:
            return packing.centres[np.argsort(packing.order)[: len(radii_mm)]]
        # Moving the worst placed frees spheres caught between fixed bodies, and shakes up a jam.
        stuck = np.flatnonzero(overlaps_mm > max(0.8 * float(overlaps_mm.max()), 0.99 * tolerance_mm))
        is_jammed = np.median(overlaps_mm) > tolerance_mm / 4
        if is_jammed and attempt * len(radii_mm) > _JAM_PATIENCE:
            break
    raise InputError(
        f"the phantom's {len(radii_mm)} spheres jam before they all fit in the container. "
        "Use fewer or smaller spheres, or a larger container."
    )


class _Packing:
    """Loose and fixed bodies together. `order` has each one's place in the list that was given."""

    def __init__(self, container: Container, radii_mm: Floats, fixed: tuple[Floats, Floats, Floats]) -> None:
        loose = (np.zeros((len(radii_mm), 3)), np.zeros_like(radii_mm), radii_mm)
        self.centres, self.halves, self.radii = map(np.concatenate, zip(loose, fixed, strict=True))
        self.reaches = self.radii + math.sqrt(3) * self.halves
        self.order = np.arange(len(self.radii))
        # A mass that grows with the number of contacts lets large and small spheres share one time step.
        typical_mm = float(np.median(radii_mm))
        self.mobility = (self.order < len(radii_mm)) * np.minimum(2 * typical_mm / (self.radii + typical_mm), 1) ** 2
        self.skin_mm = 0.7 * typical_mm
        self.inside_mm = np.array(container.inside_mm) / 2
        self.is_round = container.shape == "cylinder"
        self.cell_mm = (8 * math.prod(self.inside_mm) / len(self.radii)) ** (1 / 3)
        self.pairs = np.empty((16 * len(self.radii), 2), np.uint32)

    def scatter(self, which: Integers, rng: np.random.Generator) -> None:
        places = rng.uniform(-1, 1, (len(which), 3))
        if self.is_round:
            distance, turn = np.sqrt(np.abs(places[:, 0])), np.pi * places[:, 1]
            places[:, 0], places[:, 1] = distance * np.cos(turn), distance * np.sin(turn)
        self.centres[which] = places * (self.inside_mm - self.radii[which, None])
        # From small to large, as `_near_pairs` needs, and with neighbours close together in memory.
        rank = np.lexsort((*(self.centres // self.cell_mm).T[::-1], self.reaches))
        for values in (self.centres, self.halves, self.radii, self.reaches, self.mobility, self.order):
            values[:] = values[rank]

    def relax(self, tolerance_mm: float) -> Floats:
        """Move until nothing overlaps or nothing improves. Returns each loose sphere's worst overlap."""
        velocities, overlaps_mm = np.zeros_like(self.centres), np.zeros_like(self.radii)
        step_and_mixing = np.array([_LONGEST_STEP / 2, 0.2])
        checked_energy, steps_left = math.inf, _STEPS_BETWEEN_CHECKS
        while True:
            bodies = self.centres, self.halves, self.radii, self.mobility
            steps, energy = _descend(
                *bodies, self._neighbours(), self.inside_mm, self.is_round, velocities, step_and_mixing, overlaps_mm,
                self.skin_mm, tolerance_mm, steps_left,
            )  # fmt: skip
            steps_left -= steps
            if overlaps_mm.max() < tolerance_mm:
                return overlaps_mm
            if steps_left == 0:
                if not energy < _STALLED_ENERGY_RATIO * checked_energy:
                    return overlaps_mm
                checked_energy, steps_left = energy, _STEPS_BETWEEN_CHECKS

    def _neighbours(self) -> Integers:
        search = self.centres, self.reaches, self.inside_mm, self.cell_mm, self.skin_mm
        while (count := _near_pairs(*search, self.pairs)) > len(self.pairs):
            self.pairs = np.empty((2 * count, 2), np.uint32)
        return self.pairs[:count]


@kernel
def _near_pairs(centres: Floats, reaches: Floats, inside: Floats, cell: float, skin: float, pairs: Integers) -> int:
    """List the bodies within `skin` of each other, as far as `pairs` has room. Each looks for the smaller ones."""
    nx, ny, nz = int(2 * inside[0] / cell) + 1, int(2 * inside[1] / cell) + 1, int(2 * inside[2] / cell) + 1
    latest = np.zeros(nx * ny * nz + len(reaches), np.int64)  # a linked list for each cell, counting from 1
    previous = latest[nx * ny * nz :]
    count = 0
    for i in range(len(reaches)):
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        cx, cy, cz, span = (
            (x + inside[0]) / cell,
            (y + inside[1]) / cell,
            (z + inside[2]) / cell,
            (2 * reaches[i] + skin) / cell,
        )
        for a in range(_cell(cx - span, nx), _cell(cx + span, nx) + 1):
            for b in range(_cell(cy - span, ny), _cell(cy + span, ny) + 1):
                for c in range(_cell(cz - span, nz), _cell(cz + span, nz) + 1):
                    j = latest[(a * ny + b) * nz + c] - 1
                    while j >= 0:
                        apart2 = (centres[j, 0] - x) ** 2 + (centres[j, 1] - y) ** 2 + (centres[j, 2] - z) ** 2
                        if count < len(pairs):
                            pairs[count, 0], pairs[count, 1] = i, j
                        count += apart2 < (reaches[i] + reaches[j] + skin) ** 2
                        j = previous[j] - 1
        home = (_cell(cx, nx) * ny + _cell(cy, ny)) * nz + _cell(cz, nz)
        previous[i], latest[home] = latest[home], i + 1
    return count


@kernel
def _cell(position: float, cells: int) -> int:
    return min(max(int(position), 0), cells - 1)


@kernel
def _descend(
    centres: Floats,
    halves: Floats,
    radii: Floats,
    mobility: Floats,
    pairs: Integers,
    inside: Floats,
    is_round: bool,
    velocities: Floats,
    step_and_mixing: Floats,
    overlaps: Floats,
    skin: float,
    tolerance: float,
    max_steps: int,
) -> tuple[int, float]:
    """Take FIRE steps until the overlaps are small or `pairs` may be stale. Returns their number and the energy."""
    forces, moved = np.zeros(centres.shape), np.zeros(centres.shape)
    step, mixing = step_and_mixing[0], step_and_mixing[1]
    steps, farthest2, energy = 0, 0.0, 0.0
    while steps < max_steps and 4 * farthest2 < skin**2:
        energy = _wall_forces(centres, radii, inside, is_round, forces, overlaps)
        energy += _contact_forces(centres, halves, radii, pairs, forces, overlaps)
        worst = power = speed2 = push2 = 0.0
        for i in range(len(radii)):
            overlaps[i] *= mobility[i] > 0
            worst = max(worst, overlaps[i])
            for axis in range(3):
                power += forces[i, axis] * velocities[i, axis]
                forces[i, axis] *= mobility[i]
                speed2 += velocities[i, axis] ** 2
                push2 += forces[i, axis] ** 2
        if worst < tolerance:
            break
        if power >= 0:
            keep, steer = 1 - mixing, mixing * math.sqrt(speed2 / (push2 + 1e-300))
            step, mixing = min(1.1 * step, _LONGEST_STEP), 0.99 * mixing
        else:
            keep, steer, step, mixing = 0.0, 0.0, 0.5 * step, 0.2
        for i in range(len(radii)):
            for axis in range(3):
                velocities[i, axis] = keep * velocities[i, axis] + (steer + step) * forces[i, axis]
                centres[i, axis] += step * velocities[i, axis]
                moved[i, axis] += step * velocities[i, axis]
            farthest2 = max(farthest2, moved[i, 0] ** 2 + moved[i, 1] ** 2 + moved[i, 2] ** 2)
        steps += 1
    step_and_mixing[0], step_and_mixing[1] = step, mixing
    return steps, energy


@kernel
def _wall_forces(
    centres: Floats, radii: Floats, inside: Floats, is_round: bool, forces: Floats, overlaps: Floats
) -> float:
    energy = 0.0
    for i in range(len(radii)):
        worst = 0.0
        for axis in range(3):
            place = centres[i, axis]
            distance = math.sqrt(centres[i, 0] ** 2 + centres[i, 1] ** 2) if is_round and axis < 2 else abs(place)
            overlap = distance + radii[i] - inside[axis]
            forces[i, axis] = 0.0
            if overlap > 0:
                forces[i, axis] = -overlap * place / (distance + 1e-12)
                energy += forces[i, axis] ** 2
                worst = max(worst, overlap)
        overlaps[i] = worst
    return energy


@kernel
def _contact_forces(
    centres: Floats, halves: Floats, radii: Floats, pairs: Integers, forces: Floats, overlaps: Floats
) -> float:
    energy = 0.0
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        x, y, z = centres[i, 0] - centres[j, 0], centres[i, 1] - centres[j, 1], centres[i, 2] - centres[j, 2]
        touching, half = radii[i] + radii[j], halves[i] + halves[j]
        if half > 0:
            largest = max(abs(x), abs(y), abs(z))
            if largest > half:  # measure from the cube's nearest point
                x, y, z = x - min(max(x, -half), half), y - min(max(y, -half), half), z - min(max(z, -half), half)
            else:  # a centre inside the cube leaves by the nearest face
                x, y, z = x * (abs(x) == largest), y * (abs(y) == largest), z * (abs(z) == largest)
                touching += half
        apart2 = x * x + y * y + z * z
        if apart2 < touching**2:
            apart = math.sqrt(apart2)
            overlap = touching - apart
            energy += overlap**2
            overlaps[i], overlaps[j] = max(overlaps[i], overlap), max(overlaps[j], overlap)
            push = overlap / (apart + 1e-12)
            for axis, component in enumerate((x, y, z)):
                forces[i, axis] += push * component
                forces[j, axis] -= push * component
    return energy
