import contextlib
import re
import struct

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tomobench.core.errors import InputError
from tomobench.core.formats import RawLayout, read_stack, write_his


def test_every_format_gives_the_same_pixels(written, frames):
    stack = read_stack(written)
    assert (stack.pixels.shape, stack.pixels.dtype.name) == (frames.shape, "uint16")
    assert_array_equal(stack.pixels, frames)
    assert_array_equal(stack.frames[3], frames[3])


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.5, 0.7, 0.9])
@pytest.mark.filterwarnings("ignore:End of file")
def test_a_truncated_file_is_refused_by_name(written, share):
    whole = written.read_bytes()
    written.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=re.escape(written.name)):
        read_stack(written)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changes=st.dictionaries(st.integers(0, 400), st.sampled_from([0, 1, 3, 127, 255]), min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_header_is_read_or_refused(written, changes):
    content = bytearray(written.read_bytes())
    for place, value in changes.items():
        content[place] = value
    copy = written.with_name(f"{hash(bytes(content))}{written.suffix}")
    copy.write_bytes(content)
    with contextlib.suppress(InputError):
        frames = read_stack(copy).frames
        assert frames[0].shape == frames.shape[1:]


def test_the_his_writer_follows_the_documented_layout(tmp_path):
    write_his(tmp_path / "a.his", np.zeros((4, 6), np.uint16), frame_time_s=0.133)
    header = "0070 4400 6400 94000000 2000 0100 0100 0600 0400 0100 0000 00000000403C0041 0400"
    assert (tmp_path / "a.his").read_bytes() == bytes.fromhex(header) + bytes(66 + 48)


def test_a_his_header_that_claims_terabytes_is_refused(tmp_path):
    header = struct.pack("<HHHIHHHHHHHdH34x", 0x7000, 68, 100, 0, 32, 1, 1, 65535, 65535, 65535, 0, 0, 32)
    (tmp_path / "a.his").write_bytes(header + bytes(100))
    with pytest.raises(InputError, match="65535 frames of 65535 x 65535"):
        read_stack(tmp_path / "a.his")


def test_raw_files_need_a_layout_that_fits(tmp_path, frames):
    path = tmp_path / "a.raw"
    path.write_bytes(bytes(10) + frames.astype(">u2").tobytes())
    assert_array_equal(read_stack(path, raw=RawLayout.parse("6, 8, >u2, 10")).pixels, frames)
    with pytest.raises(InputError, match="--raw ROWS"):
        read_stack(path)
    with pytest.raises(InputError, match="whole frames"):
        read_stack(path, raw=RawLayout.parse("6,8"))


@pytest.mark.parametrize("text", ["6", "6x8", "0,8", "6,8,float", "6,8,object", "6,8,uint16,-1", "6,8,u2,0,0"])
def test_a_bad_raw_layout_is_refused(text):
    with pytest.raises(InputError, match="--raw"):
        RawLayout.parse(text)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_nothing_is_unpickled(tmp_path, save):
    class Trap:
        def __reduce__(self):
            return open, (tmp_path / "sprung", "w")

    path = tmp_path / ("a.npy" if save is np.save else "a.npz")
    save(path, np.full((2, 2), Trap()))
    with pytest.raises(InputError, match="not images"):
        read_stack(path)
    assert not (tmp_path / "sprung").exists()


def test_one_of_several_arrays_must_be_named(tmp_path, frames):
    scipy.io.savemat(tmp_path / "a.mat", {"scan": {"dark": frames * 0, "inner": {"lit": frames}}})
    with pytest.raises(InputError, match=r"scan\.dark .*scan\.inner\.lit"):
        read_stack(tmp_path / "a.mat")
    assert_array_equal(read_stack(f"{tmp_path}/a.mat:scan.inner.lit").pixels, frames)
    with pytest.raises(InputError, match=r"Did you mean scan\.dark"):
        read_stack(f"{tmp_path}/a.mat:scan.drak")


def test_a_matlab_stack_that_counts_images_last_is_not_misread(tmp_path, mat73):
    matlab = np.arange(8 * 9 * 3.0).reshape(8, 9, 3)
    scipy.io.savemat(tmp_path / "old.mat", {"scan": {"images": matlab}})
    mat73(tmp_path / "new.mat", matlab)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="@last"):
            read_stack(path)
        assert_array_equal(read_stack(f"{path}:scan.images@last").pixels, np.moveaxis(matlab, 2, 0))
        assert_array_equal(read_stack(f"{path}:@first").pixels, matlab)


def test_a_real_matlab_file(outside_data):
    path = outside_data / "htc2022" / "htc2022_ta_full.mat"
    assert_array_equal(read_stack(path).pixels, scipy.io.loadmat(path, simplify_cells=True)["CtDataFull"]["sinogram"])


