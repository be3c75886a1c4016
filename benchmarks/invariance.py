"""How far counts move when an image changes and its cells do not: python -m benchmarks.invariance DATA WORK cFOS

Each field is counted by the model that `benchmarks.accuracy mouse` trained without its mouse, under the same WORK.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import cyclopts
import numpy as np
import pandas as pd
import tifffile

import deepflash_ij
from scripts.public_data import mice

PIXEL_SIZE_UM = 0.621
_Y, _X = np.mgrid[-1:1:1024j, -1:1:1024j].astype(np.float32)


@dataclass(frozen=True)
class Change:
    """To an 8-bit field of 1024²."""

    apply: Callable[[np.ndarray], np.ndarray]
    zoom: int = 1


def _with_hot_pixels(plane: np.ndarray) -> np.ndarray:
    deep = plane * np.uint16(16)
    deep[tuple(np.random.default_rng(0).integers(1024, size=(2, 200)))] = 65535
    return deep


def _with_debris(plane: np.ndarray) -> np.ndarray:
    """A fibre and a flake, where no field has a cell of the experts' consensus for them to cover."""
    deep = cv2.line(plane * np.uint16(16), (740, 708), (880, 723), (60000,), 3)
    return cv2.circle(deep, (62, 562), 20, (60000,), cv2.FILLED)


def _on_glass(plane: np.ndarray) -> np.ndarray:
    """At a place that lies between the network's pixels."""
    section = np.random.default_rng(0).poisson(1, (1900, 2100)).astype(np.uint8)
    section[411:, 723:][:1024, :1024] = plane
    return section


def _among_missing_tiles(plane: np.ndarray) -> np.ndarray:
    glass = np.random.default_rng(0).poisson(1, plane.shape).astype(np.uint8)
    return np.block([[glass, 0 * plane], [0 * plane, plane]])


def _doubled(interpolation: int) -> Change:
    return Change(lambda plane: cv2.resize(plane, None, fx=2, fy=2, interpolation=interpolation), zoom=2)


STORAGE = {
    "12 in 16 bits": Change(lambda plane: plane * np.uint16(16)),
    "float": Change(lambda plane: plane / np.float32(255)),
    "camera offset": Change(lambda plane: plane + np.uint16(32768)),
    "rgb": Change(lambda plane: np.dstack([0 * plane, plane, 0 * plane])),
    "black border": Change(lambda plane: np.pad(plane, ((101, 37), (0, 250)))),
}
MAGNIFICATION = {
    "2x, nearest": _doubled(cv2.INTER_NEAREST),
    "2x, linear": _doubled(cv2.INTER_LINEAR),
    "2x, cubic": _doubled(cv2.INTER_CUBIC),
}
DISTURBANCES = {
    "hot pixels": Change(_with_hot_pixels),
    "debris": Change(_with_debris),
    "drift": Change(lambda plane: plane * (1 + 0.4 * _X)),
    "vignette": Change(lambda plane: plane * (1 - 0.25 * (_X**2 + _Y**2))),
    "on glass": Change(_on_glass),
    "missing tiles": Change(_among_missing_tiles),
}
UNCHANGED = Change(lambda plane: plane)


def centres(planes: Sequence[np.ndarray], model: str | Path, change: Change = UNCHANGED) -> list[np.ndarray]:
    """Each changed field's cells, as (x, y) in pixels of the unchanged size."""
    results = deepflash_ij.predict(list(map(change.apply, planes)), model, pixel_size=PIXEL_SIZE_UM / change.zoom)
    cells = results.cells
    return [cells.loc[cells.image == row["image"], ["x_px", "y_px"]].to_numpy() / change.zoom for row in results.rows]


def main(data: Path, work: Path, label: Literal["cFOS", "PV"], /) -> None:
    changes = {"none": UNCHANGED, **STORAGE, **MAGNIFICATION, **DISTURBANCES}
    folds = []
    for animal, files in mice(data).items():
        planes = [tifffile.imread(file)[("cFOS", "PV").index(label)] for file in files]
        model = work / label / f"without {animal}"
        folds.append(pd.DataFrame({name: map(len, centres(planes, model, each)) for name, each in changes.items()}))
    counts = pd.concat(folds)
    plain = counts.pop("none")
    moved = counts.sub(plain, axis=0)
    within = moved.abs().le(0.02 * plain, axis=0)
    print(f"{plain.sum()} cells in {len(plain)} fields of {plain.min()} to {plain.max()}")
    table = {
        "total %": (100 * moved.sum() / plain.sum()).round(1),
        "fields within 2%": within.sum(),
        "or one cell": (within | (moved.abs() <= 1)).sum(),
        "most cells": moved.abs().max(),
        "most %": (100 * moved.abs().div(plain, axis=0).max()).round(1),
    }
    print(pd.DataFrame(table).to_string())


if __name__ == "__main__":
    cyclopts.run(main)
