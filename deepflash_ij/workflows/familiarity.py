"""Count an image at the size of its cells, and notice when it is unlike those that a model learnt from.

Cheap traits are compared with their range over the training images. Where they hint at inverted
contrast, the network is tried that way, and the doubt stands only if it then is sure of far more.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.model import SegmenterCard
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.pixels.layers import VOTES
from deepflash_ij.pixels.traits import Blobs, blobs, fibre_share, saturated_pixels, sure_share
from deepflash_ij.workflows.segmenter import Maps, Segmenter
from deepflash_ij.workflows.sizing import WIDTH, cell_width, is_plain, probe, size_ratio

_FEWEST_PIXELS_FOR_TEXTURE = 300**2
_SURER_IF_INVERTED = 5  # holes in the tissue pass for a few inverted cells


@dataclass(frozen=True, eq=False)
class Look:
    """An image at one scale."""

    maps: Maps
    rois: RoiSet
    blobs: Blobs
    traits: dict[str, float]

    def exceeds(self, card: SegmenterCard, trait: str, factor: float, least: float) -> bool:
        return trait in card.typical and self.traits.get(trait, 0) > max(factor * card.typical[trait][1], least)

    def is_odd(self, card: SegmenterCard) -> bool:
        chance = 1 / math.sqrt(len(self.rois) + 1)  # of a small count, in the share of doubtful cells
        fewest, most = card.typical.get("fibres", (0, 1))
        return (
            self.exceeds(card, "stray_signal", 1.5, 1e-3)
            or self.traits.get("doubtful_cells", 0) > card.typical.get("doubtful_cells", (0, 1))[1] + chance
            or not fewest - 0.1 <= self.traits.get("fibres", most) <= most + 0.05
        )


def _look(segmenter: Segmenter, plane: np.ndarray, maps: Maps) -> Look:
    rois, found = segmenter.rois(maps), blobs(maps.prepared.inputs[..., 0], maps.layers[VOTES])
    traits = {"stray_signal": found.stray}
    if maps.layers[VOTES].size >= _FEWEST_PIXELS_FOR_TEXTURE and found.bright > 1e-3:
        traits["fibres"] = fibre_share(maps.prepared.inputs[..., 0])
    if (width := cell_width(segmenter, maps, rois)) is not None:
        traits[WIDTH] = width
        traits["doubtful_cells"] = sum(roi.doubtful for roi in rois) / len(rois)
        traits["saturation"] = saturated_pixels(plane) / sum(roi.area_px for roi in rois)
    return Look(maps, rois, found, traits)


def acquainted(segmenter: Segmenter, seen: Iterable[tuple[np.ndarray, Maps]]) -> SegmenterCard:
    """The card with what is typical of these images, each given as its first input channel and its maps."""
    values: dict[str, list[float]] = {}
    for plane, maps in seen:
        for name, value in _look(segmenter, plane, maps).traits.items():
            values.setdefault(name, []).append(round(float(value), 5))
    typical = {name: (min(each), max(each)) for name, each in values.items()}
    width = round(float(np.median(values[WIDTH])), 2) if WIDTH in values else None
    return segmenter.card.model_copy(update={"typical": typical, "bright_width_px": width})


def examine(
    segmenter: Segmenter, image: Image, channels: Sequence[int], planes: np.ndarray, *, flips: bool
) -> tuple[Look, dict[str, str]]:
    """The cells in `planes`, which are these `channels`, and a name and a sentence for each reason to distrust them.

    Cells of another size than the model's are counted at their own, if the network is then surer of them. If the
    size may be for want of a pixel size, it is an error.
    """
    card, found = segmenter.card, {}

    def look_at(magnification: float) -> Look:
        maps = segmenter.maps_at(planes, magnification, aspect=image.pixel_aspect, care="flips" if flips else "shifts")
        return _look(segmenter, planes[0], maps)

    look = look_at(card.magnification(image.pixel_size_um))
    if (expected := image.channels_named(card.channels[0])) and channels[0] not in expected:
        counted = image.channel_label(channels[0])
        return look, {"wrong_channel": f"The model is for {card.channels[0]}, and channel {counted} was counted."}
    darker = look.blobs.dark > max(1.5 * look.blobs.bright, 1e-3)
    if darker and probe(segmenter, planes, look.maps, invert=True)[1] > _SURER_IF_INVERTED:
        return look, {"inverted": "The cells seem darker than their background. Invert the image (Edit > Invert)."}
    calibrated = bool(image.pixel_size_um and card.pixel_size_um)
    # Of cells that are far too small, a few clumps are found, which have the usual width but are doubtful.
    odd = look.is_odd(card) or (not calibrated and look.traits.get("doubtful_cells", 0) > 0.5)
    ratio = size_ratio(segmenter, planes, look.maps, look.traits.get(WIDTH), odd=odd, calibrated=calibrated)
    guessed = card.pixel_size_um and not image.pixel_size_um
    if ratio == 1 and guessed and len(look.rois) and not is_plain(card, look.traits.get(WIDTH)):
        found["no_pixel_size"] = (
            f"The model's pixel size of {card.pixel_size_um:.3g} µm was assumed, and the cells do not bear it out. "
            "Give the pixel size with --pixel-size."
        )
    if ratio != 1:
        seems = f"cells seem about {max(ratio, 1 / ratio):.1f} times {'wider' if ratio > 1 else 'narrower'}"
        if guessed:
            raise InputError(
                f"{image.name}: it has no pixel size, and its {seems} than the model's. "
                "Give the pixel size in µm with --pixel-size."
            )
        given, rescaled = look, look_at(look.maps.magnification * ratio)
        look = max(given, rescaled, key=lambda each: sure_share(each.maps.layers[VOTES]))
        found["cell_size"] = (
            f"The {seems} than the model's{'' if look is given else ', and were counted at their own size'}. "
            "Check the channel and the pixel size, or train on images like this one."
        )
    if look.exceeds(card, "saturation", 2, 0.25):
        found["saturated"] = "Much of the signal is saturated, so outlines and intensities are unreliable."
    if look.is_odd(card):
        found["unfamiliar"] = (
            "The signal is unlike that of the model's training images. Check the channel, and look for dirt or folds."
        )
    return look, found
