"""Images together with every coder's ROIs: what training, validation and comparison start from."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from deepflash_ij.agreement.consensus import consensus_objects, vote_share
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.training import AnnotationOptions, CellKind
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.sources import Source
from deepflash_ij.quantify.measure import RoiPixels
from deepflash_ij.workflows.coders import Coder, as_coders, describe_skipped, without_annotations
from deepflash_ij.workflows.inputs import Images, as_sources, read

_log = logging.getLogger(__name__)
_ROUND = 0.765  # minor over major axis: between the medians of nuclei (over 0.8) and of somata (about 0.7)

Failures = dict[str, str]
"""Each failed image's message, by its name."""


@dataclass(frozen=True, eq=False)
class Annotated:
    source: Source
    image: Image
    """With only the chosen channels."""
    rois: dict[str, RoiSet]
    """By coder."""
    area: np.ndarray | None = None
    """Where the coders looked; None for everywhere."""

    def consensus(self, *, split: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's share of the votes, and the label image of the cells that got at least half."""
        coders = [rois.to_labels(self.image.shape) for rois in self.rois.values()]
        votes = vote_share(coders)
        merged = [is_traced(rois) for rois in self.rois.values()]
        return votes, consensus_objects(votes >= 0.5, coders, merged=merged, split=split)


def is_traced(rois: RoiSet) -> bool:
    """Whether a set stems from a mask, so that a ROI may hold a clump. Our own predictions do not."""
    return 2 * sum(roi.traced and roi.confidence is None for roi in rois) >= len(rois)


def cell_kind(annotated: Sequence[Annotated], choice: CellKind) -> Literal["nuclei", "somata"]:
    if choice != "auto":
        return choice
    axes = [RoiPixels(rois).axes() for each in annotated for rois in each.rois.values()]
    roundness = np.concatenate([minor / major for major, minor in axes])
    return "somata" if roundness.size and np.median(roundness) < _ROUND else "nuclei"


@contextmanager
def failing_alone(image: str, failures: Failures | None) -> Iterator[None]:
    """Note what is wrong with one image or its annotations, and go on. Without `failures` it is raised."""
    try:
        yield
    except InputError as error:
        if failures is None:
            raise
        failures[image] = str(error)


def refuse_if_failed(failures: Failures | None) -> None:
    """For when no image is left, or none may be missing."""
    if failures:
        others = f" Others that failed: {listing(list(failures)[1:])}." if len(failures) > 1 else ""
        raise InputError(next(iter(failures.values())) + others)


def _unreadable(source: Source, options: AnnotationOptions, failures: Failures) -> bool:
    with failing_alone(source.name, failures):
        next(read(source, options), None)
    return source.name in failures


def _covered(sources: Sequence[Source], coders: Sequence[Coder], *, only_annotated: bool) -> list[Source]:
    gaps = {coder.name: [source.name for source in sources if not coder.covers(source)] for coder in coders}
    empty = [name for name, missing in gaps.items() if len(missing) == len(sources)]
    if empty:
        raise InputError(
            f"{listing(empty)}: no ROI set or mask there is named like one of the images "
            f"({listing([source.name for source in sources], 3)}). Give each the name of its image."
        )
    if any(gaps.values()) and not only_annotated:
        lacks = "; ".join(f"{name} has none for {listing(missing)}" for name, missing in gaps.items() if missing)
        raise InputError(
            f"ROI sets are missing: {lacks}. Add them (an empty set says 'no cells here'), or pass --only-annotated."
        )
    return [source for source in sources if any(coder.covers(source) for coder in coders)]


def read_annotated(
    images: Images,
    rois: Any,
    options: AnnotationOptions,
    *,
    expected: Sequence[str] = ("",),
    unread: Collection[str] = (),
    failures: Failures | None = None,
    progress: Progress = silent,
) -> Iterator[Annotated]:
    """Pair images with coders, refusing gaps before the work begins. `expected` are a model's channel names.

    Files named in `unread` are passed over. Given `failures`, an image that cannot be used is noted there.
    """
    sources = as_sources(images)
    sources = without_annotations(sources, as_coders(rois, sources))
    coders = as_coders(rois, sources)
    for coder in coders:
        coder.report_leftovers(sources)
    within, ignore = (Coder(path, sources, sparse=False) if path else None for path in (options.within, options.ignore))
    if ignore:
        ignore.report_leftovers(sources)
    sources = [source for source in sources if source.name not in unread]
    if failures is not None and not options.only_annotated:  # nobody could annotate a file that does not open
        bare = [source for source in sources if not all(coder.covers(source) for coder in coders)]
        if len(bare) < len(sources) and all(_unreadable(source, options, failures) for source in bare):
            sources = [source for source in sources if source.name not in failures]
    sources = _covered(sources, coders, only_annotated=options.only_annotated)

    def annotated(source: Source, image: Image, present: Sequence[Coder]) -> Annotated:
        sets = {coder.name: coder.rois(source, image) for coder in present}
        for name, own in sets.items():
            if own.skipped:
                _log.warning("%s, %s: %s", image.name, name, describe_skipped(own))
        area = within.area(source, image) if within else None
        if ignore and ignore.covers(source, image):
            area = ~ignore.area(source, image) & (True if area is None else area)
        chosen = image.channel_indices(options.channel, expected=expected)
        names = tuple(image.channels[index] for index in chosen)
        return Annotated(source, replace(image, planes=image.planes[chosen], channels=names), sets, area)

    for done, source in enumerate(sources, 1):
        with failing_alone(source.name, failures):
            for image in read(source, options):
                with failing_alone(image.name, failures):
                    if present := [c for c in coders if not options.only_annotated or c.covers(source, image)]:
                        yield annotated(source, image, present)
        progress("Reading annotations", done, len(sources))
