import zipfile

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import deepflash_ij
from deepflash_ij.agreement.matching import match
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.model import SegmenterCard
from deepflash_ij.library.catalogue import load
from deepflash_ij.nets.infer import Network
from deepflash_ij.pixels.prepare import prepare
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field
from tests.making import rows, write_field


def predict(pixels, model="cfos", **options):
    return deepflash_ij.predict(pixels, model, **{"pixel_size": PIXEL_SIZE_UM, **options})


@pytest.fixture(scope="module")
def field():
    return simulate_field(np.random.default_rng(7), cells=60, faintest=0.9)


def test_zip_tables_and_maps_tell_the_same(tmp_path, trained):
    truth = write_field(tmp_path / "Zellen Größe (1)" / "sub" / "a b.tif", cells=25, seed=5)
    out = tmp_path / "out"
    results = deepflash_ij.predict(
        tmp_path / "Zellen Größe (1)", trained, out=out, labels=True, probabilities=True, flips=True
    )
    rois = deepflash_ij.read_rois(out / "rois/sub/a b.zip")
    (image,), cells = rows(out / "images.csv"), rows(out / "cells.csv")
    assert (image["image"], image["status"], int(image["count"])) == ("sub/a b.tif", "ok", len(rois))
    assert [(c["roi"], int(c["area_px"]), float(c["confidence"])) for c in cells] == [
        (roi.name, roi.area_px, roi.confidence) for roi in rois
    ]
    assert float(cells[0]["area_um2"]) == pytest.approx(rois.rois[0].area_px * PIXEL_SIZE_UM**2, abs=1e-3)
    labels = tifffile.imread(out / "labels/sub/a b.tif")
    assert np.array_equal(labels, results.rois("sub/a b").to_labels(labels.shape))
    assert match(labels, truth.labels).f1 > 0.9
    probabilities, uncertainty = (
        tifffile.imread(out / name / "sub/a b.tif") for name in ("probabilities", "uncertainty")
    )
    assert probabilities[labels > 0].mean() > 0.6 > 0.05 > probabilities[labels == 0].mean()
    assert 0 < uncertainty.max() < 0.5


NOTHING = {
    "zeros": lambda rng: np.zeros((300, 300), np.uint8),
    "flat": lambda rng: np.full((300, 300), 32768, np.uint16),
    "camera noise": lambda rng: rng.normal(100, 5, (1024, 1024)).astype(np.uint16),
    "uniform noise": lambda rng: rng.integers(0, 256, (700, 700), np.uint8),
    "float noise": lambda rng: rng.normal(0, 1e-4, (700, 700)),
    "few photons": lambda rng: rng.poisson(0.02, (700, 700)).astype(np.uint8),
    "noise on a ramp": lambda rng: rng.poisson(np.linspace(5, 200, 700), (700, 700)).astype(np.uint16),
    "noise in a frame": lambda rng: np.pad(rng.poisson(40, (500, 500)), 60).astype(np.uint8),
    "one pixel": lambda rng: np.ones((1, 1), np.uint8),
}


@pytest.mark.parametrize("kind", NOTHING)
def test_blank_and_noise_count_zero(kind, rng, trained):
    pixels = NOTHING[kind](rng)
    assert [predict(pixels, model).count for model in ("cfos", "pv", trained)] == [0, 0, 0]
    assert predict(pixels, pixel_size=None).count == 0


@pytest.mark.parametrize("shape", [(42, 60), (700, 700)])
@pytest.mark.parametrize("noise", [0, 5])
def test_one_cell_in_an_empty_field_counts_one(rng, shape, noise):
    cell = cv2.GaussianBlur(cv2.circle(np.zeros(shape, np.float32), (30, 20), 7, 60, -1), (0, 0), 1)
    cells = predict((cell + rng.normal(30, noise, shape)).astype(np.uint8)).cells
    assert len(cells) == 1
    assert (cells.x_px[0], cells.y_px[0]) == pytest.approx((30.5, 20.5), abs=1)


def test_touching_cells_are_separate_rois(rng):
    pair = np.zeros((200, 200), np.float32)
    for x in (90, 103):
        cv2.circle(pair, (x, 100), 7, 50, -1)
    cells = predict(rng.poisson(25 + cv2.GaussianBlur(pair, (0, 0), 1))).cells
    assert sorted(cells.x_px) == pytest.approx([90.5, 103.5], abs=1.5)


def test_a_stack_counts_as_its_projection(tmp_path, field):
    upper, lower = field.pixels.copy(), field.pixels.copy()
    upper[256:], lower[:256] = 0, 0
    tifffile.imwrite(tmp_path / "a.tif", np.stack([upper, lower]), imagej=True, metadata={"axes": "ZYX"})
    assert predict(tmp_path).cells.area_px.tolist() == predict(field.pixels).cells.area_px.tolist()


@settings(max_examples=6)
@given(st.integers(24, 120), st.integers(150, 256), st.integers(150, 256))
def test_tiled_equals_whole(tile, height, width):
    pixels = simulate_field(np.random.default_rng(tile), cells=80, shape=(2 * height, 2 * width)).pixels
    inputs = prepare(pixels[None], step=2, scaling="soft-contrast").inputs
    network = Network(load("cfos", SegmenterCard))
    whole = network.maps(inputs)
    network.tile = tile
    assert np.array_equal(network.maps(inputs), whole)


