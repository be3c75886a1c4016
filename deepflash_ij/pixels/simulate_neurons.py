"""Simulated three-channel neurons whose type shows only in two channels together."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from deepflash_ij.pixels.simulate import simulate_field

CHANNELS = ("A", "B", "C")
_DIAMETER_PX = 22


@dataclass(frozen=True, eq=False)
class Neurons:
    planes: np.ndarray
    """(3, Y, X), 12-bit values as uint16."""
    labels: np.ndarray
    positive: np.ndarray
    """Label n has index n - 1."""


def simulate_neurons(
    rng: np.random.Generator, *, cells: int, shape: tuple[int, int] = (384, 384), prevalence: float = 0.25
) -> Neurons:
    """Somata that are brighter on one side in each channel, in a random direction.

    In a positive cell the bright sides of A and B coincide, and in a negative one they lie 90° to 180° apart.
    So no single channel, and no pair with C, says anything about the type.
    """
    field = simulate_field(rng, cells=cells, shape=shape, diameter_px=_DIAMETER_PX)
    count = len(field.contrast)
    positive = rng.random(count) < prevalence
    sides = rng.uniform(0, 2 * np.pi, (3, count))
    sides[1] = sides[0] + np.where(positive, rng.normal(0, 0.3, count), rng.uniform(0.5 * np.pi, 1.5 * np.pi, count))
    y, x = np.nonzero(field.labels)
    cell = field.labels[y, x] - 1
    centres = np.array(ndimage.center_of_mass(field.labels > 0, field.labels, range(1, count + 1))).reshape(-1, 2)
    dy, dx = (np.array([y, x]) - centres[cell].T) / (_DIAMETER_PX / 2)
    planes = []
    for side in sides:
        light = np.ones(shape, np.float32)
        slope = np.tanh(2 * (dy * np.sin(side[cell]) + dx * np.cos(side[cell])))
        light[y, x] += rng.lognormal(0.4, 0.35, count)[cell] * (1 + 0.6 * slope)
        photons = rng.poisson(14 * cv2.GaussianBlur(light, (0, 0), 1.2))
        planes.append(np.minimum(100 + 20 * photons + rng.normal(0, 6, shape), 4095))
    return Neurons(np.array(planes).astype(np.uint16), field.labels, positive)
