"""ROIs outside the JVM: ImageJ's encoded form, and the pixels that ImageJ gives each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

DOUBTFUL_BELOW = 0.7
"""A cell with a lower confidence gets its own colour, in Fiji and in reports."""


@dataclass(frozen=True, eq=False, slots=True)
class Roi:
    """One area. `mask` covers its bounding box, whose corner is at (`top`, `left`)."""

    name: str
    encoded: bytes
    top: int
    left: int
    mask: np.ndarray
    perimeter_px: float
    traced: bool = False
    """Whether it was traced from a mask, where cells that touch merge, and not drawn."""
    group: int = 0
    position: tuple[int, int, int] = (0, 0, 0)
    """Channel, slice and frame, from 1; 0 means all."""
    plane: int = 0
    """The plane of a stack, from 1, for a ROI that has this in place of a position."""
    confidence: float | None = None

    @property
    def box(self) -> tuple[slice, slice]:
        """Its place in the image. Clip a ROI before indexing with this."""
        return slice(self.top, self.top + self.mask.shape[0]), slice(self.left, self.left + self.mask.shape[1])

    @property
    def area_px(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < DOUBTFUL_BELOW

    def clipped(self, shape: tuple[int, int]) -> "Roi":
        height, width = self.mask.shape
        if min(self.top, self.left) >= 0 and self.top + height <= shape[0] and self.left + width <= shape[1]:
            return self
        rows = slice(max(-self.top, 0), max(shape[0] - self.top, 0))
        columns = slice(max(-self.left, 0), max(shape[1] - self.left, 0))
        return replace(self, top=max(self.top, 0), left=max(self.left, 0), mask=self.mask[rows, columns])

    def frame(self, stack_shape: tuple[int, int, int]) -> int:
        """The time point that it belongs to in a stack of (channels, slices, frames); 0 for all."""
        if self.position[2] or not self.plane:
            return self.position[2]
        return (self.plane - 1) // (stack_shape[0] * stack_shape[1]) + 1


@dataclass(frozen=True, eq=False)
class RoiSet:
    """One coder's ROIs for one image. They may overlap, and their names are unique."""

    rois: tuple[Roi, ...] = ()
    skipped: tuple[str, ...] = ()
    """What the file held that is no cell, each as 'name (why)'."""
    points: tuple[tuple[float, float, int], ...] = ()
    """The x, y and counter (from 1) of each marker in the file's point ROIs."""

    def __len__(self) -> int:
        return len(self.rois)

    def __iter__(self) -> Iterator[Roi]:
        return iter(self.rois)

    def __repr__(self) -> str:
        return f"<RoiSet of {len(self)} ROIs>"

    def only(self, rois: Iterable[Roi]) -> "RoiSet":
        return replace(self, rois=tuple(rois))

    def clipped(self, shape: tuple[int, int]) -> "RoiSet":
        """Cut every ROI to the image. Those wholly outside it are listed as skipped."""
        inside, outside = [], []
        for roi in self.rois:
            cut = roi.clipped(shape)
            if cut is roi or cut.mask.any():
                inside.append(cut)
            else:
                outside.append(f"{roi.name} (outside the image)")
        return replace(self, rois=tuple(inside), skipped=(*self.skipped, *outside))

    def to_labels(self, shape: tuple[int, int]) -> np.ndarray:
        """A label image that numbers the ROIs from 1. Where they overlap, the smaller one wins."""
        labels = np.zeros(shape, np.uint16 if len(self) < 2**16 else np.int32)
        for label, roi in sorted(enumerate(self.rois, 1), key=lambda pair: -pair[1].area_px):
            cut = roi.clipped(shape)
            labels[cut.box][cut.mask] = label
        return labels
