"""Representative fields: one display range and one scale for all, with outlines and a scale bar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from deepflash_ij.pixels.resample import resize
from deepflash_ij.report.figures import new_figure

_MOST_PIXELS = 640  # along a panel's longer side: 300 dpi in print


@dataclass(frozen=True, eq=False)
class Field:
    """A reduced plane, and outlines in µm, or in pixels if it is not calibrated."""

    title: str
    plane: np.ndarray
    width: float
    height: float
    cells: list[np.ndarray]
    region: list[np.ndarray]


def _contours(mask: np.ndarray, offset: tuple[int, int], scale: tuple[float, float]) -> list[np.ndarray]:
    found = cv2.findContours(np.array(mask, np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]
    return [(cv2.approxPolyDP(contour, 0.6, True)[:, 0] + 0.5) * scale for contour in found]


def make_field(title: str, plane: np.ndarray, rois: Any, region: np.ndarray, *, scale: tuple[float, float]) -> Field:
    """`scale` is a pixel's width and height."""
    (height, width), shrink = plane.shape, min(1, _MOST_PIXELS / max(plane.shape))
    small = resize(plane.astype(np.float32), max(1, round(height * shrink)), max(1, round(width * shrink)))
    cells = [contour for roi in rois for contour in _contours(roi.mask, (roi.left, roi.top), scale)]
    border = [] if region.all() else _contours(region, (0, 0), scale)
    return Field(title, small, width * scale[0], height * scale[1], cells, border)


def display_range(fields: Sequence[Field]) -> tuple[float, float]:
    low, high = np.percentile(np.concatenate([field.plane[::2, ::2].ravel() for field in fields]), [0.5, 99.98])
    low, high = (round(low), round(high)) if high - low > 20 else (low, high)
    return float(low), float(high if high > low else low + 1)


def draw_field(axes: Any, field: Field, *, shown: tuple[float, float], span: tuple[float, float], unit: str) -> None:
    """`span` is the panel's width and height, in `unit`."""
    grey = np.clip((field.plane - shown[0]) * (255 / (shown[1] - shown[0])), 0, 255).astype(np.uint8)
    axes.imshow(np.dstack([grey] * 3), extent=(0, field.width, field.height, 0), interpolation="none")
    axes.add_collection(PolyCollection(field.cells, facecolors="none", edgecolors="#f0e442", linewidths=0.35))
    axes.add_collection(PolyCollection(field.region, facecolors="none", edgecolors="#56b4e9", linewidths=0.6))
    power = 10 ** math.floor(math.log10(span[0] / 4))
    length = max(power * step for step in (1, 2, 5) if power * step <= span[0] / 4)
    right, level = field.width - 0.04 * span[0], field.height - 0.04 * span[1]
    axes.plot([right - length, right], [level, level], color="white", linewidth=2, solid_capstyle="butt")
    axes.text(right, level - 0.02 * span[1], f"{length:g} {unit}", color="white", ha="right", va="bottom", fontsize=7)
    axes.set(xlim=(0, span[0]), ylim=(span[1], 0))
    axes.set_title(field.title, y=1, pad=3)
    axes.set_axis_off()


def field_figure(rows: Sequence[Sequence[Field | None]], *, unit: str) -> Figure:
    fields = [field for row in rows for field in row if field]
    shown, span = display_range(fields), (max(f.width for f in fields), max(f.height for f in fields))
    wide = min(58, 181 / len(rows[0]) - 2, 90 * span[0] / span[1])
    tall = wide * span[1] / span[0]
    width, height = max((wide + 2) * len(rows[0]), 60), (tall + 6) * len(rows) + 6
    with new_figure(width, height, layout=None) as figure:
        for down, row in enumerate(rows, 1):
            for across, field in enumerate(row):
                if field:
                    box = (1 + across * (wide + 2)) / width, 1 - down * (tall + 6) / height, wide / width, tall / height
                    draw_field(figure.add_axes(box), field, shown=shown, span=span, unit=unit)
        figure.text(1 / width, 2 / height, "Display range {:.5g} to {:.5g}, linear".format(*shown), fontsize=7)
    return figure
