"""A few numbers that say what an image looks like to the network."""

from dataclasses import dataclass

import cv2
import numpy as np

from deepflash_ij.core.scratch import bands, by_bands
from deepflash_ij.pixels.resample import resize

_FIBRE_SIDE = 1024
_WIDEST_SPOT = 22  # as a radius, with its surroundings
_BLOB = 0.8  # over or under its surroundings, in the network's input: about twice the noise


@dataclass(frozen=True)
class Blobs:
    """Shares of the image's area."""

    bright: float
    dark: float
    stray: float
    """Bright, and no cell in the network's view."""


def _blob_shares(inputs: np.ndarray, votes: np.ndarray) -> list[float]:
    height, width = (max(1, size // 2) for size in votes.shape)
    small = resize(inputs, height, width)
    surroundings = cv2.resize(cv2.medianBlur(np.ascontiguousarray(small[::4, ::4]), 5), (width, height))
    bright = small > np.maximum(surroundings, 0) + _BLOB  # not the tissue's edge, which only outshines the glass
    dark = small < surroundings - _BLOB
    near_cells = cv2.dilate(resize(votes, height, width), None) > 60
    return [np.count_nonzero(mask) / small.size for mask in (bright, dark, bright & ~near_cells)]


def blobs(inputs: np.ndarray, votes: np.ndarray) -> Blobs:
    """For one channel of the network's input (Y, X), and its votes from 0 to 255."""
    shares = [np.multiply(_blob_shares(inputs[rows], votes[rows]), len(votes[rows])) for rows in bands(votes.shape)]
    return Blobs(*(np.sum(shares, axis=0) / len(votes)))


def fibre_share(inputs: np.ndarray) -> float:
    """How many of the sharpest bright features are lines and not spots: about 0.25 among nuclei, 0.5 among neurites.

    A line curves down in one direction only, so one eigenvalue of the Hessian is small beside the other.
    """
    top, left = (max(0, (size - _FIBRE_SIDE) // 2) for size in inputs.shape)
    smooth = cv2.GaussianBlur(inputs[top : top + _FIBRE_SIDE, left : left + _FIBRE_SIDE], (5, 5), 1)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order, ksize=1)[::2, ::2] for order in ((2, 0), (0, 2), (1, 1)))
    mean, spread = -(xx + yy).ravel() / 2, cv2.magnitude((xx - yy) / 2, xy / 4).ravel()
    across = mean + spread
    sharpest = np.argpartition(across, -max(1, across.size // 60))[-max(1, across.size // 60) :]
    return float(np.mean(np.abs(mean[sharpest] - spread[sharpest]) < across[sharpest] / 4))


def sure_share(votes: np.ndarray) -> float:
    """The share of the area that the network is sure is cells."""
    return by_bands(votes, lambda band: np.count_nonzero(band > 200)).sum() / votes.size


def saturated_pixels(plane: np.ndarray) -> int:
    """How many share the plane's highest value."""
    highest = by_bands(plane, np.max).max()
    return int(by_bands(plane, lambda band: np.count_nonzero(band == highest)).sum())


def bright_width(inputs: np.ndarray, centres: np.ndarray) -> float:
    """The width at half height of the typical bright spot at these (y, x) of the network's input, in its pixels.

    A network outlines cells at about the size that it learnt, whatever their size is. This measure has no such bias.
    """
    radii, angles = np.arange(0, _WIDEST_SPOT, 0.5), np.linspace(0, 2 * np.pi, 12, endpoint=False)
    y, x = (
        np.clip(along[:, None, None] + radii[:, None] * wave(angles), 0, size - 1).astype(int)
        for along, wave, size in zip(centres.T, (np.sin, np.cos), inputs.shape, strict=True)
    )
    samples = np.empty(y.shape, inputs.dtype)
    for rows in bands(inputs.shape):
        here = (y >= rows.start) & (y < rows.stop)
        samples[here] = inputs[y[here], x[here]]
    profiles = np.median(np.sinh(samples), axis=-1)  # a median, so that neighbours do not widen it
    profiles -= np.median(profiles[:, -12:], axis=1, keepdims=True)
    typical = np.median(profiles / np.maximum(profiles[:, :4].mean(axis=1, keepdims=True), 0.1), axis=0)
    return 2 * float(np.interp(-0.5, -np.minimum.accumulate(typical[2:]), radii[2:]))
