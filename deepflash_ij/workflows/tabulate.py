"""Run a job over images and gather its outcomes into images.csv and cells.csv."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from deepflash_ij.batch.folder import claim
from deepflash_ij.batch.records import Record
from deepflash_ij.batch.run import Job, plan, run
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.files import writing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.base import BatchOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.sources import Source
from deepflash_ij.io.tables import as_text, write_rows
from deepflash_ij.nets.device import cores
from deepflash_ij.quantify.measure import SHAPE_COLUMNS
from deepflash_ij.workflows.coders import describe_skipped
from deepflash_ij.workflows.inputs import PathLike
from deepflash_ij.workflows.results import Results

_log = logging.getLogger(__name__)
TABLES = ("images.csv", "cells.csv")


def image_row(image: Image, rois: RoiSet) -> dict[str, Any]:
    """The columns of images.csv that every command fills."""
    return {
        "image": image.name,
        "status": "ok",
        "count": len(rois),
        "message": describe_skipped(rois),
        "width_px": image.shape[1],
        "height_px": image.shape[0],
        "pixel_size_um": image.pixel_size_um,
        "slices": image.stack_shape[1],
        "series": image.series or None,
        "frame": image.frame or None,
    }


def _cell_rows(records: Sequence[Record], columns: Sequence[str]) -> Iterator[Sequence[Any]]:
    for outcome in (outcome for record in records for outcome in record.outcomes() if outcome.cells):
        cells = outcome.cells | {"roi": list(map(as_text, outcome.cells["roi"]))}
        others = (cells.get(column, repeat(None)) for column in columns)
        yield from zip(repeat(as_text(outcome.row["image"])), *others, strict=False)


def _write_tables(out: Path, sources: Sequence[Source], records: Sequence[Record]) -> list[dict[str, Any]]:
    summaries = [record.summary() for record in records]
    rows = [
        row | {"path": str(source.path or "")}
        for source, summary in zip(sources, summaries, strict=True)
        for row in summary["rows"]
    ]
    columns = list(dict.fromkeys([*(column for row in rows for column in row if column != "path"), "path"]))
    write_rows(out / "images.csv", columns, ([as_text(row.get(column)) for column in columns] for row in rows))
    found = (column for summary in summaries for column in summary["columns"])
    columns = list(dict.fromkeys(["roi", "confidence", "group", *SHAPE_COLUMNS, *found]))
    write_rows(out / "cells.csv", ["image", *columns], _cell_rows(records, columns))
    return rows


def tabulate(
    make_job: Callable[[Path], Job],
    sources: Sequence[Source],
    options: BatchOptions,
    *,
    command: str,
    out: PathLike | None,
    progress: Progress,
    also: Sequence[str] = (),
    finish: Callable[[Path, Sequence[Record]], None] | None = None,
) -> Results:
    """`make_job` gets the output folder. `finish` writes what `also` names, once every image has its record.

    Without an `out` nobody would see a failed row, so the first failure is raised.
    """
    temporary = None if out else tempfile.TemporaryDirectory(prefix="deepflash-ij-")
    folder = Path(os.path.abspath(Path(temporary.name if temporary else out or "").expanduser()))
    with claim(folder, names=(*TABLES, *also)):
        job = make_job(folder)
        records, tasks = plan(job, sources, folder, command=command)
        if len(tasks) < len(sources):
            _log.info("%d of %d files are unchanged since the last run.", len(sources) - len(tasks), len(sources))
        with writing(folder):  # if this run is cut short, they must not describe ROIs that have been replaced
            for summary in (folder / name for name in (*TABLES, *also) if tasks and Path(name).suffix):
                summary.unlink(missing_ok=True)
        run(job, tasks, options, cores=cores(), stage=f"Running {command}", progress=progress)
        results = Results(folder, _write_tables(folder, sources, records), owner=temporary)
        if finish:
            finish(folder, records)
    if temporary and results.failures:
        temporary.cleanup()
        raise InputError(results.failures[0])
    return results
