"""The cells on which at least half of the coders agree."""

from collections.abc import Sequence

import cv2
import numpy as np
from skimage.segmentation import watershed

from deepflash_ij.pixels.split import split_clumps

SCRAP = 0.2
"""Of the median cell's area: smaller pieces of a consensus are where outlines merely overlap."""
_SEAM = np.ones((5, 5), np.uint8)


def vote_share(coders: Sequence[np.ndarray]) -> np.ndarray:
    """The share of the coders' label images that mark each pixel."""
    votes = np.zeros(coders[0].shape, np.uint16)
    for labels in coders:
        votes += labels if labels.dtype == bool else labels > 0
    return votes / np.float32(len(coders))


def seams_in(labels: np.ndarray) -> np.ndarray:
    """The pixels within two of two different objects."""
    values = labels.astype(np.float32)
    highest = cv2.dilate(values, _SEAM)
    values[labels == 0] = np.inf
    return cv2.erode(values, _SEAM) < highest


def consensus_objects(
    mask: np.ndarray,
    coders: Sequence[np.ndarray],
    *,
    merged: Sequence[bool],
    split: bool,
    known_seams: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Number the objects of a consensus `mask`, keeping apart what the coders kept apart.

    `merged` says, for each coder, whether touching cells share one label, as they do in masks. If
    most do, and `split` is set, clumps are parted by their shape. `known_seams` are those of the coders
    who did not merge, if they are at hand.
    """
    if len(coders) == 1:
        labels = coders[0].astype(np.int32)
    else:
        count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)
        drawn = known_seams or [seams_in(coder) for coder, lumps in zip(coders, merged, strict=True) if not lumps]
        if drawn and (seams := mask & (vote_share(drawn) >= 0.5)).any():
            seeds = cv2.connectedComponents((mask & ~seams).view(np.uint8), connectivity=8)[1]
            seeds[np.bincount(seeds.ravel())[seeds] < 4] = 0
            parts = watershed(seams.view(np.uint8), seeds, mask=mask, connectivity=2)
            labels = np.where(parts > 0, parts + count, labels)
    return split_clumps(labels) if split and 2 * sum(merged) > len(merged) else labels


def at_least(labels: np.ndarray, min_area_px: float) -> np.ndarray:
    """The objects of at least this area, numbered from 1 without gaps."""
    keep = np.bincount(labels.ravel()) >= max(min_area_px, 1)
    keep[0] = False
    return (np.cumsum(keep, dtype=np.int32) * keep)[labels]
