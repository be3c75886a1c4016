"""Test and draw each of a study's measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from deepflash_ij.core.options.study import Procedure
from deepflash_ij.quantify.regions import WHOLE
from deepflash_ij.quantify.totals import CORRECTED, FRACTION
from deepflash_ij.report import group_words as words
from deepflash_ij.report.figure_folder import FigureFolder
from deepflash_ij.report.study import Section, group_section
from deepflash_ij.statistics.groups import Panel, compare_groups, compare_with_one, models_batch
from deepflash_ij.workflows.study.design import Design
from deepflash_ij.workflows.study.quality import intensity_doubt
from deepflash_ij.workflows.study.quantifying import pair_name
from deepflash_ij.workflows.study.tables import Entry, Tables, relative_column


@dataclass(frozen=True)
class Measure:
    marker: str
    column: str
    title: str
    unit: str = ""
    leading: bool = False
    """Whether it is the marker's main measure, which the report states and every coder is tested on."""
    has_relative: bool = False


def _measures(design: Design, tables: Tables, entries: Sequence[Entry], procedure: Procedure) -> Iterator[Measure]:
    per_area = "cells per mm²" if tables.calibrated else "cells per megapixel"
    for name, marker in design.study.markers.items():
        yield Measure(name, tables.density, f"{name} density", per_area, leading=True, has_relative=True)
        if marker.classifier:
            yield Measure(name, FRACTION, f"{name} fraction of {marker.cells_of} cells")
        elif marker.test_intensity is not False and not intensity_doubt(design, name, entries):
            yield Measure(name, CORRECTED, f"{name} intensity", "above background, a.u.", has_relative=True)
    for pair in design.study.double_positive:
        name, kind = pair_name(pair), "raw" if procedure.preset == "paper" else "corrected"
        yield Measure(name, FRACTION, f"{pair.positive_for}+ fraction of {pair.cells} cells", leading=True)
        title = f"{pair.cells} intensity ratio of {pair.positive_for}+ to {pair.positive_for}- cells"
        yield Measure(name, f"intensity_ratio_{kind}", title)


@dataclass
class Analysis:
    design: Design
    tables: Tables
    procedure: Procedure
    figures: FigureFolder
    sections: list[Section] = field(default_factory=list)
    tests: list[pd.DataFrame] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    headline: str = ""
    shows_relative: bool = False

    def _panels(self, marker: str, coder: str, column: str) -> list[Panel]:
        images, animals = (
            table[(table["marker"] == marker) & (table["coder"] == coder) & table[column].notna()].assign(
                value=lambda t: t[column]
            )
            for table in (self.tables.images, self.tables.animals)
        )
        regions = self.design.study.regions.names or sorted(set(animals["region"]))
        return [
            Panel("" if name == WHOLE else name, images[images["region"] == name], animals[animals["region"] == name])
            for name in regions
            if (animals["region"] == name).any()
        ]

    def _is_relative(self, measure: Measure, coder: str) -> bool:
        """Whether values are shown relative to the control: with batches or as in the paper, if none is lost by it."""
        own = self.tables.animals[
            (self.tables.animals["marker"] == measure.marker) & (self.tables.animals["coder"] == coder)
        ]
        wanted = own["batch"].nunique() > 1 or self.procedure.preset == "paper"
        if not (wanted and measure.has_relative and self.design.control):
            return False
        return bool(own[relative_column(measure.column)].count() == own[measure.column].count())

    def _test(self, measure: Measure, coder: str, *, relative: bool) -> pd.DataFrame:
        """A test that has no place for batch gets relative values where they exist."""
        column = relative_column(measure.column) if relative and not models_batch(self.procedure) else measure.column
        panels = self._panels(measure.marker, coder, column)
        ignored = measure.has_relative and not (relative or models_batch(self.procedure))
        if ignored and self.tables.animals["batch"].nunique() > 1:
            self.flags.append(
                f"{measure.title}: this test ignores batch, and not every batch has a control to scale by."
            )
        linear = column == FRACTION and self.procedure.scale == "auto"
        procedure = self.procedure.model_copy(update={"scale": "linear"}) if linear else self.procedure
        tests = compare_groups(panels, procedure, order=self.design.groups)
        if column.startswith("intensity_ratio"):
            parts = [compare_with_one(panels, procedure), tests]
            tests = pd.DataFrame([row for part in parts for row in part.to_dict("records")], columns=tests.columns)
            tests = tests.sort_values("panel", kind="stable")
        self.tests.append(tests.assign(measure=measure.title, value=column, marker=measure.marker, coder=coder))
        return tests

    def _add(self, measure: Measure) -> None:
        valued = self.tables.animals[(self.tables.animals["marker"] == measure.marker)]
        coders = list(dict.fromkeys(valued["coder"]))  # every image's rows begin with the main coder
        coders = [
            c for c in coders[: None if measure.leading else 1] if valued[valued["coder"] == c][measure.column].count()
        ]
        if not coders:
            return
        relative = {coder: self._is_relative(measure, coder) for coder in coders}
        tests = {coder: self._test(measure, coder, relative=relative[coder]) for coder in coders}
        title = measure.title + " (experts and model pooled)" * ("pooled" in coders[0])
        self._draw(measure, title, {coders[0]: tests[coders[0]]}, relative=relative[coders[0]])
        if len(coders) > 1:
            self._draw(measure, f"{measure.title} by each coder", tests, relative=all(relative.values()))
        summary = words.headline(tests[coders[0]], measure=title)
        if self.headline and measure.leading:
            self.findings.append(f"{summary}.")
        elif not self.headline:
            self.headline = summary
            unit = "" if relative[coders[0]] and not models_batch(self.procedure) else measure.unit
            self.findings += words.sentences(tests[coders[0]], measure=title, control=self.design.control, unit=unit)

    def _draw(self, measure: Measure, title: str, tests: dict[str, pd.DataFrame], *, relative: bool) -> None:
        def renamed(region: str, coder: str) -> str:
            return ", ".join(filter(None, [region, coder if len(tests) > 1 else ""]))

        column = relative_column(measure.column) if relative else measure.column
        panels = [replace(p, name=renamed(p.name, c)) for c in tests for p in self._panels(measure.marker, c, column)]
        rows = pd.concat([own.assign(panel=[renamed(name, c) for name in own["panel"]]) for c, own in tests.items()])
        self.shows_relative |= relative
        unit = f"relative to {self.design.control}" if relative else measure.unit
        label = f"{measure.title} ({unit})" if unit else measure.title
        self.sections.append(
            group_section(self.figures, panels, rows, title=title, label=label, order=self.design.groups)
        )

    def run(self, entries: Sequence[Entry]) -> pd.DataFrame:
        """Fill the sections and findings. Returns the rows of stats.csv."""
        for measure in _measures(self.design, self.tables, entries, self.procedure):
            self._add(measure)
        rows = pd.DataFrame(
            [row for tests in self.tests for row in tests.to_dict("records")], columns=self.tests[0].columns
        )
        rows = rows.assign(region=[name or WHOLE for name in rows.pop("panel")])
        first = ["measure", "region", "coder"]
        return rows[[*first, *(column for column in rows if column not in first)]]
