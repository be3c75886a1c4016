"""Training batches of cells' crops: inputs, classes, and each cell's weight in the loss.

`shown` has a 1 for each layer of a crop that the network may see, and a 0 for each that is blanked.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from deepflash_ij.pixels.cell_crops import stacked

CellBatches = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]
BATCH = 32
PAPER_BATCH = 8
_SHIFT = 2
_GAIN = 0.15
_OFFSET = 0.1


def balanced_batches(crops: Sequence[np.ndarray], labels: np.ndarray, shown: np.ndarray, *, seed: int) -> CellBatches:
    """All classes equally often, flipped, turned, shifted, and with each channel's gain and offset varied."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    side, _, layers = crops[0].shape
    first = 0
    while True:
        turns = [members[(first + slot) % len(members)] for slot in range(BATCH)]
        chosen = [own[int(draw * len(own))] for own, draw in zip(turns, rng.random(BATCH), strict=True)]
        first += BATCH
        canvas = np.zeros((BATCH, side + 2 * _SHIFT, side + 2 * _SHIFT, layers), np.float32)
        corners = rng.integers(2 * _SHIFT + 1, size=(BATCH, 2)).tolist()
        for slot, index, turn, (top, left) in zip(canvas, chosen, rng.integers(8, size=BATCH), corners, strict=True):
            crop = crops[index][:: 1 if turn & 1 else -1, :: 1 if turn & 2 else -1]
            slot[top : top + side, left : left + side] = crop.swapaxes(0, 1) if turn & 4 else crop
        gain = np.exp(rng.normal(0, _GAIN, (BATCH, 1, 1, layers))).astype(np.float32)
        offset = rng.normal(0, _OFFSET, gain.shape).astype(np.float32)
        gain[..., -1], offset[..., -1] = 1, 0
        batch = canvas[:, _SHIFT:-_SHIFT, _SHIFT:-_SHIFT] * (gain * shown) + offset * shown
        yield batch, labels[chosen], np.ones(BATCH, np.float32)


def paper_epoch(labels: np.ndarray) -> int:
    """The steps in which `paper_cell_batches` shows each of its cells once."""
    counts = np.unique(labels, return_counts=True)[1]
    return -(-int(counts.min()) * len(counts) // PAPER_BATCH)


def paper_cell_batches(crops: Sequence[np.ndarray], labels: np.ndarray, shown: np.ndarray, *, seed: int) -> CellBatches:
    """Shuffled epochs of every class cut down to the smallest, and weighted up by the same factor."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    fewest = min(map(len, members))
    kept = np.concatenate([rng.choice(own, fewest, replace=False) for own in members])
    weights = (np.bincount(labels) / fewest).astype(np.float32)
    while True:
        order = rng.permutation(kept)
        for start in range(0, len(order), PAPER_BATCH):
            chosen = order[start : start + PAPER_BATCH]
            yield stacked([crops[index] for index in chosen]) * shown, labels[chosen], weights[labels[chosen]]
