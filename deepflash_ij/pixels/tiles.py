"""Cut a plane into overlapping windows whose middles cover it exactly once."""

import math
from collections.abc import Iterator
from itertools import product

Box = tuple[slice, slice]


def _spans(size: int, tile: int, halo: int, stride: int) -> Iterator[tuple[slice, slice, slice]]:
    count = max(1, math.ceil((size - 2 * halo) / tile))
    length = stride * math.ceil(size / count / stride)
    for start in range(0, size, length):
        stop, first = min(start + length, size), max(start - halo, 0)
        yield slice(first, min(stop + halo, size)), slice(start - first, stop - first), slice(start, stop)


def tiles(shape: tuple[int, int], tile: int, halo: int, stride: int) -> Iterator[tuple[Box, Box, Box]]:
    """Yield each window, the part of it to keep, and that part's place in the plane.

    Windows start on multiples of `stride`, as must `halo`, so that a network sees each pixel in
    the same phase of its pooling as it would in the whole plane.
    """
    for rows, columns in product(*(_spans(size, tile, halo, stride) for size in shape)):
        yield (rows[0], columns[0]), (rows[1], columns[1]), (rows[2], columns[2])
