"""From an illuminated phantom to the electrons in a flawless panel's pixels."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.phantom import Phantom
from tomobench.core.physics import PanelModel, panel_model, tube_spectrum
from tomobench.core.physics.spectra import tabulated_kv
from tomobench.core.physics.tissue import mean_thicknesses_mm
from tomobench.simulators.bodies import Bodies
from tomobench.simulators.hardening import FewEnergies, few_energies, transmit
from tomobench.simulators.noise import blur_and_sample, normals, quantum_noise
from tomobench.simulators.phantoms import Arrangement

_DARKEST = 1e-6
_REMEMBERED_SHADOWS = 8
_LONGEST_K_RANGE_MM = 1.26  # times the density of the CsI in g/cm^3


@dataclass(frozen=True)
class Illumination:
    """One pulse, or the part of one that fell at one angle. No arrangement is the open beam."""

    arrangement: Arrangement | None
    angle_deg: float
    kv: float
    kerma_at_1m_ugy: float
    """Free in air."""


@dataclass(frozen=True)
class Deposit:
    """What x-rays left in the scintillator, over the window and a margin around it."""

    electrons: Floats
    """The mean, after blur."""
    variance: Floats
    """Of the electrons, before blur."""
    model: PanelModel | None
    """Gives the noise its spectrum. None if there was no light."""


@dataclass(frozen=True)
class _Response:
    """To one phantom at one kV, for 1 uGy at 1 m."""

    bodies: Bodies
    energies: FewEnergies | None
    open_electrons: float
    open_variance: float
    model: PanelModel
    """Behind the middle of the phantom."""


@dataclass(frozen=True)
class _Shadow:
    """Relative changes from the open beam, within a region of the canvas."""

    region: tuple[slice, slice]
    signal: Floats
    power: Floats


class Projector:
    """Images of a window of the frame. Safe to call from threads.

    Blur and noise are computed on a canvas that is larger than the window, so that nothing wraps around its edges.
    """

    def __init__(self, apparatus: Apparatus, *, window: tuple[slice, slice] | None = None) -> None:
        self._apparatus = apparatus
        panel = apparatus.panel
        self.pixels = [range(size)[part] for size, part in zip(panel.frame_shape, window or np.s_[:, :], strict=True)]
        """The frame's rows and columns that the window holds."""
        if not all(len(part) and part.step == 1 for part in self.pixels):
            raise InputError(f"the window must be a block of pixels within the frame of {panel.frame_shape}.")
        blur_mm = max(_LONGEST_K_RANGE_MM / panel.csi_density_g_cm3, math.sqrt(panel.blur_mm2) / (2 * math.pi))
        self._margin = min(max(math.ceil(7 * blur_mm / panel.frame_pitch_mm) + 1, 8), 256)
        self._canvas = [fft.next_fast_len(len(part) + 2 * self._margin, real=True) for part in self.pixels]
        self.origin = [part.start - self._margin for part in self.pixels]
        """The frame's row and column at the canvas's first pixel."""
        self._window = tuple(slice(self._margin, self._margin + len(part)) for part in self.pixels)
        self._responses: dict[tuple[str, float], _Response] = {}
        self._shadow = functools.lru_cache(_REMEMBERED_SHADOWS)(self._cast_shadow)

    def line_integrals(self, light: Illumination, *, rng: np.random.Generator | None = None) -> Floats:
        """-ln(image / open beam) as float32 `[row, column]`, with quantum and electronic noise if `rng` is given."""
        if not 0 < light.kerma_at_1m_ugy < math.inf:
            raise InputError(f"an image needs an air kerma above zero, not {light.kerma_at_1m_ugy:g} uGy.")
        electrons = self.electrons(self.deposit([light]), rng)
        if rng is not None:
            electrons += np.float32(self.additive_noise_electrons) * normals(electrons.shape, rng)
        open_electrons = self._response(light).open_electrons * light.kerma_at_1m_ugy
        return np.asarray(-np.log(np.maximum(electrons / np.float32(open_electrons), np.float32(_DARKEST))))

    @property
    def additive_noise_electrons(self) -> float:
        """In a binned pixel."""
        return self._apparatus.panel.additive_noise_electrons / self._apparatus.panel.binning

    def deposit(self, lights: Sequence[Illumination], ghosts: Sequence[Illumination] = ()) -> Deposit:
        """The sum of the lights. Ghosts add to the mean and bring no noise."""
        electrons = self._sum([*lights, *ghosts], "signal")
        brightest = max(lights, key=lambda light: light.kerma_at_1m_ugy, default=None)
        return Deposit(electrons, self._sum(lights, "power"), self._response(brightest).model if brightest else None)

    def electrons(self, deposit: Deposit, rng: np.random.Generator | None) -> Floats:
        """The window of a deposit, with quantum noise if `rng` is given."""
        if rng is None or deposit.model is None:
            return deposit.electrons[self._window]
        return deposit.electrons[self._window] + quantum_noise(deposit.variance, deposit.model, rng)[self._window]

    def _sum(self, lights: Sequence[Illumination], part: str) -> Floats:
        responses = [self._response(light) for light in lights]
        levels = [
            light.kerma_at_1m_ugy * (response.open_electrons if part == "signal" else response.open_variance)
            for light, response in zip(lights, responses, strict=True)
        ]
        total = np.full(self._canvas, sum(levels), np.float32)
        for light, level in zip(lights, levels, strict=True):
            if shadow := self._shadow(replace(light, kv=tabulated_kv(light.kv), kerma_at_1m_ugy=1.0)):
                total[shadow.region] += np.float32(level) * getattr(shadow, part)
        return total

    def _response(self, light: Illumination) -> _Response:
        phantom = light.arrangement.phantom if light.arrangement else Phantom()
        key = phantom.model_dump_json(), tabulated_kv(light.kv)
        if key not in self._responses:
            self._responses[key] = _response(self._apparatus, phantom, light.kv)
        return self._responses[key]

    def _cast_shadow(self, light: Illumination) -> _Shadow | None:
        response = self._response(light)
        if light.arrangement is None or response.energies is None:
            return None
        frame = self._apparatus.frame_geometry
        frame_rows, frame_columns = self._apparatus.panel.frame_shape
        firsts_mm = np.array([frame.rows_mm(frame_rows)[0], frame.columns_mm(frame_columns)[0]])
        firsts_mm += frame.pitch_mm * np.array(self.origin)
        outline = (np.array(response.bodies.outline_mm(frame, light.angle_deg)) - firsts_mm[:, None]) / frame.pitch_mm
        rows, columns = (self._covering(outline[axis, 0], outline[axis, 1], self._canvas[axis]) for axis in (0, 1))
        # Twice as fine as the pixels, with every other sample at a pixel's centre.
        shape = 2 * (rows.stop - rows.start), 2 * (columns.stop - columns.start)
        centre_mm = firsts_mm + frame.pitch_mm * (np.array([rows.start, columns.start]) + (np.array(shape) - 1) / 4)
        fine = frame.model_copy(
            update={"pitch_mm": frame.pitch_mm / 2, "row_offset_mm": centre_mm[0], "column_offset_mm": centre_mm[1]}
        )
        signal, power = _transmitted(
            response.bodies, response.energies, light.arrangement, fine, shape, light.angle_deg
        )
        return _Shadow((rows, columns), blur_and_sample(signal, response.model), power)

    def _covering(self, first: float, last: float, size: int) -> slice:
        """The canvas's pixels that cover a shadow and its blur, in a number that suits the FFT."""
        start = min(max(math.floor(first) - self._margin, 0), size - 1)
        needed = max(min(math.ceil(last) + self._margin, size) - start, 1)
        length = min(32 * fft.next_fast_len(math.ceil(needed / 32), real=True), size)
        start = min(start, size - length)
        return slice(start, start + length)


