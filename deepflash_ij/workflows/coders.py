"""A coder's ROIs for an image, from ROI zips, .roi files, overlays, masks, label images or memory."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.rois import decode, trace
from deepflash_ij.io.images import READERS, TIFF_SUFFIXES, array_series, read_series
from deepflash_ij.io.masks import mask_objects
from deepflash_ij.io.pairing import Pairing
from deepflash_ij.io.series import frames
from deepflash_ij.io.sources import Source
from deepflash_ij.io.tiff import overlay
from deepflash_ij.io.zips import read_entries, write_zip
from deepflash_ij.workflows.inputs import PathLike, is_java, is_path

_log = logging.getLogger(__name__)

Annotations = Any
"""One coder: a folder or file; or a RoiSet or mask, a list of them in the images' order, or a dict by image name."""


def _from_mask(masks: Sequence[Image], image: Image | None, *, sparse: bool) -> RoiSet:
    mask = masks[0]
    if image and len(masks) > 1:
        same = [each for each in masks if (each.series, each.frame) == (image.series, image.frame)]
        mask = same[0] if same else mask
    if len(masks) > 1 and not (image and same):
        raise InputError(f"{mask.name}: it has {len(masks)} frames, unlike its image. Save one mask per image.")
    if image and mask.shape != image.shape:
        raise InputError(
            f"{mask.name}: the mask is {mask.shape[1]} x {mask.shape[0]} pixels, and {image.name} is "
            f"{image.shape[1]} x {image.shape[0]}. Save the mask at the image's size."
        )
    labels, binary = mask_objects(mask, sparse=sparse)
    return trace(labels, merged=binary)


def _from_file(path: Path, image: Image | None, *, sparse: bool) -> RoiSet:
    suffix = path.suffix.lower()
    if suffix in (".zip", ".roi"):
        return decode(read_entries(path), origin=str(path))
    if suffix not in READERS:
        raise InputError(f"{path}: it is no ROI zip, .roi file, mask or TIFF with an overlay. Name one of these.")
    series = list(read_series(path, READERS[suffix]))
    if suffix in TIFF_SUFFIXES and (drawn := overlay(path)):
        return decode((("", roi) for roi in drawn), origin=str(path))
    masks = [mask for each in series for mask in frames(str(path), each, ReadOptions())]
    return _from_mask(masks, image, sparse=sparse)


def _fitted(rois: RoiSet, image: Image, origin: object) -> RoiSet:
    """The ROIs of this time point, cut to the image."""
    if image.frame:
        rois = rois.only(roi for roi in rois if roi.frame(image.stack_shape) in (0, image.frame))
    inside = rois.clipped(image.shape)
    if len(inside) < len(rois) / 2:
        raise InputError(
            f"{origin}: {len(rois) - len(inside)} of its {len(rois)} ROIs lie outside {image.name}. "
            "Use the image on which they were drawn."
        )
    return inside


def read_rois(path: PathLike) -> RoiSet:
    """Read a ROI zip, a .roi file, a TIFF's overlay, a binary mask or a label image."""
    return _from_file(Path(path), None, sparse=True)


def write_rois(rois: RoiSet, path: PathLike) -> None:
    """Write a zip for Fiji's ROI Manager. A zip that deepflash-ij did not write is never replaced."""
    write_zip(Path(path), rois)


