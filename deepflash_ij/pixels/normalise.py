"""Intensities as contrast over the local background, in units of the local noise.

Both are measured in the neighbourhood of each pixel, so the result does not depend on gain, offset
or bit depth, nor on what lies elsewhere in the frame. A field of pure noise stays noise.
"""

import math

import numpy as np

from deepflash_ij.core.scratch import bands, by_bands
from deepflash_ij.pixels.surroundings import background_and_noise, patch_means, spread_out

_LIMIT = 200.0
DARKEST = -2.5
"""What a segmenter sees of all that is darker. So glass, a missing tile and the image's edge look alike."""


def typical_noise(plane: np.ndarray) -> float:
    """Of a float32 working image, over all of it."""
    return float(np.median(patch_means(plane)[1]))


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
    background, noise = background_and_noise(plane, offset, fine=fine)
    peak = -math.inf
    for rows in bands(plane.shape):
        plane[rows] -= offset
        plane[rows] -= spread_out(background, rows, plane.shape[1])
        peak = max(peak, float(plane[rows].max()))
    # Drawings and thresholded images have no noise: there, the brightest object sets the scale.
    noise[noise <= 2e-6 * peak] = peak / 30
    gain = 1 / np.maximum(noise, max(0.25 * step, 1e-6 * abs(offset), 1e-30))
    for rows in bands(plane.shape):
        plane[rows] *= spread_out(gain, rows, plane.shape[1])
    return plane


def full_range(plane: np.ndarray) -> float:
    """The paper's scale: what becomes 1 when an image is taken as 8-bit, as ImageJ would convert it."""
    return 255.0 if plane.dtype == np.uint8 else max(float(by_bands(plane, np.max).max()), 1e-30)


def compress(values: np.ndarray, lowest: float = -_LIMIT) -> np.ndarray:
    """What the network sees of `contrast`: linear for faint cells, logarithmic for bright ones."""
    half = np.clip(values, lowest, _LIMIT)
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