def _response(apparatus: Apparatus, phantom: Phantom, kv: float) -> _Response:
    panel, sdd_mm = apparatus.panel, apparatus.geometry.sdd_mm
    spectrum = behind = tube_spectrum(apparatus.beam, kv, distance_mm=sdd_mm).with_kerma((1000 / sdd_mm) ** 2)
    for name, thickness_mm in mean_thicknesses_mm(phantom).items():
        behind = behind.filtered(phantom.material(name), thickness_mm)
    open_beam = panel_model(panel, spectrum)
    bodies = Bodies(phantom)
    return _Response(
        bodies,
        few_energies(phantom, bodies.layers, spectrum, panel) if bodies.layers else None,
        open_beam.mean_electrons,
        open_beam.mean_electrons**2 / open_beam.quanta_per_pixel,
        panel_model(panel, behind) if behind.fluence_per_mm2 > 1e-9 * spectrum.fluence_per_mm2 else open_beam,
    )


def _transmitted(
    bodies: Bodies,
    energies: FewEnergies,
    arrangement: Arrangement,
    fine: Geometry,
    shape: tuple[int, int],
    angle_deg: float,
) -> tuple[Floats, Floats]:
    """The change in signal at each sample of the fine grid, and the change in noise power at each pixel."""
    signal, power = np.empty(shape, np.float32), np.empty((shape[0] // 2, shape[1] // 2), np.float32)
    rows2 = (fine.rows_mm(shape[0]) ** 2 + fine.sdd_mm**2).astype(np.float32)
    columns2 = (fine.columns_mm(shape[1]) ** 2).astype(np.float32)
    for rows, shares in bodies.strips(arrangement, fine, shape, angle_deg):
        outputs = signal[rows], power[rows.start // 2 :]
        transmit(shares, rows2[rows], columns2, energies.attenuation_per_mm, energies.weights, *outputs)
    return signal, power
