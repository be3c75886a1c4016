"""An image's channels as a model's network takes them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from deepflash_ij.core.scratch import bands
from deepflash_ij.pixels.normalise import compress, contrast, full_range, grey_step
from deepflash_ij.pixels.resample import Grid, to_working

Scaling = Literal["local-contrast", "fine-contrast", "full-range"]


@dataclass(frozen=True, eq=False)
class Prepared:
    inputs: np.ndarray  # (Y, X, C)
    grid: Grid


def prepare(planes: np.ndarray, *, step: float, scaling: Scaling, aspect: float = 1.0) -> Prepared:
    """Resample `planes` (C, Y, X) by `step`, and scale their intensities."""
    working, grid = to_working(planes, step, aspect=aspect)
    for raw, plane in zip(planes, working, strict=True):
        if scaling == "full-range":
            plane /= full_range(raw)
            continue
        contrast(plane, step=grey_step(raw), fine=scaling == "fine-contrast")
        for rows in bands(plane.shape):
            plane[rows] = compress(plane[rows])
    return Prepared(np.moveaxis(working, 0, -1), grid)
