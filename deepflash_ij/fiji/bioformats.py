"""Formats that no Python reader knows, through the Bio-Formats of a Fiji."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.fiji.jvm import FIJI_VARIABLE, java
from deepflash_ij.io.images import READERS
from deepflash_ij.io.series import Series, microns

_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "u1")  # in the order of FormatTools' constants


def _microns(length: Any) -> float | None:
    value = None if length is None else length.value(java("ome.units.UNITS").MICROMETER)
    return None if value is None else microns(float(value), "um")


def _pixels(path: Path, reader: Any) -> np.ndarray:
    dtype = np.dtype(("<" if reader.isLittleEndian() else ">") + _TYPES[reader.getPixelType()])
    sizes = {axis: int(getattr(reader, f"getSize{axis}")()) for axis in "TZCYX"}
    check_image_size(str(path), sizes, dtype.itemsize)
    pixels = np.empty(tuple(sizes.values()), dtype)
    for t, z, c in np.ndindex(pixels.shape[:3]):
        pixels[t, z, c] = np.frombuffer(reader.openBytes(reader.getIndex(z, c, t)), dtype).reshape(pixels.shape[3:])
    return pixels


def read_with_bio_formats(path: Path) -> Iterator[Series]:
    try:
        java("loci.common.DebugTools").setRootLevel("ERROR")  # first: making a reader logs pages of stack traces
    except TypeError:
        raise InputError(
            f"{path}: it is none of the image formats {', '.join(READERS)}. If it is a microscope's file, export it "
            f"as TIFF, or set {FIJI_VARIABLE} to your Fiji folder so that Bio-Formats reads it."
        ) from None
    reader = java("loci.formats.ChannelSeparator")()
    metadata = java("loci.formats.MetadataTools").createOMEXMLMetadata()
    reader.setMetadataStore(metadata)
    reader.setFlattenedResolutions(False)
    try:
        reader.setId(str(path))
        count = int(reader.getSeriesCount())
        for index in range(count):
            reader.setSeries(index)
            names = [str(metadata.getChannelName(index, c) or "") for c in range(metadata.getChannelCount(index))]
            width, height = metadata.getPixelsPhysicalSizeX(index), metadata.getPixelsPhysicalSizeY(index)
            number = index + 1 if count > 1 else 0
            yield Series(_pixels(path, reader), "TZCYX", names, _microns(width), _microns(height), number)
    finally:
        reader.close()
