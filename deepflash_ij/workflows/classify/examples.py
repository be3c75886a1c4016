"""The labelled cells of all training images, with their crops."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deepflash_ij.agreement.class_votes import NONE, majority, pairwise
from deepflash_ij.core.classifier import MOST_CLASSES, Design
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image, fingerprint
from deepflash_ij.core.model import TrainingImage, diameter
from deepflash_ij.core.options.classify import ClassifyTrainOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.sources import Source
from deepflash_ij.pixels.cell_crops import CROPPERS, context_step
from deepflash_ij.quantify.measure import measure_cells
from deepflash_ij.workflows.annotated import Annotated, Failures, failing_alone, refuse_if_failed
from deepflash_ij.workflows.classify.annotators import Labelling, Way, labelling
from deepflash_ij.workflows.classify.cells import RoiSource, cell_source, refined
from deepflash_ij.workflows.classify.labels import UNMARKED, all_outlined, numbers
from deepflash_ij.workflows.classify.planes import input_channels, on_plane, read_planes
from deepflash_ij.workflows.coders import Annotations, without_annotations
from deepflash_ij.workflows.inputs import Images, as_sources
from deepflash_ij.workflows.lessons import common_pixel_size
from deepflash_ij.workflows.sheet_rows import AnimalSheet

FEWEST_CELLS = 10
_MOST_CHANNELS = 16
_CELLS = "cells"


@dataclass(frozen=True, eq=False)
class Examples:
    table: pd.DataFrame
    """A row per cell: `image`, `roi`, `x_px`, `y_px`, `area_px`, `circularity`, and `mean_` of each channel."""
    units: dict[str, np.ndarray]
    """Each cell's 'animal', if a sheet names them, and its 'image'. Slices, frames and copies are one image."""
    crops: Sequence[np.ndarray]
    labels: np.ndarray
    classes: dict[str, int]
    """Each class's ROI group. A label is an index into them."""
    channel_labels: Sequence[str]
    annotators: tuple[str, ...]
    agreement: pd.DataFrame
    notes: Sequence[str]
    images: tuple[TrainingImage, ...]
    geometry: dict[str, Any]
    """The fields of a classifier's card that say how cells become crops."""


@dataclass(frozen=True, eq=False)
class _Voted:
    annotated: Annotated
    votes: np.ndarray
    """Numbers, as (annotators, cells)."""
    present: np.ndarray
    """Which annotators labelled this image."""
    strays: int
    channel_numbers: tuple[int, ...]
    animal: str = ""


def _first_channels(image: Image, given: str | None) -> list[int]:
    chosen = list(range(len(image.channels))) if given is None else image.channel_indices(given)
    if len(set(chosen)) < len(chosen) or len(chosen) > _MOST_CHANNELS:
        raise InputError(f"{image.name}: a classifier takes up to {_MOST_CHANNELS} different channels. Use --channel.")
    return chosen


def _vote(
    source: Source,
    image: Image,
    how: Labelling,
    cells: RoiSource | None,
    options: ClassifyTrainOptions,
    *,
    first: _Voted | None,
) -> _Voted | None:
    """None for an image that nobody labelled. The `first` image has set the channels."""
    present = np.array([annotator.covers(source, image) for annotator in how.annotators])
    if not (present.all() or options.only_annotated):
        raise InputError(
            f"{image.name}: {how.annotators[int(present.argmin())].name} has no labels named like it. "
            "Add them, or pass --only-annotated."
        )
    if not present.any():
        return None
    if options.planes and not options.planes.isdecimal():
        how.check_slice(source, image)
    if first:
        names, places = first.annotated.image.channels, first.channel_numbers
    else:
        places = tuple(index + 1 for index in _first_channels(image, options.channel))
        own_names = (image.channels[place - 1] for place in places)
        names = tuple(name if image.channels.count(name) == 1 else "" for name in own_names)
    chosen = input_channels(image, options.channel, names=names, numbers=places)
    marks = [each.marks(source, image) for each, has in zip(how.annotators, present, strict=True) if has]
    rois = on_plane(cells.rois(source, image), image) if cells else all_outlined(marks, image.shape)
    skipped = [what for own in (rois, *(() if how.way == "markers" else marks)) for what in own.skipped]
    rois = replace(rois, skipped=tuple(dict.fromkeys(skipped)))
    rois = refined(rois, image.shape, split_px=options.split_px, min_area_px=options.min_area_px)
    missed = UNMARKED if cells else NONE
    given = [numbers(how.way, own, rois, image.shape, overlap=options.overlap, missed=missed) for own in marks]
    votes = np.full((len(present), len(rois)), NONE)
    votes[present] = [own for own, _ in given]
    image = replace(image, planes=image.select(chosen), channels=names)
    return _Voted(Annotated(source, image, {_CELLS: rois}), votes, present, sum(n for _, n in given), places)


