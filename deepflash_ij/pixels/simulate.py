"""Simulated fluorescence fields with known cells, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass

import cv2
import numpy as np

PIXEL_SIZE_UM = 0.62


@dataclass(frozen=True, eq=False)
class Field:
    pixels: np.ndarray
    """12-bit values as uint16."""
    labels: np.ndarray
    contrast: np.ndarray
    """Each cell's brightness over the background, as a share of it. Label n has index n - 1."""


def _texture(rng: np.random.Generator, shape: tuple[int, int], scale_px: float) -> np.ndarray:
    coarse = rng.normal(size=[int(size / scale_px) + 2 for size in shape]).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _place(
    labels: np.ndarray, label: int, centre: tuple[float, float], radius: float, rng: np.random.Generator
) -> bool:
    """Draw an ellipse unless it would cover much of another cell."""
    reach = int(1.4 * radius) + 1
    y, x = (int(value) for value in centre)
    window = labels[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
    shape = np.zeros(window.shape, np.uint8)
    stretch = rng.uniform(1, 1.15)
    box = (min(x, reach), min(y, reach)), (2 * radius * stretch, 2 * radius / stretch), rng.uniform(0, 180)
    cv2.ellipse(shape, box, (1,), -1)
    inside = shape > 0
    if np.count_nonzero(window[inside]) > 0.08 * np.count_nonzero(inside):
        return False
    window[inside & (window == 0)] = label
    return True


def simulate_field(
    rng: np.random.Generator,
    *,
    cells: int,
    shape: tuple[int, int] = (512, 512),
    diameter_px: float = 14,
    faintest: float = 0.45,
) -> Field:
    """Nuclei of varied brightness, most in a curved layer and some touching, on uneven, speckled, noisy tissue."""
    height, width = shape
    labels = np.zeros(shape, np.int32)
    phase, count = rng.uniform(0, 2 * np.pi), 0
    for _ in range(50 * cells):
        if count == cells:
            break
        x = rng.uniform(0.6 * diameter_px, width - 0.6 * diameter_px)
        layer = height * (0.5 + 0.2 * np.sin(phase + 3.5 * x / width) + rng.normal(0, 0.08))
        y = layer if rng.random() < 0.7 else rng.uniform(0, height)
        if 0.6 * diameter_px <= y <= height - 0.6 * diameter_px:
            count += _place(labels, count + 1, (y, x), diameter_px / 2 * rng.uniform(0.85, 1.15), rng)
    contrast = faintest + rng.lognormal(-0.4, 0.9, count)
    nuclei = np.append(0, contrast).astype(np.float32)[labels] * (1 + 0.15 * _texture(rng, shape, 3))
    specks = (rng.random(shape, np.float32) < 1e-4) * np.float32(12)
    tissue = 1 + 0.08 * _texture(rng, shape, 150) + 0.05 * _texture(rng, shape, 9)
    light = cv2.GaussianBlur(tissue + nuclei + specks, (0, 0), diameter_px / 14)
    photons = rng.poisson(14 * np.maximum(light, 0))
    return Field(np.minimum(100 + 20 * photons + rng.normal(0, 6, shape), 4095).astype(np.uint16), labels, contrast)


def simulate_coder(field: Field, rng: np.random.Generator, *, strictness: float) -> np.ndarray:
    """The labels that a coder would draw who passes over cells fainter than about `strictness`."""
    seen = field.contrast * rng.lognormal(0, 0.15, len(field.contrast)) > strictness
    return field.labels * np.append(False, seen)[field.labels]
