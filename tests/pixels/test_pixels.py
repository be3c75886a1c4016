import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from deepflash_ij.core.model import Decision
from deepflash_ij.fiji.particles import cells
from deepflash_ij.pixels import resample
from deepflash_ij.pixels.augment import CROP, batches
from deepflash_ij.pixels.candidates import atlases
from deepflash_ij.pixels.layers import CORE, OUTLINE, VOTES
from deepflash_ij.pixels.normalise import compress, contrast, top_level
from deepflash_ij.pixels.paper import Pair, border_weights, paper_batches
from deepflash_ij.pixels.prepare import prepare
from deepflash_ij.pixels.resample import Grid, content_box, to_source, to_working, without_hot_pixels
from deepflash_ij.pixels.simulate import simulate_field
from deepflash_ij.pixels.split import depth, split_clumps
from deepflash_ij.pixels.targets import make_target
from deepflash_ij.pixels.tiles import tiles
from deepflash_ij.pixels.views import Example


def disc(y, x, radius, shape=(40, 60)):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return (rows - y) ** 2 + (columns - x) ** 2 <= radius**2


@given(st.floats(1e-4, 1e4), st.floats(-100, 100), st.integers(0, 99))
def test_contrast_ignores_gain_and_offset(gain, offset, seed):
    plane = np.random.default_rng(seed).normal(size=(70, 90)).astype(np.float32)
    assert contrast((plane + offset) * gain) == pytest.approx(contrast(plane.copy()), abs=0.01)


def scaled(plane):
    return 2 * np.sinh(prepare(plane[None], step=2, scaling="soft-contrast").inputs[..., 0])


@pytest.mark.parametrize("edge", [500, 523])
def test_contrast_is_in_units_of_the_noise_right_up_to_the_glass(rng, edge):
    plane = rng.normal(500, 20, (512, 1024)).astype(np.float32)
    plane[:, edge:] = rng.normal(100, 2, (512, 1024 - edge))
    bare = resample.softened(plane, 2, 2).reshape(256, 2, 512, 2).mean(axis=(1, 3))
    for part in (np.s_[:, :200], np.s_[:, 200:246]):
        gain, offset = np.polyfit((bare[part].ravel() - 500) / 10, scaled(plane)[part].ravel(), 1)
        assert (gain, offset) == pytest.approx((1, 0), abs=0.08)


@settings(max_examples=10)
@given(st.floats(-0.4, 0.4), st.floats(-0.2, 0.2), st.integers(0, 99))
def test_cells_keep_their_contrast_under_uneven_lighting(across, down, seed):
    field = simulate_field(np.random.default_rng(seed), cells=60, shape=(1024, 1024))
    y, x = np.mgrid[-1:1:1024j, -1:1:1024j]
    inside = field.labels[::2, ::2] > 0
    plain, lit = (scaled(plane)[inside] for plane in (field.pixels, field.pixels * (1 + across * x) * (1 + down * y)))
    assert np.abs(lit - plain).mean() < 0.02 * plain.mean()


def test_compress_is_arcsinh():
    values = np.linspace(-150, 150, 99, dtype=np.float32)
    assert compress(values) == pytest.approx(np.arcsinh(values / 2), abs=1e-5)


def test_top_level(rng):
    assert top_level(rng.permutation(1000).reshape(20, 50), 2) == 980
    assert top_level(np.full((9, 9), 7), 2) == np.inf
    assert top_level(np.repeat([0, 255], [90, 10]).reshape(10, 10), 2) == 255


def test_a_stitching_frame_is_cut_and_a_lone_cells_surroundings_are_not(rng):
    assert content_box(np.pad(rng.integers(1, 99, (50, 60)), ((3, 0), (7, 9)))) == (slice(3, 53), slice(7, 67))
    assert content_box(disc(50, 50, 25, (100, 100)).astype(np.uint8)) == (slice(0, 100), slice(0, 100))


def test_hot_pixels_go_and_cells_stay(rng):
    plane = (rng.normal(100, 3, (40, 60)) + 900 * disc(20, 20, 3)).astype(np.uint16)
    hot = plane.copy()
    hot[5, 50] = 65535
    assert np.abs(without_hot_pixels(hot) - plane).max() < 20


@pytest.mark.parametrize("step", [0.7, 1, 2, 2.3, 3])
@pytest.mark.parametrize("soft", [False, True])
def test_resampling_depends_on_neither_strips_nor_the_images_extent(rng, monkeypatch, step, soft):
    planes = rng.integers(0, 4000, (1, 204, 101), np.uint16)
    planes[0, 0, 0] = 0
    (working,), _ = to_working(planes, step, soft=soft)
    monkeypatch.setattr(resample, "_STRIP_ROWS", 7)
    assert np.allclose(to_working(planes, step, soft=soft)[0][0], working, atol=0.1)
    corner = to_working(planes[:, :150, :77], step, soft=soft)[0][0, :-4, :-4]
    assert np.allclose(corner, working[: len(corner), : corner.shape[1]], atol=0.1)


