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
from deepflash_ij.nets.device import cores, gpus
from deepflash_ij.nets.fit import Fitted, Plan, Weights, fit
from deepflash_ij.workflows.annotated import Annotated, cell_kind
from deepflash_ij.workflows.familiarity import typical_traits
from deepflash_ij.workflows.lessons import FEWEST_CELLS, Lesson, common_pixel_size, hold_out, make_lesson
from deepflash_ij.workflows.recipes import Recipe, compact_recipe, paper_recipe
from deepflash_ij.workflows.segmenter import Segmenter
from deepflash_ij.workflows.tuning import HeldOut, tune

_log = logging.getLogger(__name__)
_FINISHING_SECONDS = 5  # converting the network, tuning and saving
SegmenterModel = Model[SegmenterCard]


def base_model(options: FitOptions) -> SegmenterModel | None:
    return None if options.start_from is None else load(options.start_from, SegmenterCard)


def _starting_weights(base: SegmenterModel, recipe: Recipe, channels: int) -> Weights:
    """The base's weights. Further input channels start without influence."""
    if base.card.architecture.name != recipe.architecture.name:
        raise ModelError(
            f"{base.name}: it is a '{base.card.architecture.name}' network. Adapt it with the same --preset."
        )
    first, extra = base.weights[0], channels - len(base.card.channels)
    if extra < 0:
        raise ModelError(f"{base.name}: it takes {len(base.card.channels)} channels. Give as many to --channel.")
    return (np.pad(first, [(0, 0), (0, 0), (0, extra), (0, 0)]), *base.weights[1:])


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
    held_out = [
        HeldOut(segmenter.maps(each.annotated.image, each.annotated.image.planes), each.cells_inside(), each.area)
        for each in tuned
    ]
    decision, scores = tune(segmenter, held_out)
    segmenter.card = segmenter.card.model_copy(update={"decision": decision})
    typical = typical_traits(segmenter, [lesson.annotated.image for lesson in lessons])
    training = model.card.training.model_copy(update={"finished": True})
    changes = {"decision": decision, "scores": scores, "typical": typical, "training": training}
    progress("Tuning thresholds", 1, 1)
    return replace(model, card=model.card.model_copy(update=changes))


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
    start = _starting_weights(base, recipe, len(channels)) if base else None
    architecture = base.card.architecture if base else recipe.architecture
    images = _provenance(trained, tuned, base)
    _log.info(
        "%d cells in %d images, about %.0f px wide, taken as %s.",
        len(areas),
        len(lessons),
        diameter(np.median(areas)),
        kind,
    )

    def as_model(fitted: Fitted) -> SegmenterModel:
        training = Training(
            images=images,
            coders=tuple(dict.fromkeys(name for each in annotated for name in each.rois)),
            cells=len(areas),
            seed=options.seed,
            steps=fitted.steps,
            seconds=round(fitted.seconds, 1),
            device=fitted.device,
            finished=False,
            started_from=f"{base.name} ({base.sha256[:12]})" if base else "",
        )
        card = SegmenterCard(
            release=__version__,
            label=channels[0] or "cells",
            channels=channels,
            pixel_size_um=pixel_size,
            training=training,
            architecture=architecture,
            scaling=recipe.scaling,
            step=recipe.step,
            cells=kind,
            cell_diameter_px=round(diameter(np.median(areas)), 2),
            decision=recipe.decision,
        )
        return Model(card, fitted.weights)

    gpus()
    from deepflash_ij.nets import losses, unet

    deadline = began + 60 * options.minutes - _FINISHING_SECONDS if options.minutes else math.inf
    plan = Plan(
        recipe.steps,
        recipe.learning_rate,
        recipe.anneal,
        recipe.weight_decay,
        deadline,
        options.seed,
        options.device,
        mixed=True,
    )
    fitted = fit(
        lambda: unet.build(architecture, len(channels)),
        getattr(losses, recipe.loss),
        recipe.batches,
        plan,
        start=start,
        progress=progress,
        checkpoint=(lambda state: checkpoint(as_model(state))) if checkpoint else None,
    )
    if fitted.steps < plan.steps:
        _log.warning(
            "Time allowed %d of %d steps, so the same seed will not give the same model.", fitted.steps, plan.steps
        )
    return _finished(as_model(fitted), lessons, tuned, progress)
