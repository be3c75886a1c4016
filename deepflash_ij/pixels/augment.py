"""An endless, seeded stream of training crops, varied as microscopes and stainings vary."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import cv2
import numpy as np

from deepflash_ij.pixels.ahead import made_ahead
from deepflash_ij.pixels.disturb import CROP, add_artefact, add_twins, overlay_pairs
from deepflash_ij.pixels.layers import ANNOTATED, VOTES
from deepflash_ij.pixels.normalise import compress, contrast
from deepflash_ij.pixels.resample import resize

_VIEW = 256  # working pixels: wide enough for the normalisation to see what it sees in a whole image
_POOL = 48
_STEPS_PER_VIEW = 3


@dataclass(frozen=True)
class Example:
    """One annotated image. `step` is how many of its pixels span one working pixel."""

    planes: np.ndarray  # (C, Y, X), float32
    target: np.ndarray  # (Y, X, 4)
    step: float


@dataclass(frozen=True)
class _View:
    contrast: np.ndarray  # (Y, X, C)
    target: np.ndarray
    marked: np.ndarray  # flat indices of the pixels that an expert marked
    bright: np.ndarray  # and of the brightest blobs, among which are the things that only look like cells


def _log_uniform(rng: np.random.Generator, factor: float) -> float:
    return float(factor ** rng.uniform(-1, 1))


def _view(example: Example, anchors: np.ndarray, rng: np.random.Generator, *, graded: bool, wide: bool) -> _View:
    """A turned, mirrored, zoomed and blurred window, normalised as prediction would."""
    height, width = example.target.shape[:2]
    foreign = wide and rng.random() < 0.3  # as another lab's microscope might show it
    step = example.step * (0.85 * _log_uniform(rng, 1.6) if foreign else _log_uniform(rng, 1.12))
    side = 2 * round(_VIEW * step / 2)
    # Turning smooths the noise. Many views keep it as it is, so that the network learns not to mind either way.
    turned = rng.random() < 0.55
    angle, stretch = (rng.uniform(0, 2 * np.pi), _log_uniform(rng, 1.08 if graded else 1.3)) if turned else (0, 1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ np.diag([stretch * rng.choice([-1, 1]), 1 / stretch])
    margin = np.minimum(0.3 * side, np.array([width, height]) / 2)
    centre = np.clip(divmod(int(rng.choice(anchors)), width)[::-1], margin, np.array([width, height]) - margin)

    def placing(size: int) -> np.ndarray:
        """From a window of this many pixels to the image."""
        scaled = linear * side / size
        return np.column_stack([scaled, centre.round() - 0.5 - scaled @ [(size - 1) / 2, (size - 1) / 2]])

    def window(array: np.ndarray, size: int) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(array, placing(size), (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)

    blur = rng.uniform(0.3, 1.0) if rng.random() < (0.5 if foreign else 0.1) else 0
    layers = []
    for plane in example.planes:
        working = resize(window(plane, side), _VIEW, _VIEW)
        layers.append(contrast(cv2.GaussianBlur(working, (0, 0), blur) if blur else working))
    target = resize(window(example.target, 2 * _VIEW), _VIEW, _VIEW)
    # Coders treat cells at an image's edge differently, so the network sees that edge, as a rim of zeros.
    along = np.arange(_VIEW, dtype=np.float32)
    x, y = (row[0] * along + (row[1] * along + row[2])[:, None] for row in placing(_VIEW).astype(np.float32))
    outside = (x < -0.5) | (y < -0.5) | (x > width - 0.5) | (y > height - 0.5)
    for layer in (*layers, target[..., :ANNOTATED]):
        layer[outside] = 0
    marked = np.flatnonzero((target[..., VOTES] > 0) & (target[..., ANNOTATED] > 0))
    blobs = cv2.GaussianBlur(layers[0], (0, 0), 2)
    bright = np.flatnonzero((blobs > np.quantile(blobs[::4, ::4], 0.975)) & (target[..., ANNOTATED] > 0))
    return _View(np.stack(layers, axis=-1), target, marked, bright)


def _empty_field(rng: np.random.Generator, channels: int) -> _View:
    """Camera or photon noise, and nothing else."""
    layers = []
    for _ in range(channels):
        shape = (96, 96)
        noise = rng.normal(size=shape) if rng.random() < 0.5 else rng.poisson(10 ** rng.uniform(-2, 1), shape)
        plane = cv2.GaussianBlur(noise.astype(np.float32), (0, 0), rng.uniform(0.2, 0.9))
        layers.append(contrast(plane))
    target = np.zeros((96, 96, 4), np.uint8)
    target[..., ANNOTATED] = 255
    return _View(np.stack(layers, axis=-1), target, np.empty(0, int), np.empty(0, int))


def batches(
    examples: Sequence[Example], *, size: int, seed: int, graded: bool = True, wide: bool = False, threads: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield inputs (size, CROP, CROP, C) and targets (size, CROP, CROP, 4) in [0, 1], without end.

    Where a label is `graded`, as cFOS is, brightness decides what counts as a cell, and must hardly
    vary; such batches end in `TWINS` repeats of their first crops.
    Otherwise shape decides: brightness varies widely, and crops are laid over one another.
    """
    rng = np.random.default_rng(seed)
    channels = len(examples[0].planes)
    anchors = []
    for example in examples:
        annotated = np.flatnonzero(example.target[..., ANNOTATED])
        anchors.append(rng.choice(annotated, min(annotated.size, 4096)))
    chances = np.array([np.count_nonzero(e.target[..., ANNOTATED]) for e in examples], float)
    chances /= chances.sum()

    def new_view(_: int, rng: np.random.Generator) -> _View:
        index = rng.choice(len(examples), p=chances)
        return _view(examples[index], anchors[index], rng, graded=graded, wide=wide)

    views = made_ahead(new_view, count(), seed=seed + 1, threads=threads)
    pool = deque(islice(views, _POOL), maxlen=_POOL)
    empty = [_empty_field(rng, channels) for _ in range(32)]
    while True:
        pool.append(next(views))
        richness = np.sqrt([view.marked.size + 1000.0 for view in pool])
        for _ in range(_STEPS_PER_VIEW):
            inputs = np.empty((size, CROP, CROP, channels), np.float32)
            targets = np.empty((size, CROP, CROP, 4), np.uint8)
            for crop, target, index in zip(
                inputs, targets, rng.choice(_POOL, size, p=richness / richness.sum()), strict=True
            ):
                view = empty[rng.integers(len(empty))] if rng.random() < 0.02 else pool[index]
                side = len(view.target)
                corner = rng.integers(-CROP // 2, side - CROP // 2, 2)
                spots = view.marked if rng.random() < 0.4 else view.bright
                if spots.size and rng.random() < 0.9:
                    corner = divmod(spots[rng.integers(spots.size)], side) - rng.integers(4, CROP - 4, 2)
                top, left = np.clip(corner, 0, side - CROP)
                box = np.s_[top : top + CROP, left : left + CROP]
                turns = int(rng.integers(4))
                crop[:] = np.rot90(view.contrast[box], turns) * _log_uniform(rng, 1.05 if graded else 1.8)
                target[:] = np.rot90(view.target[box], turns)
                if rng.random() < 0.12:
                    turns = int(rng.integers(4))
                    add_artefact(np.rot90(crop, turns), np.rot90(target, turns), rng, blotches=not graded)
            if graded:
                add_twins(inputs, targets, rng)
            else:
                overlay_pairs(inputs, targets)
            yield compress(inputs), targets * np.float32(1 / 255)
