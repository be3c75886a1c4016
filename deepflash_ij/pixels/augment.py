"""An endless, seeded stream of training crops."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from deepflash_ij.pixels.ahead import made_ahead
from deepflash_ij.pixels.disturb import CROP, add_artefact, add_twins, fade_cells, overlay_pairs, transplant
from deepflash_ij.pixels.layers import ANNOTATED
from deepflash_ij.pixels.normalise import DARKEST, compress
from deepflash_ij.pixels.views import Example, View, empty_view, log_uniform, make_view

_POOL = 48
_STEPS_PER_VIEW = 3


def _crop(view: View, spots: np.ndarray, rng: np.random.Generator, gain: float) -> tuple[np.ndarray, np.ndarray]:
    """A turned copy of a square that holds one of the `spots`, or of any square if there are none."""
    side = len(view.target)
    spot, down, right, turns = rng.random(4).tolist()
    if spots.size:
        y, x = divmod(int(spots[int(spot * spots.size)]), side)
        corner = y - 4 - int(down * (CROP - 8)), x - 4 - int(right * (CROP - 8))
    else:
        corner = int(down * side) - CROP // 2, int(right * side) - CROP // 2
    top, left = (min(max(along, 0), side - CROP) for along in corner)
    crop, target = (
        np.rot90(layers[top : top + CROP, left : left + CROP], int(4 * turns)).copy()
        for layers in (view.contrast, view.target)
    )
    return crop * log_uniform(rng, gain), target


def batches(
    examples: Sequence[Example], *, size: int, seed: int, graded: bool = True, wide: bool = False, threads: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield inputs (size, CROP, CROP, C) and targets (size, CROP, CROP, 4) in [0, 1], without end.

    Where a label is `graded`, as cFOS is, brightness decides what counts as a cell, and must hardly
    vary; such batches end in the `TWINS` of their first crops. Otherwise shape decides: brightness
    varies widely, and crops are laid over one another.
    """
    rng = np.random.default_rng(seed)
    anchors = []
    for example in examples:
        annotated = np.flatnonzero(example.target[..., ANNOTATED])
        anchors.append(rng.choice(annotated, min(annotated.size, 4096)))
    chances = np.array([np.count_nonzero(e.target[..., ANNOTATED]) for e in examples], float)
    chances /= chances.sum()

    def new_view(_: int, own: np.random.Generator) -> View:
        index = own.choice(len(examples), p=chances)
        return make_view(examples[index], int(own.choice(anchors[index])), own, graded=graded, wide=wide)

    views = made_ahead(new_view, count(), seed=seed + 1, threads=threads)
    pool = deque(islice(views, _POOL), maxlen=_POOL)
    empty = [empty_view(rng, len(examples[0].planes)) for _ in range(32)]
    gain, nowhere = 1.05 if graded else 1.8, np.empty(0, int)

    def sample(view: View) -> tuple[np.ndarray, np.ndarray]:
        blank, kind, anywhere, moved, dirty = rng.random(5).tolist()
        view = empty[rng.integers(len(empty))] if blank < 0.02 else view
        spots = view.marked if kind < 0.4 else view.decoys if kind > 0.95 else view.bright
        crop, target = _crop(view, nowhere if anywhere < 0.1 else spots, rng, gain)
        if moved < (0.15 if graded else 0.35):
            donor = pool[rng.integers(_POOL)]
            transplant(crop, target, *_crop(donor, donor.marked, rng, gain), rng)
        if not graded and rng.random() < 0.35:
            fade_cells(crop, target, rng)
        if dirty < 0.12:
            turns = int(rng.integers(4))
            add_artefact(np.rot90(crop, turns), np.rot90(target, turns), rng, blotches=not graded)
        return crop, target

    for view in views:
        pool.append(view)
        richness = np.sqrt([each.marked.size + 1000.0 for each in pool])
        for chosen in rng.choice(_POOL, (_STEPS_PER_VIEW, size), p=richness / richness.sum()):
            inputs, targets = map(np.stack, zip(*(sample(pool[index]) for index in chosen), strict=True))
            if graded:
                add_twins(inputs, targets, rng)
            else:
                overlay_pairs(inputs, targets)
            yield compress(inputs, DARKEST), targets * np.float32(1 / 255)
