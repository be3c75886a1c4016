"""The tables, figures and page that `classify train` writes beside its model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from deepflash_ij.core.classifier import ClassifierCard
from deepflash_ij.core.model import Model
from deepflash_ij.io.tables import write_table
from deepflash_ij.nets.cell_infer import keras_network
from deepflash_ij.pixels.cell_crops import SIDE
from deepflash_ij.report.class_figures import histograms, scores_by_subset
from deepflash_ij.report.class_pictures import Painter, hidden_maps
from deepflash_ij.report.figure_folder import FIGURES, FigureFolder
from deepflash_ij.report.pages import write_page
from deepflash_ij.statistics.class_scores import confusion
from deepflash_ij.workflows.classify.examples import Examples
from deepflash_ij.workflows.classify.experiment import BASELINE_CELLS, Trial
from deepflash_ij.workflows.classify.splits import Splits

REPORT_FILES = ("report.html", "scores.csv", "folds.csv", "held_out.csv", "annotators.csv", FIGURES)
_SHOWN = 6
_OPENED = 2


def _held_out(examples: Examples, splits: Splits, trials: Sequence[Trial]) -> pd.DataFrame:
    """Each scored cell with the answer of a network that never saw it, indexed by the cell's place in `examples`."""
    names = np.array([*examples.classes], object)
    parts = []
    for fold, trial in enumerate(trials, 1):
        probabilities = softmax(trial.ranks + trial.prior, axis=1).round(5)
        columns = {
            "held_out_with": splits.units[trial.cells],
            "fold": fold,
            "label": names[examples.labels[trial.cells]],
            "class": names[trial.answers],
            **{f"p_{name}": own for name, own in zip(names, probabilities.T, strict=True)},
        }
        parts.append(examples.table.iloc[trial.cells].assign(**columns))
    return pd.concat(parts)


def _galleries(model: Model[ClassifierCard], examples: Examples, held_out: pd.DataFrame) -> list[dict[str, Any]]:
    """For each class, its most confident and most mistaken cells, and the inside of the network for a few."""
    from deepflash_ij.nets.fcn import look_inside

    network, painter = keras_network(model), Painter(examples.crops, outlined=model.card.design != "paper")
    once = held_out[~held_out.index.duplicated()]
    galleries = []
    for label, name in enumerate(examples.classes):
        own = once[once["label"] == name].sort_values(f"p_{name}", kind="stable")
        right, wrong = own[own["class"] == name][::-1][:_SHOWN], own[own["class"] != name][:_SHOWN]

        def described(cells: pd.DataFrame, name: str = name) -> list[dict[str, Any]]:
            return [
                {**row, "p": row[f"p_{name}"], "uri": painter.channels(examples.crops[index])}
                for index, row in cells.to_dict("index").items()
            ]

        opened = described(right[:_OPENED])
        for cell, index in zip(opened, right.index, strict=False):
            layers, saliency = look_inside(network, examples.crops[index], label)
            cell["saliency"] = painter.saliency(examples.crops[index], saliency)
            cell["layers"] = [hidden_maps(layer) for layer in layers]
        galleries.append({"name": name, "right": described(right), "wrong": described(wrong), "opened": opened})
    return galleries


def write_evidence(
    folder: Path,
    model: Model[ClassifierCard],
    examples: Examples,
    splits: Splits,
    trials: Sequence[Trial],
    *,
    summary: pd.DataFrame,
    folds: pd.DataFrame,
) -> None:
    """`trials` are those of the network with all channels."""
    held_out, card = _held_out(examples, splits, trials), model.card
    tables = {"scores": summary, "folds": folds, "held_out": held_out, "annotators": examples.agreement}
    for name, table in tables.items():
        write_table(folder / f"{name}.csv", table)
    labelled = examples.table.assign(label=np.array([*examples.classes], object)[examples.labels])
    figures = FigureFolder(folder)
    _, by_subset = figures.add("channels", lambda: scores_by_subset(folds), source=folds, also="")
    _, by_class = figures.add(
        "histograms", lambda: histograms(labelled, card.classes), source=labelled, also=card.label
    )
    figures.remove_stale()
    write_page(
        folder / "report.html",
        "classifier.html",
        model=model,
        card=card,
        channels=examples.channel_labels,
        notes=examples.notes,
        folds=len(splits.each),
        units=len(set(splits.units)),
        scores=summary.to_dict("records"),
        pairs=examples.agreement.to_dict("records"),
        confusion=sum(confusion(examples.labels[t.cells], t.answers, len(card.classes)) for t in trials),
        by_subset=by_subset,
        by_class=by_class,
        galleries=_galleries(model, examples, held_out),
        side=SIDE,
        baseline_cells=BASELINE_CELLS,
    )
