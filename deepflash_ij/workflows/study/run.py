"""The `study run` command."""

import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from deepflash_ij import __version__
from deepflash_ij.batch.folder import claim
from deepflash_ij.batch.records import Record
from deepflash_ij.core.files import write_text
from deepflash_ij.core.options.study import Procedure, RunOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.io.tables import read_written, write_table
from deepflash_ij.io.workbook import write_workbook
from deepflash_ij.report.figure_folder import FIGURES, FigureFolder
from deepflash_ij.report.group_words import cautions, joined
from deepflash_ij.report.study import write_study_report
from deepflash_ij.statistics.design import refuse
from deepflash_ij.statistics.groups import unit_of
from deepflash_ij.workflows.inputs import PathLike
from deepflash_ij.workflows.stats import describe_design
from deepflash_ij.workflows.study import quality
from deepflash_ij.workflows.study.analysis import Analysis
from deepflash_ij.workflows.study.checks import study_problems
from deepflash_ij.workflows.study.counters import classifier_of, count_markers, model_of, stranded_reviews
from deepflash_ij.workflows.study.design import Design, read_design
from deepflash_ij.workflows.study.fields import field_section
from deepflash_ij.workflows.study.folders import Folders
from deepflash_ij.workflows.study.methods import methods
from deepflash_ij.workflows.study.quantifying import QuantifyJob, quantify
from deepflash_ij.workflows.study.tables import WHO, Entry, build_tables, gather, write_cells

_FILES = (
    "by_cell.csv",
    "by_image.csv",
    "by_animal.csv",
    "stats.csv",
    "study.xlsx",
    "methods.txt",
    "record.json",
    "report.html",
)
_LIBRARIES = ("numpy", "scipy", "pandas", "keras", "ai-edge-litert")


@dataclass(frozen=True, eq=False)
class StudyResults:
    folder: Path
    images: pd.DataFrame
    """One row per image, region, marker and coder."""
    animals: pd.DataFrame
    stats: pd.DataFrame
    findings: list[str]
    flags: list[str]
    failures: list[str]
    methods: str

    def __repr__(self) -> str:
        return (
            f"<StudyResults in {self.folder}: {self.animals['animal'].nunique()} animals, {len(self.failures)} failed>"
        )

    @cached_property
    def cells(self) -> pd.DataFrame:
        return read_written(self.folder / "by_cell.csv", text=(*WHO, "region", "marker", "roi"))


