"""Cut a plane into overlapping windows whose middles cover it exactly once."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

Box = tuple[slice, slice]


def _spans(size: int, tile: int, halo: int, stride: int) -> Iterator[tuple[slice, slice, slice]]:
    count = max(1, math.ceil((size - 2 * halo) / tile))
    length = stride * math.ceil((size - 2 * halo) / count / stride)
    side = min(length + 2 * halo, size)
    for number in range(count):
        first = min(number * length, size - side)
        start, stop = number and number * length + halo, size if number == count - 1 else first + side - halo
        yield slice(first, first + side), slice(start - first, stop - first), slice(start, stop)


def tiles(shape: tuple[int, int], tile: int, halo: int, stride: int) -> Iterator[tuple[Box, Box, Box]]:
    """Yield each window, the part of it to keep, and that part's place in the plane.

    All windows have one size, so a network is prepared for one shape only. They start on multiples of `stride`,
    so that it sees each pixel in the same phase of its pooling as it would in the whole plane. `shape` and `halo`
    are such multiples too.
    """
    for rows, columns in product(*(_spans(size, tile, halo, stride) for size in shape)):
        yield (rows[0], columns[0]), (rows[1], columns[1]), (rows[2], columns[2])


def cut(plane: np.ndarray, window: Box, rim: int, fill: float) -> np.ndarray:
    """A window of a plane (Y, X, ...) that lies amid `fill`, `rim` pixels from the corner."""
    inside = plane[tuple(slice(max(span.start - rim, 0), max(span.stop - rim, 0)) for span in window)]
    piece = np.full((*(span.stop - span.start for span in window), *plane.shape[2:]), fill, plane.dtype)
    piece[tuple(slice(max(rim - span.start, 0), None) for span in window)][: len(inside), : inside.shape[1]] = inside
    return piece
