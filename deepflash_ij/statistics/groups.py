"""Compare experimental groups: choose the test, say why, and correct for the number of comparisons."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from deepflash_ij.core.options.study import Procedure
from deepflash_ij.statistics import estimates
from deepflash_ij.statistics.estimates import ALPHA, Estimate, LinearModel

OVERALL = "all groups"
COLUMNS = (
    *("contrast", "unit", "test", "p", "p_adjusted", "effect", "ci_low", "ci_high", "effect_kind", "correction"),
    *("statistic", "df_groups", "df", "group_a", "group_b", "mean_a", "mean_b", "animals", "images"),
    *("procedure", "reason", "caution", "outliers"),
)
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Panel:
    """One measure in one region. Both tables have animal, group, batch and value, and `images` has image."""

    name: str
    images: pd.DataFrame
    animals: pd.DataFrame


def unit_of(procedure: Procedure) -> str:
    return procedure.unit or ("image" if procedure.preset == "paper" else "animal")


def correction_of(procedure: Procedure) -> str:
    return procedure.correction or ("bonferroni" if procedure.preset == "paper" else "holm")


def models_batch(procedure: Procedure) -> bool:
    return procedure.test == "anova" or (procedure.test == "auto" and procedure.preset != "paper")


def _wants_logs(procedure: Procedure, *, batches: bool) -> bool:
    return procedure.scale == "log" or (procedure.scale == "auto" and batches and models_batch(procedure))


def _choose(samples: Sequence[np.ndarray], procedure: Procedure, *, batches: int) -> tuple[str, str]:
    """'welch', 'anova' or 'ranks', and why."""
    if procedure.test != "auto":
        return procedure.test, "This test was asked for."
    if procedure.preset == "paper":
        normal, equal = estimates.assumptions(samples)
        checks = f"Shapiro-Wilk, smallest p = {normal:.3g}; Levene, p = {equal:.3g}"
        if not normal:
            return "ranks", "A group is too small or too uniform for the Shapiro-Wilk test."
        if min(normal, equal) < ALPHA:
            return "ranks", f"Normality or equal variance was rejected ({checks})."
        return "anova" if len(samples) > 2 else "welch", f"Normality and equal variance were not rejected ({checks})."
    if batches > 1:
        return "anova", f"There are {batches} batches, so groups are compared within batches."
    return "welch", "Welch's test needs no equal variances, and a few animals cannot show which distribution holds."


def _summary(panel: Panel, procedure: Procedure, groups: Sequence[str]) -> Row:
    return {
        "unit": unit_of(procedure),
        "procedure": "Segebarth et al. (2018)" if procedure.preset == "paper" else "default",
        "animals": int(np.isin(panel.animals["group"].to_numpy(object), groups).sum()),
        "images": int(np.isin(panel.images["group"].to_numpy(object), groups).sum()),
    }


def _panel_rows(panel: Panel, procedure: Procedure, order: Sequence[str], *, logs: bool) -> Iterator[Row]:
    unit, paper = unit_of(procedure), procedure.preset == "paper"
    table = panel.images if unit == "image" else panel.animals
    names, group, batch = (table[column].to_numpy(object) for column in (unit, "group", "batch"))
    raw = table["value"].to_numpy(float)
    means = {name: raw[group == name].mean() for name in order if name in group}
    tested = [name for name in means if np.count_nonzero(group == name) > 1]
    keep = np.isin(group, tested)
    names, group, batch, values = names[keep], group[keep], batch[keep], np.log(raw[keep]) if logs else raw[keep]
    samples = {name: values[group == name] for name in tested}
    kind, reason, outliers, model = "", "", "", None
    if len(tested) > 1:
        kind, reason = _choose(list(samples.values()), procedure, batches=len(set(batch)))
        if not logs and _wants_logs(procedure, batches=len(set(batch)) > 1):
            reason += " Values were not log-transformed, because some are 0 or less."
        model = LinearModel(values, list(group), list(batch) if models_batch(procedure) else [""] * len(group))
        found = {name: estimates.grubbs(model.residuals[group == name]) for name in tested}
        outliers = "; ".join(str(names[group == name][at]) for name, at in found.items() if at is not None)
    by_batch = LinearModel(values, list(group), list(batch)) if model and not models_batch(procedure) else model

    def row(contrast: str, estimate: Estimate, members: Sequence[str], caution: str = "") -> Row:
        if math.isnan(estimate.p) and not caution and len(members) == 2:
            caution = "The values are too few or too alike for a test."
        result = vars(estimate.from_logs() if logs else estimate) | _summary(panel, procedure, members)
        return {"contrast": contrast, **result, "reason": reason, "caution": caution, "outliers": outliers}

    if model and len(tested) > 2:
        if kind == "anova":
            yield row(OVERALL, model.overall(), tested)
        else:
            overall = estimates.kruskal if kind == "ranks" else estimates.welch_anova
            yield row(OVERALL, overall(list(samples.values())), tested)
    for b, a in combinations(order, 2):
        caution, least = "", 0.0
        if not (model and by_batch and a in tested and b in tested):
            few = " and ".join(f"'{name}'" for name in order if name not in tested)
            estimate, caution = Estimate("none"), f"A test needs two {unit}s in each group, and {few} had fewer."
        else:
            if by_batch.confounded(a, b):
                caution = f"Batch and group are confounded: '{a}' and '{b}' share no batch, so staining alone could "
                caution += "explain any difference between them."
            if kind == "ranks":
                estimate = estimates.mann_whitney(samples[a], samples[b], exact=not paper)
                least = 2 / math.comb(len(samples[a]) + len(samples[b]), len(samples[a]))
            elif kind == "anova" and models_batch(procedure):
                estimate = model.pair(a, b)
            else:
                estimate = estimates.welch(samples[a], samples[b])
        sides = {"group_a": a, "group_b": b, "mean_a": means.get(a), "mean_b": means.get(b), "least_p": least}
        yield row(f"{a} vs {b}", estimate, (a, b), caution) | sides


def _corrected(rows: Sequence[Row], correction: str) -> None:
    values = estimates.adjusted(np.array([row["p"] for row in rows], float), correction)
    count = int(np.count_nonzero(~np.isnan(values)))
    for row, value in zip(rows, values, strict=True):
        row |= {"p_adjusted": value, "correction": f"{correction.title()}, {count} tests" if count > 1 else "none"}
        if row.pop("least_p", 0) * count > ALPHA and not row["caution"]:
            row["caution"] = (
                f"With so few {row['unit']}s, a rank test{f' corrected for {count} comparisons' * (count > 1)} cannot "
                f"reach p < {ALPHA} on its own, however large the effect."
            )


def _table(by_panel: Sequence[tuple[str, list[Row]]], procedure: Procedure) -> pd.DataFrame:
    """Correct over all panels, or as the paper did within each. Overall and pairwise tests are separate families."""
    lists = [rows for _, rows in by_panel]
    for family in lists if procedure.preset == "paper" else [[row for rows in lists for row in rows]]:
        for overall in (True, False):
            _corrected([row for row in family if (row["contrast"] == OVERALL) == overall], correction_of(procedure))
    named = [row | {"panel": name} for name, rows in by_panel for row in rows]
    return pd.DataFrame(named, columns=["panel", *COLUMNS])


def takes_logs(panels: Sequence[Panel], procedure: Procedure) -> bool:
    """Staining multiplies values, so batches call for logs. They exist only above 0."""
    tables = [panel.images if unit_of(procedure) == "image" else panel.animals for panel in panels]
    wanted = _wants_logs(procedure, batches=any(table["batch"].nunique() > 1 for table in tables))
    return wanted and all((table["value"] > 0).all() for table in tables)


def compare_groups(panels: Sequence[Panel], procedure: Procedure, *, order: Sequence[str]) -> pd.DataFrame:
    """One row per test, with `COLUMNS` after the panel's name. Effects are of the later group in `order`."""
    logs = takes_logs(panels, procedure)
    return _table([(p.name, list(_panel_rows(p, procedure, order, logs=logs))) for p in panels], procedure)


def compare_with_one(panels: Sequence[Panel], procedure: Procedure) -> pd.DataFrame:
    """Whether a ratio differs from 1, over all groups together. The paper took the ratios, and we take their logs."""
    by_panel = []
    for panel in panels:
        values = (panel.images if unit_of(procedure) == "image" else panel.animals)["value"].to_numpy(float)
        logs = procedure.preset != "paper" and bool((values > 0).all())
        estimate = estimates.one_sample(np.log(values), 0).from_logs() if logs else estimates.one_sample(values, 1)
        row = vars(estimate) | _summary(panel, procedure, list(panel.animals["group"].unique()))
        row |= {"contrast": "ratio vs 1", "effect_kind": "ratio", "caution": "", "outliers": ""}
        by_panel.append((panel.name, [row | {"reason": "A ratio of 1 means that both kinds of cell are as bright."}]))
    return _table(by_panel, procedure)