def _by_image(given: Any, sources: Sequence[Source]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    items = list(given) if isinstance(given, list | tuple) else [given]
    if len(items) != len(sources) or (len(items) > 1 and any(source.path for source in sources)):
        raise InputError(
            f"{len(items)} ROI sets cannot be paired with these {len(sources)} images. "
            "Pass a dict from each image's name to its ROIs."
        )
    return {source.name: item for source, item in zip(sources, items, strict=True)}


class Coder:
    """An expert, a model's results or anything else that outlined the images.

    `sparse` is False for regions, whose masks may cover most of the frame. With `exact`, a file must
    bear its image's very stem and lie in the same subfolder, as those that we named do.
    """

    def __init__(
        self, given: Annotations, sources: Sequence[Source], *, name: str = "", sparse: bool = True, exact: bool = False
    ) -> None:
        self._sparse = sparse
        self._pairing = Pairing(Path(given), sources, exact=exact) if is_path(given) else None
        self._memory = {} if self._pairing else _by_image(given, sources)
        self.name = name or (Path(given).resolve().name if self._pairing else "coder")
        self.in_memory = self._pairing is None

    def files(self, source: Source) -> list[Path]:
        """Every file that may hold ROIs for this source."""
        return self._pairing.candidates(source) + self._pairing.parts(source) if self._pairing else []

    def _given(self, source: Source, image: Image | None) -> Any:
        if self._pairing is None:
            keys = ([image.name] if image else []) + [source.name, source.stem]
            return next((self._memory[key] for key in keys if key in self._memory), None)
        if image is None:
            return next(iter(self.files(source)), None)
        # A set for the whole file serves its frames, which ROIs can name, but not its series, which they cannot.
        whole = f"_s{image.series}" if image.series else ""
        return self._pairing.find(source, image.suffix) or self._pairing.find(source, whole)

    def covers(self, source: Source, image: Image | None = None) -> bool:
        return self._given(source, image) is not None

    def file(self, source: Source, image: Image) -> Path | None:
        given = self._given(source, image)
        return Path(given) if is_path(given) else None

    def rois(self, source: Source, image: Image) -> RoiSet:
        given = self._given(source, image)
        if given is None:
            raise InputError(
                f"{image.name}: {self._pairing.given if self._pairing else self.name} holds no ROI set or mask named "
                f"'{Path(source.stem).name}{image.suffix}'. Add one; an empty ROI set or mask says 'no cells here'."
            )
        if is_path(given):
            return _fitted(_from_file(Path(given), image, sparse=self._sparse), image, given)
        if is_java(given):
            from deepflash_ij.fiji.exchange import roi_set

            given = roi_set(given)
        if not isinstance(given, RoiSet):
            name = f"the mask for {image.name}"
            masks = list(frames(name, array_series(name, given), ReadOptions()))
            given = _from_mask(masks, image, sparse=self._sparse)
        return _fitted(given, image, self.name)

    def area(self, source: Source, image: Image) -> np.ndarray:
        """The pixels inside any of the ROIs."""
        return self.rois(source, image).to_labels(image.shape) > 0

    def report_leftovers(self, sources: Sequence[Source]) -> None:
        """List the files without an image, unless the images were picked one by one."""
        picked = all(source.given == source.path for source in sources)
        if self._pairing and not picked and (leftovers := self._pairing.leftovers(sources)):
            _log.warning("%s: no image belongs to %s.", self._pairing.given, listing([file.name for file in leftovers]))


def without_annotations(sources: Sequence[Source], coders: Sequence[Coder]) -> list[Source]:
    """Masks that lie among the images are not images themselves."""
    masks = {
        file.resolve() for c in coders for s in sources for file in c.files(s) if s.path and not file.samefile(s.path)
    }
    return [source for source in sources if not (source.path and source.path.resolve() in masks)]


def as_coders(rois: Any, sources: Sequence[Source]) -> list[Coder]:
    """One coder, or a list of coders, each under a name of its own."""
    several = isinstance(rois, list | tuple) and all(is_path(c) or isinstance(c, list | tuple | Mapping) for c in rois)
    given = list(rois) if several else [rois]
    if not given:
        raise InputError("No ROIs were given. Name each coder's folder with --rois.")
    paths = [Path(each).resolve() if is_path(each) else Path(f"coder_{n}") for n, each in enumerate(given, 1)]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)}: it is named twice, and would vote twice. Name it once.")
    depth = next(n for n in range(1, 999) if len({path.parts[-n:] for path in paths}) == len(paths))
    return [Coder(each, sources, name="/".join(path.parts[-depth:])) for each, path in zip(given, paths, strict=True)]


def describe_skipped(rois: RoiSet) -> str:
    return f"Not counted: {listing(rois.skipped)}." if rois.skipped else ""
