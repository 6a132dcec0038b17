import struct

import h5py
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile

from tomobench.core.formats import write_his


@pytest.fixture
def frames():
    return np.random.default_rng(0).integers(0, 4096, (5, 6, 8), dtype=np.uint16)


def write_dicom(path, pixels, **attributes):
    image = pydicom.Dataset()
    image.SOPClassUID, image.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2.3"
    image.set_pixel_data(pixels, "MONOCHROME2", 12, generate_instance_uid=False)
    image.update(attributes)
    image.save_as(path, enforce_file_format=True)


def write_rle_dicom(path, pixels):
    write_dicom(path, pixels)
    image = pydicom.dcmread(path)
    image.compress(pydicom.uid.RLELossless, generate_instance_uid=False)
    image.save_as(path)


def write_viva(path, pixels):
    count, rows, columns = pixels.shape
    path.write_bytes(struct.pack("<I12xIIII", 2048, columns, rows, 2, count).ljust(2048, b"\0") + pixels.tobytes())


def write_hdf5(path, pixels, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("scan/images", data=pixels, **options)
        file["scan/times"] = np.arange(3)


def write_mat73(path, pixels):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["scan/images"] = pixels.T


def write_tiff_by_page(path, pixels):
    with tifffile.TiffWriter(path) as file:
        for image in pixels:
            file.write(image)


WRITERS = {
    "a.his": write_his,
    "a.seq": write_viva,
    "a.tif": tifffile.imwrite,
    "big-endian.TIF": lambda path, pixels: tifffile.imwrite(path, pixels, byteorder=">"),
    "imagej.tif": lambda path, pixels: tifffile.imwrite(path, pixels, imagej=True),
    "zipped.tiff": lambda path, pixels: tifffile.imwrite(path, pixels, compression="zlib", metadata=None),
    "lzw.tif": lambda path, pixels: tifffile.imwrite(path, pixels, compression="lzw"),
    "by-page.tif": write_tiff_by_page,
    "a.dcm": write_dicom,
    "IM0001": write_dicom,
    "a.npy": np.save,
    "fortran.npy": lambda path, pixels: np.save(path, np.asfortranarray(pixels)),
    "a.npz": lambda path, pixels: np.savez(path, images=pixels, angles=np.arange(5)),
    "zipped.npz": np.savez_compressed,
    "a.mat": lambda path, pixels: scipy.io.savemat(path, {"scan": {"images": pixels, "angles": np.arange(5)}}),
    "zipped.mat": lambda path, pixels: scipy.io.savemat(path, {"note": "é", "x": pixels}, do_compression=True),
    "rle.dcm": write_rle_dicom,
    "v73.mat": write_mat73,
    "a.h5": write_hdf5,
    "chunked.h5": lambda path, pixels: write_hdf5(path, pixels, compression="gzip"),
}


@pytest.fixture(params=WRITERS)
def written(request, tmp_path, frames):
    """`frames` in each format in turn."""
    WRITERS[request.param](tmp_path / request.param, frames)
    return tmp_path / request.param


@pytest.fixture
def dicom():
    return write_dicom


@pytest.fixture
def mat73():
    return write_mat73
