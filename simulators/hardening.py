"""Polychromatic attenuation, as the panel sees it.

A spectrum has hundreds of bins, but its transmission through one phantom's materials is a smooth function of their
thicknesses. A few energies with fitted weights reproduce it, and so a ray costs only a few exponentials.
"""

import math
from dataclasses import dataclass

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.kernels import kernel
from tomobench.core.panel import Panel
from tomobench.core.phantom import Phantom
from tomobench.core.physics import Spectrum, attenuation_per_mm
from tomobench.core.physics.cascade import deposit_moments

_TOLERANCE = 5e-4
_CONTRAST_TOLERANCE = 5e-3
_DARKEST = 1e-3
"""Below this transmission the tolerance is absolute."""
_MAX_ENERGIES = 24
_TRIAL_RAYS = 200


@dataclass(frozen=True)
class FewEnergies:
    attenuation_per_mm: Floats
    """`[energy, layer]`."""
    weights: Floats
    """`[(signal, noise power), energy]`, relative to the open beam."""


def few_energies(phantom: Phantom, layers: list[tuple[str, str]], spectrum: Spectrum, panel: Panel) -> FewEnergies:
    _, signal, _, power, cross_power = deposit_moments(panel, spectrum.energies_kev) * spectrum.photons_per_mm2
    exact_weights = np.stack([signal / signal.sum(), (power + cross_power) / (power + cross_power).sum()])
    longest_mm = _longest_paths_mm(phantom)
    # The spectrum has already crossed air all the way, so a body attenuates by what it has over air.
    air = attenuation_per_mm(phantom.material("air"), spectrum.energies_kev)
    over_air = {name: attenuation_per_mm(phantom.material(name), spectrum.energies_kev) - air for name in longest_mm}
    lit = exact_weights[0] > 1e-9
    depths = np.array([longest_mm[name] * np.maximum(over_air[name][lit], 0) for name in longest_mm])
    by_layer = np.array([(over_air[material] - over_air[displaced])[lit] for material, displaced in layers])
    transmissions = np.exp(-_trial_rays(len(depths)) @ depths)
    chosen, weights = _fit(_conditions(transmissions, by_layer, exact_weights[0, lit]), exact_weights[:, lit])
    return FewEnergies(*(np.ascontiguousarray(part, np.float32) for part in (by_layer[:, chosen].T, weights)))