def _voted(
    sources: Sequence[Source],
    how: Labelling,
    cells: RoiSource | None,
    options: ClassifyTrainOptions,
    progress: Progress,
) -> list[_Voted]:
    """Every image that cannot be used is named at once, and nothing is trained without it."""
    voted: list[_Voted] = []
    failures: Failures = {}
    for done, source in enumerate(sources, 1):
        with failing_alone(source.name, failures):
            labelled = not options.only_annotated or any(annotator.covers(source) for annotator in how.annotators)
            for image in read_planes(source, options) if labelled else ():
                if own := _vote(source, image, how, cells, options, first=voted[0] if voted else None):
                    voted.append(own)
        progress("Reading labels", done, len(sources))
    refuse_if_failed(failures)
    return voted


def _classes(how: Labelling, votes: np.ndarray) -> tuple[dict[str, int], dict[int, int]]:
    """Each class's ROI group, and the label of each number that counts."""
    word = "group" if how.way == "groups" else "type"
    names = dict(how.names) or {number: f"{word}_{number}" for number in np.unique(votes[votes > 0]).tolist()}
    if how.rest:
        names[UNMARKED] = how.rest
    classes: dict[str, int] = {}
    for number, name in names.items():
        classes.setdefault(name, number if 0 < number < 256 else min({*range(1, 256)} - {*names, *classes.values()}))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"The labels hold {len(classes)} classes ({listing([*classes]) or 'no ROI has a group or marker'}), and "
            f"training takes 2 to {MOST_CLASSES}. Name them with --class, and the unlabelled cells with --rest."
        )
    return classes, {number: [*classes].index(name) for number, name in names.items()}


def _as_labels(votes: np.ndarray, label_of: dict[int, int]) -> np.ndarray:
    return np.select([votes == number for number in label_of], list(label_of.values()), NONE)


def _check_counts(labels: np.ndarray, classes: Sequence[str], notes: Sequence[str]) -> None:
    counts = np.bincount(labels[labels != NONE], minlength=len(classes))
    if few := [f"'{name}' has {count}" for name, count in zip(classes, counts, strict=True) if count < FEWEST_CELLS]:
        advice = f"Too few cells: {listing(few)}, and a class needs at least {FEWEST_CELLS}. Label more, or drop it."
        raise InputError(" ".join([advice, *notes]))


def _table(image: Image, rois: RoiSet, channels: Sequence[str]) -> pd.DataFrame:
    measured = pd.DataFrame(measure_cells(replace(image, channels=tuple(channels)), rois))
    kept = ["roi", "x_px", "y_px", "area_px", "circularity", *(f"mean_{name}" for name in channels)]
    return measured.assign(image=image.name)[["image", *kept]]


