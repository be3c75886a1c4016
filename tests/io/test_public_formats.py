"""Other people's files, against what ImageJ and the formats' own readers found in them."""

import hashlib
import json

import numpy as np
import pytest

import deepflash_ij
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.workflows.inputs import as_sources, read


@pytest.fixture(scope="module")
def formats(data):
    return data / "formats"


def recorded(formats, name):
    return {path: facts for path, facts in json.loads((formats / name).read_text()).items() if path != "_about"}


def images_of(path):
    return [image for source in as_sources(path) for image in read(source, ReadOptions())]


def pixel_hash(roi):
    return hashlib.sha1(np.add(np.argwhere(roi.mask), (roi.top, roi.left)).astype("<i4").tobytes()).hexdigest()[:16]


def test_every_roi_has_imagejs_pixels(formats):
    checked = 0
    for path, facts in recorded(formats, "expected_rois.json").items():
        if not facts.get("rois") or "selection" in facts["kind"]:
            continue
        areas = [roi for roi in facts["rois"] if roi["is_area"] and roi["java_class"] != "TextRoi"]
        rois = deepflash_ij.read_rois(formats / path)
        assert [(pixel_hash(roi), roi.group) for roi in rois] == [(r["pixels_sha1"], r["group"]) for r in areas], path
        assert len(rois.skipped) == len(facts["rois"]) - len(areas), path
        assert len({roi.name for roi in rois}) == len(rois), path
        checked += len(rois)
    assert checked > 400


def test_every_tiff_has_its_size_values_and_calibration(formats):
    for path, facts in recorded(formats, "expected_images.json").items():
        if "tifffile" not in facts:
            continue
        tiff, images = facts["tifffile"], images_of(formats / path)
        sizes = dict(zip(tiff["axes"], tiff["shape"], strict=True))
        assert len(images) == sizes.get("T", 1), path
        assert images[0].shape == (sizes["Y"], sizes["X"]), path
        assert images[0].stack_shape[:2] == (sizes.get("C", 1), sizes.get("Z", 1)), path
        assert images[0].planes.dtype == tiff["dtype"], path
        assert max(image.planes.max() for image in images) == pytest.approx(tiff["max"]), path
        imagej = facts.get("imagej") or {}
        if imagej.get("unit") in ("µm", "micron", "microns", "micrometer"):
            assert images[0].pixel_size_um == pytest.approx(imagej["pixel_width"], rel=1e-4), path
        elif imagej.get("unit") in ("pixel", "pixels", "px") and not tiff["ome_physical_size"]:
            assert images[0].pixel_size_um is None, path


def test_nd2(formats):
    expected = {
        path: facts["nd2"] for path, facts in recorded(formats, "expected_images.json").items() if "nd2" in facts
    }
    assert len(expected) == 2
    for path, facts in expected.items():
        (image,) = images_of(formats / path)
        assert image.channels == tuple(facts["channels"])
        assert image.pixel_size_um == pytest.approx(facts["um_per_px"])
        assert (image.planes.max(), image.stack_shape[1]) == (facts["max"], facts["sizes"].get("Z", 1))


def test_an_nd2_without_one_of_its_frames_fails(formats, tmp_path):
    whole = (formats / "Arcadia-Science__arcadia-microscopy-tools/example-zstack.nd2").read_bytes()
    (tmp_path / "a.nd2").write_bytes(whole.replace(b"ImageDataSeq|10!", b"SomethingElse10!"))
    with pytest.raises(InputError, match="fewer planes"):
        images_of(tmp_path)


def test_each_scene_of_a_czi_is_an_image(formats):
    scenes = images_of(formats / "NEUBIAS__training-resources/xyz__multiple_images.czi")
    assert [(scene.suffix, scene.shape, scene.stack_shape[1]) for scene in scenes] == [
        (suffix, (251, 251), 2) for suffix in ("_s1", "_s2")
    ]
    assert scenes[0].pixel_size_um == pytest.approx(0.1956, abs=1e-4)
    assert not np.array_equal(scenes[0].planes, scenes[1].planes)


def test_a_stack_in_five_files_is_one_image(formats):
    assert [image.stack_shape for image in images_of(formats / "tlnagy__OMETIFF.jl")] == [(3, 1, 1), (1, 5, 1)]


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("pr4deepr__GutAnalysisToolbox/Neuron_label_MAX_181107_ms_distal_col_1.tif", 83),
        ("NEUBIAS__training-resources/xy_8bit_labels__four_objects.tif", 4),
        ("NEUBIAS__training-resources/xy_8bit_binary__two_cells_matlabstyle.tif", 2),
        ("generated__imagej-1.53t/mask_inverted_lut.tif", 1),
    ],
)
def test_masks_and_label_images(formats, path, count):
    assert len(deepflash_ij.read_rois(formats / path)) == count


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("imagej__ImageJ/gray16.zip", "and no ROIs"),
        ("NEUBIAS__training-resources/xy_8bit__nuclei_PLK1_inhibition.tif", "no mask or label image"),
        ("NEUBIAS__training-resources/xy_float__h2b_bg_corr.tif", "no mask"),
        ("brainglobe__brainglobe-utils/cells.xml", "no ROI zip"),
    ],
)
def test_what_is_no_annotation_says_why(formats, path, cause):
    with pytest.raises(InputError, match=cause):
        deepflash_ij.read_rois(formats / path)


def test_an_overlay_goes_to_its_own_frames(formats):
    path = formats / "generated__imagej-1.53t/hyperstack_overlay.tif"
    frames = [
        roi["czt"][2] for roi in recorded(formats, "expected_rois.json")[f"{path.parent.name}/{path.name}"]["rois"]
    ]
    expected = [sum(frame in (0, time) for frame in frames) for time in (1, 2)]
    assert deepflash_ij.measure(path, path).images["count"].tolist() == expected
