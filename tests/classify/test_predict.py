import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import roifile
import tifffile
import xarray

import deepflash_ij
from deepflash_ij.fiji.rois import trace
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM
from deepflash_ij.pixels.simulate_neurons import simulate_neurons
from tests.making import rows


@pytest.fixture(scope="module")
def field():
    """One that no model has seen."""
    return simulate_neurons(np.random.default_rng(9), cells=150, shape=(640, 640), prevalence=0.3)


def named(planes, channels="ABC", pixel_size_um=PIXEL_SIZE_UM):
    coordinates = {"channel": list(channels)}
    return xarray.DataArray(planes, coordinates, ("channel", "y", "x"), attrs={"pixel_size_um": pixel_size_um})


@pytest.fixture(scope="module")
def found(field, classifier):
    return deepflash_ij.classify_predict(named(field.planes), field.labels, model=classifier).cells


def test_new_cells_get_their_class_at_the_real_prevalence(field, found):
    truth = field.positive[field.labels[found["y_px"].astype(int), found["x_px"].astype(int)] - 1]
    assert np.mean((found["class"] == "pos") == truth) > 0.9
    assert found["p_pos"].mean() == pytest.approx(truth.mean(), abs=0.05)
    assert (found["p_pos"] + found["p_<neg> $x$"]).tolist() == pytest.approx([1] * len(found), abs=1e-4)


def test_a_result_depends_on_no_other_cell_and_not_on_the_channels_order(field, found, classifier):
    cells = deepflash_ij.classify_predict(named(field.planes), field.labels, model=classifier).rois()
    few = deepflash_ij.classify_predict(
        named(field.planes[::-1], "CBA"), cells.only(cells.rois[::-11]), model=classifier
    )
    assert few.cells["p_pos"].tolist() == found["p_pos"].tolist()[::-11]


def test_gain_offset_and_magnification_leave_the_classes(field, found, classifier):
    planes = np.array([cv2.resize(plane, None, fx=2, fy=2) for plane in field.planes]) * 0.37 + 32768
    labels = np.kron(field.labels, np.ones((2, 2), int))
    again = deepflash_ij.classify_predict(named(planes, pixel_size_um=PIXEL_SIZE_UM / 2), labels, model=classifier)
    assert np.mean(again.cells["class"] == found["class"]) >= 0.97
    with pytest.raises(deepflash_ij.DeepflashError, match="--pixel-size"):
        deepflash_ij.classify_predict(named(planes, pixel_size_um=None), labels, model=classifier)


def test_the_command_writes_grouped_coloured_zips_quietly_and_without_tensorflow(neurons, classifier, tmp_path):
    script = "import sys; from deepflash_ij.cli.main import run; sys.exit(run(sys.argv[1:]) or 'keras' in sys.modules)"
    arguments = [neurons / "images", "--rois", neurons / "cells", "--model", classifier, "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, "-c", script, "classify", "predict", *arguments], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == [f"240 cells in 6 of 6 images. See {tmp_path / 'report.html'}"]
    cells = [row for row in rows(tmp_path / "cells.csv") if row["image"] == "f0.tif"]
    drawn, original = (roifile.roiread(folder / "f0.zip") for folder in (tmp_path / "rois", neurons / "cells"))
    looks = {"pos": (1, "e69f00"), "<neg> $x$": (2, "56b4e9")}
    assert [(roi.name, (roi.group, roi.stroke_color[1:].hex())) for roi in drawn] == [
        (row["roi"], looks[row["class"]]) for row in cells
    ]
    assert all(np.array_equal(a.coordinates(), b.coordinates()) for a, b in zip(drawn, original, strict=True))
    image = rows(tmp_path / "images.csv")[0]
    assert (image["count_pos"], image["seen_by_model"]) == (str(sum(row["class"] == "pos" for row in cells)), "trained")
    assert "<neg>" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_missing_channel_fails_its_image_alone_and_no_cells_is_no_failure(neurons, classifier, cli, tmp_path):
    images = shutil.copytree(neurons / "images", tmp_path / "images")
    cells = shutil.copytree(neurons / "cells", tmp_path / "cells")
    planes = tifffile.imread(images / "f0.tif")
    tifffile.imwrite(images / "f0.tif", planes, imagej=True, metadata={"axes": "CYX", "Labels": ["A", "DAPI"]})
    deepflash_ij.write_rois(deepflash_ij.RoiSet(), cells / "f1.zip")
    command = ["classify", "predict", images, "--rois", cells, "--model", classifier, "--out", tmp_path / "out"]
    code, output = cli(*command)
    assert code == 1
    assert "f0.tif: it lacks the channel 'B' (it has A, DAPI)" in output
    assert [row["count"] for row in rows(tmp_path / "out/images.csv")] == ["", "0", "40", "40", "40", "40"]
    assert cli(*command, "--channel", "1,2")[0] == 0

    before = (tmp_path / "out/rois/f2.zip").read_bytes()
    code, output = cli(*command[:4], tmp_path / "out", *command[5:])
    assert (code, "never replaced" in output) == (1, True)
    assert (tmp_path / "out/rois/f2.zip").read_bytes() == before


def test_single_planes_take_the_rois_of_their_own_slice(field, classifier, tmp_path):
    other = simulate_neurons(np.random.default_rng(3), cells=150, shape=(640, 640))
    stack = np.array([field.planes, other.planes // 2 + 3000, other.planes])
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    drawn = []
    for z, labels in ((1, field.labels), (3, other.labels)):
        for roi in trace(labels).rois[:20]:
            drawn.append(shape := roifile.ImagejRoi.frombytes(roi.encoded))
            shape.name, shape.z_position = f"{z}-{roi.name}", z
    roifile.roiwrite(tmp_path / "a.zip", drawn)
    options = {"model": classifier, "channel": "1,2", "pixel_size": PIXEL_SIZE_UM}
    results = deepflash_ij.classify_predict(tmp_path / "a.tif", tmp_path / "a.zip", planes="1,3", **options)
    assert [(row["image"], row["count"]) for row in results.rows] == [("a_z1.tif", 20), ("a_z3.tif", 20)]
    alone = deepflash_ij.classify_predict(named(field.planes), trace(field.labels), model=classifier).cells
    assert results.cells["p_pos"][:20].tolist() == alone["p_pos"][:20].tolist()
    assert results.cells["roi"][20:].str.startswith("3-").all()


def test_segmenters_and_classifiers_are_not_mistaken_for_each_other(neurons, classifier, cli, tmp_path):
    code, output = cli("predict", neurons / "images", "--model", classifier, "--out", tmp_path)
    assert (code, "it is a classifier" in output) == (1, True)
    code, output = cli("classify", "predict", neurons / "images", "--model", "cfos", "--out", tmp_path)
    assert (code, "needs a classifier" in output) == (1, True)
