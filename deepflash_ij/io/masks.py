"""Binary masks and label images as objects."""

import cv2
import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.limits import ROIS_PER_SET


def _values(mask: Image) -> np.ndarray:
    """One whole number per pixel, with 0 for the background."""
    planes = mask.planes
    if (planes.dtype.kind == "f" and np.any(planes % 1)) or planes.min() < 0:
        raise InputError(f"{mask.name}: it holds fractions or negative values, so it is no mask. Threshold it first.")
    if len(planes) == 1:
        return planes[0]
    if mask.stack_shape[0] > 1 or planes.dtype != np.uint8:
        raise InputError(f"{mask.name}: it has {len(planes)} channels, and a mask has one. Save the mask alone.")
    return np.tensordot(np.array([1, 1 << 8, 1 << 16], np.int32), planes, axes=1)


def mask_objects(mask: Image, *, sparse: bool) -> tuple[np.ndarray, bool]:
    """Number the 8-connected objects, and say whether the mask was binary and so merged those that touch.

    `sparse` objects, as cells are, cover less of the frame than the background does, which tells
    black on white from white on black. Regions may not, so for them 0 is always outside.
    """
    values = _values(mask)
    low, high = values.min(), values.max()
    is_high = values == high
    if np.all(is_high | (values == low)):
        inside = is_high & (high > 0)
        frame = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
        if sparse and inside.mean() > 0.5 and frame.mean() > 0.5:
            inside = ~inside
        count, labels = cv2.connectedComponents(inside.view(np.uint8), connectivity=8)
        count, binary = count - 1, True
    else:
        from skimage.measure import label

        background = high if sparse and is_high.mean() > 0.5 else 0
        both = (values[:, 1:] != background) & (values[:, :-1] != background)
        changes = np.count_nonzero(both & (values[:, 1:] != values[:, :-1]))
        labels, count = label(values.astype(np.int64), background=int(background), return_num=True, connectivity=2)
        specks = np.count_nonzero(np.bincount(labels.ravel()) < 3)
        if changes > 0.3 * np.count_nonzero(both) or specks > max(20, count / 2):
            raise InputError(
                f"{mask.name}: its values vary from pixel to pixel, so it is no mask or label image, and it has no "
                "overlay. Name the folder of ROI sets or masks, saved without smoothing or lossy compression."
            )
        binary = False
    if count > ROIS_PER_SET:
        raise InputError(f"{mask.name}: {count:,} objects is past the limit of {ROIS_PER_SET:,}. Split the image.")
    return labels, binary
