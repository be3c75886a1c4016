"""Notice images that are unlike those a model learnt from."""

from collections.abc import Sequence

from deepflash_ij.core.image import Image
from deepflash_ij.workflows.segmenter import Maps, Segmenter


def typical_traits(segmenter: Segmenter, images: Sequence[Image]) -> dict[str, tuple[float, float]]:
    return {}


def flags(segmenter, image, channels, maps: Maps, rois) -> dict[str, str]:
    return {}
