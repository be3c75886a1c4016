"""Cells' raw brightness, the background around them, and signs that the values are not raw."""

from typing import Any

import cv2
import numpy as np

from deepflash_ij.core.rois import RoiSet
from deepflash_ij.quantify.measure import RoiPixels
from deepflash_ij.quantify.regions import painted

_MARGIN = np.ones((7, 7), np.uint8)  # a cell's glow reaches past its outline
_MOST_SAMPLES = 2**17
_FULL_SCALES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 15, 16)))


class Signal:
    """One channel under one coder's cells."""

    def __init__(self, plane: np.ndarray, rois: RoiSet) -> None:
        self.pixels = RoiPixels(rois)
        self._plane, self._values = plane, plane[self.pixels.y, self.pixels.x]
        self.means = self.pixels.mean(self._values)
        self._clear = cv2.dilate(painted(rois, plane.shape).view(np.uint8), _MARGIN) == 0

    def background(self, region: np.ndarray) -> float:
        """The median of the region's pixels that are more than 3 px from every cell, or failing that the image's."""
        clear = region & self._clear
        values = self._plane[clear if clear.any() else self._clear]
        return float(np.median(values[:: 1 + len(values) // _MOST_SAMPLES])) if len(values) else np.nan

    def traits(self) -> dict[str, Any]:
        """Whether it spans its whole scale, as a stretched image does, and the share of cell pixels at the top."""
        low, high = self._plane.min().item(), self._plane.max().item()
        at_top = int(np.count_nonzero(self._values == high)) if high in _FULL_SCALES else 0
        return {
            "spans_scale": low == 0 and high in _FULL_SCALES,
            "saturated": at_top / max(len(self._values), 1),
            "pixel_type": self._plane.dtype.name,
        }
