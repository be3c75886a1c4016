"""From annotated images to a tuned model."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from deepflash_ij import __version__
from deepflash_ij.core.errors import InputError, ModelError
from deepflash_ij.core.image import fingerprint
from deepflash_ij.core.model import Model, SegmenterCard, Training, TrainingImage, diameter
from deepflash_ij.core.options.training import FitOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.library.catalogue import load
from deepflash_ij.nets.device import cores
from deepflash_ij.nets.fit import Fitted, Weights
from deepflash_ij.workflows.annotated import Annotated, cell_kind
from deepflash_ij.workflows.familiarity import acquainted
from deepflash_ij.workflows.lessons import FEWEST_CELLS, Lesson, at_one_size, common_pixel_size, hold_out, make_lesson
from deepflash_ij.workflows.members import fit_members
from deepflash_ij.workflows.recipes import Recipe, compact_recipe, paper_recipe
from deepflash_ij.workflows.segmenter import Maps, Segmenter
from deepflash_ij.workflows.tuning import HeldOut, tune

_log = logging.getLogger(__name__)
_FINISHING_SECONDS = 5  # converting the network, tuning and saving
_TYPICAL_IMAGES = 48
SegmenterModel = Model[SegmenterCard]


def base_model(options: FitOptions) -> SegmenterModel | None:
    return None if options.start_from is None else load(options.start_from, SegmenterCard)


def _starting_weights(base: SegmenterModel, recipe: Recipe, channels: int) -> list[Weights]:
    """Those of each of the base's members. Further input channels start without influence."""
    if base.card.architecture.name != recipe.architecture.name:
        raise ModelError(
            f"{base.name}: it is a '{base.card.architecture.name}' network. Adapt it with the same --preset."
        )
    if (extra := channels - len(base.card.channels)) < 0:
        raise ModelError(f"{base.name}: it takes {len(base.card.channels)} channels. Give as many to --channel.")
    return [
        (np.pad(first, [(0, 0), (0, 0), (0, extra), (0, 0)]), *rest)
        for first, *rest in base.shares(base.card.architecture.members)
    ]


def _channel_names(annotated: Sequence[Annotated], options: FitOptions) -> tuple[str, ...]:
    """The names that most files give the input channels, else those that the user gave them."""
    names = Counter(each.image.channels for each in annotated).most_common(1)[0][0]
    given = [part.strip() for part in (options.channel or "").split(",")]
    if len(given) != len(names):
        return names
    return tuple(name or ("" if word.isdecimal() else word) for name, word in zip(names, given, strict=True))


def _provenance(
    trained: Sequence[Lesson], tuned: Sequence[Lesson], base: SegmenterModel | None
) -> tuple[TrainingImage, ...]:
    images = {image.sha256: image for image in base.card.training.images} if base else {}
    for role, lessons in (("tuned", tuned), ("trained", trained)):
        for image in (lesson.annotated.image for lesson in lessons):
            sha256 = fingerprint(image.planes[0])
            if role == "trained" or sha256 not in images:
                images[sha256] = TrainingImage.model_validate({"name": image.name, "sha256": sha256, "role": role})
    return tuple(sorted(images.values(), key=lambda image: image.name))


def _finished(
    model: SegmenterModel, lessons: Sequence[Lesson], tuned: Sequence[Lesson], progress: Progress
) -> SegmenterModel:
    progress("Tuning thresholds", 0, 1)
    segmenter = Segmenter(model, threads=cores())

    def maps(lesson: Lesson) -> Maps:
        image = lesson.annotated.image
        return segmenter.maps_at(image.planes, lesson.magnification, aspect=image.pixel_aspect)

    decision, scores = tune(segmenter, [HeldOut(maps(each), each.cells_inside(), each.area) for each in tuned])
    segmenter.card = segmenter.card.model_copy(update={"decision": decision})
    sample = lessons[:: math.ceil(len(lessons) / _TYPICAL_IMAGES)]
    card = acquainted(segmenter, ((each.annotated.image.planes[0], maps(each)) for each in sample))
    training = card.training.model_copy(update={"finished": True})
    progress("Tuning thresholds", 1, 1)
    return replace(model, card=card.model_copy(update={"scores": scores, "training": training}))


def fit_segmenter(
    annotated: Sequence[Annotated],
    options: FitOptions,
    *,
    began: float | None = None,
    progress: Progress = silent,
    checkpoint: Callable[[SegmenterModel], None] | None = None,
) -> SegmenterModel:
    """Train and tune. `--minutes` count from `began`, on the clock of `time.monotonic`."""
    began = began or time.monotonic()
    base = base_model(options)
    kind, pixel_size = cell_kind(annotated, options.cells), common_pixel_size(annotated)
    paper = options.preset == "paper"
    lessons = [make_lesson(each, pixel_size_um=pixel_size, split=kind == "nuclei" and not paper) for each in annotated]
    lessons = lessons if paper else at_one_size(lessons)
    areas = np.concatenate([lesson.cell_areas() for lesson in lessons])
    if len(areas) < FEWEST_CELLS:
        raise InputError(
            f"The coders agree on only {len(areas)} cells, and training needs at least {FEWEST_CELLS}. "
            "Outline more cells with area selections, and check that all coders outlined the same label."
        )
    trained, tuned = (lessons, []) if paper else hold_out(lessons, seed=options.seed)
    recipe = (
        paper_recipe(trained, areas, options)
        if paper
        else compact_recipe(trained, areas, options, nuclei=kind == "nuclei")
    )
    channels = _channel_names(annotated, options)
    starts = _starting_weights(base, recipe, len(channels)) if base else []
    recipe = replace(recipe, architecture=base.card.architecture) if base else recipe
    images = _provenance(trained, tuned, base)
    _log.info(
        "%d cells in %d images, about %.0f px wide, taken as %s.",
        len(areas),
        len(lessons),
        diameter(np.median(areas)),
        kind,
    )

    def as_model(members: Sequence[Fitted]) -> SegmenterModel:
        training = Training(
            images=images,
            coders=tuple(dict.fromkeys(name for each in annotated for name in each.rois)),
            cells=len(areas),
            seed=options.seed,
            steps=sum(member.steps for member in members),
            seconds=round(sum(member.seconds for member in members), 1),
            device=members[0].device,
            finished=False,
            started_from=f"{base.name} ({base.sha256[:12]})" if base else "",
        )
        card = SegmenterCard(
            release=__version__,
            label=channels[0] or "cells",
            channels=channels,
            pixel_size_um=pixel_size,
            training=training,
            architecture=recipe.architecture.model_copy(update={"members": len(members)}),
            scaling=recipe.scaling,
            step=recipe.step,
            cells=kind,
            cell_diameter_px=round(diameter(np.median(areas)), 2),
            decision=recipe.decision,
        )
        return Model(card, tuple(array for member in members for array in member.weights))

    deadline = began + 60 * options.minutes - _FINISHING_SECONDS if options.minutes else math.inf
    saving = (lambda members: checkpoint(as_model(members))) if checkpoint else None
    members = fit_members(recipe, options, len(channels), starts, deadline, progress=progress, checkpoint=saving)
    if (steps := min(member.steps for member in members)) < recipe.steps:
        _log.warning("Time allowed %d of %d steps, so the same seed will not give the same model.", steps, recipe.steps)
    return _finished(as_model(members), lessons, tuned, progress)
