"""ImageJ's own objects as input and output, and the three ways into ImageJ."""

import subprocess
import sys
from pathlib import Path

import deepflash_ij
import numpy as np
import pytest
import tifffile
from deepflash_ij.core.errors import InputError, SetupError
from deepflash_ij.fiji.exchange import image_series, roi_set
from deepflash_ij.fiji.folders import FIJI_VARIABLE
from deepflash_ij.fiji.jvm import java
from deepflash_ij.io.tiff import read_tiff
from hypothesis import given
from hypothesis import strategies as st
from tests.fiji_menu.desk import without_fiji

SESSION = Path(__file__).with_name("pyimagej_session.py")


def opened(path):
    return java("ij.io.Opener")().openTiff(f"{path.parent}/", path.name)


@given(st.sampled_from(["uint8", "uint16", "int16", "float32"]), st.tuples(*[st.integers(1, 3)] * 3))
def test_an_image_plus_gives_what_its_file_gives(tmp_path_factory, dtype, sizes):
    path = tmp_path_factory.mktemp("stack") / "stack.tif"
    pixels = np.random.default_rng(0).integers(-200, 200, (*sizes, 5, 7)).astype(dtype)
    labels = [f"marker {n % sizes[2]}" for n in range(np.prod(sizes))]
    metadata = {"axes": "TZCYX", "unit": "nm", "Labels": labels}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / 500, 1 / 250), metadata=metadata)
    (title, series), (stored,) = image_series(opened(path)), read_tiff(path)
    np.testing.assert_array_equal(series.pixels, pixels, strict=True)
    assert (title, series.axes, series.channels) == ("stack.tif", "TZCYX", stored.channels)
    assert (series.pixel_width_um, series.pixel_height_um) == pytest.approx((0.5, 0.25), rel=1e-3)


def test_rgb_keeps_its_colours(tmp_path, rng):
    pixels = rng.integers(0, 256, (5, 7, 3), np.uint8)
    tifffile.imwrite(tmp_path / "rgb.tif", pixels)
    np.testing.assert_array_equal(image_series(opened(tmp_path / "rgb.tif"))[1].pixels[0, 0, 0], pixels)


def test_rois_go_to_an_overlay_and_come_back_as_annotations(images):
    image = opened(images / "a.tif")
    found = deepflash_ij.predict(image, "cfos").rois()
    assert [roi.encoded for roi in found] == [r.encoded for r in deepflash_ij.predict(images / "a.tif", "cfos").rois()]
    image.setOverlay(java("ij.gui.Overlay")(java("ij.gui.OvalRoi")(1, 1, 9, 9)))
    assert deepflash_ij.to_overlay(found, image).size() == len(found) + 1 > 1
    back = list(roi_set(image))[1:]
    assert [(r.name, r.area_px, r.confidence) for r in back] == [(r.name, r.area_px, r.confidence) for r in found]
    assert deepflash_ij.measure(image, image.getOverlay()).count == len(found) + 1


def test_what_is_no_image_or_holds_no_rois_is_named(images):
    text = java("java.lang.StringBuilder")()
    with pytest.raises(InputError, match="StringBuilder: this is no image"):
        deepflash_ij.threshold(text)
    with pytest.raises(InputError, match="StringBuilder: it holds no ROIs"):
        roi_set(text)
    with pytest.raises(InputError, match="no overlay"):
        roi_set(opened(images / "a.tif"))
    with pytest.raises(SetupError, match="needs a display"):
        deepflash_ij.to_roi_manager(deepflash_ij.RoiSet())


def session(*arguments, **variables):
    line = [sys.executable, SESSION, *arguments]
    done = subprocess.run(line, env=without_fiji() | variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_rois_go_to_the_roi_manager_and_back(bare, display, images, tmp_path):
    session(bare, images / "a.tif", tmp_path, DISPLAY=display)
    expected = deepflash_ij.predict(images / "a.tif", "cfos").rois()
    assert [roi.area_px for roi in deepflash_ij.read_rois(tmp_path / "manager.zip")][1:] == [
        roi.area_px for roi in expected
    ]


def test_all_three_ways_into_imagej_give_the_same_rois(real_fiji, display, images, tmp_path):
    line = [sys.executable, "-m", "deepflash_ij", "predict", images / "a.tif", "--model=cfos", "--out"]
    subprocess.run([*line, tmp_path / "alone"], env=without_fiji(), check=True)
    subprocess.run([*line, tmp_path / "named"], env=without_fiji() | {FIJI_VARIABLE: str(real_fiji)}, check=True)
    session(real_fiji, images / "a.tif", tmp_path, DISPLAY=display)
    ways = {file.parts[-3]: file.read_bytes() for file in tmp_path.glob("*/rois/*.zip")}
    assert ways.keys() == {"alone", "named", "image_plus", "dataset", "xarray", "numpy"}
    assert set(ways.values()) == {ways["alone"]}
    assert len(deepflash_ij.read_rois(tmp_path / "alone/rois/a.zip")) > 0
