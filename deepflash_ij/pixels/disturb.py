"""Changes to training crops, in place, that the network must learn to see through."""

import cv2
import numpy as np

from deepflash_ij.pixels.layers import ANNOTATED, OUTLINE, VOTES
from deepflash_ij.pixels.resample import SOFT_POINT

CROP = 48
TWINS = 3


def _glaring_debris(rng: np.random.Generator) -> np.ndarray:
    """Evenly bright, and far longer or far wider than a nucleus."""
    debris, thin = np.zeros((CROP, CROP), np.float32), rng.random() < 0.6
    sides = (rng.uniform(20, 80), rng.uniform(0.5, 4)) if thin else rng.uniform(12, 30, 2).tolist()
    box = cv2.RotatedRect(rng.uniform(0, CROP, 2).tolist(), sides, rng.uniform(0, 180))
    if thin or rng.random() < 0.5:
        cv2.fillConvexPoly(debris, np.rint(box.points()).astype(np.int32), (1,))
    else:
        cv2.ellipse(debris, box, (1,), cv2.FILLED)
    return debris * np.float32(10 ** rng.uniform(1.3, 3))


def add_artefact(crop: np.ndarray, target: np.ndarray, rng: np.random.Generator, *, blotches: bool) -> None:
    """Specks of dirt, a fibre or fold, the dark edge of a stitched tile, and either blotches or glaring debris."""
    kind, dirt = rng.integers(4 + blotches), np.zeros((CROP, CROP), np.float32)
    if kind == 0:
        count = rng.integers(1, 8)
        dirt[rng.integers(CROP, size=count), rng.integers(CROP, size=count)] = 10 ** rng.uniform(1, 3, count)
        crop += cv2.GaussianBlur(dirt, (5, 5), rng.uniform(SOFT_POINT, 0.85))[..., None]
    elif kind == 1:
        start, end = rng.integers(CROP, size=2).tolist()
        cv2.line(dirt, (0, start), (CROP, end), (1,), int(rng.integers(1, 7)))
        target[dirt > 0, ANNOTATED] *= target[dirt > 0, VOTES] == 0
        dirt *= 10 ** rng.uniform(0.5, 1.7) * rng.lognormal(0, 0.4, dirt.shape)
        crop += cv2.GaussianBlur(dirt, (0, 0), rng.uniform(0.85, 1.35))[..., None]
    elif kind > 2 and not blotches:
        dirt = cv2.GaussianBlur(_glaring_debris(rng), (0, 0), rng.uniform(SOFT_POINT, 0.9))
        target[dirt > 5, :ANNOTATED] = 0
        crop += dirt[..., None]
    elif kind > 2:
        octaves = [
            cv2.resize(rng.normal(size=(n, n)), dirt.shape, interpolation=cv2.INTER_CUBIC) / n for n in (3, 7, 16)
        ]
        relief = np.sum(octaves, axis=0)
        patches, sizes = cv2.connectedComponentsWithStats((relief > np.quantile(relief, 0.75)).view(np.uint8))[1:3]
        blotch = (patches > 0) & (sizes[patches, cv2.CC_STAT_AREA] > 200)
        target[blotch, ANNOTATED] *= target[blotch, VOTES] == 0
        dirt[blotch] = 10 ** rng.uniform(0.9, 1.8) * np.exp(3 * (relief[blotch] - relief.max()) + 0.5)
        crop += cv2.GaussianBlur(dirt, (0, 0), rng.uniform(0.8, 1.2))[..., None]
    else:
        outside = np.s_[: rng.integers(2, CROP // 3)]
        crop[outside] = -rng.uniform(0, 15)
        target[outside, :, :ANNOTATED] = 0


def transplant(
    crop: np.ndarray, target: np.ndarray, donor: np.ndarray, donor_target: np.ndarray, rng: np.random.Generator
) -> None:
    """Set another crop's cells into this one, unless they would cover its own. They may touch them."""
    cells = donor_target[..., OUTLINE]
    if not np.minimum(cells, target[..., OUTLINE]).any():
        cover = cv2.GaussianBlur(cv2.dilate(cells, None, iterations=2), (0, 0), 1.2)
        opacity = (cv2.subtract(cover, target[..., OUTLINE]) * np.float32(1 / 255))[..., None]
        crop += opacity * (donor - rng.uniform(0.4, 0.9) * crop)
        np.maximum(target[..., :ANNOTATED], donor_target[..., :ANNOTATED], out=target[..., :ANNOTATED])
        target[cover > 0, ANNOTATED] &= donor_target[cover > 0, ANNOTATED]


def fade_cells(crop: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> None:
    """Brighten all but the cells, or dim those, until only their smooth body tells them from the neuropil."""
    inside = cv2.GaussianBlur(target[..., OUTLINE] * np.float32(1 / 255), (0, 0), 0.8)
    ring = (cv2.dilate(inside, None, iterations=4) > 0.5) & (inside < 0.1)
    if ring.any() and (inside > 0.9).any():
        body, around = np.median(crop[inside > 0.9, 0]), np.quantile(crop[ring, 0], 0.7)
        if 0 < around < body:
            factor = min((body / around) ** rng.uniform(0.4, 0.9), 4)
            crop *= ((1 - inside + inside / factor) * factor ** rng.random())[..., None]


def overlay_pairs(inputs: np.ndarray, targets: np.ndarray) -> None:
    """Lay the last quarter of a batch over the first, as a thicker section would show more neuropil."""
    count = len(inputs) // 4
    inputs[:count] = (inputs[:count] + inputs[len(inputs) - count :]) * np.float32(0.5**0.5)
    under, over = targets[:count], targets[len(inputs) - count :]
    np.maximum(under[..., :ANNOTATED], over[..., :ANNOTATED], out=under[..., :ANNOTATED])
    np.minimum(under[..., ANNOTATED], over[..., ANNOTATED], out=under[..., ANNOTATED])


def add_twins(inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> None:
    """End the batch with its first crops, sharpened or blurred as by resampling, and on a slightly other background."""
    targets[-TWINS:] = targets[:TWINS]
    for crop, twin in zip(inputs[:TWINS], inputs[-TWINS:], strict=True):
        softening = rng.choice([-0.6, 0.8]) * (cv2.GaussianBlur(crop, (3, 3), 0).reshape(crop.shape) - crop)
        twin[:] = crop + softening + rng.uniform(-0.2, 0.2)
