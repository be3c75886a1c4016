"""ImageJ's threshold and Particle Analyzer."""

import math
import threading
from collections.abc import Sequence
from itertools import compress
from typing import Any

import jpype
import numpy as np

from deepflash_ij.core.errors import InputError, SetupError
from deepflash_ij.core.limits import ROIS_PER_SET
from deepflash_ij.core.model import Decision
from deepflash_ij.core.rois import DOUBTFUL_BELOW, RoiSet
from deepflash_ij.fiji.jvm import java
from deepflash_ij.fiji.rois import CONFIDENCE, cell_name, encode, processor, rasterise
from deepflash_ij.pixels.candidates import Atlas

_analyzer_in_use = threading.Lock()  # it has static fields


def _analyze(plane: np.ndarray, lowest: float, areas_px: tuple[float, float], *, fill_holes: bool) -> Sequence[Any]:
    analyzer_class = java("ij.plugin.filter.ParticleAnalyzer")
    pixels = processor(plane)
    highest = float(plane.max())
    if highest < lowest:
        return []
    pixels.setThreshold(float(lowest), highest, pixels.NO_LUT_UPDATE)
    image = java("ij.ImagePlus")("particles", pixels)
    holes = analyzer_class.INCLUDE_HOLES if fill_holes else analyzer_class.COMPOSITE_ROIS
    area = java("ij.measure.Measurements").AREA
    with _analyzer_in_use:
        table = java("ij.measure.ResultsTable")()
        analyzer = analyzer_class(analyzer_class.SHOW_OVERLAY_OUTLINES | holes, area, table, *map(float, areas_px))
        analyzer.setHideOutputImage(True)
        if not analyzer.analyze(image, pixels):
            raise SetupError("ImageJ's Particle Analyzer stopped. Set 'Redirect to' in Set Measurements to None.")
    overlay = image.getOverlay()
    return [] if overlay is None else list(overlay.toArray())


def particles(plane: np.ndarray, *, lowest: float, min_area_px: float, max_area_px: float = math.inf) -> RoiSet:
    """The particles among the pixels of at least `lowest`. Holes stay holes."""
    found = _analyze(plane, lowest, (min_area_px, max_area_px), fill_holes=False)
    if len(found) > ROIS_PER_SET:
        raise InputError(f"{len(found):,} particles is past the limit of {ROIS_PER_SET:,}. Raise --min-area.")
    rois = []
    for number, roi in enumerate(found, 1):
        roi.setName(name := cell_name(number))
        roi.setPosition(0)
        roi.setStrokeColor(None)
        rois.append(rasterise(roi, name, encode(roi), traced=True))
    return RoiSet(tuple(rois))


def cells(atlases: Sequence[Atlas], decision: Decision, *, area_scale: float = 1) -> RoiSet:
    """Threshold the candidates' probabilities, and move each particle that counts to its place in the image."""
    areas_px = decision.min_area_px * area_scale, decision.max_area_px * area_scale
    placed = []
    for atlas in atlases:
        for roi in _analyze(atlas.probabilities, atlas.threshold, areas_px, fill_holes=True):
            bounds = roi.getBounds()
            top, left, confidence = atlas.locate(bounds.y, bounds.x)
            roi.setLocation(jpype.JInt(left), jpype.JInt(top))
            placed.append((top, left, confidence, roi))
    placed.sort(key=lambda cell: cell[:3])
    counted = decision.counted(np.array([confidence for _, _, confidence, _ in placed]))
    colour = java("java.awt.Color")
    sure, doubtful = colour.YELLOW, colour.MAGENTA
    rois = []
    for number, (_, _, confidence, roi) in enumerate(compress(placed, counted), 1):
        roi.setName(name := cell_name(number))
        roi.setPosition(0)
        roi.setProperty(CONFIDENCE, str(confidence))
        roi.setStrokeColor(doubtful if confidence < DOUBTFUL_BELOW else sure)
        rois.append(rasterise(roi, name, encode(roi), confidence=confidence))
    return RoiSet(tuple(rois))
