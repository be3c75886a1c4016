"""ImageJ decodes, rasterises, traces and encodes every ROI."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import jpype
import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.limits import PLANE_PIXELS
from deepflash_ij.core.rois import Roi, RoiSet
from deepflash_ij.fiji.jvm import java

CONFIDENCE = "confidence"
_TRACED_TYPES = (4, 9)  # Roi.TRACED_ROI and Roi.COMPOSITE
_UNSAFE_IN_NAME = re.compile(r"[\x00-\x1f/\\:]|^\.(?=[._])")


def processor(plane: np.ndarray) -> Any:
    """An ImageProcessor with a copy of `plane`: 8-bit, 16-bit or else float."""
    height, width = plane.shape
    values = np.ascontiguousarray(plane).ravel()
    if plane.dtype in (bool, np.uint8):
        return java("ij.process.ByteProcessor")(width, height, jpype.JByte[:](values.view(np.int8)))
    if plane.dtype == np.uint16:
        return java("ij.process.ShortProcessor")(width, height, jpype.JShort[:](values.view(np.int16)), None)
    return java("ij.process.FloatProcessor")(width, height, jpype.JFloat[:](values.astype(np.float32, copy=False)))


def encode(roi: Any) -> bytes:
    return bytes(memoryview(java("ij.io.RoiEncoder").saveAsByteArray(roi)))


def to_java(encoded: bytes, name: str) -> Any:
    """ImageJ's object for an encoded ROI, or None for bytes that are no ROI."""
    decoder = java("ij.io.RoiDecoder")
    try:
        return decoder(jpype.JArray(jpype.JByte)(encoded), name).getRoi()
    except jpype.JException:
        return None


def rasterise(roi: Any, name: str, encoded: bytes, **fields: Any) -> Roi:
    bounds, filled = roi.getBounds(), roi.getMask()
    if filled is None:  # a plain rectangle
        mask = np.broadcast_to(True, (max(bounds.height, 0), max(bounds.width, 0)))
    else:
        mask = np.frombuffer(filled.getPixels(), np.uint8).reshape(-1, filled.getWidth() or 1) != 0
    return Roi(name, encoded, int(bounds.y), int(bounds.x), mask, float(roi.getLength()), **fields)


def _why_no_cell(roi: Any) -> str:
    if isinstance(roi, java("ij.gui.TextRoi")):
        return "text"
    if isinstance(roi, java("ij.gui.ImageRoi")):
        return "a picture"
    if isinstance(roi, java("ij.gui.PointRoi")):
        return "points"
    return "" if roi.isArea() else "a line"


def _markers(roi: Any) -> Iterator[tuple[float, float, int]]:
    polygon = roi.getFloatPolygon()
    for index in range(polygon.npoints):
        yield float(polygon.xpoints[index]), float(polygon.ypoints[index]), int(roi.getCounter(index)) + 1


def _confidence(roi: Any) -> float | None:
    text = str(roi.getProperty(CONFIDENCE))
    return float(text) if re.fullmatch(r"[01](\.\d+)?", text) else None


def decode(entries: Iterable[tuple[str, bytes]], *, origin: str) -> RoiSet:
    """The areas among encoded ROIs, under unique names. An entry without a name takes its ROI's own."""
    rois: list[Roi] = []
    skipped: list[str] = []
    points: list[tuple[float, float, int]] = []
    repeats: dict[str, int] = {}
    pixels = 0
    for number, (entry, encoded) in enumerate(entries, 1):
        roi = to_java(encoded, entry)
        if roi is None:
            raise InputError(
                f"{origin}: '{entry or number}' is no ImageJ ROI, or is cut short. Save it again from Fiji."
            )
        name = base = _UNSAFE_IN_NAME.sub("_", entry or str(roi.getName() or f"roi-{number:04d}"))
        if why := _why_no_cell(roi):
            skipped.append(f"{name} ({why})")
            points.extend(_markers(roi) if why == "points" else ())
            continue
        while name in repeats:
            repeats[base] += 1
            name = f"{base}-{repeats[base]}"
        repeats[name] = 0
        bounds = roi.getBounds()
        pixels += abs(bounds.width * bounds.height)
        if pixels > PLANE_PIXELS:
            raise InputError(f"{origin}: its ROIs span more than the limit of {PLANE_PIXELS:,} pixels. Split the set.")
        in_hyperstack = roi.hasHyperStackPosition()
        position = (roi.getCPosition(), roi.getZPosition(), roi.getTPosition()) if in_hyperstack else (0, 0, 0)
        decoded = rasterise(
            roi,
            name,
            encoded,
            traced=roi.getType() in _TRACED_TYPES,
            group=int(roi.getGroup()),
            position=tuple(map(int, position)),
            plane=0 if in_hyperstack else max(int(roi.getPosition()), 0),
            confidence=_confidence(roi),
        )
        if decoded.mask.any():
            rois.append(decoded)
        else:
            skipped.append(f"{name} (no pixels)")
    return RoiSet(tuple(rois), tuple(skipped), tuple(points))


def cell_name(number: int) -> str:
    return f"cell-{number:04d}"


def trace(labels: np.ndarray, *, merged: bool = False) -> RoiSet:
    """One ROI with exactly the pixels of each label. `merged` says that cells which touch share a label."""
    from scipy import ndimage

    rois: list[Roi] = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            mask = processor(labels[box] == label)
            mask.setThreshold(1.0, 1.0, mask.NO_LUT_UPDATE)
            roi = java("ij.plugin.filter.ThresholdToSelection")().convert(mask)
            roi.setLocation(jpype.JInt(box[1].start), jpype.JInt(box[0].start))
            roi.setName(name := cell_name(len(rois) + 1))
            rois.append(rasterise(roi, name, encode(roi), traced=merged))
    return RoiSet(tuple(rois))


def regroup(roi: Roi, *, group: int, colour: str) -> Roi:
    """The same shape in another ROI group, drawn in a colour such as '#e69f00'."""
    shape = to_java(roi.encoded, roi.name)
    shape.setGroup(group)
    shape.setStrokeColor(java("java.awt.Color").decode(colour))
    return replace(roi, encoded=encode(shape), group=group)
