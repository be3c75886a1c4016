"""The report of `predict` and `threshold`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from deepflash_ij.core.rois import DOUBTFUL_BELOW
from deepflash_ij.report.pages import write_page

MOST_PICTURES = 300

Entry = tuple[dict[str, Any], Callable[[], dict[str, Any]]]
"""A row of images.csv, and a function that loads its thumbnail."""


def _most_in_need_of_a_look(entry: Entry) -> tuple[Any, ...]:
    row = entry[0]
    return row["reviewed"], not row["flags"], -(row["uncertainty"] or 0), row["image"]


def write_counts_report(path: Path, entries: Sequence[Entry], *, facts: dict[str, str]) -> None:
    counted = sorted((entry for entry in entries if entry[0]["status"] == "ok"), key=_most_in_need_of_a_look)
    rows = [row for row, _ in counted]
    write_page(
        path,
        "counts.html",
        rows=rows,
        failed=[row for row, _ in entries if row["status"] != "ok"],
        pictures=((row, load()) for row, load in counted[:MOST_PICTURES]),
        most_pictures=MOST_PICTURES,
        has_confidence=any(row["uncertainty"] is not None for row in rows),
        doubtful_below=DOUBTFUL_BELOW,
        facts=facts,
    )
