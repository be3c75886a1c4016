"""The cells to classify: a coder's ROIs or a segmenter's, parted and sieved as in the paper if that is asked for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.model import SegmenterCard
from deepflash_ij.core.options.classify import CellOptions
from deepflash_ij.core.options.counting import PredictOptions
from deepflash_ij.core.rois import Roi, RoiSet
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.sources import Source
from deepflash_ij.library.catalogue import load
from deepflash_ij.workflows.coders import Coder
from deepflash_ij.workflows.predict import ModelFinder


class RoiSource(Protocol):
    """What classification needs of a `Coder`."""

    name: str

    def files(self, source: Source) -> list[Path]: ...

    def covers(self, source: Source, image: Image | None = None) -> bool: ...

    def rois(self, source: Source, image: Image) -> RoiSet: ...

    def report_leftovers(self, sources: Sequence[Source]) -> None: ...


class Segmented:
    """The ROIs that a segmentation model finds."""

    def __init__(self, model: Any, channel: str | None, *, flag: str) -> None:
        loaded = load(model, SegmenterCard)
        self.name, self._flag = loaded.name, flag
        self.identity = loaded.card.model_dump_json() + loaded.sha256
        self._finder = ModelFinder(loaded, PredictOptions(channel=channel), self.identity)

    def files(self, source: Source) -> list[Path]:
        return []

    def covers(self, source: Source, image: Image | None = None) -> bool:
        return True

    def rois(self, source: Source, image: Image) -> RoiSet:
        try:
            return self._finder(image).rois
        except InputError as error:
            raise InputError(str(error).replace("--channel", self._flag)) from error

    def report_leftovers(self, sources: Sequence[Source]) -> None:
        pass


def cell_source(rois: Any, sources: Sequence[Source], options: CellOptions) -> Coder | Segmented | None:
    if rois is not None and options.segment:
        raise InputError("--rois and --segment both say where the cells are. Give one of them.")
    if options.segment:
        return Segmented(options.segment, options.segment_channel, flag="--segment-channel")
    return None if rois is None else Coder(rois, sources)


def _split(rois: RoiSet, shape: tuple[int, int], most_px: int) -> RoiSet:
    from deepflash_ij.pixels.erode_dilate import eroded_parts

    canvas = np.zeros(shape, np.int32)
    whole: list[Roi] = []
    names: list[str] = []
    taken = {roi.name for roi in rois}
    for roi in rois:
        parts = eroded_parts(roi.mask, most_px)
        if parts.max() == 1 or canvas[roi.box][roi.mask].any():  # a clump that overlaps a parted one stays whole
            whole.append(roi)
            continue
        canvas[roi.box][roi.mask] = parts[roi.mask] + len(names)
        for number in range(1, parts.max() + 1):
            name = f"{roi.name}-{number}"
            while name in taken:
                name += "_"
            taken.add(name)
            names.append(name)
    pieces = zip(trace(canvas) if names else (), names, strict=True)
    return rois.only([*whole, *(replace(piece, name=name) for piece, name in pieces)])


def refined(rois: RoiSet, shape: tuple[int, int], *, split_px: int, min_area_px: float) -> RoiSet:
    """Drop what is too small, part the clumps, and drop again. The parts of 'a' are 'a-1', 'a-2' and so on."""

    def sieved(rois: RoiSet) -> RoiSet:
        return rois.only(roi for roi in rois if roi.area_px >= min_area_px) if min_area_px else rois

    return sieved(_split(sieved(rois), shape, split_px)) if split_px else sieved(rois)
