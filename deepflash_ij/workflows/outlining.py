"""The images that Fiji's Annotate and Review show, one after the other.

Fiji gets a copy of each as the model sees it: one series and time point, projected, without the file's metadata.
"""

import json
import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.files import writing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.io.sources import STATE_FOLDER, Source
from deepflash_ij.io.tables import read_written
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.workflows.coders import Coder, without_annotations
from deepflash_ij.workflows.inputs import as_sources, read
from deepflash_ij.workflows.segment import LAST_RUN, REVIEWED

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visit:
    title: str
    note: str
    picture: Path
    channels: Sequence[str]
    channel: int
    """The one to show, from 1."""
    rois: Path | None
    """The zip to start from."""
    target: Path
    """The zip to save."""
    as_opened: bool = False
    """Whether this is the file that was asked for first, with nothing annotated yet."""


def _picture(image: Image, scratch: Path) -> Path:
    file = scratch / f"{random.getrandbits(64):x}.tif"
    planes = image.planes if image.planes.dtype in (np.uint8, np.uint16) else image.planes.astype(np.float32)
    with writing(file):
        write_tiff(file, planes, pixel_size_um=image.pixel_size_um)
    return file


def _title(name: str, number: int, total: int, *, blind: bool) -> str:
    return f"Image {number} of {total}" if blind else f"{name} ({number} of {total})"


def _readable(source: Source, options: ReadOptions, *, blind: bool) -> Iterator[Image]:
    try:
        yield from read(source, options)
    except InputError as error:
        _log.warning("%s", "An image cannot be read. Start without hiding names to see which." if blind else error)


def to_annotate(
    images: Sequence[Path],
    folder: Path,
    options: ReadOptions,
    *,
    scratch: Path,
    blind: bool,
    again: bool,
    first: Path | None,
    channel: str | None,
) -> Iterator[Visit]:
    """The images without an annotation in `folder`, shuffled if `blind`. With `again`, also those with a ROI zip."""
    if any((parent / STATE_FOLDER).is_dir() and (parent / "rois").is_dir() for parent in (folder, folder.parent)):
        raise InputError(f"{folder}: it holds results. Correct them with Review, or choose a folder of your own.")
    sources = as_sources(list(images))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    sources = without_annotations(sources, [Coder(folder, sources)])
    coder = Coder(folder, sources)

    def is_first(source: Source) -> bool:
        return bool(first and source.path and first.resolve() == source.path.resolve()) and not blind

    def done(source: Source) -> bool:
        """Whether one zip covers the whole file, which then need not be read."""
        return (folder / f"{source.stem}.zip").is_file() and not again

    sources = [source for source in sources if not done(source)]
    if blind:
        random.shuffle(sources)
    sources.sort(key=is_first, reverse=True)
    for number, source in enumerate(sources, 1):
        for image in _readable(source, options, blind=blind):
            saved = coder.file(source, image)
            saved = None if saved and source.path and saved.samefile(source.path) else saved
            # A set for several frames would lose its positions here, and a mask is no zip.
            if saved and not (again and saved.suffix == ".zip" and (not image.frame or image.suffix in saved.stem)):
                continue
            try:
                shown = image.channel_index(channel) + 1 if channel else 1
            except InputError as error:
                raise InputError(str(error).replace(image.name, "An image") if blind else str(error)) from None
            yield Visit(
                _title(image.name, number, len(sources), blind=blind),
                "",
                _picture(image, scratch),
                image.channels,
                shown,
                saved,
                saved or folder / f"{source.stem}{image.suffix}.zip",
                as_opened=is_first(source) and not (saved or image.suffix),
            )


def to_review(results: Path, *, scratch: Path, blind: bool, again: bool) -> Iterator[Visit]:
    """The images not yet reviewed: the flagged ones first, then by the model's uncertainty."""
    text = ("image", "path", "rois", "flags", "message")
    try:
        pages = json.loads((results / LAST_RUN).read_bytes())["options"].get("pages")
        table = read_written(results / "images.csv", text=text).fillna(0)
        rows = table[table["status"] == "ok"].to_dict("records")
        rows.sort(key=lambda row: (not row["flags"], -row["uncertainty"]))
    except (OSError, ValueError, KeyError):
        inner = [file.parents[1] for depth in (1, 2, 3) for file in results.glob(f"{'*/' * depth}{LAST_RUN}")]
        fix = f"one of {listing(sorted(inner))}" if inner else "the results folder of a segmentation"
        raise InputError(f"{results}: it holds no finished run on image files. Choose {fix}.") from None
    if blind and not any(row["uncertainty"] for row in rows):  # the order of the names would show the groups
        random.shuffle(rows)
    queue = [(row, results / REVIEWED / row["rois"].partition("/")[2]) for row in rows]
    queue = [(row, target) for row, target in queue if again or not target.exists()]
    for number, (row, target) in enumerate(queue, 1):
        source = Source(row["image"], row["image"], Path(row["path"]))
        for image in _readable(source, ReadOptions(pages=pages), blind=blind):
            if (image.series, image.frame) == (row["series"], row["frame"]):
                yield Visit(
                    _title(row["image"], number, len(queue), blind=blind),
                    (row["flags"] if blind else row["message"]) or "",
                    _picture(image, scratch),
                    image.channels,
                    int(row["channel_number"]),
                    target if target.exists() else results / "rois" / row["rois"].partition("/")[2],
                    target,
                )
                break
