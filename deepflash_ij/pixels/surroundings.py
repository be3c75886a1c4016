"""The background and the noise around each place in an image.

Both are smooth surfaces, fitted robustly to the patches of tissue nearby. A surface follows uneven lighting right up
to the tissue's edge, and hardly changes when the image is moved by a few pixels. A median over blocks does neither.
"""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deepflash_ij.core.scratch import bands

_PATCH = 16
_SPACING = 2 * _PATCH  # between the places at which surfaces are fitted
_REACH = 7  # patches on each side of a place
_HALO = 18 * _PATCH  # all that a patch's share of tissue depends on
_COARSE_RESPONSE, _FINE_RESPONSE = 0.066, 0.161  # to white noise of deviation 1; for the coarse noise, softened
_GLASS, _TISSUE, _GLARE = 0.2, 0.35, 16  # the finest detail of each, as a share of that in the lively parts nearby
_SMOOTHING_POWER = 0.1
_NOISIER, _QUIETER = 0.35, 0.9  # logarithms of how far a patch may differ to count half; cells add to the noise
_LEVEL_TOLERANCE = 0.7  # in units of noise
_ROUNDS = 3
_TINY = 1e-30

_Y, _X = (np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1) / (_REACH + 1)).astype(np.float32)
_NEARNESS = ((1 - _Y**2) * (1 - _X**2)) ** 2
_TERMS = np.stack([np.ones_like(_Y), _Y, _X, _Y**2 + _X**2])
_PRODUCTS = (_TERMS[:, None] * _TERMS).reshape(-1, _Y.size)
_STIFFNESS = np.diag(np.array([0, 4e-3, 4e-3, 8e-2], np.float32))  # of each term, against a few stray patches


def _halved(plane: np.ndarray, times: int) -> np.ndarray:
    for _ in range(times):
        plane = cv2.pyrDown(plane)
    return plane


def _tissue(grain: np.ndarray) -> np.ndarray:
    """Nearly 0 near glass, glare and the image's edge, else 1. `grain` is the root of the finest detail."""
    grain = cv2.pyrDown(grain)
    # Only broad parts count as lively, so that a fold or glaring debris does not turn its surroundings to glass.
    broad = cv2.erode(np.exp(_halved(np.log(grain + _TINY), 2)), None, iterations=2, borderValue=(0,))
    near, far = (cv2.dilate(broad, None, iterations=patches) for patches in (4, _REACH + 4))
    lively = cv2.resize(np.maximum(near, 0.8 * far), None, fx=4, fy=4)[: len(grain), : grain.shape[1]]
    low, high = math.sqrt(_GLASS), math.sqrt(_TISSUE)
    ratio = cv2.blur(grain, (3, 3)) / (lively + _TINY)
    share = cv2.erode(np.clip((ratio - low) / (high - low), 0, 1), None, iterations=4)
    share *= cv2.erode(np.clip(math.sqrt(_GLARE) - ratio, 0, 1), None)
    share[:2] = share[-2:] = share[:, :2] = share[:, -2:] = 0
    return cv2.pyrUp(share) + np.float32(1e-6)


def _root_of_detail(plane: np.ndarray, size: float, twice: float) -> np.ndarray:
    """Of what lies between two blurs. In a mean of roots, a few bright cells count for little."""
    return cv2.sqrt(cv2.absdiff(cv2.GaussianBlur(plane, (5, 5), size), cv2.GaussianBlur(plane, (9, 9), twice)))


def patch_means(plane: np.ndarray, *, fine: bool = False) -> np.ndarray:
    """Each patch's level, noise and share of tissue, as (3, Y, X).

    Unless it is `fine`, the noise is that at about a cell's scale. Interpolation and compression lower that noise a
    little, and the finest detail far more. A small power of their ratio cancels the effect.
    """
    half = cv2.pyrDown(plane)
    grain = cv2.pyrDown(cv2.sqrt(cv2.absdiff(plane, cv2.blur(plane, (3, 3)))))
    detail = cv2.pyrDown(_root_of_detail(plane, 0.8, 1.6)) if fine else _root_of_detail(half, 0.62, 1.52)
    tissue = _tissue(grain)[: len(half), : half.shape[1]]
    share = _halved(tissue, 3)
    level, grain, detail = (_halved(each * tissue, 3) / share for each in (half, grain, detail))
    correction = np.clip(detail / (grain + _TINY), 0.3, 2) ** (2 * _SMOOTHING_POWER)
    return np.stack([level, detail**2 * (1 / _FINE_RESPONSE if fine else correction / _COARSE_RESPONSE), share])


def _around(patches: np.ndarray) -> np.ndarray:
    """For each place (Y, X), the patches within reach. Beyond the image they are 0."""
    return sliding_window_view(np.pad(patches, (_REACH, _REACH + 3)), (2 * _REACH + 1,) * 2)[::2, ::2]


def _median(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    ranked = np.sort(np.where(chosen, values, np.inf))
    return np.take_along_axis(ranked, chosen.sum(axis=1, keepdims=True) // 2, axis=1)


def _surface(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted least-squares fit to each row of patches, at those patches."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    normal = np.einsum("np,tp->nt", weights, _PRODUCTS).reshape(-1, *_STIFFNESS.shape) + _STIFFNESS
    terms = np.linalg.solve(normal, np.einsum("np,tp->nt", weights * values, _TERMS)[..., None])
    return np.einsum("nt,tp->np", terms[..., 0], _TERMS)


def _fitted(levels: np.ndarray, noises: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The level and the noise in the middle of each row of patches."""
    noises, nearness, middle = np.log(noises + _TINY), shares * _NEARNESS, [_Y.size // 2]
    weighty = nearness >= nearness.max(axis=1, keepdims=True) / 10
    noise, level = _median(noises, weighty), _median(levels, weighty)
    for _ in range(_ROUNDS):
        excess = noises - noise
        weights = nearness / (1 + np.square(np.square(np.maximum(excess / _NOISIER, excess / -_QUIETER))))
        noise = _surface(noises, weights)
    noise = np.exp(noise[:, middle])
    for _ in range(_ROUNDS):
        level = _surface(levels, weights * (noise / np.maximum(np.abs(levels - level), _LEVEL_TOLERANCE * noise)))
    return np.stack([level[:, middle], noise])


def background_and_noise(plane: np.ndarray, offset: float, *, fine: bool) -> np.ndarray:
    """Of `plane - offset`, as (2, Y, X), at places from the corner to beyond the far edges."""
    found = []
    for rows in bands(plane.shape, _PATCH):
        above = min(rows.start, _HALO)
        means = patch_means(plane[rows.start - above : rows.stop + _HALO] - offset, fine=fine)
        found.append(means[:, above // _PATCH :][:, : math.ceil((rows.stop - rows.start) / _PATCH)])
    windows = list(map(_around, np.concatenate(found, axis=1)))
    fits = [_fitted(*(each[rows].reshape(-1, _Y.size) for each in windows)) for rows in bands(windows[0].shape)]
    return np.concatenate(fits, axis=1).reshape(2, *windows[0].shape[:2])


def spread_out(places: np.ndarray, rows: slice, width: int) -> np.ndarray:
    """Values at those places, interpolated at the pixels of these rows."""
    first, half = rows.start // _SPACING, _SPACING // 2
    spread = cv2.resize(places[first : rows.stop // _SPACING + 2], None, fx=_SPACING, fy=_SPACING)
    return spread[rows.start - first * _SPACING + half :, half:][: rows.stop - rows.start, :width]
