"""How good a classifier's answers are, and how to make its probabilities honest. Classes count from 0."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import optimize, special, stats
from sklearn import metrics


def confusion(labels: np.ndarray, answers: np.ndarray, classes: int) -> np.ndarray:
    """Rows are labels, and columns are answers."""
    return np.bincount(labels * classes + answers, minlength=classes**2).reshape(classes, classes)


def class_scores(labels: np.ndarray, answers: np.ndarray, ranks: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    """`ranks` (cells, classes) orders the cells for each class. What the labels leave undefined is NaN.

    `weighted_f1` weights each class's F1 by its cells. `roc_auc` is the mean over the classes, each against the
    rest. `pr_auc` is the average precision of the rarer of two classes, or the mean over more than two.
    """
    table = confusion(labels, answers, len(names))
    cells = table.sum(axis=1)
    f1 = 2 * table.diagonal() / np.maximum(cells + table.sum(axis=0), 1)
    present = [label for label, count in enumerate(cells) if 0 < count < len(labels)]
    roc = [metrics.roc_auc_score(labels == label, ranks[:, label]) for label in present]
    pr = {label: float(metrics.average_precision_score(labels == label, ranks[:, label])) for label in present}
    of_interest = [pr[int(cells.argmin())]] if len(names) == len(pr) == 2 else list(pr.values())
    scores = {
        "weighted_f1": float(f1 @ cells / cells.sum()),
        "roc_auc": float(np.mean(roc)) if roc else math.nan,
        "pr_auc": float(np.mean(of_interest)) if pr else math.nan,
    }
    for label, name in enumerate(names):
        scores |= {
            f"f1_{name}": float(f1[label]) if cells[label] else math.nan,
            f"pr_auc_{name}": pr.get(label, math.nan),
        }
    return scores


def paired_t(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """t and two-sided p of two methods' scores on the same folds; NaN if their difference never varies."""
    if len(a) < 2 or np.ptp(a - b) < 1e-9:
        return math.nan, math.nan
    test = stats.ttest_rel(a, b)
    return float(test.statistic), float(test.pvalue)


def calibrate(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The sharpness and biases with which softmax(sharpness * logits + bias) fits held-out labels best.

    A standard normal prior around 1 keeps the sharpness finite when no cell is mistaken.
    Logits that say nothing get a sharpness near 0, and every cell then gets the classes' prevalence.
    """
    classes = logits.shape[1]
    targets = np.eye(classes)[labels]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(parameters[0] * logits + parameters[1:], axis=1)
        residual = np.exp(logs) - targets
        excess = parameters[0] - 1
        return excess**2 / 2 - (targets * logs).sum(), np.append(
            excess + (residual * logits).sum(), residual.sum(axis=0)
        )

    bounds = [(0, None)] + [(None, None)] * classes
    best = optimize.minimize(loss, np.append(1.0, np.zeros(classes)), jac=True, bounds=bounds).x
    return float(best[0]), best[1:] - best[1:].mean()
