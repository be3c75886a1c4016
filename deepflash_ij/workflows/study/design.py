"""Read a study.toml and its sample sheet, and find each row's image."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.options.study import FORMAT, Study
from deepflash_ij.io.images import BIO_FORMATS_SUFFIXES, READERS
from deepflash_ij.io.sheets import Sample, read_samples
from deepflash_ij.io.sources import Source, find_sources, walk
from deepflash_ij.statistics.design import design_problems, refuse
from deepflash_ij.workflows.sheet_rows import ImagePaths
from deepflash_ij.workflows.stats import control_problems, group_order

STUDY_FILE = "study.toml"
IMAGE_SUFFIXES = (*READERS, *BIO_FORMATS_SUFFIXES)


def read_study(file: Path) -> Study:
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: it cannot be opened ({error.strerror}). 'study init' drafts one.") from error
    except ValueError as error:
        raise InputError(
            f"{file}: it is not valid TOML ({error}). Put text in quotes, and write paths with /."
        ) from error
    if isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise InputError(f"{file}: it is of format {content['format']}, from a later release. Upgrade deepflash-ij.")
    try:
        return Study(**content)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, each['loc']))}: "
            + ("there is no such setting." if each["type"] == "extra_forbidden" else f"{each['msg']}.")
            for each in error.errors()
        ]
        refuse(file, problems)
        raise


@dataclass(frozen=True, eq=False)
class Design:
    file: Path
    study: Study
    samples: dict[Sample, Path | None]
    """Each row, and its image if that was found."""
    notes: list[str]

    @property
    def folder(self) -> Path:
        return self.file.parent

    def path(self, written: str | Path) -> Path:
        return Path(os.path.abspath(self.folder / Path(str(written).replace("\\", "/")).expanduser()))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix() if path.is_relative_to(self.folder) else path.as_posix()

    @cached_property
    def files(self) -> list[Path]:
        """With the excluded ones, so that excluding an image never renames the results of another."""
        return list(dict.fromkeys(filter(None, self.samples.values())))

    @cached_property
    def rows(self) -> dict[Path, list[Sample]]:
        """The rows to analyse, by file."""
        rows: dict[Path, list[Sample]] = {}
        for sample, path in self.samples.items():
            if path and not sample.exclude:
                rows.setdefault(path, []).append(sample)
        return rows

    @cached_property
    def all_sources(self) -> list[Source]:
        """Named from the folder that holds them all, which is how folders of ROI sets mirror them."""
        root = Path(os.path.commonpath([file.parent for file in self.files] or [Path()]))
        named = []
        for source in find_sources(self.files):
            above = Path(source.path or "").relative_to(root).as_posix().removesuffix(source.name)
            named.append(replace(source, name=above + source.name, stem=above + source.stem))
        return named

    @cached_property
    def sources(self) -> list[Source]:
        """The images to analyse, in the sheet's order."""
        by_path = {source.path: source for source in self.all_sources}
        return [by_path[path] for path in self.rows if path in by_path]

    def rows_of(self, source: Source) -> list[Sample]:
        return self.rows[source.path or Path()]

    @cached_property
    def included(self) -> pd.DataFrame:
        kept = [sample for sample in self.samples if not sample.exclude]
        return pd.DataFrame(map(vars, kept), [sample.line for sample in kept], list(Sample.__annotations__))

    @cached_property
    def groups(self) -> list[str]:
        return group_order(self.included["group"], self.study.control)

    @property
    def control(self) -> str:
        return self.groups[0] if self.study.control else ""


def _locate(samples: Sequence[Sample], folders: Sequence[Path], problems: list[str]) -> dict[Sample, Path | None]:
    located: dict[Sample, Path | None] = {}
    paths, missing = ImagePaths(folders, walk(folders[0], IMAGE_SUFFIXES)), []
    for sample in samples:
        found = paths.named(sample.image)[0]
        located[sample] = found[0] if len(found) == 1 else None
        if len(found) > 1 and not sample.exclude:
            choices = listing([file.relative_to(folders[0]).as_posix() for file in found], 3)
            problems.append(f"Row {sample.line}: '{sample.image}' could be {choices}. Write its path.")
        elif not (found or sample.exclude):
            missing.append(f"'{sample.image}' (row {sample.line})")
    if missing:
        problems.append(f"There is no image {listing(missing, 20)}. Write paths relative to the study's folder.")
    return located


def _repeats(design: Design) -> list[str]:
    problems = []
    by_file: dict[Path, list[Sample]] = {path: [] for path in design.rows}
    for sample, path in design.samples.items():  # excluded rows too, lest another row bring their image back
        if path in by_file:
            by_file[path].append(sample)
    for path, rows in by_file.items():
        series = [row.series.lstrip("0") for row in rows]
        if len(rows) > 1 and (not all(series) or len(set(series)) < len(series)):
            problems.append(
                f"{design.relative(path)} is in the rows {listing([row.line for row in rows])}. Keep one row per "
                "image, or per series in a column 'series'. For several regions in one image, name their ROIs."
            )
        problems += [
            f"Row {row.line}: the series '{row.series}' is no number from 1. Correct it."
            for row in rows
            if row.series and not (row.series.isdecimal() and int(row.series))
        ]
    return problems


def read_design(file: Path) -> tuple[Design, list[str]]:
    """A study, and what is wrong with its sample sheet."""
    file = Path(os.path.abspath(file.expanduser()))
    file = file / STUDY_FILE if file.is_dir() else file
    design = Design(file, read_study(file), {}, [])
    sheet, problems = design.path(design.study.samples), list[str]()
    try:
        samples, notes = read_samples(sheet, worksheet=design.study.worksheet)
    except InputError as error:
        return design, [str(error)]
    design = replace(design, samples=_locate(samples, [design.folder, sheet.parent], problems), notes=notes)
    rows = design.included
    problems += _repeats(design) + design_problems(rows) + control_problems(design.groups, design.study.control)
    if rows.empty:
        problems.append("Every row is excluded. Empty the column 'exclude' for the images to analyse.")
    blank = rows.index[rows["region"] == ""]
    if 0 < len(blank) < len(rows) and not design.study.regions.outlines:
        problems.append(f"No region is given in row {listing(list(blank))}. Fill it in.")
    return design, [f"{sheet.name}: {problem}" for problem in problems]
