"""One coder's cells in one image, in a form that lets them overlap and costs only their own pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from scipy.sparse import csr_array

from deepflash_ij.core.rois import RoiSet


def _matrix(rows: np.ndarray, pixels: np.ndarray, count: int, shape: tuple[int, ...]) -> csr_array:
    return csr_array((np.ones(len(rows), np.int32), (rows, pixels)), shape=(count, prod(shape)))


@dataclass(frozen=True, eq=False)
class Objects:
    """A row of `matrix` for each object, a column for each pixel. An object that is left out keeps an empty row."""

    matrix: csr_array
    shape: tuple[int, ...]
    markers: bool = False
    """Whether each object is one pixel that was clicked, and no outline."""

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> "Objects":
        pixels = np.flatnonzero(labels > 0)
        rows = labels.ravel()[pixels].astype(np.int64) - 1
        return cls(_matrix(rows, pixels, int(rows.max(initial=-1)) + 1, labels.shape), labels.shape)

    @classmethod
    def from_rois(cls, rois: RoiSet, shape: tuple[int, int]) -> "Objects":
        """For a set that is clipped to `shape`."""
        each = [(y + roi.top) * shape[1] + x + roi.left for roi in rois for y, x in [np.nonzero(roi.mask)]]
        rows = np.repeat(np.arange(len(each)), np.array([len(pixels) for pixels in each], int))
        return cls(_matrix(rows, np.concatenate([np.empty(0, int), *each]), len(each), shape), shape)

    @classmethod
    def from_markers(cls, xy: Sequence[Sequence[float]], shape: tuple[int, int]) -> "Objects":
        """Markers outside the image are left out. As in ImageJ, a whole number is a pixel's centre."""
        x, y = np.floor(np.array(xy, float).reshape(-1, 2) + 0.5).T
        inside = np.flatnonzero((x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0]))
        pixels = y[inside].astype(np.int64) * shape[1] + x[inside].astype(np.int64)
        return cls(_matrix(inside, pixels, len(xy), shape), shape, markers=True)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.areas))

    @property
    def areas(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    @cached_property
    def covered(self) -> np.ndarray:
        """The flat indices of the pixels in any object."""
        pixels = np.sort(self.matrix.indices)  # np.unique hashes, which takes 30 times as long on a crowded image
        return pixels[np.diff(pixels, prepend=-1) > 0]

    def _with_pixels(self, keep: np.ndarray) -> "Objects":
        matrix = self.matrix.copy()
        matrix.data *= keep
        matrix.eliminate_zeros()
        return replace(self, matrix=matrix)

    def only(self, keep: np.ndarray) -> "Objects":
        """`keep` has a truth value for each row."""
        return self._with_pixels(np.repeat(keep, self.areas))

    def cut_to(self, area: np.ndarray | None) -> "Objects":
        return self if area is None else self._with_pixels(area.ravel()[self.matrix.indices])

    def _on(self, pixels: np.ndarray) -> csr_array:
        """The columns of these sorted pixels, and an empty one, so that a product costs nothing for the background."""
        columns = np.searchsorted(pixels, self.matrix.indices)
        among = (np.append(pixels, -1)[columns] == self.matrix.indices).astype(np.int32)
        return csr_array((among, columns, self.matrix.indptr), shape=(self.matrix.shape[0], len(pixels) + 1))

    def overlaps(self, other: "Objects") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of every two objects that share pixels, and how many they share."""
        shared = (self._on(other.covered) @ other._on(other.covered).T).tocoo()
        return shared.row, shared.col, shared.data

    def to_labels(self) -> np.ndarray:
        labels = np.zeros(prod(self.shape), np.int32)
        labels[self.matrix.indices] = np.repeat(np.arange(1, len(self.areas) + 1), self.areas)
        return labels.reshape(self.shape)
