"""The `stats` command."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from deepflash_ij import __version__
from deepflash_ij.batch.folder import claim
from deepflash_ij.core.errors import InputError, OutputError, listing
from deepflash_ij.core.files import write_text
from deepflash_ij.core.options.study import StatsOptions
from deepflash_ij.io.sheets import Table, label_key, read_table, unify
from deepflash_ij.io.tables import write_table
from deepflash_ij.report import group_words as words
from deepflash_ij.report.figure_folder import FIGURES, FigureFolder
from deepflash_ij.report.study import group_section, write_study_report
from deepflash_ij.statistics.design import design_problems, refuse
from deepflash_ij.statistics.groups import Panel, compare_groups, models_batch, takes_logs, unit_of

_STRATA = ("marker", "coder", "region")
_FILES = ("stats.csv", "animal_means.csv", "methods.txt", "report.html")


@dataclass(frozen=True, eq=False)
class StatsResults:
    folder: Path | None
    stats: pd.DataFrame
    """The rows of stats.csv."""
    animals: pd.DataFrame
    findings: list[str]
    flags: list[str]
    methods: str


def group_order(groups: "pd.Series[str]", control: str | None) -> list[str]:
    """The groups as they first appear, but with the control first."""
    order = list(dict.fromkeys(filter(None, groups)))
    return sorted(order, key=lambda group: label_key(group) != label_key(control or ""))


def control_problems(order: list[str], control: str | None) -> list[str]:
    if not (control and order) or label_key(order[0]) == label_key(control):
        return []
    return [f"No row is of the control group '{control}'. Name one of: {listing(order)}."]


def describe_design(rows: pd.DataFrame, order: list[str], *, noun: str = "image") -> str:
    """'96 images of 20 animals (HC 7, C- 7 and C+ 6) in 4 batches'."""
    sizes = words.joined(f"{group}: N = {rows.loc[rows['group'] == group, 'animal'].nunique()}" for group in order)
    batches = f" in {rows['batch'].nunique()} batches" if rows["batch"].nunique() > 1 else ""
    return f"{words.counted(len(rows), noun)} of {words.counted(rows['animal'].nunique(), 'animal')} ({sizes}){batches}"


def _read(table: Any, needs: list[str], worksheet: str | None) -> Table:
    if not isinstance(table, pd.DataFrame):
        return read_table(Path(table).expanduser(), needs=needs, worksheet=worksheet)
    cells = table.astype(object).where(table.notna(), "").map(lambda cell: str(cell).strip())
    read = Table(Path("the table"), list(map(str, table.columns)), list(enumerate(cells.to_numpy().tolist(), 1)), ",")
    if missing := [name for name in needs if not read.find(name)]:
        raise InputError(f"The table has no column {listing(missing)}. Name one of: {listing(read.columns, 20)}.")
    return read


def _observations(
    sheet: Table, named: dict[str, str], settings: StatsOptions
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The rows with our own column names, the columns that part them into panels, and notes on spelling."""
    taken = {sheet.find(name) for name in named.values()}
    strata = [column for name in settings.by or _STRATA if (column := sheet.find(name)) and column not in taken]
    strata = [column for column in strata if len(set(sheet.text(column))) > 1]
    batch = sheet.find(settings.batch or "batch")
    labels = {name: sheet.text(named[name]) for name in ("animal", "group")}
    labels["batch"] = sheet.text(batch) if batch and batch not in taken else [""] * len(sheet)
    labels, notes = unify(labels)
    parts, more = unify({column: sheet.text(column) for column in strata})
    rows = pd.DataFrame({**labels, "value": sheet.numbers(named["value"])}, index=sheet.lines)
    rows["panel"] = [", ".join(filter(None, names)) for names in zip(*parts.values(), strict=True)] if strata else ""
    images = sheet.text("image", "image id", "file")
    rows["image"] = [image or f"row {line}" for image, line in zip(images, sheet.lines, strict=True)]
    return rows, strata, [*sheet.notes, *notes, *more]


