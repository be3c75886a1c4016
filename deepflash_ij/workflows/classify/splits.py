"""Which cells train, which choose a checkpoint, and which are scored. No animal does two of these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.options.classify import ClassifyTrainOptions
from deepflash_ij.statistics.folds import assign_folds
from deepflash_ij.workflows.classify.examples import Examples

_PAPER_SHARE = 0.2
_FEWEST_TO_TRAIN = 3


@dataclass(frozen=True, eq=False)
class Split:
    """Indices of cells."""

    train: np.ndarray
    test: np.ndarray
    validate: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Splits:
    each: Sequence[Split]
    by: str
    """What parts the scored cells from the others: 'animal', 'image' or, within a single image, 'band'."""
    units: np.ndarray
    """Each cell's animal, image or band."""


def make_splits(examples: Examples, options: ClassifyTrainOptions) -> Splits:
    """Cross-validation or, as in the paper, a fifth to score and folds of the rest to choose checkpoints."""
    cells = np.arange(len(examples.labels))
    most_folds = options.most_folds(len(examples.channel_labels))
    bands = max(most_folds, 3)
    levels = examples.units | {"band": examples.table["y_px"].to_numpy().argsort().argsort() * bands // len(cells) + 1}

    def folds(among: np.ndarray, most: int) -> tuple[str, list[np.ndarray]]:
        by = next((by for by, units in levels.items() if len(set(units[among])) > 1), "band")
        fold = assign_folds(levels[by][among].tolist(), folds=most, seed=options.seed)
        return by, [among[fold == number] for number in range(fold.max() + 1)]

    if options.preset == "paper":
        by, fifths = folds(cells, round(1 / _PAPER_SHARE))
        test = min(fifths, key=lambda own: (-len(set(examples.labels[own])), abs(len(own) / len(cells) - _PAPER_SHARE)))
        rest = np.setdiff1d(cells, test)
        each = [Split(np.setdiff1d(rest, own), test, own) for own in folds(rest, most_folds)[1]]
    else:
        by, tests = folds(cells, most_folds)
        each = [Split(np.setdiff1d(cells, own), own) for own in tests]
    for label, name in enumerate(examples.classes):
        if min(np.count_nonzero(examples.labels[split.train] == label) for split in each) < _FEWEST_TO_TRAIN:
            holders = np.unique(levels[by][examples.labels == label]).tolist()
            raise InputError(
                f"The class '{name}' lies in too few {by}s ({listing(holders)}) to be learnt from some and tested "
                f"on others. Label it in more {by}s."
            )
    return Splits(each, by, levels[by])
