import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from tomobench.core.errors import InputError
from tomobench.core.formats import read_stack, sorted_by_kind


def fill(folder, frames, name="vue {}.tif"):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(frames):
        tifffile.imwrite(folder / name.format(5 * number), image)
    return folder


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path, frames):
    folder = fill(tmp_path / "été [1]", frames)
    for name in ("notes.txt", "._vue 0.tif", "Thumbs.db"):
        (folder / name).write_text("not an image")
    assert_array_equal(read_stack(folder).pixels, frames)
    assert_array_equal(read_stack(folder / "vue 1*.tif").pixels, frames[2:4])


def test_a_folder_of_folders_has_realizations_and_views(tmp_path, frames):
    fill(tmp_path / "stir 10", frames + 1)
    fill(tmp_path / "stir 9", frames)
    assert_array_equal(read_stack(tmp_path).pixels, [frames, frames + 1])


@pytest.mark.parametrize(
    "key", [2, -1, np.s_[1:4], np.s_[:, None], [4, 0], np.s_[1, 2:, 3], np.s_[..., 0], np.s_[:, 1]]
)
def test_lazy_pixels_index_like_an_array(tmp_path, frames, key):
    assert_array_equal(read_stack(fill(tmp_path, frames)).pixels[key], frames[key], strict=True)


@pytest.mark.parametrize(
    ("name", "odd", "message"),
    [
        ("vue 7.tif", np.zeros((6, 9), np.uint16), "vue 7.tif holds"),
        ("vue 7.tif", np.zeros((6, 8), np.float32), "vue 7.tif holds"),
        ("dark.tif", np.zeros((6, 8), np.uint16), "mix projections, darks and flats"),
        ("vue 7.his", np.zeros((6, 8), np.uint16), "several formats"),
    ],
)
def test_an_odd_file_is_refused(tmp_path, frames, name, odd, message):
    tifffile.imwrite(fill(tmp_path, frames) / name, odd)
    with pytest.raises(InputError, match=message):
        read_stack(tmp_path)


def test_dicom_files_follow_their_instance_numbers(tmp_path, frames, dicom):
    for number, name in enumerate("cadbe"):
        dicom(tmp_path / name, frames[number], InstanceNumber=number, PositionerPrimaryAngle=number * 2)
    stack = read_stack(tmp_path)
    assert_array_equal(stack.pixels, frames)
    assert_array_equal(stack.angles_deg, [0, 2, 4, 6, 8])


def test_darks_and_flats_are_found_by_name(tmp_path, frames):
    fill(fill(tmp_path, frames, "again{}.tif"), frames[:2], "Dark_{}.tif")
    fill(tmp_path / "flats", frames)
    assert {kind: len(paths) for kind, paths in sorted_by_kind([tmp_path]).items()} == {
        "projections": 5,
        "darks": 2,
        "flats": 1,
    }


def test_nothing_there_is_refused(tmp_path):
    for source, message in ((tmp_path, "no image files"), (tmp_path / "a.tif", "does not exist"), ([], "No files")):
        with pytest.raises(InputError, match=message):
            read_stack(source)
