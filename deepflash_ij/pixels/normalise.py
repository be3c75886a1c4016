"""Intensities as contrast over the local background, in units of the local noise.

Both are measured in the neighbourhood of each pixel, so the result does not depend on gain, offset
or bit depth, nor on what lies elsewhere in the frame. A field of pure noise stays noise.
"""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deepflash_ij.core.scratch import bands, by_bands

_BLOCK = 32
_REACH = 3  # blocks on each side
_NOISE_QUANTILE = 0.35  # low, so that a field full of cells does not seem noisier than an empty one
_WHITE_NOISE_RESPONSE = 0.107  # that quantile of the band-pass, for white noise of deviation 1
_WHITE_NOISE_RESPONSE_AT_HALF = 0.054
_SMOOTHING_POWER = 0.1
_GLASS = 0.45  # blocks this much quieter than the neighbourhood's lively ones hold no tissue
_DEBRIS = 100  # a block with detail this far over its noise is blinded, and is passed over as glass is
_LIMIT = 200.0


def _block_quantile(plane: np.ndarray, quantile: float | tuple[float, ...], block: int) -> np.ndarray:
    padding = [(0, -size % block) for size in plane.shape]
    if any(after for _, after in padding):
        plane = np.pad(plane, padding, mode="symmetric")
    rows, columns = plane.shape[0] // block, plane.shape[1] // block
    blocks = plane.reshape(rows, block, columns, block).swapaxes(1, 2).copy().reshape(rows, columns, -1)
    blocks.sort(axis=-1)
    return blocks.take(np.rint(np.multiply(quantile, block * block - 1)).astype(int), axis=-1)


