"""Several annotators' classes for the same cells: their vote, and how well each pair agrees.

`votes` is (annotators, cells), with classes from 0 and `NONE` where an annotator gave the cell none.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

NONE = -1
_COLUMNS = ("annotator_a", "annotator_b", "cells", "agreement", "kappa", "chi_square", "df", "p")


def majority(votes: np.ndarray) -> np.ndarray:
    """Each cell's class with the most votes. `NONE` for a tie, or if under half of the annotators voted."""
    counts = np.array([(votes == label).sum(axis=0) for label in range(int(votes.max(initial=0)) + 1)])
    most = counts.max(axis=0)
    clear = ((counts == most).sum(axis=0) == 1) & (2 * counts.sum(axis=0) >= len(votes))
    return np.where(clear, counts.argmax(axis=0), NONE)


def _pair(a: np.ndarray, b: np.ndarray) -> dict[str, float]:
    both = (a != NONE) & (b != NONE)
    a, b = a[both], b[both]
    if not both.any():
        return {"cells": 0}
    agreement = float(np.mean(a == b))
    chance = sum(float(np.mean(a == label) * np.mean(b == label)) for label in np.unique(a))
    row = {"cells": len(a), "agreement": agreement}
    if chance < 1:
        row["kappa"] = (agreement - chance) / (1 - chance)
    table = stats.contingency.crosstab(a, b).count
    if min(table.shape) > 1:
        test = stats.chi2_contingency(table, correction=False)
        row |= {"chi_square": test.statistic, "df": test.dof, "p": test.pvalue}
    return row


def pairwise(votes: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Cohen's kappa and Pearson's chi-square test of independence, over the cells that both of a pair labelled."""
    rows = [
        {"annotator_a": names[a], "annotator_b": names[b], **_pair(votes[a], votes[b])}
        for a, b in combinations(range(len(votes)), 2)
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS))
