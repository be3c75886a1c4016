"""A study's tables by cell, by image and region, and by animal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

import pandas as pd

from deepflash_ij.batch.records import Outcome, Record, failure
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import plain_name
from deepflash_ij.io.sheets import Sample
from deepflash_ij.io.sources import Source
from deepflash_ij.io.tables import as_text, write_rows
from deepflash_ij.quantify import totals
from deepflash_ij.quantify.totals import CORRECTED, SUMS, WHAT
from deepflash_ij.workflows.study.design import Design

WHO = ["image", "animal", "group", "batch"]
_CELL_TEXT = ("region", "marker", "roi")


@dataclass(frozen=True, eq=False)
class Entry:
    """One image, or one series or frame of a file."""

    source: Source
    sample: Sample
    outcome: Outcome

    @property
    def name(self) -> str:
        return str(self.outcome.row["image"])

    @property
    def place(self) -> dict[str, int]:
        return {axis: self.outcome.row.get(axis) or 0 for axis in ("series", "frame")}

    @property
    def who(self) -> list[str]:
        return [self.name, self.sample.animal, self.sample.group, self.sample.batch]


def gather(design: Design, records: Sequence[Record]) -> list[Entry]:
    """Every image with its row of the sheet. One without a pixel size fails if the others have one."""
    entries = []
    for source, record in zip(design.sources, records, strict=True):
        for outcome in record.outcomes():
            series = outcome.row.get("series")
            own = [s for s in design.rows_of(source) if series is None or int(s.series or 0) in (0, series or 1)]
            entries += [Entry(source, sample, outcome) for sample in own]
    if any(entry.outcome.row.get("pixel_size_um") for entry in entries):
        why = "it has no pixel size, and other images have. Calibrate it in Fiji, or set pixel_size_um for all."
        entries = [
            replace(e, outcome=failure(e.name, f"{e.name}: {why}"))
            if e.outcome.ok and not e.outcome.row["pixel_size_um"]
            else e
            for e in entries
        ]
    if not any(entry.outcome.ok for entry in entries):
        messages = [entry.outcome.row["message"] for entry in entries]
        raise InputError(f"{design.file}: none of its {len(entries)} images could be counted. {listing(messages, 1)}")
    return entries


@dataclass(frozen=True, eq=False)
class Tables:
    images: pd.DataFrame
    animals: pd.DataFrame
    calibrated: bool
    spelling: dict[str, str]
    """Of the regions that are analysed, by each way in which a ROI set wrote them."""
    passed_over: list[str]
    """Outlined regions that the study does not ask for."""

    @property
    def density(self) -> str:
        return totals.density_column(calibrated=self.calibrated)


def relative_column(column: str) -> str:
    return f"{'intensity' if column == CORRECTED else 'density'}_relative_to_control"


def build_tables(design: Design, entries: Sequence[Entry], *, unit: str) -> Tables:
    """Rows come from images and regions, not from cells, so an image without cells counts as 0."""
    rows = [
        dict(zip(WHO, entry.who, strict=True), status=entry.outcome.row["status"], message=entry.outcome.row["message"])
        | sums
        for entry in entries
        for sums in entry.outcome.extras.get("sums", [{"region": entry.sample.region, "marker": "", "coder": ""}])
    ]
    optional = ["counted_by"] * any("counted_by" in row for row in rows)
    sums = pd.DataFrame(rows, columns=[*WHO, *WHAT, *optional, "status", *SUMS, "background_au", "message"])
    sums = sums.astype(dict.fromkeys([*SUMS, "background_au"], float))
    written, wanted = list(sums["region"].value_counts(sort=True).index), design.study.regions.names
    names = {plain_name(name): name for name in wanted or reversed(written)}
    spelling = {name: names[plain_name(name)] for name in written if plain_name(name) in names} | {"": ""}
    sums = sums[sums["region"].isin(spelling)].assign(region=lambda table: table["region"].map(spelling))
    if sums["count"].isna().all():
        raise InputError(f"{design.file}: no image shows a region of regions.names. They show: {listing(written)}.")
    calibrated = bool(sums["area_mm2"].notna().any())
    images, animals = (totals.with_values(table, calibrated=calibrated) for table in (sums, totals.by_animal(sums)))
    if design.control:
        reference = images if unit == "image" else animals
        controls = reference[reference["group"] == design.control]
        for column in (totals.density_column(calibrated=calibrated), CORRECTED):
            for table in (images, animals):
                table[relative_column(column)] = totals.relative_to_control(table, column, controls=controls)
    images["message"] = images.pop("message")
    return Tables(images, animals, calibrated, spelling, [name for name in written if name not in spelling])


def _cell_rows(entries: Sequence[Entry], columns: Sequence[str], spelling: dict[str, str]) -> Iterator[Sequence[Any]]:
    escaped = cache(as_text)
    for entry in entries:
        cells = entry.outcome.cells | {"region": [spelling.get(name, "") for name in entry.outcome.cells["region"]]}
        values = (map(escaped, cells[name]) if name in _CELL_TEXT else cells[name] for name in columns)
        yield from zip(*(repeat(as_text(word)) for word in entry.who), *values, strict=False)


def write_cells(path: Path, entries: Sequence[Entry], tables: Tables) -> None:
    counted = [entry for entry in entries if entry.outcome.ok]
    columns = list(counted[0].outcome.cells)
    write_rows(path, [*WHO, *columns], _cell_rows(counted, columns, tables.spelling))
