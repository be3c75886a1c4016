"""The figures of `compare` and `validate`."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from deepflash_ij.agreement.standing import Standing, both_ways
from deepflash_ij.report.figures import COLOURS, GREY, colour, new_figure

_MODEL = COLOURS[1]
_LEVELS = {"jaccard_roi": "ROI", "jaccard_pixel": "Pixel"}


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:9]}…{name[-14:]}"


def _spread(count: int, width: float) -> np.ndarray:
    """Sideways offsets that keep points apart, and are the same in every run."""
    return ((np.arange(count) * 0.618 + 0.5) % 1 - 0.5) * width


def similarity_matrix(pairs: pd.DataFrame, coders: Sequence[str], score: str) -> Figure:
    """Medians above the diagonal; below it the images as box plots from 0 to 1, with a line at 0.5."""
    by_pair = {
        pair: rows.to_numpy()
        for pair, rows in both_ways(pairs).dropna(subset=score).groupby(["coder_a", "coder_b"])[score]
    }
    count, shades = len(coders), matplotlib.colormaps["viridis"].resampled(40)  # few enough steps for a bar of vectors
    with new_figure(13 * count + 50, 13 * count + 32) as figure:
        axes = figure.subplots()
        for upper, lower in combinations(range(count), 2):
            values = by_pair.get((coders[upper], coders[lower]))
            if values is None:
                continue
            median = float(np.median(values))
            axes.add_patch(Rectangle((lower, upper), 1, 1, facecolor=shades(median), edgecolor="white"))
            ink = "black" if median > 0.55 else "white"
            axes.text(lower + 0.5, upper + 0.5, f"{median:.2f}", ha="center", va="center", color=ink)
            axes.add_patch(Rectangle((upper + 0.05, lower + 0.05), 0.9, 0.9, facecolor="#f1f2f4"))
            axes.plot([upper + 0.05, upper + 0.95], [lower + 0.5] * 2, color=GREY, linewidth=0.5, linestyle=":")
            heights, thin = lower + 0.95 - 0.9 * values, {"linewidth": 0.6}
            lines: dict[str, Any] = {
                "boxprops": thin,
                "whiskerprops": thin,
                "capprops": thin,
                "medianprops": {"color": _MODEL},
            }
            axes.boxplot(heights, positions=[upper + 0.3], widths=0.26, showfliers=False, manage_ticks=False, **lines)
            axes.plot(upper + 0.7 + _spread(len(values), 0.25), heights, ".", color=COLOURS[0], markersize=2)
        middles, names = np.arange(count) + 0.5, list(map(_short, coders))
        axes.set(xlim=(0, count), ylim=(count, 0), aspect="equal", frame_on=False)
        axes.set_xticks(middles, names, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(middles, names)
        axes.tick_params(length=0)
        bar = matplotlib.cm.ScalarMappable(cmap=shades)
        figure.colorbar(bar, ax=axes, shrink=0.6, label=f"{_LEVELS[score]} Jaccard, median")
    return figure


def standing_figure(place: Standing) -> Figure:
    table = place.by_expert
    rows = np.arange(len(table))
    names = [_short(name) + (" (outlier)" if odd else "") for name, odd in table["outlier"].items()]
    with new_figure(120, 26 + 6 * len(table)) as figure:
        axes = figure.subplots()
        axes.axvspan(*place.experts_range, color="#dcebf5", label="Experts' range")
        axes.hlines(rows, table["expert_f1"], table["model_f1"], color=GREY, linewidth=0.6)
        axes.plot(table["expert_f1"], rows, "o", color=COLOURS[0], label="The expert", clip_on=False)
        axes.plot(table["model_f1"], rows, "D", color=_MODEL, markersize=5, label="The model instead", clip_on=False)
        lowest = max(0, table[["expert_f1", "model_f1"]].min(axis=None) - 0.1)
        axes.set(xlim=(lowest, 1), ylim=(len(table) - 0.5, -0.5), xlabel="Mean F1 against the other experts")
        axes.set_yticks(rows, names)
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def counts_figure(reference: pd.DataFrame, roles: Mapping[str, str], *, against: str) -> Figure:
    counts = reference.groupby(["coder_a", "image"])[["count_a", "count_b"]].mean()
    present = [name for name in roles if name in counts.index and name != against]
    with new_figure(120, 78) as figure:
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        handles = []
        for index, name in enumerate(present):
            own, filled = counts.loc[name], roles[name] == "model"
            style: dict[str, Any] = (
                {"marker": "D"} if filled else {"marker": "os^v"[index // len(COLOURS) % 4], "fillstyle": "none"}
            )
            handles += axes.plot(
                own["count_b"], own["count_a"], ls="", ms=3.5, color=colour(index), clip_on=False, **style
            )
        top = 1.05 * max(counts.max(axis=None), 1)
        axes.set(xlim=(0, top), ylim=(0, top), xlabel=f"Cells by {_short(against)}", ylabel="Cells by the coder")
        figure.legend(handles, list(map(_short, present)), loc="outside right center")
    return figure


def calibration_figure(tenths: pd.DataFrame) -> Figure:
    with new_figure(80, 72) as figure:
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
        axes.plot(tenths["confidence"], tenths["votes"], color=_MODEL)
        sizes = 8 + 70 * tenths["cells"] / tenths["cells"].max()
        axes.scatter(tenths["confidence"], tenths["votes"], sizes, color=_MODEL, clip_on=False, zorder=3)
        axes.set(
            xlim=(0, 1), ylim=(0, 1), xlabel="The model's confidence", ylabel="Share of experts who marked the cell"
        )
    return figure


def familiarity_figure(scores: Mapping[str, Sequence[float]], *, against: str) -> Figure:
    """The F1 of each image, for each kind of image."""
    with new_figure(80, 72) as figure:
        axes = figure.subplots()
        for index, values in enumerate(scores.values()):
            axes.plot(index + _spread(len(values), 0.4), values, "o", ms=3, color=colour(index), clip_on=False)
            axes.hlines(np.mean(values), index - 0.3, index + 0.3, color="black")
        axes.set(xlim=(-0.6, len(scores) - 0.4), ylim=(0, 1), ylabel=f"F1 against {_short(against)}")
        axes.set_xticks(range(len(scores)), [f"{kind}\n(n = {len(values)})" for kind, values in scores.items()])
    return figure
