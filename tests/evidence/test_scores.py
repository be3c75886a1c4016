import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from deepflash_ij.agreement.matching import match, pixel_jaccard
from deepflash_ij.agreement.objects import Objects
from deepflash_ij.agreement.panel import Marks, Panel, Rules
from deepflash_ij.agreement.staple import staple
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.rois import Roi, RoiSet
from deepflash_ij.statistics.folds import assign_folds

SIZE = (16, 16)
box_lists = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9), st.integers(3, 6), st.integers(3, 6)), max_size=7)


def as_rois(boxes, confidence=None):
    return RoiSet(
        tuple(
            Roi(str(n), b"", y, x, np.ones((h, w), bool), 0, confidence=confidence)
            for n, (y, x, h, w) in enumerate(boxes)
        )
    )


@given(box_lists, box_lists)
def test_overlapping_rois_match_as_a_search_over_all_pairs_does(first, second):
    a, b = ([{(y + i, x + j) for i in range(h) for j in range(w)} for y, x, h, w in each] for each in (first, second))
    same = np.array([[len(p & q) / len(p | q) > 0.5 for q in b] for p in a], int).reshape(len(a), len(b))
    pairs = same[linear_sum_assignment(same, maximize=True)].sum()
    objects = [Objects.from_rois(as_rois(each), SIZE) for each in (first, second)]
    found, total = match(*objects), len(a) + len(b)
    assert found.f1 == match(*objects[::-1]).f1 == (2 * pairs / total if total else 1)
    assert found.jaccard == pytest.approx(found.f1 / (2 - found.f1))
    in_a, in_b = set().union(*a), set().union(*b)
    assert pixel_jaccard(*objects) == (len(in_a & in_b) / len(in_a | in_b) if total else 1)


def test_half_an_overlap_is_no_match_and_labels_keep_their_numbers():
    a = np.array([[7, 7, 0, 3, 3, 3]])
    found = match(a, np.array([[2, 0, 0, 9, 9, 0]]))
    assert (found.a.tolist(), found.b.tolist(), found.count_a, found.f1) == ([3], [9], 2, 0.5)


def test_seventy_thousand_cells_match_without_a_table_of_all_pairs():
    labels = np.kron(np.arange(1, 70_001).reshape(250, 280), np.pad(np.ones((1, 4), int), ((0, 1), (0, 1))))
    assert len(match(labels, np.roll(labels, 1, axis=1)).a) == 70_000


def test_staple_trusts_the_reliable_coders_where_a_vote_does_not(rng):
    truth = rng.random((200, 200)) < 0.2
    coders = [truth ^ (rng.random(truth.shape) < error) for error in (0.01, 0.01, 0.01, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4)]
    assert np.mean((staple(coders) > 0.5) != truth) < 0.002
    assert np.mean((np.mean(coders, axis=0) >= 0.5) != truth) > 0.02


@given(st.integers(0, 2**16), st.integers(2, 10), st.sampled_from([0, 0.3, 1]))
def test_staple_of_identical_coders_is_their_mask(seed, count, share):
    mask = np.random.default_rng(seed).random(SIZE) < share
    assert np.array_equal(staple([mask] * count) > 0.5, mask)


def panel_of(*experts, model=None, area=None, **rules):
    marks = {f"e{n}": Marks(as_rois(boxes), True) for n, boxes in enumerate(experts)}
    marks |= {"m": Marks(as_rois(model, 0.8), False)} if model else {}
    return Panel("a", (40, 40), marks, Rules(**rules), area)


def test_a_sliver_of_overlap_is_no_cell_but_a_small_cell_that_was_agreed_on_is():
    shared = [(0, 0, 10, 10), (0, 20, 10, 10), (35, 35, 2, 2)]
    panel = panel_of([*shared, (20, 0, 10, 10)], [*shared, (20, 9, 10, 10)], shared)
    assert sorted(filter(None, panel.consensus.areas)) == [4, 100, 100]


def test_cells_that_the_experts_drew_apart_stay_apart_in_the_consensus():
    touching = [(0, 0, 10, 10), (0, 10, 10, 10)]
    assert len(panel_of(touching, touching, touching).consensus) == 2


def test_what_lies_outside_the_annotated_area_is_not_held_against_a_model():
    area = np.zeros((40, 40), bool)
    area[:21] = True
    panel = panel_of([(0, 0, 10, 10)], model=[(0, 0, 10, 10), (20, 0, 10, 10), (28, 20, 10, 10)], area=area)
    assert {row["f1"] for row in panel.pairs()} == {1}


def test_an_expert_has_no_part_in_the_reference_that_judges_them():
    one, two, three = (0, 0, 8, 8), (0, 20, 8, 8), (20, 0, 8, 8)
    rows = panel_of([one, two], [one], [one], model=[one, three]).against_others()
    f1 = {(row["left_out"], row["coder"]): row["f1"] for row in rows}
    assert f1["e0", "e0"] == f1["e0", "m"] == pytest.approx(2 / 3)
    assert f1["e1", "m"] == 0.5


def test_votes_are_the_share_of_experts_who_marked_each_cell():
    one, two, three = (0, 0, 8, 8), (0, 20, 8, 8), (20, 0, 8, 8)
    panel = panel_of([one, two], [(2, 2, 4, 4)], [one], [(0, 7, 8, 8)], model=[one, two, three])
    assert [row["votes"] for row in panel.votes()] == [0.75, 0.25, 0]


@given(st.lists(st.sampled_from("abcdefghijklm"), min_size=2).filter(lambda u: len(set(u)) > 1), st.integers(2, 10))
def test_folds_never_part_a_unit_and_none_is_empty(units, count):
    folds = assign_folds(units, folds=count).tolist()
    assert len(set(zip(units, folds, strict=True))) == len(set(units))
    assert set(folds) == set(range(min(count, len(set(units)))))
    assert assign_folds(units[::-1], folds=count).tolist() == folds[::-1]
    assert np.ptp(np.bincount(folds)) <= max(map(units.count, units))


def test_one_unit_cannot_be_cross_validated():
    with pytest.raises(InputError, match="at least two"):
        assign_folds(["m1", "m1"], folds=10)