def _gather(
    sources: Sequence[Source],
    how: Labelling,
    cells: RoiSource | None,
    options: ClassifyTrainOptions,
    progress: Progress,
) -> Examples:
    sheet, notes = AnimalSheet(options.sheet, sources) if options.sheet else None, list[str]()
    voted = _voted([s for s in sources if not (sheet and s.name in sheet.unread)], how, cells, options, progress)
    if not voted:
        raise InputError("No image has labels that are named like it. Give each ROI set the name of its image.")
    if sheet:
        rows, notes = sheet.in_use([each.annotated for each in voted])
        voted = [replace(voted[index], animal=row.animal) for index, row in rows.items()]
    numbered = np.hstack([each.votes for each in voted])
    classes, label_of = _classes(how, numbered)
    labels = [majority(_as_labels(each.votes[each.present], label_of)) for each in voted]
    if unclear := sum(int(np.count_nonzero(own == NONE)) for own in labels):
        notes.append(f"Cells left out: {unclear:,}, with no label, labels that contradict, or a tied vote.")
    if strays := sum(each.strays for each in voted):
        notes.append(f"Labels on no cell, or on one below the size limit: {strays:,}.")
    skipped = [f"{what} in {v.annotated.image.name}" for v in voted for what in v.annotated.rois[_CELLS].skipped]
    if skipped:
        notes.append(f"ROIs that are no cells: {listing(skipped)}.")
    _check_counts(np.concatenate(labels), [*classes], notes)

    pixel_size = common_pixel_size([each.annotated for each in voted])
    fields = []
    for each, own in zip(voted, labels, strict=True):
        image, rois = each.annotated.image, each.annotated.rois[_CELLS]
        magnification = pixel_size / image.pixel_size_um if pixel_size and image.pixel_size_um else 1.0
        if kept := [roi for roi, label in zip(rois, own, strict=True) if label != NONE]:
            fields.append((each, image, rois.only(kept), magnification))
    areas = np.array([roi.area_px / magnification**2 for *_, rois, magnification in fields for roi in rois])
    design: Design = "paper" if options.preset == "paper" else "context"
    step = 1.0 if design == "paper" else context_step(areas)
    first, places = voted[0].annotated.image, voted[0].channel_numbers
    channels = [name or f"ch{number}" for name, number in zip(first.channels, places, strict=True)]
    units = {"animal": [each.animal for each, *_ in fields]} if options.sheet else {}
    originals: dict[str, str] = {}
    units["image"] = [
        originals.setdefault(fingerprint(image.planes), f"{each.annotated.source.name} {image.series or ''}".strip())
        for each, image, *_ in fields
    ]
    return Examples(
        table=pd.concat([_table(image, rois, channels) for _, image, rois, _ in fields], ignore_index=True),
        units={by: np.repeat(own, [len(rois) for *_, rois, _ in fields]) for by, own in units.items()},
        crops=[
            crop
            for _, image, rois, magnification in fields
            for crop in CROPPERS[design](image.planes, rois.rois, step=step * magnification, aspect=image.pixel_aspect)
        ],
        labels=np.concatenate([own[own != NONE] for own in labels]),
        classes=classes,
        channel_labels=channels,
        annotators=(annotators := tuple(annotator.name for annotator in how.annotators)),
        agreement=pairwise(_as_labels(numbered, label_of), annotators),
        notes=notes,
        images=tuple(
            TrainingImage(name=image.name, sha256=fingerprint(image.planes[0]), role="trained")
            for _, image, *_ in fields
        ),
        geometry={
            "design": design,
            "step": step,
            "channels": first.channels,
            "channel_numbers": places,
            "pixel_size_um": pixel_size,
            "cell_diameter_px": round(diameter(float(np.median(areas))), 2),
            "split_px": options.split_px,
            "min_area_px": options.min_area_px,
        },
    )


def read_examples(
    images: Images,
    classes: Mapping[str, Any],
    others: Mapping[Way, Any],
    rois: Annotations,
    options: ClassifyTrainOptions,
    progress: Progress = silent,
) -> Examples:
    """Read every image, let the annotators vote, and crop the cells that got a class."""
    sources = as_sources(images)
    how, cells = labelling(classes, others, sources, options), cell_source(rois, sources, options)
    if cells is None and (how.way in ("markers", "colocalise") or (how.way == "folders" and how.rest)):
        raise InputError("These labels need cells to fall on. Give the cells with --rois, or find them with --segment.")
    folders: list[Any] = [*how.folders, *([cells] if cells else [])]
    sources = without_annotations(sources, folders)
    for folder in folders:
        folder.report_leftovers(sources)
        if not any(map(folder.covers, sources)):
            raise InputError(
                f"{folder.name}: nothing there is named like one of the images "
                f"({listing([source.name for source in sources], 3)}). Give each file the name of its image."
            )
    return _gather(sources, how, cells, options, progress)
