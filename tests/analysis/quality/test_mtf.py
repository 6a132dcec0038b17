import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from tomobench.analysis.quality import edge_mtf, sphere_mtf, wire_mtf
from tomobench.core.errors import InputError


def gaussian_mtf(transfer, sigma_pixels):
    return np.exp(-2 * (np.pi * sigma_pixels * transfer.frequency_per_mm * transfer.pitch_mm) ** 2)


def beside_line(slant_deg, shape=(160, 140), shift=0.0):
    rows, columns = np.indices(shape) - np.reshape(shape, (2, 1, 1)) / 2
    return (columns - shift) * np.cos(np.radians(slant_deg)) + rows * np.sin(np.radians(slant_deg))


def noise(shape, size):
    return np.random.default_rng(0).normal(0, size, shape)


@given(
    slant_deg=st.floats(1.5, 10),
    turns=st.integers(0, 3),
    mirrored=st.booleans(),
    contrast=st.sampled_from([-3.0, 1000.0]),
    sigma=st.floats(0.3, 3),
    shift=st.floats(-25, 25),
)
def test_a_gaussian_edge_is_found_at_any_side_and_polarity(slant_deg, turns, mirrored, contrast, sigma, shift):
    image = 50 + contrast * special.ndtr(beside_line(-slant_deg if mirrored else slant_deg, shift=shift) / sigma)
    transfer = edge_mtf(np.rot90(image, turns), pitch_mm=0.2)
    assert transfer.direction == ("vertical" if turns % 2 else "horizontal")
    assert transfer.mtf[:65] == pytest.approx(gaussian_mtf(transfer, sigma)[:65], abs=0.003)


def test_a_long_tail_shows_as_a_low_frequency_drop_in_noise():
    distance = beside_line(2.5, (256, 256))
    image = 0.9 * special.ndtr(distance / 0.5) + 0.1 * special.ndtr(distance / 20) + noise(distance.shape, 0.003)
    transfer = edge_mtf(image, pitch_mm=0.1)
    expected = 0.9 * gaussian_mtf(transfer, 0.5) + 0.1 * gaussian_mtf(transfer, 20)
    assert transfer.mtf[:65] == pytest.approx(expected[:65], abs=0.01)


def test_a_plate_with_corners_inside_a_collimated_field():
    across, along = beside_line(3, (300, 300)), beside_line(93, (300, 300))
    plate = special.ndtr((40 - abs(across + 40)) / 0.6) * special.ndtr((70 - abs(along)) / 0.6)
    field = np.pad(np.ones((260, 260)), 20)
    transfer = edge_mtf(field * (1 - 0.9 * plate) + noise(plate.shape, 0.003), pitch_mm=0.1)
    assert transfer.mtf[:65] == pytest.approx(gaussian_mtf(transfer, 0.6)[:65], abs=0.015)
    assert transfer.frequency_at(0.5) == pytest.approx(np.sqrt(np.log(2) / 2) / (np.pi * 0.06), rel=0.02)


def test_dead_and_hot_pixels_and_an_edge_that_leaves_by_the_side():
    image = 100 + 1000 * special.ndtr(beside_line(5, (600, 140), shift=60) / 0.7)
    rows, columns = np.random.default_rng(0).integers(0, [[600], [140]], (2, 80))
    image[rows, columns] = np.resize([0, 16000], 80)
    transfer = edge_mtf(image, pitch_mm=1)
    assert transfer.mtf[:65] == pytest.approx(gaussian_mtf(transfer, 0.7)[:65], abs=0.005)


def test_a_noisy_edge_is_not_blurred_by_its_own_fit():
    image = special.ndtr(beside_line(3, (400, 100)) / 0.6) + noise((400, 100), 0.04)
    transfer = edge_mtf(image, pitch_mm=1)
    assert np.mean((transfer.mtf - gaussian_mtf(transfer, 0.6))[:65]) == pytest.approx(0, abs=0.015)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.ones((64, 64)), "no clear edge"),
        (noise((64, 64), 1), "no clear edge"),
        (np.ones((4, 4)), "no clear edge"),
        (beside_line(3), "straight, sharp edge"),
        (special.ndtr(beside_line(0)), "slant of 0.00 degrees"),
        (special.ndtr(beside_line(np.degrees(np.arctan(0.5)))), "slant of 26.57 degrees"),
        (special.ndtr(2 * (beside_line(3) + (beside_line(90) / 80) ** 2)), "not straight"),
    ],
)
def test_images_without_a_usable_edge_are_refused(image, cause):
    with pytest.raises(InputError, match=cause):
        edge_mtf(image, pitch_mm=0.1)