def stats(
    table: Any, *, value: str, group: str, animal: str, out: str | Path | None = None, **options: Any
) -> StatsResults:
    """Compare groups in a CSV or xlsx file or a DataFrame. Each animal's rows are averaged, and the means tested.

    Writes stats.csv, figures/ and report.html under `out`. `options` are the fields of `StatsOptions`.
    """
    settings = StatsOptions.parse(options | ({"by": [options["by"]]} if isinstance(options.get("by"), str) else {}))
    optional = [name for name in (settings.batch, *(settings.by or ())) if name and name != "none"]
    sheet = _read(table, [value, group, animal, *optional], settings.worksheet)
    every, strata, flags = _observations(sheet, {"value": value, "group": group, "animal": animal}, settings)
    rows, blank = every.dropna(subset="value"), every.index[every["value"].isna()]
    order = group_order(rows["group"], settings.control)
    problems = design_problems(rows) + control_problems(order, settings.control)
    if len(order) < 2:
        problems.append(f"Its values are of {words.counted(len(order), 'group')}. Name a column of two or more.")
    each = rows.groupby(["panel", "animal", "group", "batch"], sort=False, as_index=False)["value"]
    animals = each.agg(value=fmean, rows="size")  # exactly rounded, so that ties do not depend on the rows' order
    panels = [Panel(name, own, animals[animals["panel"] == name]) for name, own in rows.groupby("panel", sort=False)]
    if settings.scale == "log" and not takes_logs(panels, settings):
        problems.append("Values of 0 or less have no logarithm. Pass --scale linear.")
    refuse(sheet.path, problems)

    measure = sheet.find(value) or value
    tests = compare_groups(panels, settings, order=order).assign(measure=measure)
    exclusions = [f"Rows without a value: {listing(list(blank), 30)}."] if len(blank) else []
    flags += words.cautions(tests)
    if rows["batch"].nunique() > 1 and not models_batch(settings):
        flags.append("This test ignores batch. It suits values that are already relative to each batch's control.")
    findings = words.sentences(tests, measure=measure, control=order[0] if settings.control else "")
    design = describe_design(rows, order, noun="value")
    averaged = ["Each animal's values were averaged."] * (unit_of(settings) == "animal" and len(rows) > len(animals))
    spans = f"values of {words.joined(strata)}" if strata else ""
    methods = " ".join(
        [
            f"{design} were analysed with deepflash-ij {__version__}.",
            *averaged,
            *words.statistics_methods(tests, panels=spans),
        ]
    )
    panel_column = {"panel": ", ".join(strata)}
    shown = tests.rename(columns=panel_column) if strata else tests.drop(columns="panel")
    means = (animals if strata else animals.drop(columns="panel")).rename(
        columns=panel_column | {"value": f"mean_{measure}"}
    )
    folder = Path(out).expanduser() if out else None
    if folder:
        if sheet.path.resolve() in [(folder / name).resolve() for name in _FILES]:
            raise OutputError(f"{sheet.path}: the results would replace this table. Choose another --out.")
        if (folder / "by_image.csv").exists() and (folder / "record.json").exists():
            raise OutputError(f"{folder}: it holds a study's own statistics. Choose another --out.")
        record = {"Release": f"deepflash-ij {__version__}, scipy {version('scipy')}", "Table": sheet.path.name}
        if not isinstance(table, pd.DataFrame):
            record["SHA-256"] = hashlib.sha256(sheet.path.read_bytes()).hexdigest()
        given = {"value": value, "group": group, "animal": animal} | settings.model_dump(exclude_none=True)
        record["Options"] = ", ".join(f"{name} = {setting}" for name, setting in given.items())
        with claim(folder, names=(*_FILES, FIGURES)):
            write_table(folder / "stats.csv", shown)
            write_table(folder / "animal_means.csv", means)
            write_text(folder / "methods.txt", methods + "\n")
            figures = FigureFolder(folder)
            section = group_section(figures, panels, tests, title=measure, label=measure, order=order)
            figures.remove_stale()
            write_study_report(
                folder / "report.html",
                title="",
                headline=words.headline(tests, measure=measure),
                design=f"{design}.",
                findings=findings,
                sections=[section],
                failures=[],
                flags=flags,
                exclusions=exclusions,
                methods=methods,
                record=record,
                hashes={},
            )
    return StatsResults(folder, shown, means, findings, flags + exclusions, methods)
