"""Who labelled the cells, and in which of the four ways.

Every way gives a cell a number: that of its class's folder, its ROI group, its marker's type, or 1 if it
contains a marker's object.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.classify import ClassifyTrainOptions
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.markers import MARKER_SUFFIXES, read_markers
from deepflash_ij.io.pairing import Pairing
from deepflash_ij.io.sources import Source, folded
from deepflash_ij.workflows.classify.cells import RoiSource, Segmented
from deepflash_ij.workflows.classify.planes import on_plane
from deepflash_ij.workflows.coders import Coder, as_coders
from deepflash_ij.workflows.inputs import is_path

Way = Literal["folders", "groups", "markers", "colocalise"]


class _CounterFiles(Coder):
    """A folder of Cell Counter files, in place of point ROIs."""

    def __init__(self, pairing: Pairing, sources: Sequence[Source], *, name: str) -> None:
        super().__init__(pairing.given, sources, name=name)
        self._pairing = pairing

    def rois(self, source: Source, image: Image) -> RoiSet:
        file = self.file(source, image)
        return RoiSet(points=read_markers(file)) if file else super().rois(source, image)


@dataclass(frozen=True, eq=False)
class Annotator:
    name: str
    folders: Mapping[int, RoiSource]
    """By the number that their ROIs get. Under 0, ROIs keep their own groups."""

    def covers(self, source: Source, image: Image | None = None) -> bool:
        return any(folder.covers(source, image) for folder in self.folders.values())

    def marks(self, source: Source, image: Image) -> RoiSet:
        """The ROI Manager cannot save an empty set, so a class's folder may lack an image that another has."""
        if 0 in self.folders:
            return on_plane(self.folders[0].rois(source, image), image)
        sets = {n: folder.rois(source, image) for n, folder in self.folders.items() if folder.covers(source, image)}
        grouped = tuple(replace(roi, group=n) for n, rois in sets.items() for roi in rois)
        return on_plane(RoiSet(grouped, tuple(what for rois in sets.values() for what in rois.skipped)), image)


@dataclass(frozen=True, eq=False)
class Labelling:
    way: Way
    annotators: Sequence[Annotator]
    names: Mapping[int, str]
    """Of the numbers that count. If empty, every number that occurs does."""
    rest: str | None

    @property
    def folders(self) -> list[RoiSource]:
        return [folder for annotator in self.annotators for folder in annotator.folders.values()]

    def check_slice(self, source: Source, image: Image) -> None:
        """Markers are read without their slice, so those of a whole stack would fall on other slices' cells."""
        for folder in self.folders if self.way == "markers" else ():
            file = folder.file(source, image) if isinstance(folder, Coder) else None
            if file and folded(image.suffix) not in folded(file.name):
                raise InputError(
                    f"{file}: it marks a whole stack. Give --planes one slice, or save the markers of each slice "
                    f"apart, as '{Path(source.stem).name}{image.suffix}'."
                )


def _each(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _by_folders(classes: Mapping[str, Any], sources: Sequence[Source]) -> list[Annotator]:
    coders = {name: as_coders(given, sources) for name, given in classes.items()}
    counts = {name: len(own) for name, own in coders.items()}
    if len(set(counts.values())) > 1:
        raise InputError(
            f"--class: the classes' numbers of folders differ ({listing([f'{k}: {n}' for k, n in counts.items()])})"
            ". Give each class one folder per annotator, in the same order."
        )
    annotators = []
    for index, own in enumerate(zip(*coders.values(), strict=True), 1):
        annotators.append(Annotator(f"annotator {index}", dict(enumerate(own, 1))))
    return annotators


def _numbered(classes: Mapping[str, Any], way: Way) -> dict[int, str]:
    names: dict[int, str] = {}
    for name, values in classes.items():
        for value in map(str, _each(values)):
            highest = 1 if way == "colocalise" else 255
            if not (value.isdecimal() and 1 <= int(value) <= highest) or int(value) in names:
                fix = "the number 1" if highest == 1 else "each a number of its own, from 1 to 255"
                raise InputError(f"--class {name}={value}: with --{way}, a class is no folder. Give it {fix}.")
            names[int(value)] = name
    return names


def _marker_folder(coder: Coder, given: Any, sources: Sequence[Source]) -> Coder:
    if is_path(given):
        files = Pairing(Path(given), sources, suffixes=MARKER_SUFFIXES)
        if any(file.suffix.lower() in MARKER_SUFFIXES for file in files.files):
            return _CounterFiles(files, sources, name=coder.name)
    return coder


def _check_names(names: Sequence[str]) -> None:
    keys = [folded(name) for name in names]
    if len(set(keys)) < len(keys) or not all(name.strip() and name.isprintable() for name in names):
        raise InputError(f"The classes {listing([repr(name) for name in names])} need a name of their own each.")


def labelling(
    classes: Mapping[str, Any], others: Mapping[Way, Any], sources: Sequence[Source], options: ClassifyTrainOptions
) -> Labelling:
    """`others` holds what was given for each way but folders."""
    ways = [way for way, given in others.items() if given is not None]
    if len(ways) + bool(options.marker_model) > 1:
        raise InputError("Labels come in one way. Give only one of --groups, --markers, --colocalise, --marker-model.")
    way: Way = "colocalise" if options.marker_model else ways[0] if ways else "folders"
    rest = options.rest
    if way == "folders":
        if len(classes) + bool(rest) < 2:
            raise InputError(
                "Training needs at least two classes. Give --class NAME=FOLDER for each, or label the cells "
                "with --groups, --markers or --colocalise."
            )
        names, annotators = dict(enumerate(classes, 1)), _by_folders(classes, sources)
    else:
        names = _numbered(classes, way)
        folders: Sequence[RoiSource]
        if options.marker_model:
            folders = [Segmented(options.marker_model, options.marker_channel, flag="--marker-channel")]
        else:
            folders = coders = as_coders(others[way], sources)
            if way == "markers":
                folders = [
                    _marker_folder(c, each, sources) for c, each in zip(coders, _each(others[way]), strict=False)
                ]
        annotators = [Annotator(folder.name, {0: folder}) for folder in folders]
    if way == "colocalise":
        names, rest = names or {1: "positive"}, rest or "negative"
    _check_names([*dict.fromkeys([*names.values(), *([rest] if rest else [])])])
    return Labelling(way, annotators, names, rest)
