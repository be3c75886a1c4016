"""The erosion-dilation splitting of Yamashiro et al. (2021)."""

import cv2
import numpy as np
from skimage.segmentation import watershed

from deepflash_ij.pixels.split import depth


def eroded_parts(mask: np.ndarray, most_px: int) -> np.ndarray:
    """Number the parts of one object, which together hold all of its pixels.

    It is eroded by the number of pixels, up to `most_px`, that leaves the most pieces, and these are dilated
    back. A piece counts only if it would outlast one more erosion, so that a ragged outline parts nothing.
    """
    distance = depth(mask)
    seeds, most = None, 1
    for erosion in range(1, min(most_px, int(distance.max())) + 1):
        count, pieces = cv2.connectedComponents((distance > erosion).view(np.uint8), connectivity=8)
        if count - 1 > most and len(lasting := np.unique(pieces[distance > erosion + 1])) > most:
            most = len(lasting)
            seeds = np.where(np.isin(pieces, lasting), np.searchsorted(lasting, pieces) + 1, 0)
    if seeds is None:
        return mask.astype(np.int32)
    return np.where(mask, np.maximum(watershed(-distance, seeds, mask=mask, connectivity=2), 1), 0)
