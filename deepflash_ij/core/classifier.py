"""The card of a model that tells the types of cells apart."""

import colorsys
import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from deepflash_ij.core.model import Card, Record, Share

Design = Literal["context", "paper"]
"""'context' sees a square around the cell and the cell's outline; 'paper' sees the cell's tight box."""

MOST_CLASSES = 32
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#f0e442")  # Okabe and Ito's


def class_colour(index: int) -> str:
    """One that shows on a dark image and on a white page, and that no other class has."""
    if index < len(_COLOURS):
        return _COLOURS[index]
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.7, 0.9)).hex()


class CellClass(Record):
    name: str = Field(min_length=1)
    group: Annotated[int, Field(ge=1, le=255)]
    """Its ROI group in ImageJ."""
    colour: str = Field(pattern=r"^#[0-9a-f]{6}$")
    cells: int
    """How many were labelled."""
    prevalence: Share
    """Its share of all cells, to which the probabilities are calibrated."""
    bias: float = 0.0


class ClassifierCard(Card):
    kind: Literal["classifier"] = "classifier"
    design: Design
    step: Annotated[float, Field(ge=0.1, le=200)]
    """How many pixels of the card's size span one pixel of the network's input."""
    classes: tuple[CellClass, ...] = Field(min_length=2, max_length=MOST_CLASSES)
    sharpness: Annotated[float, Field(ge=0)] = 1.0
    channel_numbers: tuple[Annotated[int, Field(ge=1)], ...]
    """Where the input channels stood in the training images: all that identifies those without a name."""
    cell_diameter_px: Annotated[float, Field(gt=0)]
    split_px: Annotated[int, Field(ge=0)] = 0
    min_area_px: Annotated[float, Field(ge=0)] = 0
    folds_by: str

    def magnification(self, pixel_size_um: float | None) -> float:
        """How many times wider a cell is, in pixels, at this pixel size than at the card's."""
        return self.pixel_size_um / pixel_size_um if self.pixel_size_um and pixel_size_um else 1.0

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """softmax(sharpness * logits + bias), for the network's `logits` (cells, classes)."""
        calibrated = self.sharpness * logits.astype(np.float64) + [each.bias for each in self.classes]
        odds = np.exp(calibrated - calibrated.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def summary(self) -> str:
        def score(name: str) -> float:
            return self.scores.get(f"held_out_{name}", math.nan)

        cells = ", ".join(f"{each.cells:,} {each.name}" for each in self.classes)
        return (
            f"Learnt from {cells}. On held-out {self.folds_by}s: ROC AUC {score('roc_auc'):.2f}, "
            f"weighted F1 {score('weighted_f1'):.2f} "
            f"(always answering the largest class: {score('weighted_f1_of_majority'):.2f})."
        )
