"""The two ways to train a segmenter: ours, and the paper's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deepflash_ij.core.model import Architecture, Decision, diameter
from deepflash_ij.core.options.training import FitOptions
from deepflash_ij.nets.device import cores
from deepflash_ij.pixels.augment import batches
from deepflash_ij.pixels.paper import BATCH, Pair, paper_batches
from deepflash_ij.pixels.views import Example
from deepflash_ij.workflows.lessons import Lesson

_NUCLEUS_PX, _SOMA_PX = 5.6, 9  # across a typical cell, as the compact network sees it
_NUCLEUS_STEPS, _SOMA_STEPS = 7000, 6000  # under four minutes on two cores
_ADAPTING_STEPS = 1200
_STEPS_PER_MINUTE = 1600  # what two cores manage with time to spare


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    scaling: Literal["soft-contrast", "full-range"]
    step: float
    decision: Decision
    batches: Iterator[tuple[np.ndarray, np.ndarray]]
    loss: str
    """The name of a function in `nets.losses`."""
    steps: int
    learning_rate: float
    anneal: bool
    weight_decay: float = 0.0


def _feeders() -> int:
    """Threads that make batches. On a laptop the network needs the cores itself."""
    return min(max(1, cores() // 2), 8)


def compact_recipe(lessons: Sequence[Lesson], areas: np.ndarray, options: FitOptions, *, nuclei: bool) -> Recipe:
    median = float(np.median(areas))
    step = max(0.5, round(2 * diameter(median) / (_NUCLEUS_PX if nuclei else _SOMA_PX)) / 2)
    examples = [
        Example.of(lesson.annotated.image.planes, lesson.target, step * lesson.magnification)
        for lesson in lessons
        if lesson.area.any()
    ]
    adapting = options.start_from is not None
    usual = _ADAPTING_STEPS if adapting else _NUCLEUS_STEPS if nuclei else _SOMA_STEPS
    timed = max(50, round((options.minutes * _STEPS_PER_MINUTE - 450) / options.ensemble)) if options.minutes else None
    smallest = min(0.25 * median, float(np.percentile(areas, 2)))
    return Recipe(
        architecture=Architecture(),
        scaling="soft-contrast",
        step=step,
        decision=Decision(
            confidence=0.4 if nuclei else 0.5,
            leeway=0.15,
            prominence=0.02 if nuclei else 0.2,
            min_area_px=round(smallest, 1),
            max_area_px=round(4 * float(areas.max())),
        ),
        batches=batches(
            examples, size=16, seed=options.seed, graded=nuclei, wide=options.augment == "wide", threads=_feeders()
        ),
        loss="steady_votes_outline_core" if nuclei else "votes_outline_core",
        steps=options.steps or timed or usual,
        learning_rate=3e-3 if adapting else 8e-3,
        anneal=True,
        weight_decay=0.1,
    )


def paper_recipe(lessons: Sequence[Lesson], areas: np.ndarray, options: FitOptions) -> Recipe:
    pairs = [
        Pair(each.image.planes, rois.to_labels(each.image.shape) > 0, each.area)
        for each in (lesson.annotated for lesson in lessons)
        for rois in each.rois.values()
    ]
    epochs = 100 if options.start_from is None else 50
    return Recipe(
        architecture=Architecture.paper(),
        scaling="full-range",
        step=1.0,
        decision=Decision(outline=0.94, confidence=0, min_area_px=areas.min(), max_area_px=areas.max()),
        batches=paper_batches(pairs, seed=options.seed, threads=_feeders()),
        loss="weighted_entropy_and_dice",
        steps=options.steps or epochs * math.ceil(len(pairs) / BATCH),
        learning_rate=1e-3,
        anneal=False,
    )
