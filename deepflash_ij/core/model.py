"""A model: a card that describes the network and its use, and the network's weights."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Generic, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
"""The version of the model file. Raise it when an older release would misread a new card."""

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class TrainingImage(Record):
    name: str
    sha256: str
    """Of the first input channel's pixels."""
    role: Literal["trained", "tuned"]


class Training(Record):
    """How the weights came about."""

    images: tuple[TrainingImage, ...]
    coders: tuple[str, ...]
    cells: int
    seed: int
    steps: int
    seconds: float
    device: str
    finished: bool = True
    """False for a checkpoint."""
    started_from: str = ""


class Card(Record):
    """What every kind of model says about itself."""

    format: int = FORMAT
    kind: str
    release: str
    label: str
    channels: tuple[str, ...] = Field(min_length=1, max_length=16)
    pixel_size_um: Positive | None
    data: str = ""
    credit: str = ""
    training: Training
    scores: dict[str, float] = {}
    """Each key says what was measured, and on which images."""


class Architecture(Record):
    name: Literal["compact", "paper"] = "compact"
    widths: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field((16, 32, 64), min_length=2, max_length=8)
    members: Annotated[int, Field(ge=1, le=16)] = 1
    """How many networks of this shape vote. Their weights follow one another."""

    @classmethod
    def paper(cls) -> "Architecture":
        return cls(name="paper", widths=tuple(8 << level for level in range(8)))


class Decision(Record):
    """What turns the network's maps into cells. Areas are in pixels of the card's pixel size."""

    outline: Annotated[float, Field(gt=0, lt=1)] = 0.48
    confidence: Share = 0.5
    leeway: Share = 0
    """How far on either side of `confidence` a candidate adds only part of a cell to the count."""
    prominence: Share = 0.05
    """How far the core map must dip between two summits for them to be two cells."""
    min_area_px: Annotated[float, Field(ge=0)]
    max_area_px: Positive

    def counted(self, confidences: np.ndarray) -> np.ndarray:
        """Which of an image's candidates are cells: the most confident, as many as their parts add up to.

        At a hard limit, any change to the image would tip some whole cells, and move the count several times as far.
        """
        if not self.leeway:
            return confidences >= self.confidence
        count = round(np.clip(0.5 + (confidences - self.confidence) / (2 * self.leeway), 0, 1).sum())
        return np.argsort(np.argsort(-confidences, kind="stable")) < count


class SegmenterCard(Card):
    kind: Literal["segmenter"] = "segmenter"
    architecture: Architecture
    scaling: Literal["soft-contrast", "local-contrast", "full-range"]
    step: Annotated[float, Field(ge=0.1, le=200)]
    """How many pixels of the card's size span one pixel of the network's input."""
    cells: Literal["nuclei", "somata"]
    cell_diameter_px: Positive
    bright_width_px: Positive | None = None
    """A typical cell's width at half its brightness, which unlike an outline's does not depend on who drew it."""
    decision: Decision
    typical: dict[str, tuple[float, float]] = {}
    """The range, over the training images, of each trait by which unfamiliar images are flagged."""

    def magnification(self, pixel_size_um: float | None) -> float:
        """How many times wider a cell is, in pixels, at this pixel size than at the card's."""
        return self.pixel_size_um / pixel_size_um if self.pixel_size_um and pixel_size_um else 1.0


CardT_co = TypeVar("CardT_co", bound=Card, covariant=True)


@dataclass(frozen=True, eq=False)
class Model(Generic[CardT_co]):
    card: CardT_co
    weights: tuple[np.ndarray, ...]
    name: str = "model"

    def __repr__(self) -> str:
        return f"<Model '{self.name}' for {self.card.label}, {sum(w.size for w in self.weights):,} weights>"

    @cached_property
    def sha256(self) -> str:
        """Of the weights."""
        digest = hashlib.sha256()
        for array in self.weights:
            digest.update(array.tobytes())
        return digest.hexdigest()

    def shares(self, count: int) -> list[tuple[np.ndarray, ...]]:
        """The weights of each of an ensemble's `count` members."""
        size = len(self.weights) // count
        return [self.weights[number * size : (number + 1) * size] for number in range(count)]

    def role_of(self, sha256: str) -> str:
        """'trained' or 'tuned' if an image with this fingerprint shaped the model, else ''."""
        return next((image.role for image in self.card.training.images if image.sha256 == sha256), "")


def diameter(area: float) -> float:
    """Of the disc with this area."""
    return 2 * math.sqrt(area / math.pi)
