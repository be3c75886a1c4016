"""Rows of stats.csv in words: results, cautions, and the statistics part of a methods paragraph."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from deepflash_ij.statistics.estimates import ALPHA
from deepflash_ij.statistics.groups import OVERALL


def joined(items: Iterable[object]) -> str:
    """'a, b and c', each once."""
    words = list(dict.fromkeys(map(str, items)))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """Three significant digits, but all those before the point."""
    if math.isnan(value):
        return ""
    digits = f"{abs(value):,.0f}" if 999.5 <= abs(value) < 1e9 else f"{abs(value):#.3g}".rstrip(".")
    return f"−{digits}" if value < 0 else digits


def p_text(p: float) -> str:
    """With a third digit where two could hide on which side of 0.05 it lies."""
    if math.isnan(p):
        return ""
    return f"{p:.1e}".replace("e-0", "e-") if p < 1e-4 else f"{p:#.{3 if abs(p - ALPHA) < 1e-3 else 2}g}"


def interval(row: Any) -> str:
    return "" if math.isnan(row.ci_low) else f"{number(row.ci_low)} to {number(row.ci_high)}"


def _size(row: Any, unit: str = "") -> str:
    if row.effect_kind == "ratio":
        return f"{row.group_a} was {number(row.effect)} times {row.group_b}"
    amount = f"{number(abs(row.effect))} {unit}".strip()
    return f"{row.group_a} was {amount} {'below' if row.effect < 0 else 'above'} {row.group_b}"


def sentences(tests: pd.DataFrame, *, measure: str, control: str, unit: str = "") -> list[str]:
    """One for each group's comparison with the control, or for each pair if there is none."""
    pairs = tests[tests["group_a"].notna() & tests["p"].notna()]
    lines = []
    for row in (pairs[pairs["group_b"] == control] if control in set(pairs["group_b"]) else pairs).itertuples():
        of = " of the difference" * (row.effect_kind != "ratio")
        facts = [f"95% CI{of} {interval(row)}"] if interval(row) else []
        facts.append(f"{'' if row.correction == 'none' else 'corrected '}p = {p_text(row.p_adjusted)}")
        facts.append(f"N = {row.animals} animals" if row.unit == "animal" else f"n = {row.images} images, not animals")
        lines.append(f"{measure}{f', {row.panel}' if row.panel else ''}: {_size(row, unit)} ({'; '.join(facts)}).")
    return lines


def headline(tests: pd.DataFrame, *, measure: str) -> str:
    pairs = tests[tests["group_a"].notna()]
    tested = pairs[pairs["p"].notna()]
    clear = tested[tested["p_adjusted"] < ALPHA]
    if any("confounded" in caution for caution in (pairs if tested.empty else clear)["caution"]):
        return f"{measure}: batch and group are confounded"
    if tested.empty:
        return f"{measure}: the groups could not be tested"
    if clear.empty:
        return f"{measure}: no clear difference between the groups"
    where = f" in {joined(clear['panel'])}" if clear["panel"].any() and clear["panel"].nunique() < 5 else ""
    by_image = ", counting images as n" * bool((clear["unit"] == "image").any())
    if len(tested) == 1:
        row = next(clear.itertuples())
        direction = f"{row.group_a} was {'higher' if row.effect > 0 else 'lower'} than {row.group_b}"
        return f"{measure}{where}: {_size(row) if row.effect_kind == 'ratio' else direction}{by_image}"
    return f"{measure} differs between groups{where}{by_image}"


def cautions(tests: pd.DataFrame) -> list[str]:
    notes = []
    for caution, rows in tests[tests["caution"] != ""].groupby("caution", sort=False):
        everywhere = rows["measure"].nunique() == tests["measure"].nunique()
        notes.append(caution if everywhere else f"{joined(rows['measure'])}: {caution}")
    if (tests["unit"] == "image").any():
        notes.append(
            "Each image counts as an observation here. Images of one animal resemble each other, so these p-values "
            "are too small, often by far. The default takes the animal as the unit."
        )
    return notes


def statistics_methods(tests: pd.DataFrame, *, panels: str) -> list[str]:
    """What was really tested. `panels` names what the correction spans besides the pairs of groups."""
    done = tests[tests["p"].notna()]
    if done.empty:
        return ["No statistical test was possible."]
    paper, unit = bool((done["procedure"] != "default").any()), done["unit"].iloc[0]
    pairs, overall = done[done["group_a"].notna()], done[done["contrast"] == OVERALL]
    lines = [f"{'Following Segebarth et al. (2018), the' if paper else 'The'} {unit} was the unit of analysis."]
    if done["reason"].str.contains("Shapiro").any():
        lines.append("Shapiro-Wilk and Levene tests chose between parametric and rank tests.")
    if len(overall):
        lines.append(f"All groups together were compared by {joined(overall['test'])}.")
    if len(pairs):
        lines.append(f"{'Pairs of groups' if len(overall) else 'Groups'} were compared by {joined(pairs['test'])}.")
    if len(ratios := pairs[pairs["effect_kind"] == "ratio"]):
        which = f" of {joined(ratios['measure'])}" if len(ratios) < len(pairs) else ""
        lines.append(f"Values{which} were log-transformed, which gives effects as ratios.")
    if len(pairs) + len(overall) < len(done):
        lines.append("Intensity ratios were compared with 1 by a one-sample t-test.")
    family = " and ".join(filter(None, ["pairs of groups" * (pairs["contrast"].nunique() > 1), panels * (not paper)]))
    for name in {text.split(",")[0] for text in done["correction"]} - {"none"}:
        lines.append(f"P-values were corrected by {name}'s method over each measure's {family}.")
    lines.append("Tests were two-sided, and 95% confidence intervals are not corrected.")
    if len(pairs):
        lines.append("No outlier was removed on statistical grounds.")
    return lines
