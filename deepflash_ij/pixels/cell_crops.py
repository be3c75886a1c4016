"""What a classifier sees of a cell: a crop (Y, X, C + 1) of its channels and, last, a mask.

The 'context' design takes a square around the cell's centroid, and its mask is the cell's outline. The
'paper' design takes the cell's tight box, and its mask tells the box from the padding that a batch adds.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from deepflash_ij.core.model import diameter
from deepflash_ij.core.rois import Roi
from deepflash_ij.pixels.prepare import prepare
from deepflash_ij.pixels.resample import resize

SIDE = 24
_CELL_WIDTH = 11  # of a typical cell in its crop
_WIDEST = 20  # of all but the largest twentieth
_PADDED_TO = 8


def context_step(areas_px: np.ndarray) -> float:
    """How many of the image's pixels span one of a crop's, for cells of these areas."""
    median, large = (diameter(area) for area in np.percentile(areas_px, [50, 95]))
    return round(max(1.0, median / _CELL_WIDTH, large / _WIDEST), 2)


def context_crops(planes: np.ndarray, rois: Sequence[Roi], *, step: float, aspect: float = 1.0) -> Iterator[np.ndarray]:
    """Squares of `SIDE`, in contrast over the local background. Outside the image lies background."""
    prepared = prepare(planes, step=step, scaling="fine-contrast", aspect=aspect)
    inputs, grid = prepared.inputs, prepared.grid
    for roi in rois:
        mask = np.ascontiguousarray(roi.mask).view(np.uint8)
        moments = cv2.moments(mask, binaryImage=True)
        # The ROI's corner, and then the crop's, on the working grid.
        y, x = (roi.top - grid.top) / grid.step_y, (roi.left - grid.left) / grid.step_x
        top = round(y + (moments["m01"] / moments["m00"] + 0.5) / grid.step_y) - SIDE // 2
        left = round(x + (moments["m10"] / moments["m00"] + 0.5) / grid.step_x) - SIDE // 2
        crop = np.zeros((SIDE, SIDE, len(planes) + 1), np.float32)
        seen = inputs[max(top, 0) : max(top + SIDE, 0), max(left, 0) : max(left + SIDE, 0)]
        crop[max(-top, 0) :, max(-left, 0) :][: seen.shape[0], : seen.shape[1], :-1] = seen
        to_mask = [
            [grid.step_x, 0, (left + 0.5 - x) * grid.step_x - 0.5],
            [0, grid.step_y, (top + 0.5 - y) * grid.step_y - 0.5],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop[..., -1] = cv2.warpAffine(mask.astype(np.float32), np.array(to_mask), (SIDE, SIDE), flags=flags)
        yield crop


def tight_crops(planes: np.ndarray, rois: Sequence[Roi], *, step: float, aspect: float = 1.0) -> Iterator[np.ndarray]:
    """Bounding boxes, scaled so that a plane's mean - SD is 0 and its mean + SD is 1, and not clipped."""
    mean = np.array([plane.mean(dtype=np.float64) for plane in planes])
    deviation = np.array([plane.std(dtype=np.float64) or 1 for plane in planes])
    for roi in rois:
        height, width = max(1, round(roi.mask.shape[0] * aspect / step)), max(1, round(roi.mask.shape[1] / step))
        box = np.dstack([resize(plane[roi.box].astype(np.float32), height, width) for plane in planes])
        yield np.dstack([(box - mean + deviation) / (2 * deviation), np.ones((height, width))]).astype(np.float32)


CROPPERS = {"context": context_crops, "paper": tight_crops}


def padded_shape(crops: Sequence[np.ndarray]) -> tuple[int, int]:
    """A size that holds each of the crops, from a coarse scale so that few sizes occur."""
    height, width = (max(crop.shape[axis] for crop in crops) for axis in (0, 1))
    return height + -height % _PADDED_TO, width + -width % _PADDED_TO


def stacked(crops: Sequence[np.ndarray], shape: tuple[int, int] | None = None) -> np.ndarray:
    """Crops of any sizes as one batch, padded with zeros."""
    height, width = shape or padded_shape(crops)
    batch = np.zeros((len(crops), height, width, crops[0].shape[-1]), np.float32)
    for slot, crop in zip(batch, crops, strict=True):
        slot[: crop.shape[0], : crop.shape[1]] = crop
    return batch
