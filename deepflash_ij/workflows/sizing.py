"""Measure how wide an image's cells are, and so notice when they are not of the size that a model learnt."""

import math

import numpy as np

from deepflash_ij.core.model import SegmenterCard
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.pixels.layers import VOTES
from deepflash_ij.pixels.traits import bright_width, sure_share
from deepflash_ij.workflows.segmenter import Maps, Segmenter

FEWEST_CELLS = 5  # fewer say nothing about an image
OTHER_SIZE = 1.3  # regions of one brain lie within 1.25 of their median
WIDTH = "bright_width_px"
_PLAIN_SIZE = 1.15
_BEYOND_RANGE = 1.05
_MEASURED_CELLS = 200
_ZOOMS = (2.0, 3.5, 0.55, 0.33)
_FAR_SURER = 1.5
_PROBE_SIDE = 512  # working pixels


def cell_width(segmenter: Segmenter, maps: Maps, rois: RoiSet) -> float | None:
    """Of the larger and surer half of the cells, in the model's pixels. The rest may be specks or pieces."""
    if len(rois) < FEWEST_CELLS:
        return None
    ranked = sorted(rois, key=lambda roi: -roi.area_px * (roi.confidence or 0))[: max(FEWEST_CELLS, len(rois) // 2)]
    chosen = ranked[:: math.ceil(len(ranked) / _MEASURED_CELLS)]
    grid = maps.prepared.grid
    centres = np.array([(roi.top + roi.mask.shape[0] / 2, roi.left + roi.mask.shape[1] / 2) for roi in chosen])
    places = (centres - (grid.top, grid.left)) / (grid.step_y, grid.step_x)
    return bright_width(maps.prepared.inputs[..., 0], places) * segmenter.card.step


def probe(
    segmenter: Segmenter, planes: np.ndarray, maps: Maps, *, zoom: float = 1, invert: bool = False
) -> tuple[Maps, float]:
    """The middle of the image seen another way, and how many times more of it the network is then sure of."""
    card, grid = segmenter.card, maps.prepared.grid
    reach = _PROBE_SIDE * card.step * maps.magnification * zoom / 2
    half_y, half_x = min(reach / grid.height, 0.5), min(reach / grid.width, 0.5)

    def middle(array: np.ndarray) -> np.ndarray:
        height, width = array.shape[1:]
        return array[
            :,
            int((0.5 - half_y) * height) : math.ceil((0.5 + half_y) * height),
            int((0.5 - half_x) * width) : math.ceil((0.5 + half_x) * width),
        ]

    crop = middle(planes[:, grid.top : grid.top + grid.height, grid.left : grid.left + grid.width])
    other = segmenter.maps_at(
        -crop.astype(np.float32) if invert else crop, maps.magnification * zoom, aspect=maps.aspect, care="glance"
    )
    sure = sure_share(other.layers[VOTES])
    enough = sure * other.layers[VOTES].size > 0.3 * FEWEST_CELLS * (card.cell_diameter_px / card.step) ** 2
    return other, enough * sure / (sure_share(middle(maps.layers)[VOTES]) + 1e-6)


def _usual_width(card: SegmenterCard) -> float:
    return card.bright_width_px or card.cell_diameter_px


def is_plain(card: SegmenterCard, width: float | None) -> bool:
    """Whether `cell_width` bears out the scale that was assumed."""
    return width is not None and 1 / _PLAIN_SIZE < width / _usual_width(card) < _PLAIN_SIZE


def size_ratio(
    segmenter: Segmenter, planes: np.ndarray, maps: Maps, width: float | None, *, odd: bool, calibrated: bool
) -> float:
    """How many times wider than the model's the cells are, or 1 if they are near enough. `width` is `cell_width`'s.

    That holds only while the network still finds cells. So where the width is unusual, or the image is `odd`,
    it is taken at the zoom at which the network is surest. Without a pixel size, less is enough for that.
    """
    usual = _usual_width(segmenter.card)
    low, high = segmenter.card.typical.get(WIDTH, (usual, usual))

    def unusual(width: float) -> bool:
        return (
            not min(low / _BEYOND_RANGE, usual / OTHER_SIZE) <= width <= max(high * _BEYOND_RANGE, usual * OTHER_SIZE)
        )

    plain = is_plain(segmenter.card, width)
    if odd or (width and unusual(width)) or not (calibrated or plain):
        views = {zoom: probe(segmenter, planes, maps, zoom=zoom) for zoom in _ZOOMS}
        if surer := {zoom: view for zoom, (view, times) in views.items() if times > _FAR_SURER}:
            zoom = max(surer, key=lambda zoom: sure_share(surer[zoom].layers[VOTES]))
            width = zoom * (cell_width(segmenter, surer[zoom], segmenter.rois(surer[zoom])) or usual)
    if width and not plain and (width > high * _BEYOND_RANGE or (width < low / _BEYOND_RANGE and not calibrated)):
        # Cells of another size are found in pieces or as clumps, and so seem nearer to the model's than they are.
        view = probe(segmenter, planes, maps, zoom=width / usual)[0]
        width *= (cell_width(segmenter, view, segmenter.rois(view)) or usual) / usual
    return float(f"{width / usual:.2g}") if width and unusual(width) else 1
