"""What a caller may pass as images, and reading them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.io.images import READERS, array_series, read_series
from deepflash_ij.io.series import Series, frames
from deepflash_ij.io.sources import Source, array_source, find_sources

PathLike = str | os.PathLike[str]
Images = Any
"""A file, a folder, an array or one of ImageJ's images; a list of these; or a dict of arrays by name."""


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_java(value: object) -> bool:
    return hasattr(type(value), "class_") and hasattr(value, "getClass")


def _in_memory(name: str, item: Any) -> tuple[str, Series]:
    if is_java(item):
        from deepflash_ij.fiji.exchange import image_series

        title, series = image_series(item)
        return name or title, series
    if isinstance(item, Image):
        item = item.to_xarray()
    own = getattr(item, "name", None)
    name = name or (own if isinstance(own, str) else "")
    return name, array_series(name or "array", item)


def as_sources(images: Images) -> list[Source]:
    """Files in the order of their names, then arrays in the order given."""
    if isinstance(images, Mapping):
        items = [(str(name), item) for name, item in images.items()]
    else:
        items = [("", item) for item in (images if isinstance(images, list | tuple | Iterator) else [images])]
    if not items:
        raise InputError("No images were given. Name at least one file or folder.")
    sources = find_sources([Path(item) for _, item in items if is_path(item)])
    for name, item in items:
        if not is_path(item):
            own, series = _in_memory(name, item)
            sources.append(array_source(own or f"image-{len(sources) + 1}", series, sources))
    return sources


def _bio_formats(path: Path) -> Iterator[Series]:
    if path.suffix.lower() in (".zip", ".roi"):
        raise InputError(f"{path}: a zip or ROI file is no image. Unpack an image first, and give ROIs as --rois.")
    from deepflash_ij.fiji.bioformats import read_with_bio_formats

    return read_with_bio_formats(path)


def series_of(source: Source) -> Iterator[Series]:
    if source.path:
        return read_series(source.path, READERS.get(source.path.suffix.lower(), _bio_formats))
    return iter([source.series] if source.series else [])


def read(source: Source, options: ReadOptions) -> Iterator[Image]:
    """Each series and time point of a source, projected, under its own name."""
    for series in series_of(source):
        for image in frames(source.name, series, options):
            yield replace(image, name=source.name_with(image.suffix))


def read_image(path: PathLike, **options: Any) -> Any:
    """Read a file that holds one image, as an xarray (channel, y, x) with `pixel_size_um` in its `attrs`.

    A stack is projected by maximum. `options` are `pixel_size` and `pages`.
    """
    images = [image for source in as_sources(path) for image in read(source, ReadOptions.parse(options))]
    if len(images) != 1:
        raise InputError(f"{path}: it holds {len(images)} series or time points. Pass the path to a command instead.")
    return images[0].to_xarray()
