"""Which objects of two coders are the same cell."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of objects, by their labels, whose intersection over union is above 0.5.

    Above 0.5 an object can have one partner at most, so no assignment has to be solved.
    """

    a: np.ndarray
    b: np.ndarray
    iou: np.ndarray
    count_a: int
    count_b: int

    @property
    def f1(self) -> float:
        """2 * pairs / (objects of a + objects of b); 1 when both are empty."""
        total = self.count_a + self.count_b
        return 2 * len(self.iou) / total if total else 1.0


def match(a: np.ndarray, b: np.ndarray) -> Matches:
    """Match two label images of one shape, in time proportional to their pixels."""
    in_a, in_b = a > 0, b > 0
    areas_a, areas_b = np.bincount(a[in_a], minlength=1), np.bincount(b[in_b], minlength=1)
    both = in_a & in_b
    pairs, shared = np.unique(a[both].astype(np.int64) * len(areas_b) + b[both], return_counts=True)
    label_a, label_b = np.divmod(pairs, len(areas_b))
    iou = shared / (areas_a[label_a] + areas_b[label_b] - shared)
    same = iou > 0.5
    return Matches(
        label_a[same], label_b[same], iou[same], int(np.count_nonzero(areas_a)), int(np.count_nonzero(areas_b))
    )
