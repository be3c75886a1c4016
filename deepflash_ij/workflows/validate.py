"""The `validate` command."""

import logging
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepflash_ij.agreement.panel import Marks, Panel
from deepflash_ij.agreement.tables import Agreement, score_panels
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import fingerprint
from deepflash_ij.core.model import SegmenterCard
from deepflash_ij.core.options.counting import PredictOptions
from deepflash_ij.core.options.evidence import CompareOptions, ValidateOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.io.sheets import Sample
from deepflash_ij.io.sources import STATE_FOLDER
from deepflash_ij.library.catalogue import load
from deepflash_ij.nets.device import choose, cores
from deepflash_ij.report.agreement import Validation
from deepflash_ij.workflows.annotated import Annotated, Failures, failing_alone, refuse_if_failed
from deepflash_ij.workflows.cross_validation import fold_models, split
from deepflash_ij.workflows.evidence import Evidence, claimed, make_panels, write_evidence
from deepflash_ij.workflows.fitting import SegmenterModel, base_model
from deepflash_ij.workflows.inputs import Images, PathLike
from deepflash_ij.workflows.predict import ModelFinder
from deepflash_ij.workflows.roles import Roster, free_name
from deepflash_ij.workflows.segment import Found
from deepflash_ij.workflows.sheet_rows import AnimalSheet

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Trial:
    """What models made of the images, by the images' indices."""

    found: Mapping[int, Found]
    """Without the images that failed."""
    facts: dict[str, str]
    folds: np.ndarray | None = None
    in_training: Mapping[int, Found] = field(default_factory=dict)
    """By a model that trained on the image."""


def _finder(model: SegmenterModel, annotated: Sequence[Annotated], options: ValidateOptions) -> ModelFinder:
    """`predict`'s own, so that what is validated is what will count."""
    channels = ",".join(map(str, range(1, len(annotated[0].image.channels) + 1)))
    settings = PredictOptions(channel=channels, device="gpu" if options.device == "gpu" else "cpu")
    finder = ModelFinder(model, settings, model.sha256 + uuid.uuid4().hex)
    finder.warm_up(cores())
    return finder


def _check(
    model: SegmenterModel,
    annotated: Sequence[Annotated],
    options: ValidateOptions,
    *,
    failures: Failures | None,
    progress: Progress,
) -> _Trial:
    finder, found = _finder(model, annotated, options), {}
    for index, each in enumerate(annotated):
        with failing_alone(each.image.name, failures):
            found[index] = finder(each.image)
        progress("Finding cells", index + 1, len(annotated))
    return _Trial(
        found,
        {name: text for name, text in finder.facts.items() if name != "Model checksum"}
        | {"Weights' checksum": model.sha256[:16]},
    )


def _cross_validate(
    annotated: Sequence[Annotated],
    animals: Sequence[str] | None,
    options: ValidateOptions,
    *,
    base: SegmenterModel | None,
    keep_in: Path | None,
    failures: Failures | None,
    progress: Progress,
) -> _Trial:
    folds = split(annotated, animals, options)
    plan = f"{folds.max() + 1} folds, by {'animal' if animals else 'image'}"
    _log.info("Cross-validating in %s. Each takes as long as one training.", plan)
    if failures:
        _log.warning("Without the images that failed: %s.", listing(list(failures)))
    found: dict[int, Found] = {}
    in_training: dict[int, Found] = {}
    steps = set()
    for fold, model in enumerate(fold_models(annotated, folds, options, base=base, keep_in=keep_in, progress=progress)):
        finder = _finder(model, annotated, options)
        steps.add(model.card.training.steps)
        for index, each in enumerate(annotated):
            if folds[index] == fold:
                with failing_alone(each.image.name, failures):
                    found[index] = finder(each.image)
            elif index not in in_training and model.role_of(fingerprint(each.image.planes[0])) == "trained":
                with suppress(InputError):
                    in_training[index] = finder(each.image)
    training = (
        f"{options.preset} preset, {' to '.join(map(str, sorted({min(steps), max(steps)})))} steps, seed {options.seed}"
    )
    facts = {"Cross-validation": plan, "Each fold's training": training + (f", from {base.name}" if base else "")}
    return _Trial(dict(sorted(found.items())), facts, folds, in_training)


def _folds_table(agreement: Agreement, model: str, trial: _Trial, samples: Sequence[Sample]) -> pd.DataFrame:
    scores = agreement.reference[agreement.reference["coder_a"] == model].groupby("image")[["count_b", "f1"]].mean()
    rows = []
    for panel, (index, found) in zip(agreement.panels, trial.found.items(), strict=True):
        sample, familiar = samples[index], trial.in_training.get(index)
        rows.append(
            {
                "image": panel.image,
                "animal": sample.animal,
                "group": sample.group,
                "fold": None if trial.folds is None else int(trial.folds[index]) + 1,
                "seen_by_model": found.columns["seen_by_model"],
                "count": len(panel.objects[model]),
                "reference_count": scores["count_b"].get(panel.image, np.nan),
                "f1": scores["f1"].get(panel.image, np.nan),
                "f1_in_training": panel.f1_of(Marks(familiar.rois, expert=False)) if familiar else np.nan,
                "message": " ".join(found.flags.values()),
            }
        )
    return pd.DataFrame(rows)


