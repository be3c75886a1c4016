"""Images from files and from arrays."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij.core.errors import DeepflashError, InputError, first_line
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io import vendor
from deepflash_ij.io.series import Series, microns
from deepflash_ij.io.tiff import read_tiff


def _read_picture(path: Path) -> Iterator[Series]:
    from deepflash_ij.io.pictures import read_picture

    return read_picture(path)


def _read_czi(path: Path) -> Iterator[Series]:
    from deepflash_ij.io.czi import read_czi

    return read_czi(path)


Reader = Callable[[Path], Iterator[Series]]

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".tf2")
READERS: dict[str, Reader] = {
    **dict.fromkeys((*TIFF_SUFFIXES, ".lsm"), read_tiff),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), _read_picture),
    ".nd2": vendor.read_nd2,
    ".czi": _read_czi,
    ".lif": vendor.read_lif,
    **dict.fromkeys((".oib", ".oif"), vendor.read_oif),
}
BIO_FORMATS_SUFFIXES = (
    *(".vsi", ".oir", ".ims", ".zvi", ".dv", ".r3d", ".ics", ".stk", ".lei"),
    *(".lof", ".svs", ".ndpi", ".scn", ".mrxs", ".qptiff", ".sld"),
)
"""Microscope formats that only Fiji's Bio-Formats reads. In a folder they fail, so that none is missed."""

_AXIS_NAMES = {
    **dict.fromkeys(("x", "col", "column"), "X"),
    **dict.fromkeys(("y", "row"), "Y"),
    **dict.fromkeys(("z", "pln", "plane", "slice"), "Z"),
    **dict.fromkeys(("c", "ch", "channel"), "C"),
    **dict.fromkeys(("t", "time", "frame"), "T"),
    **dict.fromkeys(("s", "rgb"), "S"),
}


def read_series(path: Path, reader: Reader) -> Iterator[Series]:
    """Each series of a file, with any failure of the reader put in the user's terms."""
    try:
        yield from reader(path)
    except DeepflashError:
        raise
    except MemoryError as error:
        raise InputError(f"{path}: there is not enough memory to read it. Crop or project it first.") from error
    except Exception as error:
        raise InputError(
            f"{path}: it cannot be read as an image ({first_line(error)}). Check that it opens in Fiji, "
            "and copy or export it again."
        ) from error


def array_series(name: str, array: Any) -> Series:
    """A NumPy array (Y, X), or an xarray with named axes and, in `attrs`, a `pixel_size_um`."""
    if not hasattr(array, "dims"):
        pixels = np.asarray(array)
        if pixels.ndim == 3 and pixels.shape[-1] in (3, 4):
            return Series(pixels, "YXS")
        if pixels.ndim < 2:
            raise InputError(f"{name}: an image needs rows and columns. Pass a path or a 2-D array.")
        return Series(pixels, "Q" * (pixels.ndim - 2) + "YX")
    axes = "".join(_AXIS_NAMES.get(str(dim).lower(), "Q") for dim in array.dims)
    if not {"X", "Y"} <= set(axes):
        if set(axes) == {"Q"}:
            return array_series(name, array.values)
        raise InputError(f"{name}: its dimensions {array.dims} lack 'y' or 'x'. Rename them.")
    check_image_size(name, dict(zip(axes, array.shape, strict=True)), array.dtype.itemsize)
    channel = array.dims[axes.index("C")] if "C" in axes else None
    labels = array.coords[channel].values if channel in array.coords else []
    size = microns(array.attrs.get("pixel_size_um"), "um")
    return Series(np.asarray(array), axes, [str(label) for label in labels if isinstance(label, str)], size, size)
