"""The report of `study run` and `stats`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from deepflash_ij.report import group_words
from deepflash_ij.report.figure_folder import FigureFolder
from deepflash_ij.report.group_figure import LEGEND, group_figure
from deepflash_ij.report.pages import write_page
from deepflash_ij.statistics.groups import Panel


@dataclass(frozen=True, eq=False)
class Section:
    """A figure, with the tests that belong to it."""

    title: str
    stem: str
    uri: str
    legend: str
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)


def group_section(
    figures: FigureFolder, panels: Sequence[Panel], tests: pd.DataFrame, *, title: str, label: str, order: Sequence[str]
) -> Section:
    """`label` is that of the y axis, with its unit."""
    parts = [
        t.assign(panel=p.name, unit=unit) for p in panels for unit, t in (("animal", p.animals), ("image", p.images))
    ]
    source = pd.concat(parts, ignore_index=True)[["panel", "unit", "group", "batch", "animal", "image", "value"]]
    drawn = tests[["panel", "group_a", "group_b", "p_adjusted"]]
    stem, uri = figures.add(
        title,
        lambda: group_figure(source, drawn, order=order, label=label),
        source=source.rename(columns={"value": label}),
        also=f"{order}{drawn.to_csv()}",
    )
    done = tests[tests["p"].notna() & tests["group_a"].notna()]
    corrected = ", corrected" if (done["correction"] != "none").any() else ""
    tested = f" p: {group_words.joined(done['test'])}, by {done['unit'].iloc[0]}{corrected}." if len(done) else ""
    return Section(title, stem, uri, LEGEND + tested, tests)


def write_study_report(path: Path, **content: Any) -> None:
    """`content` is what templates/study.html names."""
    write_page(path, "study.html", words=group_words, **content)
