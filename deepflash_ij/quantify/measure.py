"""Area, shape, position and raw intensity of ROIs, as ImageJ defines them."""

from typing import Any

import numpy as np

from deepflash_ij.core.image import Image
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.core.scratch import release

_AT_ONCE = 1000
SHAPE_COLUMNS = (
    *("area_px", "area_um2", "x_px", "y_px", "x_um", "y_um"),
    *("perimeter_px", "circularity", "major_px", "minor_px", "on_edge"),
)


class RoiPixels:
    """The pixels of every ROI of a clipped set, end to end, so that all are measured at once."""

    def __init__(self, rois: RoiSet) -> None:
        flat = [np.flatnonzero(roi.mask) for roi in rois]
        self.areas = np.array([len(indices) for indices in flat], int)
        self._starts = np.cumsum(self.areas) - self.areas
        boxes = np.array([(roi.top, roi.left, roi.mask.shape[1]) for roi in rois], np.int32).reshape(-1, 3)
        top, left, width = (np.repeat(column, self.areas) for column in boxes.T)
        y, x = np.divmod(np.concatenate([np.empty(0, int), *flat], dtype=np.int32), width)
        self.y, self.x = y + top, x + left

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values.astype(np.float64), self._starts)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, values) / self.areas

    def centroids(self) -> tuple[np.ndarray, np.ndarray]:
        """y and x, with a pixel's centre at 0.5 as in ImageJ."""
        return self.mean(self.y) + 0.5, self.mean(self.x) + 0.5

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The major and minor axis of the ellipse with the same second moments and area."""
        dy, dx = (along - np.repeat(self.mean(along), self.areas) for along in (self.y, self.x))
        yy, xx, xy = self.mean(dy * dy) + 1 / 12, self.mean(dx * dx) + 1 / 12, self.mean(dy * dx)
        spread = np.hypot(yy - xx, 2 * xy)
        ratio = np.sqrt((yy + xx + spread) / (yy + xx - spread))
        major = np.sqrt(4 * self.areas / np.pi * ratio)
        return major, major / ratio


def centred_in(rois: RoiSet, region: np.ndarray) -> np.ndarray:
    """For each ROI of a clipped set, whether `region` holds its centroid."""
    y, x = RoiPixels(rois).centroids()
    return region[y.astype(int), x.astype(int)].astype(bool)


def channel_columns(image: Image) -> list[str]:
    """What follows 'mean_' and the like for each channel: its name, or 'ch2' if it has none of its own."""
    names = image.channels
    return [name if name and names.count(name) == 1 else f"ch{number}" for number, name in enumerate(names, 1)]


def _measured(image: Image, rois: RoiSet) -> dict[str, list[Any]]:
    pixels = RoiPixels(rois)
    y, x = pixels.centroids()
    perimeter = np.array([roi.perimeter_px for roi in rois])
    height, width = image.shape
    edge = (pixels.y == 0) | (pixels.x == 0) | (pixels.y == height - 1) | (pixels.x == width - 1)
    size, area = image.pixel_size_um, image.pixel_area_um2
    shape = (
        pixels.areas,
        pixels.areas * area if area else None,
        x,
        y,
        x * size if size else None,
        y * size * image.pixel_aspect if size else None,
        perimeter,
        np.minimum(4 * np.pi * pixels.areas / np.maximum(perimeter, 1e-9) ** 2, 1),
        *pixels.axes(),
        pixels.reduce(np.maximum, edge).astype(int),
    )
    columns: dict[str, list[Any]] = {
        "roi": [roi.name for roi in rois],
        "confidence": [roi.confidence for roi in rois],
        "group": [roi.group for roi in rois],
    }
    for name, values in zip(SHAPE_COLUMNS, shape, strict=True):
        columns[name] = [None] * len(rois) if values is None else values.round(4).tolist()
    for name, plane in zip(channel_columns(image), image.planes, strict=True):
        raw = plane[pixels.y, pixels.x]
        whole = plane.dtype.kind != "f"
        total = pixels.reduce(np.add, raw)
        columns[f"mean_{name}"] = ((total / pixels.areas).round(4) if whole else total / pixels.areas).tolist()
        extremes = {"min": pixels.reduce(np.minimum, raw), "max": pixels.reduce(np.maximum, raw), "sum": total}
        for statistic, values in extremes.items():
            columns[f"{statistic}_{name}"] = (values.astype(np.int64) if whole else values).tolist()
    return columns


def measure_cells(image: Image, rois: RoiSet) -> dict[str, list[Any]]:
    """The columns of cells.csv, but for `image`, for a set that is clipped to `image`."""
    columns = _measured(image, rois.only(rois.rois[:_AT_ONCE]))
    for first in range(_AT_ONCE, len(rois), _AT_ONCE):
        release()
        for name, values in _measured(image, rois.only(rois.rois[first : first + _AT_ONCE])).items():
            columns[name] += values
    return columns
