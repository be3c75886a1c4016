"""From an annotator's marks in one image to a number for each cell."""

from collections.abc import Sequence

import numpy as np

from deepflash_ij.agreement.class_votes import NONE
from deepflash_ij.agreement.objects import Objects
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.quantify.colocalisation import double_positive
from deepflash_ij.workflows.classify.annotators import Way

UNMARKED = 0


def _claims(cells: RoiSet, outlines: RoiSet, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a cell and an outline that share over half of the smaller of the two.

    Of a cell's outlines, one that fits it less than half as well as another is a neighbour's, and is left out.
    """
    own, theirs = Objects.from_rois(cells, shape), Objects.from_rois(outlines, shape)
    cell, outline, shared = own.overlaps(theirs)
    a, b = own.areas[cell], theirs.areas[outline]
    fit = np.where(2 * shared > np.minimum(a, b), shared / (a + b - shared), 0)
    best = np.zeros(len(cells))
    np.maximum.at(best, cell, fit)
    kept = 2 * fit > best[cell]
    return cell[kept], outline[kept]


def all_outlined(marks: Sequence[RoiSet], shape: tuple[int, int]) -> RoiSet:
    """Every cell that an annotator outlined, as the first of them to do so drew it."""
    cells = marks[0].only({(r.top, r.left, r.mask.shape, r.mask.tobytes()): r for r in marks[0]}.values())
    for outlines in marks[1:]:
        known = set(_claims(cells, outlines, shape)[1].tolist())
        cells = cells.only([*cells, *(roi for index, roi in enumerate(outlines) if index not in known)])
    return cells


def numbers(
    way: Way, marks: RoiSet, cells: RoiSet, shape: tuple[int, int], *, overlap: float, missed: int = UNMARKED
) -> tuple[np.ndarray, int]:
    """Each cell's number, and how many marks fell on no cell.

    A cell without a mark gets `missed`, and one whose marks contradict each other gets `NONE`.
    """
    if way == "colocalise":
        return double_positive(cells, marks, min_overlap=overlap).astype(int), 0
    if way == "markers":
        points = Objects.from_markers([point[:2] for point in marks.points], shape)
        cell, mark, _ = Objects.from_rois(cells, shape).overlaps(points)
        given = np.array([point[2] for point in marks.points], int)
    else:
        cell, mark = _claims(cells, marks, shape)
        given = np.array([roi.group for roi in marks], int)
    result = np.full(len(cells), missed)
    result[cell] = given[mark]
    result[cell[result[cell] != given[mark]]] = NONE
    return result, len(given) - len(np.unique(mark))
