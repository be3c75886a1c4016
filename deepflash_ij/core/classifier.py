"""The card of a model that tells the types of cells apart."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from deepflash_ij.core.model import Card, Record, Share

Design = Literal["context", "paper"]
"""'context' sees a square around the cell and the cell's outline; 'paper' sees the cell's tight box."""

MOST_CLASSES = 32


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

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """softmax(sharpness * logits + bias), for the network's `logits` (cells, classes)."""
        calibrated = self.sharpness * logits.astype(np.float64) + [each.bias for each in self.classes]
        odds = np.exp(calibrated - calibrated.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def summary(self) -> str:
        cells = ", ".join(f"{each.cells:,} {each.name}" for each in self.classes)
        return (
            f"Learnt from {cells}. On held-out {self.folds_by}s: ROC AUC {self.scores['held_out_roc_auc']:.2f}, "
            f"weighted F1 {self.scores['held_out_weighted_f1']:.2f} "
            f"(always answering the largest class: {self.scores['held_out_weighted_f1_of_majority']:.2f})."
        )
