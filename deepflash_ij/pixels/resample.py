"""From an image's own pixels to the coarser grid on which the network works."""

from dataclasses import dataclass

import cv2
import numpy as np

_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_STRIP_PX = 1 << 18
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


def content_box(plane: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns inside a frame of one value, such as the padding of a stitched image.

    A frame ends in a hard edge. The flat surroundings of a lone cell do not, and are kept.
    """
    whole = slice(0, plane.shape[0]), slice(0, plane.shape[1])
    sides = [side for side in (plane[0], plane[-1], plane[:, 0], plane[:, -1]) if side.min() == side.max()]
    if not sides:
        return whole
    fill = sides[0][0]
    rows = np.flatnonzero((plane.min(axis=1) != fill) | (plane.max(axis=1) != fill))
    columns = np.flatnonzero((plane.min(axis=0) != fill) | (plane.max(axis=0) != fill))
    if min(rows.size, columns.size) < 32:
        return whole
    box = slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
    inner = plane[box]
    edge = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
    return box if np.mean(edge != fill) > 0.5 else whole


def without_hot_pixels(plane: np.ndarray) -> np.ndarray:
    """A float32 copy in which a pixel that towers over all eight neighbours takes their maximum."""
    if plane.dtype not in _OPENCV_TYPES:
        plane = plane.astype(np.float32)
    highest, lowest = cv2.dilate(plane, _RING), cv2.erode(plane, _RING)
    spread = cv2.subtract(highest, lowest)
    hot = cv2.compare(cv2.subtract(plane, highest), cv2.add(spread, cv2.add(spread, spread)), cv2.CMP_GT)
    return cv2.copyTo(highest, hot, plane.copy()).astype(np.float32, copy=False)


def resize(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Average when shrinking, interpolate when enlarging."""
    if plane.shape[:2] == (height, width):
        return plane
    shrinks = height <= plane.shape[0] and width <= plane.shape[1]
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def to_working(planes: np.ndarray, step: float, *, aspect: float = 1.0) -> tuple[np.ndarray, Grid]:
    """Resample `planes` (C, Y, X) so that one pixel spans `step` of the source's.

    Works in strips, which stay in the processor's cache, so no full-size float copy is made.
    """
    rows, columns = content_box(planes[0])
    planes = planes[:, rows, columns]
    height, width = planes.shape[1:]
    new_height, new_width = max(1, round(height * aspect / step)), max(1, round(width / step))
    working = np.empty((len(planes), new_height, new_width), np.float32)
    # Where rows do not shrink by a whole number, strips shrink only sideways, and their rows afterwards.
    rows_per_row = 1 if height % new_height else height // new_height
    strip = rows_per_row * max(1, _STRIP_PX // width // rows_per_row)
    for plane, target in zip(planes, working, strict=True):
        narrow = np.empty((height, new_width), np.float32) if height % new_height else target
        for top in range(0, height, strip):
            above = min(top, 1)
            clean = without_hot_pixels(plane[top - above : top + strip + 1])[above : above + strip]
            narrow[top // rows_per_row : (top + strip) // rows_per_row] = resize(
                clean, len(clean) // rows_per_row, new_width
            )
        if narrow is not target:
            target[:] = resize(narrow, new_height, new_width)
    return working, Grid(rows.start, columns.start, height, width, height / new_height, width / new_width)


def to_source(layer: np.ndarray, grid: Grid, shape: tuple[int, int]) -> np.ndarray:
    """A map from 0 to 255 on the working grid, as float32 from 0 to 1 on the source's pixels."""
    full = np.zeros(shape, np.float32)
    box = np.s_[grid.top : grid.top + grid.height, grid.left : grid.left + grid.width]
    full[box] = resize(layer * np.float32(1 / 255), grid.height, grid.width)
    return full