def _hashes(design: Design, job: QuantifyJob, records: Sequence[Record]) -> dict[str, str]:
    """The SHA-256 of every file that went into the numbers."""
    own = (design.file, design.path(design.study.samples))
    hashes = {design.relative(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in own}
    for source, record in zip(design.sources, records, strict=True):
        paths = (source.path or Path(), *source.companions, *job.inputs[source.name])
        stamps = record.summary()["inputs"]
        if len(stamps) == len(paths):  # else one could not be read, and the image has failed
            hashes |= {design.relative(path): stamp["sha256"] for path, stamp in zip(paths, stamps, strict=True)}
    return hashes


def _record(design: Design, entries: Sequence[Entry], procedure: Procedure, options: RunOptions) -> dict[str, Any]:
    versions = {"deepflash-ij": __version__, "ImageJ": joined(entry.outcome.extras["imagej"] for entry in entries)}
    versions |= {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    markers = design.study.markers.items()
    models: dict[str, Any] = {name: model_of(design, marker) for name, marker in markers if marker.model}
    models |= {name: classifier_of(design, marker) for name, marker in markers if marker.classifier}
    used = {"statistics": procedure, "pixel_size_um": options.pixel_size, "pages": options.pages}
    return {
        "versions": versions,
        "models": {
            name: {"name": model.name, "sha256": model.sha256, "data": model.card.data, "credit": model.card.credit}
            for name, model in models.items()
        },
        "study": design.study.model_copy(update=used).model_dump(mode="json", by_alias=True, exclude_none=True),
    }


def _in_words(record: dict[str, Any]) -> dict[str, str]:
    def plain(value: Any) -> str:
        if isinstance(value, dict):
            inner = {
                key: f"({plain(v)})" if isinstance(v, dict) else plain(v)
                for key, v in value.items()
                if v not in ("", [])
            }
            return "; ".join(f"{key}: {text}" for key, text in inner.items())
        return ", ".join(map(plain, value)) if isinstance(value, list) else str(value)

    facts = {"versions": record["versions"], **{f"{name} model": own for name, own in record["models"].items()}}
    return {name.replace("_", " "): plain(value) for name, value in (facts | record["study"]).items() if plain(value)}


def study_run(
    study: PathLike, *, out: PathLike | None = None, progress: Progress = silent, **options: Any
) -> StudyResults:
    """Check a study's design, then segment, count, test and report. A rerun redoes only what changed.

    `study` is a study.toml or its folder; `options` are the fields of `RunOptions`.
    """
    design, problems = read_design(Path(study))
    written = {"pixel_size": design.study.pixel_size_um, "pages": design.study.pages}
    settings = RunOptions.parse(written | {name: value for name, value in options.items() if value is not None})
    procedure = design.study.statistics.model_copy(update={"preset": settings.preset} if settings.preset else {})
    folder = Path(out).expanduser().absolute() if out else design.path(design.study.results)
    folders = Folders(design)
    refuse(design.file, [*problems, *study_problems(folders, settings, folder), *stranded_reviews(design, folder)])
    with claim(folder, names=(*_FILES, FIGURES)):
        counters = count_markers(folders, folder, settings, progress)
        job, records = quantify(folders, counters, folder, settings, progress)
        entries, hashes = gather(design, records), _hashes(design, job, records)
        good = [entry for entry in entries if entry.outcome.ok]
        failures = list(dict.fromkeys(entry.outcome.row["message"] for entry in entries if not entry.outcome.ok))
        tables = build_tables(design, entries, unit=unit_of(procedure))

        progress("Testing and drawing", 0, 1)
        figures = FigureFolder(folder)
        analysis = Analysis(design, tables, procedure, figures)
        tests = analysis.run(good)
        fields = [
            field_section(design, job, own[0], good, tables, figures=figures, hashes=hashes)
            for own in counters.values()
        ]
        figures.remove_stale()
        flags = (
            cautions(tests)
            + list(dict.fromkeys(analysis.flags))
            + quality.flags(design, counters, good, tables, hashes)
        )
        exclusions = quality.exclusions(design, tables, hashes)
        text = methods(
            design, counters, entries, tables, tests, unit=unit_of(procedure), relative=analysis.shows_relative
        )
        record = _record(design, good, procedure, settings)

        write_cells(folder / "by_cell.csv", entries, tables)
        sheets = {"by_animal": tables.animals, "by_image": tables.images, "stats": tests}
        for name, table in sheets.items():
            write_table(folder / f"{name}.csv", table)
        write_text(folder / "methods.txt", text + "\n")
        write_text(folder / "record.json", json.dumps(record | {"sha256": hashes}, indent=1, ensure_ascii=False))
        write_study_report(
            folder / "report.html",
            title=design.study.title,
            headline=analysis.headline,
            design=describe_design(
                tables.images[tables.images["status"] == "ok"].drop_duplicates("image"), design.groups
            )
            + ".",
            findings=analysis.findings,
            sections=[*analysis.sections[:1], *fields[:1], *analysis.sections[1:], *fields[1:]],
            failures=failures,
            flags=flags,
            exclusions=exclusions,
            methods=text,
            record=_in_words(record),
            hashes=hashes,
        )
        notes = {
            "result": analysis.findings,
            "failed": failures,
            "flag": flags,
            "left out": exclusions,
            "methods": [text],
        }
        about = pd.DataFrame(
            [(kind, line) for kind, lines in notes.items() for line in lines], columns=["note", "text"]
        )
        write_workbook(folder / "study.xlsx", sheets | {"notes": about})  # last: it is the file that is open in Excel
        progress("Testing and drawing", 1, 1)
    return StudyResults(folder, tables.images, tables.animals, tests, analysis.findings, flags, failures, text)
