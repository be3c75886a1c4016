"""The double-positive rule: a cell is positive when it holds more than half of a nucleus."""

import numpy as np

from deepflash_ij.core.options.study import MIN_OVERLAP
from deepflash_ij.core.rois import Roi, RoiSet


def _shared_px(a: Roi, b: Roi) -> int:
    top, left = max(a.top, b.top), max(a.left, b.left)
    bottom, right = min(a.box[0].stop, b.box[0].stop), min(a.box[1].stop, b.box[1].stop)
    first, second = (r.mask[top - r.top : bottom - r.top, left - r.left : right - r.left] for r in (a, b))
    return int(np.count_nonzero(first & second))


def largest_overlap(cells: RoiSet, nuclei: RoiSet) -> np.ndarray:
    """For each cell, the largest share of any one nucleus's area that lies inside it."""
    downwards = sorted(nuclei, key=lambda roi: roi.top)
    boxes = [(roi.top, roi.box[0].stop, roi.left, roi.box[1].stop) for roi in downwards]
    top, bottom, left, right = np.array(boxes, int).reshape(-1, 4).T.copy()
    lowest = np.maximum.accumulate(bottom)
    shares = np.zeros(len(cells))
    for index, cell in enumerate(cells):
        rows, columns = cell.box
        band = slice(lowest.searchsorted(rows.start, "right"), top.searchsorted(rows.stop))
        touch = (bottom[band] > rows.start) & (left[band] < columns.stop) & (right[band] > columns.start)
        near = [downwards[n] for n in (band.start + np.flatnonzero(touch)).tolist()]
        shares[index] = max((_shared_px(cell, nucleus) / nucleus.area_px for nucleus in near), default=0)
    return shares


def double_positive(cells: RoiSet, nuclei: RoiSet, *, min_overlap: float = MIN_OVERLAP) -> np.ndarray:
    """For each cell, whether more than `min_overlap` of some nucleus lies inside it."""
    return largest_overlap(cells, nuclei) > min_overlap
