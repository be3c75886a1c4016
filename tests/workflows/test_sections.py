"""A section goes through temporary files and bands of rows, and gives what a small image would."""

import contextlib
import errno
import subprocess
import sys
import tempfile

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import deepflash_ij
from deepflash_ij.core import scratch
from deepflash_ij.core.model import Decision
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.pixels.candidates import patches
from deepflash_ij.pixels.resample import Grid
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field
from deepflash_ij.workflows.inputs import as_sources, read

OME = "http://www.openmicroscopy.org/Schemas/OME/2016-06"


def take_all_for_large(monkeypatch):
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1000)
    monkeypatch.setattr(scratch, "_BAND_PX", 3000)


def pyramid(path, pixels):
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as tiff:
        tiff.write(pixels, subifds=1, tile=(32, 48), compression="zstd", metadata={"axes": "ZCYX"})
        tiff.write(pixels[..., ::2, ::2], subfiletype=1, tile=(32, 48))


def written(plane=..., **settings):
    return lambda path, pixels: tifffile.imwrite(path, pixels[plane], **settings)


def with_gaps(path, pixels):
    tifffile.imwrite(path, np.where(pixels[0, 0] < 99, np.nan, pixels[0, 0]).astype(np.float32), tile=(16, 16))


WAYS = {
    "as Fiji saves": written(imagej=True, byteorder=">"),
    "one header for all planes": written(imagej=True, truncate=True),
    "strips": written(imagej=True, compression="lzw", predictor=True, rowsperstrip=7),
    "pyramid": pyramid,
    "planar colour": written(0, photometric="rgb", planarconfig="separate", tile=(16, 32)),
    "colour": lambda path, pixels: tifffile.imwrite(path, np.dstack(pixels[0]), photometric="rgb", tile=(16, 16)),
    "plain colour": lambda path, pixels: tifffile.imwrite(path, np.dstack(pixels[0]), photometric="rgb"),
    "jpeg": lambda path, pixels: tifffile.imwrite(path, np.dstack(np.uint8(pixels[0])), compression=7, tile=(32, 32)),
    "not a number": with_gaps,
}


@pytest.mark.parametrize("way", WAYS)
def test_reading_tile_by_tile_equals_reading_at_once(tmp_path, rng, monkeypatch, way):
    WAYS[way](tmp_path / "a.tif", rng.integers(0, 4000, (2, 3, 101, 75), np.uint16))
    whole = deepflash_ij.read_image(tmp_path / "a.tif")
    take_all_for_large(monkeypatch)
    assert whole.shape[1:] == (101, 75)
    assert deepflash_ij.read_image(tmp_path / "a.tif").identical(whole)


def test_other_peoples_files_read_the_same_tile_by_tile(data, monkeypatch):
    def planes(file):
        with contextlib.suppress(deepflash_ij.DeepflashError):
            return [image.planes.tobytes() for image in read(as_sources(file)[0], ReadOptions(pages="z"))]

    files = [file for file in sorted(data.glob("formats/**/*")) if file.suffix.lower() in (".tif", ".tiff", ".czi")]
    whole = list(map(planes, files))
    take_all_for_large(monkeypatch)
    assert sum(map(bool, whole)) > 10
    assert [file.name for file, before in zip(files, whole, strict=True) if planes(file) != before] == []


def test_series_in_companion_files_are_read_from_those(tmp_path, rng, monkeypatch):
    pixels = rng.integers(0, 4000, (2, 50, 60), np.uint16)
    image = (
        '<Image ID="Image:{0}"><Pixels ID="Pixels:{0}" DimensionOrder="XYZCT" Type="uint16" SizeX="60" SizeY="50" '
        'SizeZ="1" SizeC="1" SizeT="1"><Channel ID="Channel:{0}:0" SamplesPerPixel="1"/><TiffData IFD="0" '
        'PlaneCount="1"><UUID FileName="{0}.ome.tif">urn:uuid:{0}</UUID></TiffData></Pixels></Image>'
    )
    for number, plane in enumerate(pixels):
        images = image.format(0) + image.format(1)
        xml = f'<?xml version="1.0"?><OME xmlns="{OME}" UUID="urn:uuid:{number}">{images}</OME>'
        tifffile.imwrite(tmp_path / f"{number}.ome.tif", plane, description=xml, metadata=None, ome=False)
    take_all_for_large(monkeypatch)
    (source,) = as_sources(tmp_path)
    assert np.array_equal([image.planes[0] for image in read(source, ReadOptions())], pixels)


@pytest.mark.parametrize("way", ["as Fiji saves", "strips", "colour"])
def test_a_cut_off_section_is_refused(tmp_path, rng, monkeypatch, way):
    WAYS[way](file := tmp_path / "a.tif", rng.integers(0, 4000, (2, 3, 101, 75), np.uint16))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 9 // 10])
    take_all_for_large(monkeypatch)
    with pytest.raises(deepflash_ij.DeepflashError, match=r"a\.tif"):
        deepflash_ij.read_image(file)


@pytest.mark.parametrize("zoom", [1, 1.13])
def test_counting_in_bands_gives_the_same_cells(tmp_path, rng, monkeypatch, zoom):
    pixels = np.pad(simulate_field(rng, cells=60, shape=(700, 400)).pixels, ((30, 0), (0, 11)))
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(64, 64))
    whole = deepflash_ij.predict(tmp_path / "a.tif", "cfos", pixel_size=PIXEL_SIZE_UM * zoom)
    take_all_for_large(monkeypatch)
    monkeypatch.setattr("deepflash_ij.quantify.measure._AT_ONCE", 7)
    banded = deepflash_ij.predict(tmp_path / "a.tif", "cfos", pixel_size=PIXEL_SIZE_UM * zoom, out=tmp_path / "out")
    assert whole.count > 40
    assert banded.cells.equals(whole.cells)


@given(st.integers(0, 999), st.integers(1, 40))
def test_clumps_of_any_shape_and_height_are_found_once(seed, band_rows):
    relief = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(200, 30)), (12, 1.5))
    maps = np.stack([np.clip(128 + 6000 * relief, 0, 255).astype(np.uint8)] * 3)

    def found():
        every = patches(maps, Grid(0, 0, 200, 30, 1, 1), Decision(confidence=0.1, min_area_px=1, max_area_px=1e6))
        return sorted((patch.top, patch.left, patch.probabilities.tobytes()) for patch in every)

    whole = found()
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(scratch, "_BAND_PX", 30 * band_rows)
        monkeypatch.setattr("deepflash_ij.pixels.candidates._TALL_CLUMP", 2)
        assert found() == whole


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(deepflash_ij.DeepflashError, match=r"No space left.*TMPDIR"):
        scratch.zeros((10**4, 10**4), np.uint8)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for peak memory")
def test_memory_does_not_follow_the_image(tmp_path, rng):
    field = np.pad(simulate_field(rng, cells=3, shape=(256, 256)).pixels, (0, 768), "reflect")
    peaks = []
    for rows in (6, 20):
        shape = 1024 * rows, 4096
        tifffile.imwrite(tmp_path / "a.tif", iter([field] * rows * 4), shape=shape, dtype=np.uint16, tile=field.shape)
        count = f"import deepflash_ij; deepflash_ij.predict('a.tif', 'cfos', pixel_size={PIXEL_SIZE_UM}, out='{rows}')"
        code = f"{count}; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        deepflash_ij.predict(field, "cfos")  # so that the network is converted already
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
        peaks.append(int(done.stdout) * 1024)
    assert peaks[1] - peaks[0] < 14 * 1024 * 4096  # half of the pixels' own bytes
