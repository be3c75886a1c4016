"""STAPLE: a consensus that weighs each coder by how reliable the others show them to be."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

_MOST_ROUNDS = 1000
_TINY = 1e-12


def staple(coders: Sequence[np.ndarray]) -> np.ndarray:
    """Each pixel's probability of belonging to a cell, given masks or label images of one shape.

    Expectation-maximisation of every coder's sensitivity and specificity, with the mean marked share
    as the prior (doi:10.1109/TMI.2004.828354). It runs on the patterns of votes, not on the pixels.
    """
    marked = np.logical_or.reduce([labels > 0 for labels in coders])
    if not marked.any():
        return np.zeros(marked.shape, np.float32)
    packed = np.packbits(np.column_stack([labels[marked] > 0 for labels in coders]), axis=1)
    patterns, which, counts = np.unique(packed.view(f"V{packed.shape[1]}"), return_inverse=True, return_counts=True)
    votes = np.unpackbits(patterns.view(np.uint8).reshape(len(patterns), -1), axis=1, count=len(coders))
    votes, counts = np.vstack([votes, np.zeros(len(coders))]), np.append(counts, marked.size - counts.sum())
    cell = votes.mean(axis=1)
    prior = logit(counts @ cell / marked.size)
    for _ in range(_MOST_ROUNDS):
        hit, false_alarm = (
            np.clip(weights @ votes / max(weights.sum(), _TINY), _TINY, 1 - _TINY)
            for weights in (counts * cell, counts * (1 - cell))
        )
        before = cell
        cell = expit(prior + votes @ np.log(hit / false_alarm) + (1 - votes) @ np.log((1 - hit) / (1 - false_alarm)))
        if np.abs(cell - before).max() < 1e-7:
            break
    probability = np.full(marked.shape, cell[-1], np.float32)
    probability[marked] = cell[which.ravel()]
    return probability
