"""The figures of a classifier's report."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deepflash_ij.core.classifier import CellClass
from deepflash_ij.report.figures import GREY, colour, new_figure

_MEASURES = {"weighted_f1": "Weighted F1", "roc_auc": "ROC AUC"}
_SHAPES = {"area_px": "Area (px)", "circularity": "Circularity"}
_COLUMNS = 5


def scores_by_subset(folds: pd.DataFrame) -> Figure:
    """A dot for each fold and a bar for their mean, by subset of channels and method."""
    subsets = list(dict.fromkeys(folds["channels"]))
    with new_figure(180, 24 + 11 * len(subsets)) as figure:
        panels = figure.subplots(1, len(_MEASURES), sharey=True)
        for axes, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
            for rank, (method, own) in enumerate(folds.groupby("method", sort=False)):
                shade, shift = GREY if rank == 2 else colour(rank), 0.24 * (rank - 1)
                means = own.groupby("channels", sort=False)[measure].mean()
                axes.plot(own[measure], own["channels"].map(subsets.index) + shift, "o", ms=2.5, color=shade, alpha=0.5)
                label = method if axes is panels[0] else None
                axes.plot(means, np.arange(len(subsets)) + shift, "|", ms=8, mew=2, color=shade, label=label)
            for row in range(1, len(subsets)):
                axes.axhline(row - 0.5, color="#e2e5e9", linewidth=0.6)
            axes.set(xlabel=title, xlim=(min(axes.get_xlim()[0], 0.45), 1.02), ylim=(len(subsets) - 0.5, -0.5))
        panels[0].set_yticks(range(len(subsets)), subsets)
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def histograms(cells: pd.DataFrame, classes: Sequence[CellClass]) -> Figure:
    """The share of each class's cells by raw mean intensity in every channel, by area and by circularity."""
    titles = {name: f"Mean {name.removeprefix('mean_')}" for name in cells if name.startswith("mean_")} | _SHAPES
    rows = math.ceil(len(titles) / _COLUMNS)
    with new_figure(180, 10 + 38 * rows) as figure:
        for place, (column, title) in enumerate(titles.items(), 1):
            axes = figure.add_subplot(rows, min(len(titles), _COLUMNS), place)
            edges = np.histogram_bin_edges(cells[column], 20)
            steps = []
            for own in classes:
                counts = np.histogram(cells[column][cells["label"] == own.name], edges)[0]
                steps.append(axes.stairs(100 * counts / counts.sum(), edges, color=own.colour, linewidth=1.2))
            axes.set(xlabel=title, ylabel="% of class" if place % _COLUMNS == 1 else "")
        figure.legend(steps, [own.name for own in classes], loc="outside upper center", ncols=min(len(classes), 6))
    return figure