def test_images_are_averaged_unless_the_edge_moved():
    exposures = np.array([1, 1.3, 0.9])[:, None, None]
    still = exposures * special.ndtr(beside_line(3)) + noise((3, 160, 140), 0.02)
    assert edge_mtf(still, pitch_mm=1).at(0.2) == pytest.approx(np.exp(-2 * (np.pi * 0.2) ** 2), abs=0.02)
    with pytest.raises(InputError, match="not in the same place"):
        edge_mtf(np.array([special.ndtr(beside_line(3, shift=shift)) for shift in (0, 0.6)]), pitch_mm=1)


def blurred_sphere(radius, sigmas, side=48):
    """From its transform, on a grid twice as fine, so that the voxels sample it after the blur."""
    fz, fy, fx = np.ix_(*[np.fft.fftfreq(2 * side, 0.5)] * 2, np.fft.rfftfreq(2 * side, 0.5))
    phase = np.maximum(2 * np.pi * radius * np.sqrt(fz**2 + fy**2 + fx**2), 1e-3)
    blur = np.exp(-2 * np.pi**2 * ((sigmas[0] * fz) ** 2 + (sigmas[1] * fy) ** 2 + (sigmas[1] * fx) ** 2))
    shift = np.exp(-2j * np.pi * (23.3 * fz + 24.6 * fy + 22.1 * fx))
    transform = 4 * np.pi * radius**3 * special.spherical_jn(1, phase) / phase * blur * shift
    return 8 * np.fft.irfftn(transform)[::2, ::2, ::2]


@pytest.mark.parametrize(("radius", "contrast"), [(7, 1), (14, -1)])
def test_a_sphere_gives_an_even_blur(radius, contrast):
    transfer = sphere_mtf(5 + contrast * blurred_sphere(radius, (0.9, 0.9)), voxel_mm=0.5)
    assert transfer.mtf[:65] == pytest.approx(gaussian_mtf(transfer, 0.9)[:65], abs=0.015)


def test_a_sphere_tells_the_directions_apart():
    volume = blurred_sphere(14, (0.7, 1.0)) + noise((48, 48, 48), 0.005)
    for direction, sigma in (("xy", 1.0), ("z", 0.7)):
        transfer = sphere_mtf(volume, voxel_mm=0.5, direction=direction)
        assert transfer.mtf[:65] == pytest.approx(gaussian_mtf(transfer, sigma)[:65], abs=0.035)


@pytest.mark.parametrize(("slices", "lean"), [(1, 0), (30, 0.08)])
def test_a_wire_gives_the_blur_less_its_own_width(slices, lean):
    z, y, x = np.indices((slices, 48, 48))
    disc = [
        (dy, dx) for dy in np.linspace(-0.5, 0.5, 15) for dx in np.linspace(-0.5, 0.5, 15) if np.hypot(dy, dx) <= 0.5
    ]
    wire = np.mean([np.exp(-((y - 20.3 - lean * z - dy) ** 2 + (x - 25.6 - dx) ** 2) / 2) for dy, dx in disc], axis=0)
    transfer = wire_mtf(3 + wire + noise(wire.shape, 0.001), voxel_mm=0.5, diameter_mm=0.5)
    assert transfer.mtf == pytest.approx(gaussian_mtf(transfer, 1.0), abs=0.015)


@pytest.mark.parametrize("measure", [sphere_mtf, wire_mtf])
def test_a_volume_without_its_target_is_refused(measure):
    slab = np.zeros((32, 32, 32))
    slab[:, 6:26, 4:28] = 1
    for volume in (np.zeros((32, 32, 32)), noise((32, 32, 32), 1), slab):
        with pytest.raises(InputError, match="Crop the volume"):
            measure(volume, voxel_mm=1)
