"""The paper's experiment: the network against PCA-SVM, on the same splits, for each subset of the channels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from deepflash_ij.core.progress import Progress
from deepflash_ij.nets.fit import Fitted
from deepflash_ij.pixels.cell_crops import padded_shape, stacked
from deepflash_ij.statistics.class_scores import class_scores, paired_t
from deepflash_ij.statistics.pca_svm import pca_svm
from deepflash_ij.workflows.classify.examples import Examples
from deepflash_ij.workflows.classify.learner import Learner, Subset
from deepflash_ij.workflows.classify.splits import Split

NETWORK, BASELINE, MAJORITY = "network", "PCA-SVM", "majority"
BASELINE_CELLS = 800
"""The most that PCA-SVM learns from, unless the preset is the paper's: its cost grows with their cube."""
_EVERY_SUBSET_UP_TO = 4


@dataclass(frozen=True, eq=False)
class Trial:
    """One method's answers for the scored cells of one split."""

    subset: Subset
    method: str
    cells: np.ndarray
    ranks: np.ndarray
    """Log-probabilities or margins (cells, classes), without `prior`, which differs from split to split."""
    prior: np.ndarray | float = 0.0

    @property
    def answers(self) -> np.ndarray:
        return np.asarray((self.ranks + self.prior).argmax(axis=1))


def subsets_of(channels: int) -> list[Subset]:
    """All channels first. Past four channels: only each one alone, and all but each one."""
    sizes = [n for n in range(channels, 0, -1) if channels <= _EVERY_SUBSET_UP_TO or n in (1, channels - 1, channels)]
    return [subset for size in sizes for subset in combinations(range(channels), size)]


def _baseline(examples: Examples, split: Split, subset: Subset, *, paper: bool) -> Trial:
    """On the network's own crops. The paper's have no outline: their last layer only marks the padding."""
    labels, train = examples.labels, split.train
    if not paper and len(train) > BASELINE_CELLS:  # rare classes keep all their cells
        members = [np.random.default_rng(0).permutation(train[labels[train] == n]) for n in np.unique(labels)]
        train = np.concatenate(members)[np.concatenate([*map(np.arange, map(len, members))]).argsort(kind="stable")]
        train = train[:BASELINE_CELLS]
    layers, shape = list(subset) if paper else [*subset, -1], padded_shape(examples.crops)
    known, scored = (
        stacked([examples.crops[index][..., layers] for index in cells], shape).reshape(len(cells), -1)
        for cells in (train, split.test)
    )
    return Trial(subset, BASELINE, split.test, pca_svm(known, labels[train], scored))


def run_trials(
    examples: Examples,
    splits: Sequence[Split],
    subsets: Sequence[Subset],
    learner: Learner,
    *,
    baseline: bool,
    progress: Progress,
) -> tuple[list[Trial], Fitted]:
    """Every trial, and the network to keep: trained on all cells, or the paper's with the lowest validation loss."""
    total = len(subsets) * len(splits) + (not learner.paper)
    trials: list[Trial] = []
    candidates = []

    def tracking(finished: int) -> Callable[[float], None]:
        return lambda share: progress(f"Training {total} networks", finished + share, total)

    pairs = [(subset, split) for subset in subsets for split in splits]
    pool = ThreadPoolExecutor(1)  # so small a network leaves a core idle
    try:
        baselines = [pool.submit(_baseline, examples, s, own, paper=learner.paper) for own, s in pairs if baseline]
        for finished, (subset, split) in enumerate(pairs):
            fitted = learner.fit(split.train, subset, validate=split.validate, done=tracking(finished))
            ranks = log_softmax(learner.logits(split.test, subset), axis=1)
            trials.append(Trial(subset, NETWORK, split.test, ranks, learner.prior(split.train)))
            if split.validate is not None and subset == subsets[0]:
                candidates.append((learner.loss(split.validate, subset), fitted))
        if candidates:
            kept = min(candidates, key=lambda candidate: candidate[0])[1]
        else:
            kept = learner.fit(np.arange(len(examples.labels)), subsets[0], done=tracking(len(pairs)))
        trials += [future.result() for future in baselines]
    finally:
        pool.shutdown(cancel_futures=True)
    for subset, split in pairs:
        shares = np.bincount(examples.labels[split.train]) / len(split.train)
        trials.append(Trial(subset, MAJORITY, split.test, np.zeros((len(split.test), len(shares))), shares))
    return trials, kept


def score_tables(examples: Examples, trials: Sequence[Trial]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each subset and method, and one for each of their folds.

    The first has the mean and SD of the folds' weighted F1, the network's paired t-test against PCA-SVM on it,
    and every other score over the pooled cells of all folds.
    """

    def scored(own: Sequence[Trial]) -> dict[str, float]:
        cells, answers, ranks = (
            np.concatenate([getattr(t, part) for t in own]) for part in ("cells", "answers", "ranks")
        )
        return {"cells": len(cells), **class_scores(examples.labels[cells], answers, ranks, [*examples.classes])}

    subsets = list(dict.fromkeys(trial.subset for trial in trials))
    summary: list[dict[str, Any]] = []
    folds = []
    for subset in subsets:
        rows, f1 = {}, {}
        for method in (NETWORK, BASELINE, MAJORITY):
            if own := [trial for trial in trials if (trial.subset, trial.method) == (subset, method)]:
                key = {"channels": " + ".join(examples.channel_labels[index] for index in subset), "method": method}
                each = [key | {"fold": number} | scored([trial]) for number, trial in enumerate(own, 1)]
                folds += each
                f1[method] = np.array([row["weighted_f1"] for row in each])
                spread = {"weighted_f1": f1[method].mean(), "weighted_f1_sd": f1[method].std(ddof=1)}
                rows[method] = key | scored(own) | spread
        if BASELINE in f1:
            t, p = paired_t(f1[NETWORK], f1[BASELINE])
            rows[NETWORK] |= {"t": t, "df": len(f1[NETWORK]) - 1, "p": p, "p_adjusted": np.minimum(p * len(subsets), 1)}
        summary += rows.values()
    return pd.DataFrame(summary), pd.DataFrame(folds)
