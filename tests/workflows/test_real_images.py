"""On the public images: what must not change a count, and that the main job learns."""

import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile

import deepflash_ij
from deepflash_ij.pixels.resample import resize

PIXEL_SIZE_UM = 0.621
FIELDS = ("0001", "0008", "0064", "0089", "0094", "0101")


@pytest.fixture(scope="module")
def planes(data):
    return [tifffile.imread(data / f"hippocampus/images/{name}.tif")[0] for name in FIELDS]


def centres(planes, zoom=1):
    cells = deepflash_ij.predict(list(planes), "cfos", pixel_size=PIXEL_SIZE_UM / zoom).cells
    return [
        cells.loc[cells.image == f"image-{n}", ["x_px", "y_px"]].to_numpy() / zoom for n in range(1, len(planes) + 1)
    ]


@pytest.fixture(scope="module")
def plain(planes):
    return centres(planes)


def with_hot_pixels(plane):
    deep = plane * np.uint16(16)
    deep[tuple(np.random.default_rng(0).integers(1024, size=(2, 200)))] = 65535
    return deep


def with_debris(plane):
    return cv2.line(plane * np.uint16(16), (20, 1000), (160, 1015), (60000,), 3)


EXACT = {
    "12 in 16 bits": lambda plane: plane * np.uint16(16),
    "camera offset": lambda plane: plane + np.uint16(32768),
    "rgb": lambda plane: np.dstack([0 * plane, plane, 0 * plane]),
    "black border": lambda plane: np.pad(plane, ((101, 37), (0, 250))),
}
NEAR = {
    "float": lambda plane: plane / np.float32(255),
    "hot pixels": with_hot_pixels,
    "debris": with_debris,
    "drift": lambda plane: plane * np.linspace(0.6, 1.4, 1024, dtype=np.float32),
    "beside glass": lambda plane: np.hstack(
        [plane, np.random.default_rng(0).poisson(1, (1024, 1500)).astype(np.uint8)]
    ),
    "missing tiles": lambda plane: np.block(
        [[plane, 0 * plane], [0 * plane, np.random.default_rng(0).poisson(1, plane.shape)]]
    ),
}


@pytest.mark.parametrize("change", EXACT)
def test_storage_changes_no_count(planes, plain, change):
    assert list(map(len, centres([EXACT[change](plane) for plane in planes]))) == list(map(len, plain))


@pytest.mark.parametrize("change", NEAR)
def test_other_changes_move_the_count_by_two_percent_at_most(planes, plain, change):
    changed = centres([NEAR[change](plane) for plane in planes])
    assert sum(map(len, changed)) == pytest.approx(sum(map(len, plain)), rel=0.02)


@pytest.mark.parametrize("interpolation", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
def test_twice_the_magnification_finds_the_same_cells(planes, plain, interpolation):
    doubled = centres([cv2.resize(plane, None, fx=2, fy=2, interpolation=interpolation) for plane in planes], zoom=2)
    assert sum(map(len, doubled)) == pytest.approx(sum(map(len, plain)), rel=0.02)
    gaps = np.concatenate(
        [np.linalg.norm(a[:, None] - b, axis=2).min(axis=1) for a, b in zip(plain, doubled, strict=True)]
    )
    assert np.mean(gaps < 2) > 0.96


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
