"""The report of `compare` and `validate`, and its figures as files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deepflash_ij.agreement.panel import CONSENSUS, Panel
from deepflash_ij.agreement.standing import Standing, both_ways, count_ratio
from deepflash_ij.agreement.tables import Agreement
from deepflash_ij.report import agreement_figures as draw
from deepflash_ij.report.error_maps import plate
from deepflash_ij.report.figure_folder import FigureFolder
from deepflash_ij.report.findings import reference_name
from deepflash_ij.report.pages import write_page

REPORT = "report.html"
MOST_PLATES = 40
_PAIR = ("image", "coder_a", "coder_b")
_Saver = Callable[[str, Callable[[], Figure], pd.DataFrame], str]


@dataclass(frozen=True, eq=False)
class Validation:
    """What `validate` adds to the report."""

    model: str
    folds: pd.DataFrame
    cross_validated: bool


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def _least_agreed_first(agreement: Agreement, model: str | None) -> list[Panel]:
    """Of more images than can be shown, an even choice from the worst to the best."""
    pairs = agreement.pairs
    f1 = (pairs[pairs["coder_a"] == model] if model else pairs).groupby("image")["f1"].mean().fillna(1)
    ranked = sorted(agreement.panels, key=lambda panel: f1.get(panel.image, 1))
    return [ranked[i] for i in np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_PLATES)).round().astype(int)]


def _against_markers(agreement: Agreement) -> list[dict[str, Any]]:
    rows = both_ways(agreement.pairs)
    rows = rows[rows["coder_b"].isin(agreement.named("markers"))]
    if len(agreement.named("expert")) < 2:
        rows = rows[rows["coder_a"] != CONSENSUS]
    table = [
        {"markers": markers, "coder": coder, "ratio": count_ratio(own), "f1": own["f1"].mean()}
        | {"cells": own["count_a"].sum(), "marked": own["count_b"].sum(), "matched": own["matched"].sum(min_count=1)}
        for (markers, coder), own in rows.groupby(["coder_b", "coder_a"])
    ]
    return _records(pd.DataFrame(table))


def _by_group(folds: pd.DataFrame) -> list[dict[str, Any]]:
    """Cells per image in each group, averaged by animal first, and relative to the first group."""
    rows = folds[(folds["seen_by_model"] == "") & (folds["group"] != "")]
    animals = rows.groupby(["group", "animal"], sort=False)[["reference_count", "count"]].mean()
    groups = animals.groupby("group", sort=False).mean()
    if len(groups) < 2:
        return []
    ratios = (groups / groups.iloc[0].where(groups.iloc[0] > 0)).add_suffix("_ratio")
    return _records(groups.join(ratios).assign(animals=animals.groupby("group").size()).reset_index())


def _model_context(agreement: Agreement, place: Standing, saved: _Saver) -> dict[str, Any]:
    experts = place.by_expert.rename_axis("expert").reset_index()
    tenths = agreement.calibration(place.model).reset_index()
    context = {"name": place.model, "experts": _records(experts), "tenths": _records(tenths)}
    if place.verdict != "unknown":
        context["standing"] = saved(f"standing_{place.model}", partial(draw.standing_figure, place), experts)
    if len(tenths):
        context["calibration"] = saved(f"calibration_{place.model}", partial(draw.calibration_figure, tenths), tenths)
        context["gap"] = np.average((tenths["confidence"] - tenths["votes"]).abs(), weights=tenths["cells"])
    return {"standing": None, "calibration": None} | context


def _validation_context(validation: Validation, saved: _Saver, against: str) -> dict[str, Any]:
    folds = validation.folds
    new = folds["seen_by_model"] == ""
    training = folds["f1_in_training"] if validation.cross_validated else folds["f1"][~new]
    kinds = {"Training images": training.dropna(), "New images": folds["f1"][new].dropna()}
    scores = {kind: values.tolist() for kind, values in kinds.items() if len(values)}
    source = folds[["image", "seen_by_model", "f1", "f1_in_training"]]
    return {
        "cross_validated": validation.cross_validated,
        "means": {kind: float(np.mean(values)) for kind, values in scores.items()},
        "figure": saved("training_and_new", partial(draw.familiarity_figure, scores, against=against), source)
        if scores
        else None,
        "groups": _by_group(folds),
        "images": _records(folds),
    }


def write_agreement_report(
    folder: Path,
    agreement: Agreement,
    *,
    findings: Sequence[str],
    failures: Sequence[str],
    facts: dict[str, str],
    plane_of: Callable[[Panel], np.ndarray],
    validation: Validation | None = None,
) -> None:
    figures = FigureFolder(folder)
    against, pairs, reference = reference_name(agreement), agreement.pairs, agreement.reference

    def saved(name: str, drawing: Callable[[], Figure], source: pd.DataFrame) -> str:
        return figures.add(name, drawing, source=source.round(6), also=f"{agreement.roles}{against}")[1]

    models = [_model_context(agreement, place, saved) for place in agreement.standings.values()]
    between = pairs[pairs["coder_b"] != CONSENSUS]
    matrices = [
        saved(score, partial(draw.similarity_matrix, between, list(agreement.roles), score), between[[*_PAIR, score]])
        for score in ("jaccard_roi", "jaccard_pixel")
        if between[score].notna().any()
    ]
    counts = partial(draw.counts_figure, reference, agreement.roles, against=against)
    shown = _least_agreed_first(agreement, validation.model if validation else None)
    write_page(
        folder / REPORT,
        "agreement.html",
        findings=findings,
        failed=[{"message": message} for message in failures],
        facts=facts,
        against=against,
        coders=_records(agreement.coders),
        models=models,
        matrices=matrices,
        counts=saved("counts", counts, reference[[*_PAIR, "count_a", "count_b"]]) if len(reference) else None,
        markers=_against_markers(agreement),
        validation=_validation_context(validation, saved, against) if validation else None,
        plates=(plate(p, plane_of(p), pairs[pairs["image"] == p.image].to_dict("records")) for p in shown),
        unshown=len(agreement.panels) - len(shown),
    )
    figures.remove_stale()
