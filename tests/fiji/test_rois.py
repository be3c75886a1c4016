import tempfile
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import roifile
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

import deepflash_ij
from deepflash_ij.core.errors import InputError, OutputError
from deepflash_ij.fiji.jvm import java
from deepflash_ij.fiji.particles import particles
from deepflash_ij.fiji.rois import encode, processor, to_java, trace


def save_zip(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content if isinstance(content, bytes) else encode(content))
    return path


def oval(x, y, width, height):
    return java("ij.gui.OvalRoi")(float(x), float(y), float(width), float(height))


def through_a_zip(rois):
    with tempfile.TemporaryDirectory() as folder:
        deepflash_ij.write_rois(rois, Path(folder, "a.zip"))
        return deepflash_ij.read_rois(Path(folder, "a.zip"))


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 14), st.integers(1, 14)), elements=st.integers(0, 3), fill=st.nothing())
)
def test_labels_to_rois_to_zip_to_labels_is_exact(values):
    labels = np.searchsorted(np.union1d(values, 0), values)
    assert np.array_equal(through_a_zip(trace(labels)).to_labels(labels.shape), labels)


@given(arrays(bool, (12, 15), fill=st.nothing()))
def test_the_particles_of_a_mask_are_its_objects_with_their_holes(mask):
    rois = through_a_zip(particles(mask.view(np.uint8), lowest=1, min_area_px=1))
    assert np.array_equal(rois.to_labels(mask.shape) > 0, mask)
    assert len(rois) == ndimage.label(mask, np.ones((3, 3)))[1]


def test_the_black_background_preference_changes_nothing():
    plane = np.pad(np.full((4, 4), 255, np.uint8), 3)
    prefs = java("ij.Prefs")
    before = prefs.blackBackground
    for prefs.blackBackground in (not before, before):
        assert [roi.area_px for roi in particles(plane, lowest=128, min_area_px=1)] == [16]


@pytest.mark.parametrize("left", [32760, 40000, 60530, 70000])
def test_far_coordinates_survive(left):
    labels = np.zeros((9, left + 12), np.uint8)
    labels[1:8, left : left + 10] = 1
    labels[1, left] = 0
    for rois in (trace(labels), particles(labels, lowest=1, min_area_px=1)):
        assert np.array_equal(through_a_zip(rois).to_labels(labels.shape), labels)


def test_another_reader_opens_our_zips(tmp_path):
    deepflash_ij.write_rois(trace(np.pad(np.tri(5, dtype=int), ((2, 0), (7, 0)))), tmp_path / "a.zip")
    (roi,) = roifile.roiread(tmp_path / "a.zip")
    assert (roi.name, roi.top, roi.left, roi.bottom, roi.right) == ("cell-0001", 2, 7, 7, 12)


def test_what_is_no_cell_is_listed_and_twins_are_both_kept(tmp_path):
    entries = {
        "a/cell.roi": oval(1, 1, 8, 8),
        "b/cell.roi": oval(3, 3, 8, 8),
        "__MACOSX/a/._cell.roi": b"junk",
        "arrow.roi": java("ij.gui.Line")(0.0, 0.0, 5.0, 5.0),
        "dot.roi": java("ij.gui.PointRoi")(4.0, 6.0),
        "note.roi": java("ij.gui.TextRoi")(1.0, 1.0, "note"),
    }
    rois = deepflash_ij.read_rois(save_zip(tmp_path / "a.zip", entries))
    assert [roi.name for roi in rois] == ["cell", "cell-1"]
    assert rois.skipped == ("arrow (a line)", "dot (points)", "note (text)")
    assert rois.points == ((4.0, 6.0, 1),)


def test_measurements_are_imagejs_own(tmp_path, rng):
    plane = rng.integers(0, 4000, (40, 50), np.uint16)
    spline = java("ij.gui.PolygonRoi")([20.5, 35.2, 33.0, 22.0], [5.0, 8.5, 25.0, 20.0], 4, 2)
    spline.fitSpline()
    shapes = {
        "oval.roi": oval(3.4, 2.6, 15.2, 9.1),
        "over.roi": oval(8, 5, 9, 14),
        "spline.roi": spline,
        "edge.roi": oval(44, 33, 12, 12),
    }
    cells = deepflash_ij.measure(plane, save_zip(tmp_path / "a.zip", shapes), pixel_size=0.5).cells
    image = java("ij.ImagePlus")("", processor(plane))
    for cell, shape in zip(cells.itertuples(), shapes.values(), strict=True):
        image.setRoi(to_java(encode(shape), ""))
        known = image.getAllStatistics()
        assert (cell.area_px, cell.area_um2, cell.min_ch1, cell.max_ch1) == (
            known.area,
            known.area / 4,
            known.min,
            known.max,
        )
        ours = (cell.mean_ch1, cell.x_px, cell.y_px, cell.major_px, cell.minor_px)
        assert ours == pytest.approx((known.mean, known.xCentroid, known.yCentroid, known.major, known.minor), abs=1e-3)
    assert cells.on_edge.tolist() == [0, 0, 0, 1]


def test_masks_in_every_form_give_the_same_objects(tmp_path):
    labels = np.zeros((30, 30), np.uint8)
    labels[2:9, 2:9], labels[15:25, 12:20] = 1, 2
    inside = (labels > 0).astype(np.uint8)
    forms = {
        "one.png": inside,
        "full.png": inside * 255,
        "black_on_white.png": 255 - inside * 255,
        "bits.png": inside > 0,
        "labels.tif": labels * np.uint16(700),
        "floats.tif": labels.astype(np.float32),
        "rgb.png": np.dstack([inside * 255] * 3),
        "colours.png": np.array([[0, 0, 0], [255, 0, 0], [0, 90, 255]], np.uint8)[labels],
    }
    for name, mask in forms.items():
        PIL.Image.fromarray(mask).save(tmp_path / name)
    tifffile.imwrite(tmp_path / "inverting_lut.tif", inside * 255, photometric="miniswhite")
    for path in tmp_path.iterdir():
        assert np.array_equal(deepflash_ij.read_rois(path).to_labels(labels.shape), labels), path.name


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (lambda: {"a.roi": b"not a ROI"}, "'a' is no ImageJ ROI"),
        (lambda: {"a.roi": trace(np.tri(9, dtype=int)).rois[0].encoded[:70]}, "cut short"),
        (lambda: {"a.tif": b"II*"}, "and no ROIs"),
        (lambda: {"a.roi": bytes(300 << 20)}, "limit of 256 MiB"),
        (lambda: {"a.roi": oval(0, 0, 50000, 50000)}, "more than the limit"),
    ],
)
def test_a_bad_zip_is_refused_with_its_cause(tmp_path, entries, cause):
    with pytest.raises(InputError, match=cause):
        deepflash_ij.read_rois(save_zip(tmp_path / "a.zip", entries()))


def test_too_many_rois_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("deepflash_ij.io.zips.ROIS_PER_SET", 2)
    with pytest.raises(InputError, match="3 ROIs is past the limit"):
        deepflash_ij.read_rois(save_zip(tmp_path / "a.zip", {f"{n}.roi": oval(0, 0, 5, 5) for n in range(3)}))


def test_an_experts_zip_is_never_replaced(tmp_path):
    before = save_zip(tmp_path / "a.zip", {"a.roi": oval(0, 0, 5, 5)}).read_bytes()
    with pytest.raises(OutputError, match="someone else"):
        deepflash_ij.write_rois(deepflash_ij.RoiSet(), tmp_path / "a.zip")
    assert (tmp_path / "a.zip").read_bytes() == before
