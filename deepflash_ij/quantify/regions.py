"""Named regions from a ROI set: which ROI outlines which region, and what is left out."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import plain_name
from deepflash_ij.core.rois import Roi, RoiSet

WHOLE, OUTLINED = "whole image", "outlined area"
_NEVER_NAMED = re.compile(r"(\d{4,}(-\d+)+|(cell|roi)-\d{4,})(-\d+)?|roi", re.IGNORECASE)  # by ImageJ, or by us
_LEFT_OUT = re.compile(r"(exclud|ignore|hole)", re.IGNORECASE)
_COPY = re.compile(r"-\d+$")  # what the ROI Manager adds to the second ROI of one name


def painted(rois: Iterable[Roi], shape: tuple[int, int]) -> np.ndarray:
    """The pixels inside any of these clipped ROIs."""
    mask = np.zeros(shape, bool)
    for roi in rois:
        mask[roi.box] |= roi.mask
    return mask


def parted(rois: RoiSet) -> tuple[list[Roi], list[Roi]]:
    """The outlines, and the ROIs whose name begins with 'exclude', 'ignore' or 'hole'."""
    return [r for r in rois if not _LEFT_OUT.match(r.name)], [r for r in rois if _LEFT_OUT.match(r.name)]


def named_outlines(
    outlines: Sequence[Roi], *, stated: str, known: Collection[str], origin: object
) -> dict[str, list[Roi]]:
    """Each region's ROIs. `stated` is the sample sheet's region for this image, and `known` are the study's."""
    spelling = {plain_name(roi.name): roi.name for roi in reversed(outlines)} | {plain_name(n): n for n in known}
    named: dict[str, list[Roi]] = {}
    unnamed = [roi for roi in outlines if _NEVER_NAMED.fullmatch(roi.name)]
    for roi in (roi for roi in outlines if not _NEVER_NAMED.fullmatch(roi.name)):
        own, original = spelling[plain_name(roi.name)], spelling.get(plain_name(_COPY.sub("", roi.name)))
        named.setdefault(own if own in known else original or own, []).append(roi)
    if not outlines:
        raise InputError(f"{origin}: it outlines no region. Add the outline, or exclude the image in the sample sheet.")
    if stated and stated not in named and (others := [name for name in named if name in known]):
        raise InputError(f"{origin}: it outlines {listing(others)}, and the sample sheet says {stated}. Correct one.")
    if stated:
        return {stated: named.get(stated, list(outlines))}
    if named and unnamed:
        raise InputError(
            f"{origin}: beside {listing(list(named))} it has ROIs without a region's name "
            f"({listing([roi.name for roi in unnamed], 3)}). Rename them in the ROI Manager."
        )
    return named or {next(iter(known)) if len(known) == 1 else OUTLINED: unnamed}


def by_majority(coders: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """For each region, the pixels that at least half of the coders gave to it."""
    if len(coders) == 1:
        return dict(coders[0])
    names = dict.fromkeys(name for regions in coders for name in regions)
    votes = {name: np.sum([own[name] for own in coders if name in own], axis=0, dtype=np.uint16) for name in names}
    return {name: np.asarray(2 * count >= len(coders)) for name, count in votes.items()}
