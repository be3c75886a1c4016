"""The report of `compare` and `validate`, and its figures as files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deepflash_ij.agreement.panel import CONSENSUS, Panel
from deepflash_ij.agreement.standing import both_ways, count_ratio
from deepflash_ij.agreement.tables import Agreement
from deepflash_ij.core.files import write_bytes, writing
from deepflash_ij.report import agreement_figures as draw
from deepflash_ij.report.error_maps import plate
from deepflash_ij.report.figures import render, svg_uri
from deepflash_ij.report.findings import reference_name
from deepflash_ij.report.pages import write_page

REPORT, FIGURES = "report.html", "figures"
_FIGURE_KINDS = ("similarity", "standing", "calibration", "counts", "training")
MOST_PLATES = 40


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


def _validation_context(validation: Validation, saved: Callable[[str, Figure], str], against: str) -> dict[str, Any]:
    folds = validation.folds
    new = folds["seen_by_model"] == ""
    training = folds["f1_in_training"] if validation.cross_validated else folds["f1"][~new]
    kinds = {"Training images": training.dropna(), "New images": folds["f1"][new].dropna()}
    scores = {kind: values.tolist() for kind, values in kinds.items() if len(values)}
    return {
        "cross_validated": validation.cross_validated,
        "means": {kind: float(np.mean(values)) for kind, values in scores.items()},
        "figure": saved("training", draw.familiarity_figure(scores, against=against)) if scores else None,
        "groups": _by_group(folds),
        "images": _records(folds),
    }


def write_agreement_report(
    folder: Path,
    agreement: Agreement,
    *,
    findings: Sequence[str],
    facts: dict[str, str],
    plane_of: Callable[[Panel], np.ndarray],
    validation: Validation | None = None,
) -> None:
    with writing(folder):
        for stale in (file for kind in _FIGURE_KINDS for file in (folder / FIGURES).glob(f"agreement_{kind}*.svg")):
            stale.unlink()

    def saved(name: str, figure: Figure) -> str:
        write_bytes(folder / FIGURES / f"agreement_{name}.svg", content := render(figure))
        return svg_uri(content)

    against, pairs = reference_name(agreement), agreement.pairs
    models = []
    for number, (name, place) in enumerate(agreement.standings.items(), 1):
        tenths, ranked = agreement.calibration(name), place.verdict != "unknown"
        gaps = (tenths["confidence"] - tenths["votes"]).abs()
        models.append(
            {
                "name": name,
                "experts": _records(place.by_expert.rename_axis("expert").reset_index()),
                "standing": saved(f"standing_{number}", draw.standing_figure(place)) if ranked else None,
                "tenths": _records(tenths.reset_index()),
                "calibration": saved(f"calibration_{number}", draw.calibration_figure(tenths)) if len(tenths) else None,
                "gap": np.average(gaps, weights=tenths["cells"]) if len(tenths) else None,
            }
        )
    matrices = [
        saved(f"similarity_{level}", draw.similarity_matrix(pairs, list(agreement.roles), f"jaccard_{level}"))
        for level in ("roi", "pixel")
        if pairs[pairs["coder_b"] != CONSENSUS][f"jaccard_{level}"].notna().any()
    ]
    reference = agreement.reference
    shown = _least_agreed_first(agreement, validation.model if validation else None)
    write_page(
        folder / REPORT,
        "agreement.html",
        findings=findings,
        facts=facts,
        against=against,
        coders=_records(agreement.coders),
        models=models,
        matrices=matrices,
        counts=saved("counts", draw.counts_figure(reference, agreement.roles, against=against))
        if len(reference)
        else None,
        markers=_against_markers(agreement),
        validation=_validation_context(validation, saved, against) if validation else None,
        plates=(plate(p, plane_of(p), pairs[pairs["image"] == p.image].to_dict("records")) for p in shown),
        unshown=len(agreement.panels) - len(shown),
    )
