"""Options of `train`, and of whatever else reads annotations."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from deepflash_ij.core.options.base import Device, ReadOptions, Seed

CellKind = Literal["auto", "nuclei", "somata"]


class AnnotationOptions(ReadOptions):
    channel: str | None = None
    """The channel's name, or its number from 1. Join several input channels with commas."""
    cells: CellKind = "auto"
    """Clumps in masks and traced ROIs are parted for nuclei, not for somata. 'auto' takes round cells for nuclei."""
    only_annotated: bool = False
    """Pass over images that a coder has not annotated, which is otherwise an error."""
    within: Path | None = None
    """Folder of ROI sets or masks that outline the annotated part of each image."""
    ignore: Path | None = None
    """Folder of ROI sets or masks that outline what was not annotated."""


class FitOptions(AnnotationOptions):
    start_from: Path | str | None = Field(None, alias="from")
    """Adapt this model, given by name or path, in place of starting from nothing."""
    preset: Literal["default", "paper"] = "default"
    """'paper' is the network, loss, augmentation and schedule of Segebarth et al. (2018)."""
    augment: Literal["usual", "wide"] = "usual"
    """'wide' adds other microscopes' blur, specks and mottling, for a model that other labs will use."""
    ensemble: Annotated[int, Field(ge=1, le=16)] = 1
    """Train this many networks, which then vote. Training and counting take up to as many times longer."""
    minutes: Annotated[float, Field(gt=0)] | None = None
    """Finish within this time."""
    steps: Annotated[int, Field(ge=1)] | None = None
    """Number of training steps. The default takes under four minutes on two cores, or one with --from."""
    seed: Seed = 0
    """The same seed, data and steps give the same model on the same machine."""
    device: Device = "auto"
    """'auto' takes a GPU when there is one."""


class TrainOptions(FitOptions):
    label: str | None = None
    """What the model finds, for its card. Defaults to the channel's name."""
    data: str = ""
    """A description of the training data, for the card."""
    credit: str = ""
    """Who made the images and annotations, for the card."""
    overwrite: bool = False
    """Replace a finished model at --out."""
