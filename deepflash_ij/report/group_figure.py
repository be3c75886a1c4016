"""Groups side by side: each animal drawn over its images, with N, n and the corrected p-values."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from deepflash_ij.report.figures import GREY, colour, new_figure
from deepflash_ij.report.group_words import p_text

_SHAPES = "os^DvP<X>"
_PAGE_MM, _AXIS_MM, _GROUP_MM, _PLOT_MM, _TITLE_MM, _LINE_MM = 176, 16, 17, 46, 7, 3.4
LEGEND = (
    "Large symbols are animals, and the black bar is their mean. Each animal's images are the small dots behind it; "
    "the box shows their median and quartiles, with whiskers to the furthest within 1.5 interquartile ranges. "
    "N, animals; n, images."
)


def _draw_group(axes: Any, at: int, rows: pd.DataFrame, *, tint: str, shapes: dict[str, str]) -> str:
    """Returns the lines under the group's name."""
    animals, images = (rows[rows["unit"] == unit] for unit in ("animal", "image"))
    if len(animals):
        spread = min(0.28, 0.07 * (len(animals) - 1))
        places = pd.Series(at + np.linspace(-spread, spread, len(animals)), list(animals["animal"]))
        low, middle, high = np.percentile(values := images["value"].to_numpy(), [25, 50, 75])
        inside = values[(values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))]
        left, right, gap = at - 0.38, at + 0.38, math.nan
        if len(images) > len(animals):
            x = [left, right, right, left, left, gap, left, right, gap, at, at, gap, at, at]
            y = [low, low, high, high, low, gap, middle, middle, gap, low, min(*inside, low), gap, high]
            axes.plot(x, [*y, max(*inside, high)], color="#b4b4b4", linewidth=0.6, zorder=1)
            dots = places.reindex(images["animal"]).to_numpy()
            axes.plot(dots, values, "o", color=tint, alpha=0.4, markersize=2.6, markeredgewidth=0, clip_on=False)
        axes.plot([left, right], [animals["value"].mean()] * 2, color="black", linewidth=1.3, solid_capstyle="butt")
        for batch, own in animals.groupby("batch"):
            style = {"markersize": 5.5, "markeredgecolor": "white", "markeredgewidth": 0.5, "clip_on": False}
            axes.plot(places[own["animal"]].to_numpy(), own["value"].to_numpy(), shapes[batch], color=tint, **style)
    return f"N = {len(animals)}\nn = {len(images)}"


def _draw_brackets(axes: Any, tests: pd.DataFrame, order: Sequence[str], *, top: float, step: float) -> None:
    spans = [(order.index(row.group_b), order.index(row.group_a), row.p_adjusted) for row in tests.itertuples()]
    for level, (left, right, p) in enumerate(sorted(spans, key=lambda span: span[1] - span[0])):
        y = top + step * (level + 0.7)
        axes.plot([left, left, right, right], [y - step / 6, y, y, y - step / 6], color="black", linewidth=0.6)
        axes.text((left + right) / 2, y + step / 20, f"p = {p_text(p)}", ha="center", va="bottom", fontsize=7)


def group_figure(source: pd.DataFrame, tests: pd.DataFrame, *, order: Sequence[str], label: str) -> Figure:
    """`source` has panel, unit, animal, group, batch and value; `tests` has panel and the columns of stats.csv.

    All panels share one scale. With more than three groups, only comparisons with the first are drawn.
    """
    panels = list(dict.fromkeys(source["panel"]))
    tests = tests[tests["p_adjusted"].notna() & tests["group_b"].isin(order if len(order) < 4 else order[:1])]
    batches = sorted(set(source["batch"]))
    shapes = {batch: _SHAPES[index % len(_SHAPES)] for index, batch in enumerate(batches)}
    names = [textwrap.fill(group, 11) for group in order]
    wide: float = _AXIS_MM + _GROUP_MM * max(len(order), 2)
    across = max(1, min(len(panels), int((_PAGE_MM + 30) // wide)))
    wide = min(wide, _PAGE_MM / across) if across > 1 else wide
    below = _LINE_MM * (max(name.count("\n") for name in names) + 4)
    tall = _TITLE_MM + _PLOT_MM + below
    key_columns = max(1, int(wide * across // 25))
    key_mm = 1 + 4.5 * math.ceil(len(batches) / key_columns) if len(batches) > 1 else 0
    lines = [line for part in re.split(r" (?=\()", label) for line in textwrap.wrap(part, 32)]
    margin = _LINE_MM * (len(lines) - 1)
    width, height = margin + wide * across + 3, tall * math.ceil(len(panels) / across) + key_mm
    bottom, top = min(source["value"].min(), 0), max(source["value"].max(), 0)
    step = 0.11 * (top - bottom or 1)
    levels = max(tests["panel"].value_counts(), default=0)
    with new_figure(width, height, layout=None) as figure:
        for index, panel in enumerate(panels):
            row, column = divmod(index, across)
            left, base = margin + column * wide + _AXIS_MM, height - (row + 1) * tall + below
            axes = figure.add_axes((left / width, base / height, (wide - _AXIS_MM) / width, _PLOT_MM / height))
            own = source[source["panel"] == panel]
            counts = [
                _draw_group(axes, at, own[own["group"] == group], tint=colour(at), shapes=shapes)
                for at, group in enumerate(order)
            ]
            _draw_brackets(axes, tests[tests["panel"] == panel], order, top=top, step=step)
            axes.set_xticks(range(len(order)), [f"{n}\n{c}" for n, c in zip(names, counts, strict=True)])
            axes.set(xlim=(-0.6, len(order) - 0.4), ylim=(bottom, top + step * (levels + 0.6)))
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axes.set_title(textwrap.fill(panel, int(wide / 2.2)), y=1.0, fontweight="bold")
            if not column:
                axes.set_ylabel("\n".join(lines))
        if key_mm:
            handles = [Line2D([], [], marker=shapes[batch], color=GREY, linewidth=0, markersize=4) for batch in batches]
            words = [batch if batch.casefold().startswith("batch") else f"Batch {batch}" for batch in batches]
            figure.legend(handles, words, loc="lower center", ncols=key_columns, handletextpad=0, borderaxespad=0)
    return figure
