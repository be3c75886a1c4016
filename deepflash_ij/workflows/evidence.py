"""What `compare` and `validate` share: the rules of scoring, the result, and its folder."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from deepflash_ij import __version__
from deepflash_ij.agreement.panel import CONSENSUS, Panel, Rules
from deepflash_ij.agreement.tables import Agreement
from deepflash_ij.batch.folder import claim, set_aside
from deepflash_ij.core.errors import InputError, OutputError, listing
from deepflash_ij.core.files import writing
from deepflash_ij.core.model import diameter
from deepflash_ij.core.options.evidence import CompareOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.sources import stem_of
from deepflash_ij.io.tables import write_table
from deepflash_ij.io.zips import write_zip
from deepflash_ij.report.agreement import REPORT, Validation, write_agreement_report
from deepflash_ij.report.figure_folder import FIGURES
from deepflash_ij.report.findings import findings
from deepflash_ij.workflows.annotated import cell_kind
from deepflash_ij.workflows.inputs import PathLike
from deepflash_ij.workflows.roles import FOLDS_TABLE, Marked

_TABLES = {
    "agreement.csv": "pairs",
    "coders.csv": "coders",
    "against_others.csv": "against_others",
    "confidence.csv": "confidence",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Agreement):
    """What `compare` and `validate` return."""

    validation: Validation | None = None
    notes: Sequence[str] = ()
    failed: Mapping[str, str] = field(default_factory=dict)
    """The message of each image that could not be scored, by its name. The tables here leave these out."""

    def __repr__(self) -> str:
        return f"<Evidence: {self.findings[0]}>"

    @cached_property
    def findings(self) -> list[str]:
        """The sentences with which the report begins."""
        subjects = {self.validation.model: "the model"} if self.validation else {}
        return [*findings(self, subjects=subjects), *self.notes] or ["No two coders marked the same image."]

    @property
    def failures(self) -> list[str]:
        """The message of each image that failed."""
        return list(self.failed.values())

    @property
    def folds(self) -> pd.DataFrame | None:
        """folds.csv of `validate`: a row for each image."""
        return self.validation.folds if self.validation else None

    def _panel(self, image: str | None) -> Panel:
        found = [panel for panel in self.panels if image in (None, panel.image, stem_of(panel.image))]
        if len(found) != 1:
            raise InputError(f"Name one of the images: {listing([panel.image for panel in self.panels])}.")
        return found[0]

    def consensus(self, image: str | None = None) -> RoiSet:
        """The consensus for the image with this name or stem, or for the only image."""
        panel = self._panel(image)
        if panel.consensus is None:
            raise InputError(f"{panel.image}: no expert outlined it, so it has no consensus. Give outlines as `rois`.")
        return _traced(panel)


def _traced(panel: Panel) -> RoiSet:
    return RoiSet() if panel.consensus is None else trace(panel.consensus.to_labels())


def make_panels(marked: Sequence[Marked], options: CompareOptions) -> list[Panel]:
    outlined = [
        replace(m.annotated, rois=m.annotated.rois or {n: own.rois for n, own in m.marks.items()}) for m in marked
    ]
    areas = [roi.area_px for each in outlined for rois in each.rois.values() for roi in rois]
    rules = Rules(
        split=cell_kind(outlined, options.cells) == "nuclei",
        staple=options.consensus == "staple",
        min_area_px=options.min_area,
        marker_reach_px=diameter(np.median(areas)) / 2 if areas else None,
    )
    return [Panel(m.annotated.image.name, m.annotated.image.shape, m.marks, rules, m.annotated.area) for m in marked]


@contextmanager
def claimed(out: PathLike | None, *, inputs: Sequence[Path], validating: bool) -> Iterator[Path | None]:
    """Hold the output folder, unless writing there would replace a coder's ROIs or another command's report."""
    if not out:
        yield None
        return
    folder = Path(os.path.abspath(Path(out).expanduser()))
    own = [CONSENSUS, *(["rois", FOLDS_TABLE] if validating else [])]
    if any((folder / name).is_file() for name in ("images.csv", "stats.csv", FOLDS_TABLE) if name not in own):
        raise OutputError(f"{folder}: it holds the results of another command. Choose another --out.")
    for path in inputs:
        if any(path.is_relative_to((folder / name).resolve()) for name in own) or (
            validating and path == folder.resolve()
        ):
            raise OutputError(f"{path}: these ROIs are an input, so they are not replaced. Choose another --out.")
    with claim(folder, names=(*_TABLES, REPORT, FIGURES, *own)):
        yield folder


def _facts(evidence: Evidence, options: CompareOptions) -> dict[str, str]:
    rules, voters = evidence.panels[0].rules, evidence.named("expert")
    method = "STAPLE of" if rules.staple else "Pixels marked by at least half of"
    facts = {
        "Consensus": f"{method} {', '.join(voters)}" if len(voters) > 1 else "".join(voters),
        "Clumps in masks and traced ROIs": "Parted, as nuclei" if rules.split else "Left whole, as somata",
        "Left out": "Scraps of the consensus under a fifth of the median cell"
        if options.min_area is None
        else f"Every object under {options.min_area:g} pixels",
        "Area": "Only what was annotated" if options.within or options.ignore else "",
        "Markers": f"Type {options.marker_type}" if options.marker_type else "",
        "Release": __version__,
    }
    return {name: text for name, text in facts.items() if text}


def _with_failures(table: pd.DataFrame, failed: Mapping[str, str]) -> pd.DataFrame:
    """A failed image's row is blank, but for its name, `status` and `message`."""
    rows = pd.DataFrame({"image": list(failed), "status": "failed", "message": list(failed.values())}, dtype=object)
    return pd.concat([table.assign(status="ok").astype(object), rows])


def write_evidence(
    folder: Path,
    evidence: Evidence,
    marked: Sequence[Marked],
    options: CompareOptions,
    *,
    plane_of: Callable[[Panel], np.ndarray],
    facts: Mapping[str, str],
    progress: Progress,
) -> None:
    progress("Writing the report", 0, 1)
    tables = {name: getattr(evidence, attribute) for name, attribute in _TABLES.items()}
    tables |= {FOLDS_TABLE: evidence.folds} if evidence.validation else {}
    with writing(folder):  # if this run is cut short, they must not describe ROIs that have been replaced
        for name in (*tables, REPORT):
            (folder / name).unlink(missing_ok=True)
    written = []
    for each, panel in zip(marked, evidence.panels, strict=True):
        sets = {} if panel.consensus is None else {CONSENSUS: _traced(panel)}
        sets |= {"rois": panel.marks[evidence.validation.model].rois} if evidence.validation else {}
        for kind, rois in sets.items():
            written.append(f"{kind}/{each.annotated.source.stem}{each.annotated.image.suffix}.zip")
            write_zip(folder / written[-1], rois)
    set_aside(folder, [CONSENSUS, *(["rois"] if evidence.validation else [])], keep=set(written))
    for name, table in tables.items():
        by_image = name in ("agreement.csv", FOLDS_TABLE)
        write_table(folder / name, _with_failures(table.round(6), evidence.failed) if by_image else table.round(6))
    write_agreement_report(
        folder,
        evidence,
        findings=evidence.findings,
        failures=evidence.failures,
        facts={**facts, **_facts(evidence, options)},
        plane_of=plane_of,
        validation=evidence.validation,
    )
    progress("Writing the report", 1, 1)
