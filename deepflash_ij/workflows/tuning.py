"""Choose a model's thresholds and size limits on images that did not train it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from deepflash_ij.agreement.matching import match
from deepflash_ij.core.model import Decision
from deepflash_ij.quantify.measure import centred_in
from deepflash_ij.workflows.segmenter import Maps, Segmenter

_OUTLINE_SHIFTS = (0, -0.08, 0.08)
_CONFIDENCES = np.arange(0.25, 0.851, 0.01).round(2)
_SOFTNESS = 0.03
_CAUTION = 120.0


@dataclass(frozen=True, eq=False)
class HeldOut:
    maps: Maps
    truth: np.ndarray
    """The consensus's cells that are centred in `area`."""
    area: np.ndarray | None


def _candidates(segmenter: Segmenter, held_out: Sequence[HeldOut], outline: float) -> np.ndarray:
    """Each candidate's image, confidence, area in the model's pixels, and whether it matches a true cell."""
    changes = {"outline": outline, "confidence": 0.1, "leeway": 0, "min_area_px": 1, "max_area_px": 1e12}
    loose = segmenter.card.decision.model_copy(update=changes)
    rows = []
    for image, each in enumerate(held_out):
        rois = segmenter.rois(each.maps, loose)
        if each.area is not None:
            rois = rois.only(roi for roi, inside in zip(rois, centred_in(rois, each.area), strict=True) if inside)
        hits = set(match(rois.to_labels(each.truth.shape), each.truth).a.tolist())
        scale = each.maps.area_scale
        rows += [(image, roi.confidence, roi.area_px / scale, label in hits) for label, roi in enumerate(rois, 1)]
    return np.array(rows, float).reshape(-1, 4).T


def tune(segmenter: Segmenter, held_out: Sequence[HeldOut]) -> tuple[Decision, dict[str, float]]:
    """The decision with the best F1, and its scores.

    A few hundred cells give a ragged F1 curve, whose very peak is luck. So the curve is smoothed,
    and a step away from the card's starting values must earn more the fewer cells there are.
    """
    start = segmenter.card.decision
    true_cells = sum(int(np.count_nonzero(np.unique(each.truth))) for each in held_out)
    if not true_cells:
        return start, {}
    best, choice, scores = -np.inf, start, {}
    for outline in (round(start.outline + shift, 2) for shift in _OUTLINE_SHIFTS):
        image, confidence, area, hit = _candidates(segmenter, held_out, outline)
        soft = 1 / (1 + np.exp((_CONFIDENCES[:, None] - confidence) / _SOFTNESS))
        for low, high in product((1, 0.6, 1.4), (1, 0.5)):
            limits = start.min_area_px * low, start.max_area_px * high
            sized = (area >= limits[0]) & (area <= limits[1])
            f1 = 2 * (soft @ (hit * sized)) / (soft @ sized + true_cells)
            departures = ((outline != start.outline) + (low != 1) + (high != 1)) * true_cells**0.5 / 3
            merit = f1 - (2 * _CAUTION * (_CONFIDENCES - start.confidence) ** 2 + departures) / true_cells
            if merit.max() > best:
                best, level = merit.max(), float(_CONFIDENCES[merit.argmax()])
                choice = start.model_copy(
                    update={
                        "outline": outline,
                        "confidence": level,
                        "min_area_px": round(float(limits[0]), 1),
                        "max_area_px": float(limits[1]),
                    }
                )
                kept = sized.copy()
                for own in (sized & (image == number) for number in range(len(held_out))):
                    kept[own] = choice.counted(confidence[own])
                scores = {
                    "f1_on_tuning_images": round(float(2 * hit[kept].sum() / (kept.sum() + true_cells)), 3),
                    "count_ratio_on_tuning_images": round(float(kept.sum() / true_cells), 3),
                    "cells_on_tuning_images": true_cells,
                }
    return choice, scores
