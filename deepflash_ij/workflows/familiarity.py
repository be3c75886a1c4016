"""Notice images that are unlike those a model learnt from.

Cheap traits are compared with their range over the training images. Where they hint at inverted
contrast or at another scale, the network is tried that way, and the doubt stands only if it then
is sure of far more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.model import diameter
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.pixels.layers import VOTES
from deepflash_ij.pixels.traits import Blobs, blobs, fibre_share, saturated_pixels, sure_share
from deepflash_ij.workflows.segmenter import Maps, Segmenter

_FEWEST_CELLS = 5  # fewer say nothing about an image
_FEWEST_PIXELS_FOR_TEXTURE = 300**2
_FAR_MORE = 2.5
_FAR_MORE_IF_INVERTED = 5  # holes in the tissue pass for a few inverted cells
_OTHER_SCALES = (2.0, 4.0, 0.5, 0.33)
_PROBE_SIDE = 512  # working pixels
_FAR_IF_UNCALIBRATED = 1.45
_FAR_IF_CALIBRATED = 1.35  # beyond the training images' range


@dataclass(frozen=True)
class _Look:
    blobs: Blobs
    traits: dict[str, float]


def _look(plane: np.ndarray, maps: Maps, rois: RoiSet) -> _Look:
    found = blobs(maps.prepared.inputs[..., 0], maps.layers[VOTES])
    traits = {"stray_signal": found.stray}
    if maps.layers[VOTES].size >= _FEWEST_PIXELS_FOR_TEXTURE and found.bright > 1e-3:
        traits["fibres"] = fibre_share(maps.prepared.inputs[..., 0])
    if len(rois) >= _FEWEST_CELLS:
        areas = sorted(roi.area_px for roi in rois)
        traits["cell_diameter_px"] = diameter(areas[len(areas) // 2] * maps.aspect) / maps.magnification
        traits["doubtful_cells"] = sum(roi.doubtful for roi in rois) / len(rois)
        traits["saturation"] = saturated_pixels(plane) / sum(areas)
    return _Look(found, traits)


def typical_traits(segmenter: Segmenter, images: Sequence[Image]) -> dict[str, tuple[float, float]]:
    """Each trait's range, for images that hold just the model's channels."""
    values: dict[str, list[float]] = {}
    for image in images[:: math.ceil(len(images) / 48)]:
        maps = segmenter.maps(image, image.planes)
        for name, value in _look(image.planes[0], maps, segmenter.rois(maps)).traits.items():
            values.setdefault(name, []).append(round(float(value), 5))
    return {name: (min(each), max(each)) for name, each in values.items()}


def _does_far_better(
    segmenter: Segmenter, planes: np.ndarray, maps: Maps, *, zoom: float = 1, invert: bool = False
) -> float:
    """How sure the network is of the middle of the image seen another way, or 0 if that is not far surer."""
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
        -crop.astype(np.float32) if invert else crop, maps.magnification * zoom, aspect=maps.aspect
    )
    sure = sure_share(other.layers[VOTES])
    enough = sure * other.layers[VOTES].size > 0.3 * _FEWEST_CELLS * (card.cell_diameter_px / card.step) ** 2
    return (
        sure
        if enough and sure > (_FAR_MORE_IF_INVERTED if invert else _FAR_MORE) * sure_share(middle(maps.layers)[VOTES])
        else 0.0
    )


def _size_ratio(segmenter: Segmenter, image: Image, planes: np.ndarray, maps: Maps, look: _Look, *, odd: bool) -> float:
    """How many times wider than the model's the cells seem, or 1 if they are near enough."""
    card = segmenter.card
    calibrated = bool(image.pixel_size_um and card.pixel_size_um)
    usual = card.cell_diameter_px
    low, high = card.typical.get("cell_diameter_px", (usual, usual)) if calibrated else (usual, usual)
    slack = _FAR_IF_CALIBRATED if calibrated else _FAR_IF_UNCALIBRATED
    width = look.traits.get("cell_diameter_px", usual)
    if not low / slack <= width <= high * slack:
        return width / usual
    if odd or not calibrated:
        sureness, zoom = max((_does_far_better(segmenter, planes, maps, zoom=zoom), zoom) for zoom in _OTHER_SCALES)
        return zoom if sureness else 1
    return 1


def flags(segmenter: Segmenter, image: Image, channels: Sequence[int], maps: Maps, rois: RoiSet) -> dict[str, str]:
    """A name and a sentence for each reason to distrust the count. Cells of unknown and wrong size are an error."""
    card = segmenter.card
    if (expected := image.channels_named(card.channels[0])) and channels[0] not in expected:
        counted = image.channel_label(channels[0])
        return {"wrong_channel": f"The model is for {card.channels[0]}, and channel {counted} was counted."}
    planes = image.select(channels)
    look, found = _look(planes[0], maps, rois), {}

    def exceeds(trait: str, factor: float, least: float) -> bool:
        return trait in card.typical and look.traits.get(trait, 0) > max(factor * card.typical[trait][1], least)

    if look.blobs.dark > max(1.5 * look.blobs.bright, 1e-3) and _does_far_better(segmenter, planes, maps, invert=True):
        return {"inverted": "The cells seem darker than their background. Invert the image (Edit > Invert)."}
    if exceeds("saturation", 2, 0.25):
        found["saturated"] = "Much of the signal is saturated, so outlines and intensities are unreliable."
    # A small count leaves room for chance in the share of doubtful cells.
    unsure = look.traits.get("doubtful_cells", 0) > card.typical.get("doubtful_cells", (0, 1))[1] + 1 / math.sqrt(
        len(rois) + 1
    )
    odd = exceeds("stray_signal", 1.5, 1e-3) or unsure
    fewest, most = card.typical.get("fibres", (0, 1))
    odd = odd or not fewest - 0.1 <= look.traits.get("fibres", most) <= most + 0.05
    ratio = _size_ratio(segmenter, image, planes, maps, look, odd=odd)
    seems = (
        f"cells seem about {max(ratio, 1 / ratio):.1f} times {'wider' if ratio > 1 else 'narrower'} than the model's"
    )
    if ratio != 1 and card.pixel_size_um and not image.pixel_size_um:
        raise InputError(
            f"{image.name}: it has no pixel size, and its {seems}. Give the pixel size in µm with --pixel-size."
        )
    if ratio != 1:
        found["cell_size"] = f"The {seems}. Check the channel and the pixel size, or train on images like this one."
    elif odd:
        found["unfamiliar"] = (
            "The signal is unlike that of the model's training images. Check the channel, and look for dirt or folds."
        )
    return found
