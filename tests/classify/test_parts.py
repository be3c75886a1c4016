"""The array functions under classification."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from deepflash_ij.agreement.class_votes import NONE, majority, pairwise
from deepflash_ij.core.classifier import MOST_CLASSES, class_colour
from deepflash_ij.core.rois import Roi
from deepflash_ij.pixels.cell_batches import paper_cell_batches, paper_epoch
from deepflash_ij.pixels.cell_crops import SIDE, context_crops, tight_crops
from deepflash_ij.pixels.erode_dilate import eroded_parts
from deepflash_ij.statistics.class_scores import calibrate, class_scores
from deepflash_ij.statistics.pca_svm import pca_svm
from deepflash_ij.workflows.classify.experiment import subsets_of

seeds = st.integers(0, 2**31)


def discs(shape, *circles):
    mask = np.zeros(shape, np.uint8)
    for x, y, radius in circles:
        cv2.circle(mask, (x, y), radius, 1, -1)
    return mask > 0


def test_the_majority_wins_and_ties_or_lone_votes_do_not():
    votes = np.array([[0, 0, 0, 1, NONE], [0, 1, 1, NONE, NONE], [1, 2, NONE, NONE, NONE]])
    assert majority(votes).tolist() == [0, NONE, NONE, NONE, NONE]
    assert majority(np.array([[1, NONE], [1, 0]])).tolist() == [1, 0]


def test_chi_square_of_a_known_table():
    a, b = np.repeat([0, 0, 1, 1], [40, 10, 10, 40]), np.repeat([0, 1, 0, 1], [40, 10, 10, 40])
    row = pairwise(np.array([[*a, NONE], [*b, 1]]), ["a", "b"]).iloc[0]
    assert (row.cells, row.df, row.chi_square, row.kappa) == pytest.approx((100, 1, 36, 0.6))


@given(seeds, st.integers(2, 4))
def test_scores_and_kappa_are_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), rng.integers(classes, size=40))
    ranks = softmax(rng.normal(size=(len(labels), classes)) + np.eye(classes)[labels], axis=1)
    answers = ranks.argmax(axis=1)
    scores = class_scores(labels, answers, ranks, "abcd"[:classes])
    assert scores["weighted_f1"] == pytest.approx(metrics.f1_score(labels, answers, average="weighted"))
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(np.eye(classes)[labels], ranks))
    assert pairwise(np.array([labels, answers]), "ab").kappa[0] == pytest.approx(
        metrics.cohen_kappa_score(labels, answers)
    )


def test_always_negative_scores_a_high_weighted_f1_and_nothing_else():
    labels = np.repeat([0, 1], [10, 90])
    scores = class_scores(labels, np.ones(100, int), np.zeros((100, 2)), ["pos", "neg"])
    assert scores["weighted_f1"] == pytest.approx(0.853, abs=1e-3)
    assert (scores["f1_pos"], scores["pr_auc"], scores["roc_auc"]) == pytest.approx((0, 0.1, 0.5))


def test_calibration_undoes_overconfidence_and_balanced_training(rng):
    true = rng.normal(size=(5000, 2)) + np.array([-2, 0])
    labels = (rng.random(5000) < softmax(true, axis=1)[:, 1]).astype(int)
    for logits, expected in ((3 * (true + np.array([2, 0])), softmax(true, axis=1)[:, 1]), (true[::-1], labels.mean())):
        sharpness, bias = calibrate(logits, labels)
        assert np.abs(softmax(sharpness * logits + bias, axis=1)[:, 1] - expected).mean() < 0.015


def test_calibration_neither_blunts_nor_explodes_answers_that_are_all_right():
    labels = np.arange(60) % 3
    sharpness, _ = calibrate(np.eye(3)[labels] * np.array([[20], [3], [20]])[labels], labels)
    assert 1 < sharpness < 3


def test_the_baseline_is_pca_to_95_percent_and_a_balanced_svm(rng):
    features, labels = rng.normal(size=(90, 120)) * np.linspace(2, 0.1, 120), rng.integers(3, size=60)
    plain = make_pipeline(PCA(0.95), SVC(class_weight="balanced")).fit(features[:60], labels)
    assert pca_svm(features[:60], labels, features[60:]) == pytest.approx(
        plain.decision_function(features[60:]), abs=0.01
    )


@given(st.integers(8, 12), st.integers(8, 12))
def test_erosion_parts_touching_cells_and_loses_no_pixel(left, right):
    mask = discs((40, 70), (15, 20, left), (12 + left + right, 20, right))
    parts = eroded_parts(mask, 7)
    assert parts.max() == 2
    assert np.array_equal(parts > 0, mask)
    assert parts[20, 15] != parts[20, 12 + left + right]


@given(st.integers(4, 25), st.integers(4, 12), st.integers(0, 180))
def test_erosion_leaves_one_oval_cell_whole(long, short, angle):
    mask = cv2.ellipse(np.zeros((60, 60), np.uint8), (30, 30), (long, short), angle, 0, 360, 1, -1) > 0
    assert eroded_parts(mask, 7).max() == 1


@given(st.integers(10, 110), st.integers(10, 110), st.floats(1, 2.5))
def test_a_crop_is_centred_on_its_cell_and_outline_even_at_the_edge(x, y, step):
    mask = discs((121, 121), (x, y, 9))
    plane = (np.random.default_rng(0).normal(100, 2, mask.shape) + 80 * mask).astype(np.float32)
    roi = Roi("a", b"", y - 9, x - 9, mask[y - 9 : y + 10, x - 9 : x + 10], 1)
    [crop] = context_crops(plane[None], [roi], step=step)
    assert crop.shape == (SIDE, SIDE, 2)
    assert crop[..., 1].sum() == pytest.approx(mask.sum() / step**2, rel=0.1)
    assert np.argwhere(crop[..., 1] > 0.5).mean(axis=0) == pytest.approx([SIDE / 2 - 0.5] * 2, abs=0.9)
    assert crop[..., 0][crop[..., 1] > 0.9].min() > 2


def test_the_papers_scaling_is_linear_and_not_clipped():
    plane = np.zeros((10, 10), np.uint8)
    plane[2:4, 2:7] = 100  # mean 10, SD 30
    [crop] = tight_crops(plane[None], [Roi("a", b"", 1, 2, np.ones((3, 5), bool), 1)], step=1)
    assert crop.shape == (3, 5, 2)
    assert crop[:2, 0, 0] == pytest.approx([1 / 3, 2])


def test_the_papers_batches_are_cut_to_one_to_one_and_weighted_up():
    labels = np.repeat([0, 1], [8, 40])
    crops = [np.full((3 + n % 9, 5, 2), n + 1, np.float32) for n in range(48)]
    batches = paper_cell_batches(crops, labels, np.ones(2, np.float32), seed=0)
    epoch = [next(batches) for _ in range(paper_epoch(labels))]
    assert len({crop[0, 0, 0] for batch, _, _ in epoch for crop in batch}) == 16
    pairs = [pair for _, classes, weights in epoch for pair in zip(classes, weights, strict=True)]
    assert sorted(pairs) == [(0, 1)] * 8 + [(1, 5)] * 8


def test_three_channels_have_the_papers_seven_subsets():
    assert subsets_of(3) == [(0, 1, 2), (0, 1), (0, 2), (1, 2), (0,), (1,), (2,)]
    assert [len(subsets_of(n)) for n in (1, 2, 4, 6)] == [1, 3, 15, 13]


def test_every_class_has_its_own_colour():
    assert len({class_colour(index) for index in range(MOST_CLASSES)}) == MOST_CLASSES
