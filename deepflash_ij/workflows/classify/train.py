"""The `classify train` command."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepflash_ij import __version__
from deepflash_ij.batch.folder import claim
from deepflash_ij.core.classifier import CellClass, ClassifierCard, class_colour
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.model import Model, Training
from deepflash_ij.core.options.classify import ClassifyTrainOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.library.store import SUFFIX, model_file, save_model
from deepflash_ij.nets.cell_infer import lite_network
from deepflash_ij.statistics.class_scores import calibrate
from deepflash_ij.workflows.classify.annotators import Way
from deepflash_ij.workflows.classify.evidence import REPORT_FILES, write_evidence
from deepflash_ij.workflows.classify.examples import Examples, read_examples
from deepflash_ij.workflows.classify.experiment import MAJORITY, NETWORK, Trial, run_trials, score_tables, subsets_of
from deepflash_ij.workflows.classify.learner import Learner
from deepflash_ij.workflows.classify.splits import make_splits
from deepflash_ij.workflows.coders import Annotations
from deepflash_ij.workflows.inputs import Images, PathLike
from deepflash_ij.workflows.train import check_destination

_log = logging.getLogger(__name__)


def _prevalence(examples: Examples, given: Sequence[str]) -> np.ndarray:
    """The classes' shares: those given, with the others dividing the remainder as their labelled cells do."""
    shares = dict.fromkeys(examples.classes, math.nan)
    for pair in given:
        name, _, share = pair.rpartition("=")
        value = float(pd.to_numeric(share, errors="coerce"))
        if name not in shares or not 0 < value < 1:
            raise InputError(f"--prevalence {pair}: write one of {listing([*shares])}, '=' and a share such as 0.1.")
        shares[name] = value
    known = np.array([*shares.values()])
    counts, left = np.bincount(examples.labels) * np.isnan(known), 1 - np.nansum(known)
    if left <= 0 if counts.any() else abs(left) > 0.011:
        raise InputError("--prevalence: the shares of all classes must add up to 1. Correct them.")
    return np.asarray(np.nan_to_num(known) + left * counts / max(counts.sum(), 1))


def _calibrated(
    examples: Examples, held_out: Sequence[Trial], prevalence: np.ndarray, *, paper: bool
) -> tuple[float, tuple[CellClass, ...]]:
    """The card's sharpness and classes. The paper relies on its class weights alone."""
    counts = np.bincount(examples.labels)
    sharpness, bias = 1.0, np.zeros(len(counts))
    if not paper:
        cells = np.concatenate([trial.cells for trial in held_out])
        sharpness, bias = calibrate(np.concatenate([trial.ranks for trial in held_out]), examples.labels[cells])
    bias = bias + np.log(prevalence * counts.sum() / counts)
    return sharpness, tuple(
        CellClass(
            name=name, group=group, colour=class_colour(n), cells=counts[n], prevalence=prevalence[n], bias=bias[n]
        )
        for n, (name, group) in enumerate(examples.classes.items())
    )


def _card_scores(summary: pd.DataFrame) -> dict[str, float]:
    network, majority = (summary[summary["method"] == method].iloc[0] for method in (NETWORK, MAJORITY))
    scores = {f"held_out_{name}": network[name] for name in ("roc_auc", "pr_auc", "weighted_f1")}
    scores["held_out_weighted_f1_of_majority"] = majority["weighted_f1"]
    return {name: round(float(value), 4) for name, value in scores.items() if math.isfinite(value)}


def classify_train(
    images: Images,
    classes: Mapping[str, Any] | None = None,
    *,
    groups: Any = None,
    markers: Any = None,
    colocalise: Any = None,
    rois: Annotations = None,
    out: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Model[ClassifierCard]:
    """Learn cells' types from their crops, save the model at `out`, and write a report beside it.

    `classes` maps each name to its folder of ROI sets, or to a list with one folder per annotator. With `groups`,
    `markers` or `colocalise`, which each take a folder or a list of them, it maps names to numbers. `rois` are
    the cells, if the labels do not outline them. `options` are the fields of `ClassifyTrainOptions`.
    """
    settings = ClassifyTrainOptions.parse(options)
    if settings.optimizer != "adam" and settings.preset != "paper":
        raise InputError("--optimizer chooses between the paper's two. Add --preset paper, or leave it out.")
    path = Path(out).expanduser() if out else None
    report = settings.report.expanduser() if settings.report else None
    if path:
        check_destination(path, overwrite=settings.overwrite)
        report = report or model_file(path).with_name(f"{model_file(path).name.removesuffix(SUFFIX)}_report")
        if report.resolve() == path.resolve():
            raise InputError("--report and --out name the same place. Give the report a folder of its own.")
    others: dict[Way, Any] = {"groups": groups, "markers": markers, "colocalise": colocalise}
    examples = read_examples(images, classes or {}, others, rois, settings, progress)
    prevalence = _prevalence(examples, settings.prevalence)
    splits = make_splits(examples, settings)
    for note in examples.notes:
        _log.warning("%s", note)
    if splits.by != "animal":
        _log.info("Folds are by %s. For scores on new animals, name two or more of them with --sheet.", splits.by)
    subsets = subsets_of(len(examples.channel_labels))[: None if report and settings.subsets == "all" else 1]
    with claim(report, names=REPORT_FILES) if report else nullcontext():
        learner = Learner(examples, settings)
        trials, fitted = run_trials(examples, splits.each, subsets, learner, baseline=bool(report), progress=progress)
        summary, folds = score_tables(examples, trials)
        held_out = [trial for trial in trials if (trial.subset, trial.method) == (subsets[0], NETWORK)]
        sharpness, calibrated = _calibrated(examples, held_out, prevalence, paper=learner.paper)
        card = ClassifierCard(
            release=__version__,
            label=" / ".join(examples.classes),
            data=settings.data,
            credit=settings.credit,
            training=Training(
                images=examples.images,
                coders=examples.annotators,
                cells=len(examples.labels),
                seed=settings.seed,
                steps=fitted.steps,
                seconds=round(fitted.seconds, 1),
                device=fitted.device,
            ),
            scores=_card_scores(summary),
            classes=calibrated,
            sharpness=sharpness,
            folds_by=splits.by,
            **examples.geometry,
        )
        model = Model(card, fitted.weights, path.name.removesuffix(SUFFIX) if path else "classifier")
        if path:
            save_model(model, path)
            lite_network(model)  # converts now, so that no prediction has to load TensorFlow
        if report:
            progress("Writing the report", 0, 1)
            write_evidence(report, model, examples, splits, held_out, summary=summary, folds=folds)
            progress("Writing the report", 1, 1)
            _log.info("The report is in %s", report / "report.html")
    return model
