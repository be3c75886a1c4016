"""Training batches as in Segebarth et al. (2018): whole images, each with one expert's mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import cv2
import numpy as np

from deepflash_ij.pixels.ahead import made_ahead
from deepflash_ij.pixels.normalise import full_range

BATCH = 4
_SIDE = 1024
_STRIDE = 128
_BORDER_PX = 20
_BORDER_WEIGHT = 3


@dataclass(frozen=True, eq=False)
class Pair:
    planes: np.ndarray  # (C, Y, X)
    mask: np.ndarray
    annotated: np.ndarray | None = None


def border_weights(mask: np.ndarray) -> np.ndarray:
    """3 within 20 pixels of an outline and 1 elsewhere, scaled to a mean of 1."""
    inside = mask.astype(np.uint8)
    outline = inside - cv2.erode(inside, np.ones((3, 3), np.uint8))
    near = cv2.distanceTransform(1 - outline, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= _BORDER_PX
    weights = np.where(near, _BORDER_WEIGHT, 1).astype(np.float32)
    return weights / weights.mean()


def _augmented(pair: Pair, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rotation up to 90°, shift up to a tenth, shear up to 0.2° and both flips, filled with 0."""
    angle, shear = np.radians(rng.uniform(-90, 90)), np.radians(rng.uniform(-0.2, 0.2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ np.array([[1, -np.sin(shear)], [0, np.cos(shear)]]) @ np.diag(rng.choice([-1, 1], 2))
    size = np.array(pair.mask.shape[::-1])
    centre = size / 2 + rng.uniform(-1, 1, 2) * (0.1 * side + np.maximum(size - side, 0) / 2)
    matrix = np.column_stack([linear, centre - linear @ [side / 2, side / 2]])

    def moved(plane: np.ndarray, outside: float = 0) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane.astype(np.float32), matrix, (side, side), flags=flags, borderValue=(outside,))

    mask = moved(pair.mask) > 0.5
    weights = border_weights(mask) * (1 if pair.annotated is None else moved(pair.annotated, 1))
    return np.dstack([moved(plane) / full_range(plane) for plane in pair.planes]), np.dstack([mask, weights])


def paper_batches(pairs: Sequence[Pair], *, seed: int, threads: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Shuffled epochs of inputs (4, S, S, C) and targets (4, S, S, 2: mask, weight), with S at most 1024."""
    rng = np.random.default_rng(seed)
    side = min(_SIDE, -(-max(max(pair.mask.shape) for pair in pairs) // _STRIDE) * _STRIDE)
    epochs = (pairs[index] for _ in count() for index in rng.permutation(len(pairs)))
    varied = made_ahead(lambda pair, own: _augmented(pair, side, own), epochs, seed=seed, threads=threads)
    while True:
        inputs, targets = zip(*islice(varied, BATCH), strict=True)
        yield np.stack(inputs), np.stack(targets)
