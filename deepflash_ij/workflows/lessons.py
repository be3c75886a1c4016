"""Annotated images made ready to train on: the cells' scale, their consensus, and what to hold out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from deepflash_ij.agreement.consensus import SCRAP, at_least
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.model import diameter
from deepflash_ij.pixels.layers import ANNOTATED
from deepflash_ij.pixels.targets import make_target
from deepflash_ij.quantify.measure import RoiPixels
from deepflash_ij.workflows.annotated import Annotated
from deepflash_ij.workflows.sizing import OTHER_SIZE

FEWEST_CELLS = 5
_FEWEST_FOR_SIZE = 15
_FEWEST_IMAGES_TO_SPARE_ONE = 5
_HELD_OUT_SHARE = 0.17


@dataclass(frozen=True, eq=False)
class Lesson:
    annotated: Annotated
    magnification: float
    """How many times wider a cell is in its pixels than at the common pixel size."""
    target: np.ndarray
    cells: np.ndarray
    """The consensus's label image."""

    @property
    def area(self) -> np.ndarray:
        return self.target[..., ANNOTATED] > 0

    def cells_inside(self) -> np.ndarray:
        """The labels of the cells whose centre is in the annotated area."""
        area = self.area
        if area.all():
            return self.cells
        centres = [[(s.start + s.stop) // 2 for s in box] for box in ndimage.find_objects(self.cells)]
        keep = np.array([False, *(area[y, x] for y, x in centres)])
        return self.cells * keep[self.cells]

    def cell_areas(self) -> np.ndarray:
        """In pixels of the common size."""
        inside = self.cells_inside()
        areas = np.bincount(inside[inside > 0])
        return areas[areas > 0] / self.magnification**2

    def restricted(self, area: np.ndarray) -> "Lesson":
        target = self.target.copy()
        target[..., ANNOTATED] *= area
        return replace(self, target=target)


def common_pixel_size(annotated: Sequence[Annotated]) -> float | None:
    sizes = sorted(each.image.pixel_size_um for each in annotated if each.image.pixel_size_um)
    if sizes and len(sizes) < len(annotated):
        unknown = [each.image.name for each in annotated if not each.image.pixel_size_um]
        raise InputError(
            f"{listing(unknown)}: no pixel size, though other images have one. "
            "Calibrate them in Fiji, or give all the same with --pixel-size."
        )
    return sizes[len(sizes) // 2] if sizes else None


def make_lesson(annotated: Annotated, *, pixel_size_um: float | None, split: bool) -> Lesson:
    votes, cells = annotated.consensus(split=split)
    drawn = np.concatenate([RoiPixels(rois).areas for rois in annotated.rois.values()])
    cells = at_least(cells, SCRAP * float(np.median(drawn)) if drawn.size and len(annotated.rois) > 1 else 1)
    own = annotated.image.pixel_size_um
    magnification = pixel_size_um / own if pixel_size_um and own else 1.0
    return Lesson(annotated, magnification, make_target(votes, cells, annotated.area), cells)


def at_one_size(lessons: Sequence[Lesson]) -> list[Lesson]:
    """Rescale images whose cells are far from the size of most images' cells, as prediction would."""
    widths = [
        diameter(np.median(areas)) if len(areas := each.cell_areas()) >= _FEWEST_FOR_SIZE else 0 for each in lessons
    ]
    usual = np.median([width for width in widths if width] or [1])
    return [
        replace(lesson, magnification=lesson.magnification * width / usual)
        if width and max(width / usual, usual / width) > OTHER_SIZE
        else lesson
        for lesson, width in zip(lessons, widths, strict=True)
    ]


def _held_out_strip(lesson: Lesson) -> np.ndarray:
    """The bottom rows that hold about a sixth of the image's annotated cell pixels."""
    rows = np.cumsum(np.count_nonzero(lesson.cells_inside(), axis=1))
    first = np.searchsorted(rows, (1 - _HELD_OUT_SHARE) * rows[-1]) if rows[-1] else len(rows)
    return (np.arange(len(rows)) >= first)[:, None]


def hold_out(lessons: Sequence[Lesson], *, seed: int) -> tuple[list[Lesson], list[Lesson]]:
    """Those to train on and those to tune on. Of only a few images, each spares a strip instead."""
    if len(lessons) < _FEWEST_IMAGES_TO_SPARE_ONE:
        strips = [(lesson, _held_out_strip(lesson)) for lesson in lessons]
        return [lesson.restricted(~strip) for lesson, strip in strips], [
            lesson.restricted(strip) for lesson, strip in strips
        ]
    # One from each band of cell counts, so that sparse and crowded fields both have a say.
    by_count = np.argsort([len(lesson.cell_areas()) for lesson in lessons], kind="stable")[:-1]
    rng = np.random.default_rng(seed)
    bands = np.array_split(by_count, max(1, round(_HELD_OUT_SHARE * len(lessons))))
    spared = {int(rng.choice(band[len(band) // 3 :])) for band in bands}
    return [lesson for i, lesson in enumerate(lessons) if i not in spared], [lessons[i] for i in sorted(spared)]
