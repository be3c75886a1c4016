"""Which objects of two coders are the same cell."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from deepflash_ij.agreement.objects import Objects


def _share(part: float, whole: float) -> float:
    """Two coders who both found nothing agree fully."""
    return part / whole if whole else 1.0


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of objects, by their labels from 1. No object is in two pairs."""

    a: np.ndarray
    b: np.ndarray
    iou: np.ndarray
    count_a: int
    count_b: int

    @property
    def f1(self) -> float:
        """2 * pairs / (objects of a + objects of b)."""
        return _share(2 * len(self.a), self.count_a + self.count_b)

    @property
    def jaccard(self) -> float:
        """Pairs / (objects of a + objects of b - pairs): the ROI-level similarity of doi:10.1101/473199."""
        return _share(len(self.a), self.count_a + self.count_b - len(self.a))


def _one_to_one(a: Objects, b: Objects, rows_a: np.ndarray, rows_b: np.ndarray, iou: np.ndarray) -> Matches:
    """As many of the possible pairs as can be had. Only markers and overlapping ROIs compete for a partner."""
    if len(iou):
        possible = csr_array((np.ones(len(iou), bool), (rows_a.astype(np.int32), rows_b.astype(np.int32))))
        chosen = maximum_bipartite_matching(possible, perm_type="column")[rows_a] == rows_b
        rows_a, rows_b, iou = rows_a[chosen], rows_b[chosen], iou[chosen]
    return Matches(rows_a + 1, rows_b + 1, iou, len(a), len(b))


def match(a: np.ndarray | Objects, b: np.ndarray | Objects) -> Matches:
    """Match label images or objects of one shape, in time proportional to their pixels.

    Outlines match when their intersection over union is above 0.5; a marker matches an outline around it.
    """
    first, second = (each if isinstance(each, Objects) else Objects.from_labels(each) for each in (a, b))
    rows_a, rows_b, shared = first.overlaps(second)
    iou = shared / (first.areas[rows_a] + second.areas[rows_b] - shared)
    same = iou > (0 if first.markers or second.markers else 0.5)
    return _one_to_one(first, second, rows_a[same], rows_b[same], iou[same])


def match_markers(a: Objects, b: Objects, *, reach_px: float) -> Matches:
    """Match markers that lie within `reach_px` of each other."""
    from scipy.spatial import KDTree

    first, second = (KDTree(np.column_stack(np.unravel_index(each.matrix.indices, each.shape))) for each in (a, b))
    near = first.sparse_distance_matrix(second, reach_px, output_type="ndarray")
    rows_a, rows_b = np.flatnonzero(a.areas)[near["i"]], np.flatnonzero(b.areas)[near["j"]]
    return _one_to_one(a, b, rows_a, rows_b, np.full(len(near), np.nan))


def pixel_jaccard(a: Objects, b: Objects) -> float:
    """The pixels that both marked, over those that either did."""
    both = len(np.intersect1d(a.covered, b.covered, assume_unique=True))
    return _share(both, len(a.covered) + len(b.covered) - both)