def _notes(table: pd.DataFrame, trial: _Trial, *, base: SegmenterModel | None, by_animal: bool) -> list[str]:
    seen, notes = table[table["seen_by_model"] != ""], []
    if trial.folds is not None and len(seen):
        cause = f"'{base.name}', from which every fold started, had seen" if base else "Another fold held copies of"
        notes.append(f"{cause} held-out images: {listing(seen['image'].tolist(), 4)}.")
    related = table[(table["seen_by_model"] == "") & (table["animal"] != "") & table["animal"].isin(seen["animal"])]
    if len(related):
        notes.append(
            f"Some new images come from animals whose other images the model saw, which may flatter it: "
            f"{listing(related['image'].tolist(), 4)}."
        )
    if trial.folds is not None and not by_animal:
        notes.append(
            "Folds are by image. If images share an animal, new animals may score lower: a --sheet that names two "
            "or more animals tests that."
        )
    if flagged := table["image"][table["message"] != ""].tolist():
        notes.append(f"Unlike the images that trained the model: {listing(flagged, 4)}.")
    return notes


def _refuse_training_options(options: ValidateOptions) -> None:
    useful = {*CompareOptions.model_fields, "sheet", "device"}
    idle = [name for name in options.model_dump(exclude_defaults=True, by_alias=True) if name not in useful]
    if idle:
        raise InputError(
            f"{listing([f'--{name}' for name in idle])}: nothing is trained when --model names a model to check. "
            "Leave out one or the other."
        )


def _first_planes(annotated: Sequence[Annotated]) -> Callable[[Panel], np.ndarray]:
    planes = {each.image.name: each.image.planes[0] for each in annotated}
    return lambda panel: planes[panel.image]


def validate(
    images: Images,
    rois: Any,
    *,
    model: PathLike | SegmenterModel | None = None,
    out: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Evidence:
    """Cross-validate training on these experts' ROIs or, given a `model`, check that one against them.

    Writes the model's rois/, folds.csv and all that `compare` writes under `out`. `options` are the
    fields of `ValidateOptions`. Images fail as in `compare`.
    """
    settings = ValidateOptions.parse(options)
    if model is not None:
        _refuse_training_options(settings)
    if settings.device == "gpu":
        choose("gpu")
    checked = None if model is None else load(model, SegmenterCard)
    base = checked or base_model(settings)
    roster = Roster(images, rois, None, settings)
    if not {"expert", "markers"} & set(roster.roles.values()):
        raise InputError("--rois names only results of deepflash-ij. Name the ROIs that an expert drew.")
    if not checked and "expert" not in roster.roles.values():
        raise InputError("Markers cannot train a model. Give --rois outlines too, or check a model with --model.")
    sheet = AnimalSheet(settings.sheet, roster.sources) if settings.sheet else None
    failed: Failures = {}
    with claimed(out, inputs=roster.folders, validating=True) as folder:
        failures, channels = failed if folder else None, base.card.channels if base else ("",)
        marked = roster.read(
            channels=channels, failures=failures, unread=sheet.unread if sheet else (), progress=progress
        )
        samples, sheet_notes = [Sample(0, "", "")] * len(marked), list[str]()
        if sheet:
            rows, sheet_notes = sheet.in_use([each.annotated for each in marked])
            marked, samples = [marked[index] for index in rows], list(rows.values())
        annotated, animals = [each.annotated for each in marked], [sample.animal for sample in samples]
        by_animal = len(set(animals)) > 1
        if checked:
            trial = _check(checked, annotated, settings, failures=failures, progress=progress)
        else:
            keep_in = folder / STATE_FOLDER / "validate" if folder else None
            trial = _cross_validate(
                annotated,
                animals if by_animal else None,
                settings,
                base=base,
                keep_in=keep_in,
                failures=failures,
                progress=progress,
            )
        if not trial.found:
            refuse_if_failed(failures)
        name = free_name(checked.name if checked else "model", list(roster.roles))
        results = [(marked[index], found) for index, found in trial.found.items()]
        marked = [replace(each, marks=each.marks | {name: Marks(found.rois, expert=False)}) for each, found in results]
        panels = make_panels(marked, settings)
        seen = roster.seen_among([panel.image for panel in panels])
        seen[name] = {each.annotated.image.name for each, found in results if found.columns["seen_by_model"]}
        evidence = Evidence(
            *score_panels(panels, progress), panels, roster.roles | {name: "model"}, seen, failed=failed
        )
        table = _folds_table(evidence, name, trial, samples)
        notes = [*_notes(table, trial, base=base, by_animal=by_animal), *sheet_notes]
        evidence = replace(evidence, validation=Validation(name, table, cross_validated=not checked), notes=notes)
        if folder:
            write_evidence(
                folder,
                evidence,
                marked,
                settings,
                plane_of=_first_planes(annotated),
                facts=trial.facts,
                progress=progress,
            )
    return evidence
