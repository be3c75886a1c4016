"""A small picture of an image, and its ROIs as SVG paths to lay over it."""

import base64
import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from deepflash_ij.core.rois import Roi, RoiSet
from deepflash_ij.core.scratch import by_bands
from deepflash_ij.pixels.resample import resize

_GAMMA = np.rint(255 * np.linspace(0, 1, 256) ** 0.75).astype(np.uint8)  # lifts faint cells


def jpeg_uri(picture: np.ndarray, *, quality: int = 60) -> str:
    """A data URI for 8-bit grey (Y, X) or RGB (Y, X, 3)."""
    encoded = cv2.imencode(
        ".jpg", picture[..., ::-1] if picture.ndim == 3 else picture, [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    return "data:image/jpeg;base64," + base64.b64encode(encoded[1].data).decode()


def display(plane: np.ndarray) -> np.ndarray:
    """An 8-bit reduction of a plane, stretched for viewing but never so far that noise looks like cells."""
    factor = max(1, min(round(max(plane.shape) / 560), 2), math.ceil(max(plane.shape) / 1600))
    height, width = (max(1, size // factor) for size in plane.shape)
    dtype = plane.dtype if plane.dtype in (np.uint8, np.uint16) else np.float32
    small = by_bands(
        plane[: height * factor],
        lambda band: resize(band.astype(dtype, copy=False), max(1, len(band) // factor), width),
        factor,
    )
    sample = np.sort(small[::4, ::4], axis=None)
    low, middle, high = (float(sample[int(share * (sample.size - 1))]) for share in (0.01, 0.5, 0.999))
    span = max(high - low, 5 * (middle - low)) or float(sample[-1]) - low or 1
    return cv2.LUT(cv2.addWeighted(small, 255 / span, small, 0, -255 * low / span, dtype=cv2.CV_8U), _GAMMA)


def outline_path(rois: Iterable[Roi], *, tolerance_px: float = 0.7) -> str:
    """SVG path data through the centres of the ROIs' outermost pixels."""
    shapes = []
    for roi in rois:
        mask = np.ascontiguousarray(roi.mask).view(np.uint8)
        for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(roi.left, roi.top))[0]:
            corners = cv2.approxPolyDP(contour, tolerance_px, True).ravel().tolist()
            shapes.append(f"M{' '.join(map(str, corners))}z")
    return "".join(shapes)


def thumbnail(plane: np.ndarray, rois: RoiSet) -> dict[str, Any]:
    """What the `picture` macro of the templates draws."""
    tolerance = max(0.7, max(plane.shape) / 4000)
    return {
        "uri": jpeg_uri(display(plane)),
        "width": plane.shape[1],
        "height": plane.shape[0],
        "sure": outline_path((roi for roi in rois if not roi.doubtful), tolerance_px=tolerance),
        "doubtful": outline_path((roi for roi in rois if roi.doubtful), tolerance_px=tolerance),
    }
