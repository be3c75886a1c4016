"""A window on an annotated image, varied as microscopes and stainings vary, and normalised as prediction would."""

from dataclasses import dataclass

import cv2
import numpy as np

from deepflash_ij.pixels.layers import ANNOTATED, VOTES
from deepflash_ij.pixels.normalise import DARKEST, contrast, typical_noise
from deepflash_ij.pixels.resample import SOFT_POINT, resize, softened, without_hot_pixels

_SIDE = 256  # working pixels: wide enough for the normalisation to see what it sees in a whole image


@dataclass(frozen=True)
class Example:
    """One annotated image. `step` is how many of its pixels span one working pixel."""

    planes: np.ndarray  # (C, Y, X), float32
    target: np.ndarray  # (Y, X, 4)
    step: float

    @classmethod
    def of(cls, planes: np.ndarray, target: np.ndarray, step: float) -> "Example":
        """From an image's raw planes."""
        return cls(np.stack([softened(without_hot_pixels(plane), step, step) for plane in planes]), target, step)


@dataclass(frozen=True)
class View:
    contrast: np.ndarray  # (Y, X, C)
    target: np.ndarray
    marked: np.ndarray  # flat indices of the pixels that an expert marked,
    bright: np.ndarray  # of the brightest blobs,
    decoys: np.ndarray  # and of the very brightest among them that nobody took for a cell


def log_uniform(rng: np.random.Generator, factor: float) -> float:
    return float(factor ** rng.uniform(-1, 1))


def _ripples(rng: np.random.Generator, length: float) -> np.ndarray:
    """Smooth noise with a deviation of about 1, which changes over this many pixels."""
    knots = rng.standard_normal((int(_SIDE / length) + 3,) * 2, np.float32)
    return cv2.resize(knots, None, fx=length, fy=length, interpolation=cv2.INTER_CUBIC)[:_SIDE, :_SIDE]


def _as_from_another_lab(plane: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With specks, blur, and the mottled background and dark unstained cells of a wide-field image."""
    noise = typical_noise(plane)
    if rng.random() < 0.3:
        specks, count, sigma = np.zeros_like(plane), int(10 ** rng.uniform(1.5, 2.7)), rng.uniform(0.5, 1)
        specks[rng.integers(_SIDE, size=count), rng.integers(_SIDE, size=count)] = rng.lognormal(1, 0.7, count)
        plane = plane + cv2.GaussianBlur(specks, (0, 0), np.hypot(sigma, SOFT_POINT)) * (2 * np.pi * sigma**2 * noise)
    if rng.random() < 0.5:
        plane = cv2.GaussianBlur(plane, (0, 0), rng.uniform(0.3, 1))
    if rng.random() < 0.7:
        grain, holes, shading = (_ripples(rng, rng.uniform(*lengths)) for lengths in ((2, 4), (3.5, 7), (12, 40)))
        plane = plane + noise * rng.uniform(0.2, 0.9) * (0.4 * grain - 1.3 * np.maximum(holes - 0.3, 0) + 0.6 * shading)
    return plane


def _with_gamma(plane: np.ndarray, gamma: float) -> np.ndarray:
    lifted = np.maximum(plane - np.percentile(plane[::8, ::8], 1), 0) + (typical_noise(plane) or 1)
    return (lifted / lifted.mean()) ** gamma


def make_view(example: Example, anchor: int, rng: np.random.Generator, *, graded: bool, wide: bool) -> View:
    """Around the pixel with the flat index `anchor`. Unless the label is `graded`, shapes and tones are bent too."""
    height, width = example.target.shape[:2]
    foreign = wide and rng.random() < 0.4
    step = example.step * (0.95 * log_uniform(rng, 1.2) if foreign else log_uniform(rng, 1.12))
    side = 2 * round(_SIDE * step / 2)
    # Turning smooths the noise. Many views keep it as it is, so that the network learns not to mind either way.
    turned = rng.random() < 0.55
    angle, stretch = (rng.uniform(0, 2 * np.pi), log_uniform(rng, 1.08 if graded else 1.3)) if turned else (0, 1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ np.diag([stretch * rng.choice([-1, 1]), 1 / stretch])
    margin = np.minimum(0.3 * side, np.array([width, height]) / 2)
    centre = np.clip(divmod(anchor, width)[::-1], margin, np.array([width, height]) - margin)
    along = np.arange(_SIDE, dtype=np.float32)
    bent = not graded and rng.random() < 0.5
    bend = (along + 1.1 * _ripples(rng, 10), along[:, None] + 1.1 * _ripples(rng, 10)) if bent else None

    def placing(size: int) -> np.ndarray:
        """From a window of this many pixels to the image."""
        scaled = linear * side / size
        return np.column_stack([scaled, centre.round() - 0.5 - scaled @ [(size - 1) / 2, (size - 1) / 2]])

    def window(array: np.ndarray, size: int) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(array, placing(size), (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)
        cut = resize(cut, _SIDE, _SIDE)
        return cv2.remap(cut, *bend, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) if bend else cut

    layers = []
    for plane in example.planes:
        working = window(plane, side)
        if not graded and rng.random() < 0.5:
            working = _with_gamma(working, log_uniform(rng, 1.4))
        if foreign:
            working = _as_from_another_lab(working, rng)
        elif rng.random() < 0.1:
            working = cv2.GaussianBlur(working, (0, 0), rng.uniform(0.3, 1))
        layers.append(contrast(working))
    target = window(example.target, 2 * _SIDE)
    # Coders treat cells at an image's edge differently, so the network sees that edge, which is dark like glass.
    x, y = (row[0] * along + (row[1] * along + row[2])[:, None] for row in placing(_SIDE).astype(np.float32))
    outside = (x < -0.5) | (y < -0.5) | (x > width - 0.5) | (y > height - 0.5)
    target[outside, :ANNOTATED] = 0
    if outside.any():
        cover = cv2.GaussianBlur(outside.astype(np.float32), (3, 3), rng.uniform(0.1, SOFT_POINT))
        dark = DARKEST * rng.uniform(1, 2.5)
        layers = [layer + cover * (dark - layer) for layer in layers]
    annotated, blobs = target[..., ANNOTATED] > 0, cv2.GaussianBlur(layers[0], (0, 0), 2)
    bright, brightest = (blobs > level for level in np.quantile(blobs[::4, ::4], [0.975, 0.996]))
    unmarked = cv2.dilate(target[..., VOTES], None, iterations=3) == 0
    spots = (np.flatnonzero(mask & annotated) for mask in (target[..., VOTES] > 0, bright, brightest & unmarked))
    return View(np.stack(layers, axis=-1), target, *spots)


def empty_view(rng: np.random.Generator, channels: int) -> View:
    """Camera or photon noise, and nothing else."""
    layers = []
    for _ in range(channels):
        shape = (96, 96)
        noise = rng.normal(size=shape) if rng.random() < 0.5 else rng.poisson(10 ** rng.uniform(-2, 1), shape)
        plane = cv2.GaussianBlur(noise.astype(np.float32), (0, 0), rng.uniform(SOFT_POINT, 1.1))
        layers.append(contrast(plane))
    target = np.zeros((96, 96, 4), np.uint8)
    target[..., ANNOTATED] = 255
    return View(np.stack(layers, axis=-1), target, *np.empty((3, 0), int))