@kernel
def transmit(
    shares: Floats, rows2: Floats, columns2: Floats, per_mm: Floats, weights: Floats, signal: Floats, power: Floats
) -> None:
    """Set `signal[row, column]` to its change from the open beam's 1, and `power` likewise at every other sample.

    A ray's squared length is the sum of its row's `rows2` and its column's `columns2`.
    """
    columns, last = signal.shape[1], len(shares) - 1
    depth, lengths_mm = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    row_power = np.zeros(columns, np.float32)
    one, opaque = np.float32(1), np.float32(0.5)
    for row in range(signal.shape[0]):
        for column in range(columns):
            signal[row, column] = row_power[column] = -one
            lengths_mm[column] = np.sqrt(rows2[row] + columns2[column]) * np.float32(1 / 64)
        for energy in range(len(per_mm)):
            for first in range(0, last + 1, 3):  # three layers to a pass, which saves loads and stores
                second, third = min(first + 1, last), min(first + 2, last)
                kept, a = np.float32(first > 0), per_mm[energy, first]
                b = per_mm[energy, second] * np.float32(second > first)
                c = per_mm[energy, third] * np.float32(third > second)
                for column in range(columns):
                    added = a * shares[first, row, column] + b * shares[second, row, column]
                    depth[column] = kept * depth[column] + added + c * shares[third, row, column]
            signal_weight, power_weight = weights[0, energy], weights[1, energy]
            for column in range(columns):
                # exp(-64 x) as a short series, squared six times: unlike a call of exp, this vectorises.
                x = min(depth[column] * lengths_mm[column], opaque)
                passed = one - x + x * x * (np.float32(1 / 2) - x * np.float32(1 / 6) + x * x * np.float32(1 / 24))
                for _ in range(6):
                    passed *= passed
                signal[row, column] += signal_weight * passed
                row_power[column] += power_weight * passed
        if row % 2 == 0:
            for column in range(columns // 2):
                power[row // 2, column] = row_power[2 * column]


def _longest_paths_mm(phantom: Phantom) -> dict[str, float]:
    """By material, the longest path that a ray can have in it."""
    longest_mm = {"air": 0.0}
    paths_mm = [(phantom.edge.material, 3 * phantom.edge.thickness_mm)] if phantom.edge else []
    across_mm = math.inf
    if container := phantom.container:
        across_mm = math.hypot(*container.inside_mm[:2]) + 3 * container.wall_mm
        paths_mm += [(container.fill, across_mm), (container.wall, across_mm if container.wall_mm else 0.0)]
    paths_mm += [(one.material, one.count * one.diameter_mm) for one in phantom.spheres]
    for one in phantom.objects:
        paths_mm += [(part.material, 1.5 * len(one.centres_mm) * one.size_mm) for part in (one, one.core) if part]
    for material, path_mm in paths_mm:
        longest_mm[material] = min(longest_mm.get(material, 0) + path_mm, across_mm)
    return longest_mm


def _trial_rays(materials: int) -> Floats:
    """`[ray, material]`, as shares of the longest paths: mixtures, many thin; each material alone; a few stacked."""
    rng = np.random.default_rng(0)
    mixtures = rng.dirichlet(np.full(materials, 0.3), _TRIAL_RAYS) * rng.random((_TRIAL_RAYS, 1)) ** 2
    alone = np.kron(np.geomspace(1e-4, 1, 25)[:, None], np.eye(materials))
    stacked = rng.random(mixtures.shape) * (rng.random(mixtures.shape) < 3 / materials)
    return np.concatenate([mixtures, alone, stacked])


def _conditions(transmissions: Floats, by_layer: Floats, signal_weights: Floats) -> Floats:
    """`[condition, energy]`, whose weighted sums must hold within the tolerance: each ray's signal, and on some rays
    each layer's contrast. A faint lesion changes the signal by little more than the tolerance."""
    relative = transmissions / (transmissions @ signal_weights + _DARKEST)[:, None]
    contrasts = by_layer[:, None] * relative[:_TRIAL_RAYS:4]
    sizes = np.abs(contrasts) @ signal_weights + _DARKEST * (np.abs(by_layer) @ signal_weights)[:, None] + 1e-12
    behind = (contrasts / sizes[..., None]).reshape(-1, len(signal_weights))
    return np.concatenate([relative, behind * _TOLERANCE / _CONTRAST_TOLERANCE])


def _fit(candidates: Floats, exact_weights: Floats) -> tuple[list[int], Floats]:
    """Add the energy that helps most, then try each of the others again, until every condition holds."""
    targets = candidates @ exact_weights.T
    chosen: list[int] = []
    while True:
        chosen.append(_best_addition(candidates, chosen, targets[:, 0]))
        for _ in range(2 * len(chosen)):
            chosen = [*chosen[1:], _best_addition(candidates, chosen[1:], targets[:, 0])]
        weights = np.linalg.lstsq(candidates[:, chosen], targets)[0]
        errors = np.abs(candidates[:, chosen] @ weights - targets).max(axis=0)
        if (errors < (_TOLERANCE, 10 * _TOLERANCE)).all() or len(chosen) == _MAX_ENERGIES:
            return chosen, (weights / weights.sum(axis=0)).T


def _best_addition(candidates: Floats, chosen: list[int], target: Floats) -> int:
    basis = np.linalg.qr(candidates[:, chosen])[0]
    new = candidates - basis @ (basis.T @ candidates)
    return int(np.argmax((target @ new) ** 2 / (np.einsum("re,re->e", new, new) + 1e-12)))
