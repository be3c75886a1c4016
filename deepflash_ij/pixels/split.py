"""Part clumps of round objects in a label image."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import morphology, segmentation

EIGHT = np.ones((3, 3), bool)


def _framed(plane: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)


def depth(mask: np.ndarray) -> np.ndarray:
    """Each pixel's Euclidean distance to the nearest one outside `mask`, whose frame counts as outside."""
    padded = _framed(mask.astype(np.uint8))
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def clump_parts(mask: np.ndarray) -> np.ndarray:
    """Number the parts of one object by a watershed on its depth.

    A part is a summit that stands at least one pixel above the saddle to its neighbour.
    """
    distance = _framed(depth(mask)).astype(np.float64)
    inside = distance > 0
    summits = (distance == cv2.dilate(distance, EIGHT.astype(np.uint8))) & inside
    if cv2.connectedComponents(summits.astype(np.uint8))[0] > 2:
        flattened = morphology.reconstruction(distance - 1, distance)
        seeds, count = ndimage.label(morphology.local_maxima(flattened) & inside, EIGHT)
        if count > 1:
            return segmentation.watershed(-distance, seeds, mask=inside, connectivity=2)[1:-1, 1:-1]
    return mask.astype(np.int32)


def split_clumps(labels: np.ndarray) -> np.ndarray:
    """A copy of `labels` in which every clump's further parts have new numbers."""
    result = labels.astype(np.int32)
    last = int(labels.max(initial=0))
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            parts = clump_parts(labels[box] == label)
            further = parts > 1
            result[box][further] = parts[further] + last - 1
            last += max(int(parts.max()) - 1, 0)
    return result
