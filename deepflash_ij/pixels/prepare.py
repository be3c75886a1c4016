"""An image's channels as a model's network takes them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from deepflash_ij.core.scratch import bands
from deepflash_ij.pixels.normalise import DARKEST, compress, contrast, full_range, grey_step
from deepflash_ij.pixels.resample import Grid, to_working

Scaling = Literal["soft-contrast", "local-contrast", "fine-contrast", "full-range"]


@dataclass(frozen=True, eq=False)
class Prepared:
    inputs: np.ndarray  # (Y, X, C)
    grid: Grid


def beyond_the_edge(scaling: Scaling) -> float:
    """The input that a network has learnt to take for the image's surroundings."""
    return float(compress(np.array([DARKEST]))[0]) if scaling == "soft-contrast" else 0.0


def _darken_what_juts_out(plane: np.ndarray, grid: Grid) -> None:
    """A cell that the image's edge cuts must not seem larger for the last pixels reaching past that edge."""
    plane[-1] += (len(plane) - grid.height / grid.step_y) * (DARKEST - plane[-1])
    plane[:, -1] += (plane.shape[1] - grid.width / grid.step_x) * (DARKEST - plane[:, -1])


def prepare(planes: np.ndarray, *, step: float, scaling: Scaling, aspect: float = 1.0) -> Prepared:
    """Resample `planes` (C, Y, X) by `step`, and scale their intensities."""
    soft = scaling == "soft-contrast"
    working, grid = to_working(planes, step, aspect=aspect, soft=soft)
    for raw, plane in zip(planes, working, strict=True):
        if scaling == "full-range":
            plane /= full_range(raw)
            continue
        contrast(plane, step=grey_step(raw), fine=scaling == "fine-contrast")
        if soft:
            _darken_what_juts_out(plane, grid)
        for rows in bands(plane.shape):
            plane[rows] = compress(plane[rows], DARKEST) if soft else compress(plane[rows])
    return Prepared(np.moveaxis(working, 0, -1), grid)
