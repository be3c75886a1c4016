"""Folds for cross-validation that never part an animal, or an image."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from deepflash_ij.core.errors import InputError


def assign_folds(units: Sequence[Hashable], *, folds: int, seed: int = 0) -> np.ndarray:
    """Each item's fold, from 0. `units` names each item's animal or, where that is unknown, its image.

    A unit lies in one fold, so there are at most as many folds as units. Folds hold about as many
    items each, and the order of the items has no influence.
    """
    sizes = Counter(units)
    if len(sizes) < 2:
        raise InputError("Cross-validation needs at least two animals or images. Annotate more of them.")
    names = sorted(sizes, key=str)
    shuffled = [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
    filled = np.zeros(min(folds, len(names)), int)
    fold_of = {}
    for unit in sorted(shuffled, key=lambda unit: -sizes[unit]):
        fold_of[unit] = emptiest = int(filled.argmin())
        filled[emptiest] += sizes[unit]
    return np.array([fold_of[unit] for unit in units])
