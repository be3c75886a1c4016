"""From an image's own pixels to the coarser grid on which the network works."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from deepflash_ij.core.scratch import by_bands, release, zeros

_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_STRIP_ROWS = 64
_SOFTNESS = 0.55  # in working pixels
SOFT_POINT = 0.62
"""The deviation of a point's image on a softened grid, in its pixels."""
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


def _softening_reach(step: float) -> int:
    return math.ceil(3 * _SOFTNESS * step)


def softened(plane: np.ndarray, step_y: float, step_x: float) -> np.ndarray:
    """Without the detail that a grid of these steps cannot hold, and would show differently wherever it lies."""
    size = 2 * _softening_reach(step_x) + 1, 2 * _softening_reach(step_y) + 1
    return cv2.GaussianBlur(plane, size, sigmaX=_SOFTNESS * step_x, sigmaY=_SOFTNESS * step_y)


def _row_mix(first: int, stop: int, step: float, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The source's rows that make each working row, and their weights: a mean over a box at least one row high."""
    centres, reach = (np.arange(first, stop)[:, None] + 0.5) * step, max(step, 1) / 2
    rows = np.floor(centres - reach + 1e-9) + np.arange(math.ceil(2 * reach) + (step != round(step)))
    weights = np.maximum(np.minimum(centres + reach, rows + 1) - np.maximum(centres - reach, rows), 0)
    return rows.clip(0, height - 1).astype(int), (weights / (2 * reach)).astype(np.float32)


def _scaled(plane: np.ndarray, down: float, across: float) -> np.ndarray:
    """By just these factors, where `resize` would stretch the plane to a whole number of pixels."""
    interpolation = cv2.INTER_AREA if max(down, across) <= 1 else cv2.INTER_LINEAR
    return cv2.resize(plane, None, fx=across, fy=down, interpolation=interpolation)


def to_working(planes: np.ndarray, step: float, *, aspect: float = 1.0, soft: bool = False) -> tuple[np.ndarray, Grid]:
    """Resample `planes` (C, Y, X) so that one pixel spans `step` of the source's. The last ones may jut out.

    `soft` blurs them first, and keeps their values only up to a constant.
    Works in strips, which stay in the processor's cache, so no full-size float copy is made.
    """
    rows, columns = content_box(planes[0])
    planes = planes[:, rows, columns]
    (height, width), step_y = planes.shape[1:], step / aspect
    new_height, new_width = math.ceil(height / step_y - 1e-6), math.ceil(width / step - 1e-6)
    working = zeros((len(planes), new_height, new_width), np.float32)
    margin = 1 + soft * _softening_reach(step_y)
    offsets = planes[:, 0].min(axis=1).astype(np.float32)  # a camera's would use up float32's digits in the blur
    for first in range(0, new_height, _STRIP_ROWS):
        stop = min(first + _STRIP_ROWS, new_height)
        mixed, weights = _row_mix(first, stop, step_y, height)
        top, end = max(int(mixed[0, 0]) - margin, 0), int(mixed[-1, -1]) + 1 + margin
        for plane, offset, target in zip(planes, offsets, working, strict=True):
            strip = without_hot_pixels(plane[top:end])
            if soft:
                strip = softened(strip - offset, step_y, step)
            strip = np.einsum("rk,rkx->rx", weights, strip[mixed - top])
            strip = cv2.copyMakeBorder(strip, 0, 0, 0, math.ceil(step), cv2.BORDER_REPLICATE)
            target[first:stop] = _scaled(strip, 1, 1 / step)[:, :new_width]
        release()
    return working, Grid(rows.start, columns.start, height, width, step_y, step)


def to_source(layer: np.ndarray, grid: Grid, shape: tuple[int, int]) -> np.ndarray:
    """A map from 0 to 255 on the working grid, as float32 from 0 to 1 on the source's pixels."""
    full = np.zeros(shape, np.float32)
    box = np.s_[grid.top : grid.top + grid.height, grid.left : grid.left + grid.width]
    full[box] = _scaled(layer * np.float32(1 / 255), grid.step_y, grid.step_x)[: grid.height, : grid.width]
    return full
