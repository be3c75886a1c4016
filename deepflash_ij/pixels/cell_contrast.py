"""The intensities that a classifier sees: contrast over the local background, in units of the finest noise.

A segmenter takes the noise at a cell's scale, which holds the tissue's texture too. That flattens the faint
signals within a cell, and costs a classifier 0.02 of ROC AUC on cFOS in PV somata.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deepflash_ij.pixels.normalise import compress, grey_step

_BLOCK = 32
_BLOCKS_AROUND = 7
_NOISE_QUANTILE, _WHITE_NOISE_RESPONSE = 0.35, 0.107
_GLASS = 0.45


def _nearby(plane: np.ndarray, quantile: float) -> np.ndarray:
    """For each block, this quantile of each of the blocks around it."""
    padded = np.pad(plane, [(0, -size % _BLOCK) for size in plane.shape], "symmetric")
    blocks = sliding_window_view(padded, (_BLOCK, _BLOCK))[::_BLOCK, ::_BLOCK]
    grid = np.sort(blocks.reshape(*blocks.shape[:2], -1))[..., round(quantile * (_BLOCK**2 - 1))]
    around = sliding_window_view(np.pad(grid, _BLOCKS_AROUND // 2, "symmetric"), (_BLOCKS_AROUND, _BLOCKS_AROUND))
    return around.reshape(*grid.shape, -1)


def fine_contrast(plane: np.ndarray, *, source: np.ndarray) -> np.ndarray:
    """For a float32 working image (Y, X) that was resampled from `source`. Blocks without tissue have no say."""
    plane = plane - (offset := float(plane[::8, ::8].min()))
    smooth = cv2.GaussianBlur(plane, (5, 5), 0.8)
    noises = _nearby(cv2.absdiff(smooth, cv2.GaussianBlur(plane, (9, 9), 1.6)), _NOISE_QUANTILE) / _WHITE_NOISE_RESPONSE
    tissue = noises >= _GLASS * np.sort(noises)[..., int(0.8 * noises.shape[-1]), None]
    middle = tissue.sum(axis=-1, keepdims=True) // 2
    background, noise = (
        np.take_along_axis(np.sort(np.where(tissue, own, np.inf)), middle, -1)[..., 0]
        for own in (_nearby(smooth, 0.5), noises)
    )

    def everywhere(grid: np.ndarray) -> np.ndarray:
        return cv2.resize(grid, None, fx=_BLOCK, fy=_BLOCK)[: plane.shape[0], : plane.shape[1]]

    plane -= everywhere(background)
    noise[noise <= 2e-6 * plane.max()] = plane.max() / 30  # a drawing: its brightest object sets the scale
    least = max(0.25 * grey_step(source), 1e-6 * abs(offset), 1e-30)
    return compress(plane * everywhere(1 / np.maximum(noise, least)))