def _spread_out(grid: np.ndarray, rows: slice, width: int) -> np.ndarray:
    """The blocks' values, interpolated at the pixels of these rows."""
    first = max(rows.start // _BLOCK - 1, 0)
    spread = cv2.resize(grid[first : rows.stop // _BLOCK + 2], None, fx=_BLOCK, fy=_BLOCK)
    return spread[rows.start - first * _BLOCK : rows.stop - first * _BLOCK, :width]


def _around(grid: np.ndarray) -> np.ndarray:
    side = 2 * _REACH + 1
    return sliding_window_view(np.pad(grid, _REACH, mode="symmetric"), (side, side)).reshape(*grid.shape, -1)


def _median_where(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    ranked = np.sort(np.where(chosen, values, np.inf), axis=-1)
    return np.take_along_axis(ranked, chosen.sum(axis=-1, keepdims=True) // 2, axis=-1)[..., 0]


def _band_pass(plane: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Each block's median, and the typical size of its detail at the scale of a few pixels."""
    smooth = cv2.GaussianBlur(plane, (5, 5), 0.8)
    band = cv2.absdiff(smooth, cv2.GaussianBlur(plane, (9, 9), 1.6))
    typical, high = np.moveaxis(_block_quantile(band, (_NOISE_QUANTILE, 0.9), block), -1, 0)
    return _block_quantile(smooth, 0.5, block), np.where(high > _DEBRIS * typical, 0, typical)


def _levels_and_fine_noises(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    levels, detail = _band_pass(plane, _BLOCK)
    return levels, detail / _WHITE_NOISE_RESPONSE


def _levels_and_coarse_noises(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's median, and its noise at about a cell's scale.

    Interpolation and compression lower that noise a little, and the noise between neighbouring
    pixels far more. A small power of their ratio cancels the effect.
    """
    if any(size % 2 for size in plane.shape):
        plane = np.pad(plane, [(0, size % 2) for size in plane.shape], "edge")
    half = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    levels, detail = _band_pass(half, _BLOCK // 2)
    coarse = detail / _WHITE_NOISE_RESPONSE_AT_HALF
    rows = plane[::2] - plane[1::2]
    diagonals = np.abs(rows[:, ::2] - rows[:, 1::2])
    fine = _block_quantile(diagonals, 0.75, _BLOCK // 2) / 2.3  # also 1 for white noise of deviation 1
    ratio = np.clip(coarse / np.maximum(fine, coarse / 4 + 1e-30), 0.5, 4)
    return levels, coarse * ratio**_SMOOTHING_POWER


def typical_noise(plane: np.ndarray) -> float:
    """Of a float32 working image, over all of it."""
    return float(np.median(_levels_and_coarse_noises(plane)[1]))


def grey_step(plane: np.ndarray) -> float:
    """The smallest difference between grey values: 1 for raw integers, 16 for 8 bits spread over 12."""
    stride = max(1, int(np.sqrt(plane.size / 4096)))
    steps = np.diff(np.unique(plane[::stride, ::stride]).astype(np.float64))
    return float(steps.min()) if steps.size > 1 else 0.0


def contrast(plane: np.ndarray, *, step: float = 0.0, fine: bool = False) -> np.ndarray:
    """Turn a float32 working image (Y, X) into (pixel - background) / noise, in place.

    `step` is the source's `grey_step`: rounding to grey values is the least noise there can be.
    `fine` takes the noise without the tissue's texture, which would flatten faint signals within a cell.
    """
    offset = float(by_bands(plane, lambda band: band[::8, ::8].min(), 8).min())  # would use up float32's digits
    measure, blocks = _levels_and_fine_noises if fine else _levels_and_coarse_noises, []
    for rows in bands(plane.shape, _BLOCK):
        above = min(rows.start // _BLOCK, 1)
        found = np.stack(measure(plane[rows.start - above * _BLOCK : rows.stop + _BLOCK] - offset))
        blocks.append(found[:, above : above + math.ceil((rows.stop - rows.start) / _BLOCK)])
    levels, noises = map(_around, np.concatenate(blocks, axis=1))
    tissue = noises >= _GLASS * np.sort(noises, axis=-1)[..., int(0.8 * noises.shape[-1]), None]
    background, noise = _median_where(levels, tissue), _median_where(noises, tissue)
    peak = -math.inf
    for rows in bands(plane.shape):
        plane[rows] -= offset
        plane[rows] -= _spread_out(background, rows, plane.shape[1])
        peak = max(peak, float(plane[rows].max()))
    # Drawings and thresholded images have no noise: there, the brightest object sets the scale.
    noise[noise <= 2e-6 * peak] = peak / 30
    gain = 1 / np.maximum(noise, max(0.25 * step, 1e-6 * abs(offset), 1e-30))
    for rows in bands(plane.shape):
        plane[rows] *= _spread_out(gain, rows, plane.shape[1])
    return plane


def full_range(plane: np.ndarray) -> float:
    """The paper's scale: what becomes 1 when an image is taken as 8-bit, as ImageJ would convert it."""
    return 255.0 if plane.dtype == np.uint8 else max(float(by_bands(plane, np.max).max()), 1e-30)


def compress(values: np.ndarray) -> np.ndarray:
    """What the network sees of `contrast`: linear for faint cells, logarithmic for bright ones."""
    half = np.clip(values, -_LIMIT, _LIMIT)
    half *= 0.5
    # arcsinh, through functions that NumPy vectorises on every processor
    size = np.abs(half)
    size += np.sqrt(size * size + 1)
    return np.copysign(np.log(size, out=size), half, out=size)


def top_level(plane: np.ndarray, percent: float) -> float:
    """The grey value from which up the share of pixels is nearest to `percent`; infinite for a flat plane."""
    wanted = plane.size * percent / 100
    rank = plane.size - max(1, round(wanted))
    level = np.partition(plane.ravel(), rank)[rank]
    above = plane[plane > level]
    with_level = np.count_nonzero(plane >= level)
    if level > plane.min() and (not above.size or with_level - wanted <= wanted - above.size):
        return float(level)
    return float(above.min()) if above.size else np.inf
