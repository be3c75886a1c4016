"""Micro-Manager's image stack files.

A file stands for the positions that it holds. tifffile would give every position of the acquisition for each file.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import tifffile

from deepflash_ij.core import scratch
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io.series import Series, incomplete, microns

_Planes = dict[tuple[int, int, int], Any]
"""A position's pages by time point, slice and channel."""


def parts(path: Path) -> list[Path]:
    """Past 4 GB, 'a_MMStack.ome.tif' goes on in 'a_MMStack_1.ome.tif'. The files that `path` is one of, in order."""
    if "MMStack" in path.name:
        for stem in dict.fromkeys(re.sub(end, "", path.name) for end in (r"_\d+\.ome\.tif$", r"\.ome\.tif$")):
            names = (f"{stem}_{number}.ome.tif" if number else f"{stem}.ome.tif" for number in count())
            if path in (found := list(takewhile(Path.exists, map(path.with_name, names)))):
                return found
    return [path]


def _position(path: Path, planes: _Planes, summary: dict[str, Any]) -> Series:
    """A time series that was stopped early is read as far as it goes, if its last time point is whole."""
    times, slices, channels = (max(indices) + 1 for indices in zip(*planes, strict=True))
    slices, channels = max(slices, int(summary.get("Slices", 1))), max(channels, int(summary.get("Channels", 1)))
    if len(planes) < times * slices * channels or any(page is None for page in planes.values()):
        raise incomplete(path)
    first = planes[0, 0, 0]
    sizes = dict(zip("TZC" + first.axes, (times, slices, channels, *first.shape), strict=True))
    check_image_size(str(path), sizes, first.dtype.itemsize)
    pixels = scratch.zeros(tuple(sizes.values()), first.dtype)
    for place, page in planes.items():
        pixels[place] = page.asarray()
        scratch.release()
    facts = summary | first.tags.valueof("MicroManagerMetadata", {})
    size = microns(float(facts.get("PixelSizeUm", facts.get("PixelSize_um", 0))), "um")
    return Series(pixels, "".join(sizes), summary.get("ChNames", ()), size, size)


def read_stack(path: Path) -> Iterator[Series]:
    with ExitStack() as stack:
        files = [stack.enter_context(tifffile.TiffFile(part)) for part in parts(path)]
        positions: dict[int, _Planes] = {}
        for file in files:
            pages = {page.offset: page for page in file.pages}
            for channel, z, time, position, offset in file.micromanager_metadata["IndexMap"].tolist():
                if offset:  # the rest of the map is room for more
                    positions.setdefault(position, {})[time, z, channel] = pages.get(offset)
        if not positions:
            raise incomplete(path)
        for number, position in enumerate(sorted(positions), 1):
            series = _position(path, positions[position], files[0].micromanager_metadata["Summary"])
            yield series.numbered(number, len(positions))
