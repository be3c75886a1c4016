"""What the network learns from the experts' outlines."""

import numpy as np
from scipy import ndimage

from deepflash_ij.pixels.layers import ANNOTATED, CORE, OUTLINE, VOTES
from deepflash_ij.pixels.split import EIGHT, depth


def make_target(votes: np.ndarray, cells: np.ndarray, annotated: np.ndarray | None = None) -> np.ndarray:
    """The layers (Y, X, 4) as uint8, from vote shares in [0, 1] and the consensus's label image."""
    target = np.zeros((*votes.shape, 4), np.uint8)
    target[..., VOTES] = np.rint(votes * 255)
    target[..., ANNOTATED] = 255 if annotated is None else annotated * np.uint8(255)
    objects = cells.astype(np.int32)
    last = int(objects.max(initial=0))
    marked = ndimage.label(votes > 0, EIGHT)[0]
    for label, box in enumerate(ndimage.find_objects(marked), 1):
        inside = marked[box] == label
        if not cells[box][inside].any():
            last += 1
            objects[box][inside & (votes[box] == votes[box][inside].max())] = last
    target[..., OUTLINE] = (objects > 0) * np.uint8(255)
    for label, box in enumerate(ndimage.find_objects(objects), 1):
        if box is not None:
            inside = objects[box] == label
            distance = depth(inside)[inside]
            target[box][..., CORE][inside] = np.rint(255 * distance / distance.max())
    return target