def test_a_matlab_type_code_that_crashes_scipy_is_refused(tmp_path, frames):
    scipy.io.savemat(tmp_path / "a.mat", {"x": frames})
    content = bytearray((tmp_path / "a.mat").read_bytes())
    content[content.index(struct.pack("<II", 4, frames.nbytes))] = 255
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_stack(tmp_path / "a.mat")


def test_tiff_pitch_comes_from_a_calibration_and_not_from_dpi(tmp_path, frames):
    tifffile.imwrite(tmp_path / "a.tif", frames, imagej=True, resolution=(1 / 194, 1 / 194), metadata={"unit": "um"})
    tifffile.imwrite(tmp_path / "b.tif", frames, resolution=(300, 300))
    assert read_stack(tmp_path / "a.tif").pitch_mm == pytest.approx(0.194)
    assert read_stack(tmp_path / "b.tif").pitch_mm is None


def test_colour_is_refused_but_three_frames_are_not_colour(tmp_path, frames):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((6, 8, 3), np.uint8), photometric="rgb")
    tifffile.imwrite(tmp_path / "b.tif", frames[:3], photometric="rgb", planarconfig="separate", compression="zlib")
    with pytest.raises(InputError, match="colour"):
        read_stack(tmp_path / "a.tif")
    assert_array_equal(read_stack(tmp_path / "b.tif").pixels, frames[:3])


def test_dicom_is_inverted_and_rescaled(tmp_path, frames, dicom):
    facts = {
        "RescaleSlope": 0.5,
        "RescaleIntercept": -100,
        "PixelSpacing": [0.1, 0.1],
        "ImagerPixelSpacing": [0.2, 0.2],
    }
    dicom(tmp_path / "a.dcm", frames, PhotometricInterpretation="MONOCHROME1", **facts)
    stack = read_stack(tmp_path / "a.dcm")
    assert_array_equal(stack.pixels, (4095 - frames) * 0.5 - 100)
    assert stack.pitch_mm == 0.2


def test_a_whole_number_intercept_does_not_wrap_around(tmp_path, frames, dicom):
    dicom(tmp_path / "a.dcm", frames, RescaleSlope=1, RescaleIntercept=-1024)
    assert_array_equal(read_stack(tmp_path / "a.dcm").pixels, frames - 1024.0)


def test_an_unprocessed_mammogram_keeps_rising_with_exposure(tmp_path, frames, dicom):
    dicom(tmp_path / "a.dcm", frames[0], PhotometricInterpretation="MONOCHROME1", PixelIntensityRelationshipSign=1)
    assert_array_equal(read_stack(tmp_path / "a.dcm").pixels, frames[0])


def test_oblong_pixels_are_refused(tmp_path, frames, dicom):
    dicom(tmp_path / "a.dcm", frames, PixelSpacing=[0.1, 0.2])
    with pytest.raises(InputError, match="square"):
        read_stack(tmp_path / "a.dcm")


@pytest.mark.parametrize(
    ("shape", "chunks"), [((1000, 16000, 16000), None), ((5, 6, 8), (1, 6, 8)), ((10**9, 2, 2), True)]
)
def test_hdf5_pixels_that_were_never_written_are_refused(tmp_path, shape, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", shape, "u2", chunks=chunks)
    with pytest.raises(InputError, match=r"never written|past the limits"):
        read_stack(tmp_path / "a.h5")


def write_nxtomo(path, frames, angles, units):
    with h5py.File(path, "w") as file:
        file["scan/definition"] = "NXtomo"
        file["scan/instrument/detector/data"] = frames
        file["scan/instrument/detector/image_key"] = [2, 1, 0, 3, 0]
        file.create_dataset("scan/sample/rotation_angle", data=angles).attrs["units"] = units
        for name, metres in {"source/distance": -0.6, "detector/distance": 0.3, "detector/x_pixel_size": 2e-4}.items():
            file.create_dataset(f"scan/instrument/{name}", data=metres).attrs["units"] = np.bytes_("m")


def test_nxtomo_honours_keys_and_units(tmp_path, frames):
    write_nxtomo(tmp_path / "a.nx", frames, np.radians([0, 0, 10, 0, 30]), "rad")
    stack = read_stack(tmp_path / "a.nx")
    for found, chosen in ((stack.pixels, [2, 4]), (stack.darks, [0]), (stack.flats, [1])):
        assert_array_equal(found, frames[chosen])
    assert_allclose([*stack.angles_deg, stack.sad_mm, stack.sdd_mm, stack.pitch_mm], [10, 30, 600, 900, 0.2])


def test_nxtomo_angles_are_never_guessed(tmp_path, frames):
    write_nxtomo(tmp_path / "bare.nx", frames, [0, 0, 1, 0, 3], "")
    assert read_stack(tmp_path / "bare.nx").angles_deg is None
    for name, angles, units in (("odd.nx", [0, 0, 1, 0, 3], "gon"), ("short.nx", [0, 1], "degree")):
        write_nxtomo(tmp_path / name, frames, angles, units)
        with pytest.raises(InputError, match=name):
            read_stack(tmp_path / name)