@pytest.mark.parametrize("step", [0.75, 1, 2, 2.5, 3])
def test_resampling_in_strips_equals_resampling_at_once(rng, step):
    planes = rng.integers(0, 4000, (1, 210, 90), np.uint16)
    (working,), grid = to_working(planes, step)
    assert np.allclose(working, resample.resize(without_hot_pixels(planes[0]), *working.shape), atol=0.1)
    assert (grid.step_y * working.shape[0], grid.step_x * working.shape[1]) == pytest.approx((210, 90))


@pytest.mark.parametrize(("step", "aspect"), [(0.7, 1), (1, 1), (2.5, 1), (2.3, 1.4)])
def test_a_spot_comes_back_from_the_working_grid_to_its_place(step, aspect):
    spot = 255.0 * disc(180, 80, 9, (203, 101))
    (working,), grid = to_working(spot[None], step, aspect=aspect, soft=True)
    assert ndimage.center_of_mass(to_source(working, grid, spot.shape)) == pytest.approx((180, 80), abs=0.1)


@given(st.integers(0, 999), st.integers(0, 200))
def test_the_most_confident_count_and_a_small_change_moves_one_at_most(seed, candidates):
    rng = np.random.default_rng(seed)
    decision, confidences = Decision(leeway=0.15, min_area_px=1, max_area_px=9), rng.random(candidates)
    counted = decision.counted(confidences)
    assert confidences[counted].min(initial=1) >= max(confidences[~counted].max(initial=0), 0.35)
    assert counted[confidences > 0.65].all()
    assert abs(decision.counted(confidences + rng.normal(0, 0.01, candidates)).sum() - counted.sum()) <= 1


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12))
def test_tiles_are_of_one_size_and_cover_each_pixel_once(height, width, tile):
    plane = np.arange(1, 64 * height * width + 1).reshape(8 * height, 8 * width)
    total, sizes = np.zeros_like(plane), set()
    for window, own, place in tiles(plane.shape, 8 * tile, 16, 8):
        for around, kept, size in zip(window, place, plane.shape, strict=True):
            assert around.start % 8 == 0
            assert around.start <= max(kept.start - 16, 0)
            assert around.stop >= min(kept.stop + 16, size)
        total[place] += plane[window][own]
        sizes.add(plane[window].shape)
    assert np.array_equal(total, plane)
    assert len(sizes) == 1


def test_clumps_are_parted_and_single_cells_are_not():
    labels = (disc(20, 12, 7) | disc(20, 24, 7)) + 2 * disc(20, 48, 8)
    parted = split_clumps(labels)
    assert len({parted[20, 12], parted[20, 24], parted[20, 48]}) == parted.max() == 3
    assert np.array_equal(parted > 0, labels > 0)


def test_a_minoritys_cell_keeps_its_shape_and_its_votes():
    target = make_target(disc(20, 12, 7) + 0.2 * disc(20, 40, 7), disc(20, 12, 7).astype(int))
    assert target[20, [12, 40], VOTES].tolist() == [255, 51]
    assert target[20, [12, 40], OUTLINE].tolist() == target[20, [12, 40], CORE].tolist() == [255, 255]


@given(st.sampled_from([1, 2, 2.6, 4]), st.integers(9, 12))
def test_touching_cells_come_out_apart_without_gap_or_overlap(step, apart):
    left, right = disc(20, 15, 7), disc(20, 15 + apart, 7)
    core = np.maximum(depth(left), depth(right)) / 7.1
    maps = (255 * np.stack([left | right, left | right, core])).astype(np.uint8)
    grid = Grid(5, 9, int(40 * step), int(60 * step), step, step)
    decision = Decision(min_area_px=1, max_area_px=1e6)
    rois = cells(atlases(maps, grid, decision), decision)
    areas = [roi.area_px for roi in rois]
    assert len(areas) == 2
    assert (
        sum(areas)
        == np.count_nonzero(rois.to_labels((300, 300)))
        == pytest.approx((left | right).sum() * step**2, rel=0.04)
    )
    assert min(roi.left for roi in rois) == pytest.approx(9 + 8 * step, abs=1.5)


@pytest.mark.parametrize(("graded", "wide"), [(True, False), (False, True)])
def test_training_crops_repeat_by_seed_and_keep_cells_under_their_labels(rng, graded, wide):
    field = simulate_field(rng, cells=30, shape=(200, 260), faintest=1)
    examples = [Example.of(field.pixels[None], make_target(1.0 * (field.labels > 0), field.labels), 2.0)]
    (inputs, targets), again, other = (
        next(batches(examples, size=32, seed=seed, graded=graded, wide=wide, threads=threads))
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert inputs.shape == (32, CROP, CROP, 1)
    assert np.array_equal(inputs, again[0])
    assert not np.array_equal(inputs, other[0])
    assert np.corrcoef(inputs.ravel(), targets[..., VOTES].ravel())[0, 1] > 0.35


def test_the_papers_weights_and_batches():
    mask = disc(64, 40, 10, (128, 128))
    weights = border_weights(mask)
    assert (weights.mean(), weights[64, 65] / weights[64, 75]) == pytest.approx((1, 3), rel=1e-5)
    inputs, targets = next(paper_batches([Pair(mask[None] * np.uint8(255), mask)], seed=0))
    assert inputs.shape == (4, 128, 128, 1)
    assert np.array_equal(inputs[..., 0] > 0.5, targets[..., 0] == 1)
