"""Pictures of where two coders differ."""

import base64
import io
from math import ceil
from typing import Any

import numpy as np
import PIL.Image

from deepflash_ij.agreement.objects import Objects
from deepflash_ij.agreement.panel import CONSENSUS, Panel, Row
from deepflash_ij.report.thumbnails import display, jpeg_uri

# Neither, only the first, only the second, both.
ERROR_COLOURS = ((0, 0, 0), (255, 0, 255), (0, 255, 255), (110, 110, 110))
OVERLAY_COLOURS = ((0, 0, 0), (0, 255, 0), (255, 0, 255), (255, 255, 255))
_LONGEST_SIDE_PX = 1400


def _mask(objects: Objects, stride: int) -> np.ndarray:
    y, x = (along // stride for along in np.unravel_index(objects.covered, objects.shape))
    mask = np.zeros([ceil(size / stride) for size in objects.shape], np.uint8)
    arm = max(2, max(mask.shape) // 150) if objects.markers else 0  # a marker becomes a cross
    for step in range(-arm, arm + 1):
        for thick in range(-(arm // 4), arm // 4 + 1):
            for dy, dx in ((step, thick), (thick, step)):
                mask[(y + dy).clip(0, mask.shape[0] - 1), (x + dx).clip(0, mask.shape[1] - 1)] = 1
    return mask


def difference_uri(a: Objects, b: Objects, colours: tuple[tuple[int, int, int], ...]) -> str:
    stride = ceil(max(a.shape) / _LONGEST_SIDE_PX)
    picture = PIL.Image.fromarray(_mask(a, stride) + 2 * _mask(b, stride))
    picture.putpalette([value for colour in colours for value in colour])
    picture.save(buffer := io.BytesIO(), "png", bits=2)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def clearest_plane(planes: np.ndarray, panel: Panel) -> np.ndarray:
    """The channel in which the coders' cells stand out most."""
    marked = np.concatenate([objects.covered for objects in panel.objects.values()])
    if not marked.size:
        return planes[0]
    return max(planes, key=lambda p: (p.ravel()[marked].mean() - p[::4, ::4].mean()) / (p[::4, ::4].std() or 1))


def plate(panel: Panel, plane: np.ndarray, pairs: list[Row]) -> dict[str, Any]:
    """One image, each coder's error map, and overlays of the two coders who agree most, and least."""
    objects = panel.objects | ({} if panel.consensus is None else {CONSENSUS: panel.consensus})

    def drawn(row: Row, colours: tuple[tuple[int, int, int], ...]) -> Row:
        return row | {"uri": difference_uri(objects[row["coder_a"]], objects[row["coder_b"]], colours)}

    lone = panel.voters if len(panel.voters) == 1 else []
    errors = [row for row in pairs if row["coder_b"] == CONSENSUS and row["coder_a"] not in lone]
    ranked = sorted((row for row in pairs if row["coder_b"] != CONSENSUS), key=lambda row: -row["f1"])
    return {
        "image": panel.image,
        "uri": jpeg_uri(display(plane)),
        "errors": [drawn(row, ERROR_COLOURS) for row in errors],
        "overlays": [drawn(row, OVERLAY_COLOURS) for row in ranked[:1] + ranked[1:][-1:]],
    }
