"""On the public images: what must not change a count, and that the main job learns."""

import re
import subprocess
import sys

import numpy as np
import pytest
import tifffile

import deepflash_ij
from benchmarks.invariance import DISTURBANCES, MAGNIFICATION, PIXEL_SIZE_UM, STORAGE, centres
from deepflash_ij.pixels.resample import resize

FIELDS = ("0001", "0008", "0064", "0089", "0094", "0101")


@pytest.fixture(scope="module", params=[("cfos", 0), ("pv", 1)], ids=["cfos", "pv"])
def counted(request, data):
    model, channel = request.param
    planes = [tifffile.imread(data / f"hippocampus/images/{name}.tif")[channel] for name in FIELDS]
    return planes, model, centres(planes, model)


@pytest.mark.parametrize("change", STORAGE)
def test_storage_changes_no_count(counted, change):
    planes, model, plain = counted
    assert list(map(len, centres(planes, model, STORAGE[change]))) == list(map(len, plain))


@pytest.mark.parametrize("change", MAGNIFICATION | DISTURBANCES)
def test_other_changes_move_each_fields_count_by_two_percent_or_one_cell(counted, change):
    planes, model, plain = counted
    changed = centres(planes, model, (MAGNIFICATION | DISTURBANCES)[change])
    assert list(map(len, changed)) == pytest.approx(list(map(len, plain)), rel=0.02, abs=1)
    assert sum(map(len, changed)) == pytest.approx(sum(map(len, plain)), rel=0.02)
    if change in MAGNIFICATION:
        gaps = [np.linalg.norm(a[:, None] - b, axis=2).min(axis=1) for a, b in zip(plain, changed, strict=True)]
        assert np.mean(np.concatenate(gaps) < 2) > 0.97


def test_the_edge_of_a_section_is_no_reason_for_a_flag(counted, rng):
    planes, model, _ = counted
    tissue = np.hypot(*np.mgrid[-512:512, -512:512]) < 480
    sections = [np.where(tissue, plane, rng.poisson(1, plane.shape)) for plane in planes]
    assert not any(deepflash_ij.predict(sections, model, pixel_size=PIXEL_SIZE_UM).images["flags"])


@pytest.mark.parametrize("zoom", [2 / 3, 1.5])
def test_an_error_of_scale_without_a_pixel_size_is_not_silent(counted, tmp_path, zoom):
    planes, model, _ = counted
    side = int(1024 * zoom)
    rows = deepflash_ij.predict([resize(plane, side, side) for plane in planes], model, out=tmp_path).rows
    assert sum("pixel" in row["message"] for row in rows) >= len(rows) - 1


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
@pytest.mark.parametrize(("model", "channel"), [("cfos", 0), ("pv", 1)])
def test_uncalibrated_fields_are_counted_only_at_the_models_size(data, tmp_path, model, channel, zoom):
    fields = [tifffile.imread(data / f"hippocampus/images/{name}.tif")[channel] for name in FIELDS]
    side = int(1024 * zoom)
    rows = deepflash_ij.predict([resize(field, side, side) for field in fields], model, out=tmp_path).rows
    for row in rows:
        assert row["status"] == ("ok" if zoom == 1 else "failed")
        assert zoom == 1 or re.search(f"{'wider' if zoom > 1 else 'narrower'}.*--pixel-size", row["message"])


def yardstick(data, predictions, tmp_path, names):
    """The independent scorer's F1 on these images."""
    experts = []
    for masks in sorted(data.glob("hippocampus/masks/cFOS/expert_*")):
        experts.append(tmp_path / masks.name)
        experts[-1].mkdir()
        for name in names:
            (experts[-1] / f"{name}.png").symlink_to(masks / f"{name}.png")
    command = [sys.executable, data.parent / "tools/score.py", predictions, *experts]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])


def test_a_short_training_finds_the_cells_of_another_mouse(data, tmp_path, cli):
    folder = data / "hippocampus"
    files = sorted((folder / "images").iterdir())
    experts = [argument for path in sorted(folder.glob("rois/cFOS/*")) for argument in ("--rois", path)]
    assert (
        cli("train", *files[:19:2], *experts, "--channel", "cFOS", "--steps", 500, "--out", tmp_path / "model")[0] == 0
    )
    assert cli("predict", *files[19:], "--model", tmp_path / "model", "--out", tmp_path / "out")[0] == 0
    assert yardstick(data, tmp_path / "out/rois", tmp_path, [file.stem for file in files[19:]]) > 0.77


@pytest.mark.parametrize(("model", "own"), [("cfos", 0), ("pv", 1)])
def test_the_wrong_channel_is_mostly_noticed_without_its_name(data, model, own):
    stacks = [tifffile.imread(file) for file in sorted(data.glob("hippocampus/images/*.tif"))[1::2]]
    right, wrong = (
        deepflash_ij.predict([stack[channel] for stack in stacks], model, pixel_size=PIXEL_SIZE_UM).images["flags"]
        != ""
        for channel in (own, 1 - own)
    )
    assert not right.any()
    assert wrong.mean() >= 0.75