def test_a_device_that_runs_out_of_memory_gets_less_at_a_time(field):
    inputs = prepare(np.tile(field.pixels, (1, 3, 2)), step=2, scaling="soft-contrast").inputs
    network = Network(load("cfos", SegmenterCard))
    whole, run = network.maps(inputs), network._run

    def cramped(pieces):
        if pieces.size > 400**2:
            raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return run(pieces)

    network.tile, network.batch = 100, 4
    assert np.array_equal(network.maps(inputs), whole)
    network._run, network.tile = cramped, 1024
    assert np.array_equal(network.maps(inputs), whole)
    assert (network.tile, network.batch) == (256, 1)


def test_a_strip_longer_than_32767_pixels(field):
    results = predict(np.tile(field.pixels[128:384], (1, 66)))
    x = results.cells.x_px
    assert x.max() > 33400
    assert (x > 65 * 512).sum() == pytest.approx(x.between(512, 1024).sum(), abs=1)
    assert [roi.area_px for roi in results.rois()] == results.cells.area_px.tolist()


@pytest.mark.parametrize("zoom", [0.35, 0.5, 2, 3])
def test_cells_of_another_size_need_a_pixel_size(field, zoom):
    pixels = cv2.resize(
        field.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    with pytest.raises(InputError, match="--pixel-size"):
        predict(pixels, pixel_size=None)
    (row,) = predict(pixels).rows
    assert (row["flags"], row["size_ratio"]) == ("cell_size", pytest.approx(zoom, rel=0.25))
    assert row["count"] == pytest.approx(60, abs=6), "a wrong pixel size is made up for"
    assert predict(pixels, pixel_size=PIXEL_SIZE_UM / zoom).count == pytest.approx(60, abs=6)


def test_unlike_images_are_flagged_in_the_table_and_atop_the_report(tmp_path, field):
    images = {"plain": field.pixels, "inverted": 4095 - field.pixels, "saturated": np.minimum(field.pixels, 650)}
    predict(images, out=tmp_path)
    assert {row["image"]: row["flags"] for row in rows(tmp_path / "images.csv")} == {
        "plain": "",
        "inverted": "inverted",
        "saturated": "saturated",
    }
    report = (tmp_path / "report.html").read_text()
    assert report.index("Check 2 images") < report.index("<svg")


def test_the_model_picks_its_channel_by_name(tmp_path, field):
    planes = np.stack([field.pixels[::-1], field.pixels])
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "CYX", "Labels": ["DAPI", "c-Fos"]})
    assert predict(tmp_path).images.loc[0, ["channel", "flags"]].tolist() == ["c-Fos", ""]
    assert predict(tmp_path, channel=1).images["flags"][0] == "wrong_channel"


def test_within_keeps_whole_cells_by_their_centre(tmp_path, field):
    tifffile.imwrite(tmp_path / "left.tif", np.pad(np.ones((512, 300), np.uint8), ((0, 0), (0, 212))))
    everywhere = predict(field.pixels).cells
    assert (
        predict(field.pixels, within=tmp_path / "left.tif").cells.roi.tolist()
        == everywhere.roi[everywhere.x_px < 300].tolist()
    )


def test_a_confidence_that_the_user_gives_is_a_hard_limit(rng):
    pixels = simulate_field(rng, cells=150, faintest=0.1).pixels
    every = predict(pixels, confidence=0.1).cells.confidence
    for limit in (0.5, 0.7, 0.9):
        assert predict(pixels, confidence=limit).cells.confidence.tolist() == every[every >= limit].tolist()
    assert every.min() < 0.5


def test_threshold_takes_the_brightest_share(tmp_path):
    plane = np.ones((100, 100), np.uint16)
    plane[5:15, 5:15], plane[30:40, 30:40], plane[60:70, 60:70], plane[90, 90] = 900, 800, 700, 1000
    assert deepflash_ij.threshold(plane).cells.mean_ch1.tolist() == [900, 800]
    assert deepflash_ij.threshold(np.pad(plane, 50), top_percent=3).count == 3
    assert deepflash_ij.threshold(plane.astype(np.float32) / 999, min_area=1).count == 3
    assert deepflash_ij.threshold(plane * 0).count == 0
    tifffile.imwrite(tmp_path / "expert.tif", (plane == 1000).astype(np.uint8))
    assert deepflash_ij.threshold(plane, sizes_from=tmp_path).cells.area_px.tolist() == [1]


def test_seventy_thousand_cells(tmp_path):
    plane = np.tile(np.pad(np.full((2, 2), 200, np.uint8), (0, 2)), (265, 265))
    results = deepflash_ij.threshold(plane, top_percent=25, min_area=4, labels=True, out=tmp_path)
    with zipfile.ZipFile(tmp_path / "rois/image-1.zip") as archive:
        assert len(archive.namelist()) == results.count == len(results.cells) == 265**2
    assert tifffile.imread(tmp_path / "labels/image-1.tif").max() == 265**2
