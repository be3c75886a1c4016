"""Arrays the size of a whole section, which live in temporary files and are worked on in bands of rows.

They are plain NumPy arrays, so any code can use them. Code that goes through `bands` holds only one band in memory.
"""

import math
import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deepflash_ij.core.errors import OutputError

LARGE_BYTES = 48 * 2**20
_BAND_PX = 2**22
_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_listing = threading.Lock()


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """A large array is backed by a file without a name, which goes with the array or the process."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= LARGE_BYTES:
        return np.zeros(shape, dtype)
    try:
        with tempfile.TemporaryFile() as file:
            # Written out, since a disk that fills up under a mapping would end the process.
            file.writelines([bytes(2**22)] * math.ceil(size / 2**22))
            file.flush()
            mapping = mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise OutputError(
            f"{tempfile.gettempdir()}: a large image needs a further {size / 1e9:.1f} GB there for a while "
            f"({error.strerror}). Free some disk space, or name another folder in the variable TMPDIR."
        ) from error
    with _listing:
        _mappings.add(mapping)
    return np.frombuffer(mapping, dtype).reshape(shape)


def release() -> None:
    """Hand back the memory that the large arrays hold. Their values stay. Windows does this by itself."""
    if hasattr(mmap, "MADV_DONTNEED"):
        with _listing:
            for mapping in _mappings:
                mapping.madvise(mmap.MADV_DONTNEED)


def bands(shape: tuple[int, ...], multiple: int = 1) -> Iterator[slice]:
    """The rows of a plane of this shape, in bands that start on a `multiple`. Most images are one band."""
    height = shape[0]
    rows = multiple * max(1, _BAND_PX // max(1, math.prod(shape[1:])) // multiple)
    for top in range(0, height, rows):
        yield slice(top, min(top + rows, height))
        release()


def by_bands(plane: np.ndarray, reduce: Callable[[np.ndarray], ArrayLike], multiple: int = 1) -> np.ndarray:
    """What `reduce` makes of each band, copied and joined along the first axis."""
    return np.concatenate([np.array(reduce(plane[rows]), ndmin=1) for rows in bands(plane.shape, multiple)])
