"""From an image's own pixels to the coarser grid on which the network works."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from deepflash_ij.core.scratch import by_bands, release, zeros

_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_STRIP_ROWS = 32
_OPENCV_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


@dataclass(frozen=True)
class Grid:
    """Where a working image lies in its source: its corner and the size of one of its pixels."""

    top: int
    left: int
    height: int
    width: int
    step_y: float
    step_x: float


def _sides(plane: np.ndarray) -> list[np.ndarray]:
    return [plane[0], plane[-1], *by_bands(plane, lambda band: band[:, [0, -1]]).T]


def content_box(plane: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside a frame of one value, such as the padding of a stitched image.

    A frame ends in a hard edge. The flat surroundings of a lone cell do not, and are kept.
    """
    whole = slice(0, plane.shape[0]), slice(0, plane.shape[1])
    flat = [side for side in _sides(plane) if side.min() == side.max()]
    if not flat:
        return whole
    fill = flat[0][0]
    rows = np.flatnonzero(by_bands(plane, lambda band: (band != fill).any(axis=1)))
    columns = np.flatnonzero(by_bands(plane, lambda band: (band != fill).any(axis=0, keepdims=True)).any(axis=0))
    if min(rows.size, columns.size) < 32:
        return whole
    box = slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
    return box if np.mean(np.concatenate(_sides(plane[box])) != fill) > 0.5 else whole


def without_hot_pixels(plane: np.ndarray) -> np.ndarray:
    """A float32 copy in which a pixel that towers over all eight neighbours takes their maximum."""
    if plane.dtype not in _OPENCV_TYPES:
        plane = plane.astype(np.float32)
    highest, lowest = cv2.dilate(plane, _RING), cv2.erode(plane, _RING)
    spread = cv2.subtract(highest, lowest)
    spread = cv2.max(spread, cv2.blur(spread, (9, 9)))  # eight pixels of noise can lie close together by chance
    hot = cv2.compare(cv2.subtract(plane, highest), cv2.add(spread, cv2.add(spread, spread)), cv2.CMP_GT)
    return cv2.copyTo(highest, hot, plane.copy()).astype(np.float32, copy=False)


def resize(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Average when shrinking, interpolate when enlarging."""
    if plane.shape[:2] == (height, width):
        return plane
    shrinks = height <= plane.shape[0] and width <= plane.shape[1]
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def _row_mix(first: int, stop: int, step: float, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The source's rows that make each working row, and their weights: a mean over a box at least one row high."""
    centres, reach = (np.arange(first, stop)[:, None] + 0.5) * step, max(step, 1) / 2
    rows = np.floor(centres - reach + 1e-9) + np.arange(math.ceil(2 * reach) + (step != round(step)))
    weights = np.maximum(np.minimum(centres + reach, rows + 1) - np.maximum(centres - reach, rows), 0)
    return rows.clip(0, height - 1).astype(int), (weights / (2 * reach)).astype(np.float32)


def to_working(planes: np.ndarray, step: float, *, aspect: float = 1.0) -> tuple[np.ndarray, Grid]:
    """Resample `planes` (C, Y, X) so that one pixel spans `step` of the source's.

    Works in strips, which stay in the processor's cache, so no full-size float copy is made.
    """
    rows, columns = content_box(planes[0])
    planes = planes[:, rows, columns]
    height, width = planes.shape[1:]
    new_height, new_width = max(1, round(height * aspect / step)), max(1, round(width / step))
    working = zeros((len(planes), new_height, new_width), np.float32)
    for first in range(0, new_height, _STRIP_ROWS):
        stop = min(first + _STRIP_ROWS, new_height)
        mixed, weights = _row_mix(first, stop, height / new_height, height)
        top, end = int(mixed[0, 0]), int(mixed[-1, -1]) + 1
        above = min(top, 1)
        for plane, target in zip(planes, working, strict=True):
            strip = without_hot_pixels(plane[top - above : end + 1])[above : above + end - top]
            if height % new_height:  # OpenCV would spread this strip's rows evenly, not the whole plane's
                strip = np.einsum("rk,rkx->rx", weights, strip[mixed - top])
            target[first:stop] = resize(strip, stop - first, new_width)
        release()
    return working, Grid(rows.start, columns.start, height, width, height / new_height, width / new_width)


def to_source(layer: np.ndarray, grid: Grid, shape: tuple[int, int]) -> np.ndarray:
    """A map from 0 to 255 on the working grid, as float32 from 0 to 1 on the source's pixels."""
    full = np.zeros(shape, np.float32)
    box = np.s_[grid.top : grid.top + grid.height, grid.left : grid.left + grid.width]
    full[box] = resize(layer * np.float32(1 / 255), grid.height, grid.width)
    return full
