"""Options of `classify train` and `classify predict`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from deepflash_ij.core.options.base import BatchOptions, Device, ReadOptions, Seed
from deepflash_ij.core.options.study import MIN_OVERLAP

PAPER_MIN_AREA_PX = 180
PAPER_SPLIT_PX = 7  # the radius of the smallest cell that the paper keeps
PAPER_EPOCHS = 500
STEPS = 200


class CellOptions(ReadOptions):
    channel: str | None = None
    """The input channels, by name or number from 1, joined by commas. Without it: all, or the model's."""
    segment: Path | str | None = None
    """Find the cells with this segmentation model, given by name or path, in place of --rois."""
    segment_channel: str | None = None
    """The channel in which --segment finds the cells."""
    split: Annotated[int, Field(ge=0, le=100)] | None = None
    """Part clumps by eroding up to this many pixels and dilating back. Without it: the preset's, or the model's."""
    min_area: Annotated[float, Field(ge=0)] | None = None
    """Drop cells of fewer pixels. Without it: none, 180 with --preset paper, or the model's limit."""
    planes: Annotated[str, Field(pattern=r"^(all|[1-9]\d*( *, *[1-9]\d*)*)$")] | None = None
    """Take these slices of a stack one by one, in place of its projection: 'all', or numbers such as 1,10."""


class ClassifyTrainOptions(CellOptions):
    rest: str | None = None
    """The class of the cells that got no label. Without it they are left out."""
    marker_model: Path | str | None = None
    """As --colocalise, with the marker's objects found by this segmentation model."""
    marker_channel: str | None = None
    """The channel in which --marker-model finds the marker."""
    overlap: Annotated[float, Field(ge=0, lt=1)] = MIN_OVERLAP
    """A cell is positive if more than this share of a marker's object lies inside it."""
    only_annotated: bool = False
    """Pass over images that an annotator has not labelled, which is otherwise an error."""
    sheet: Path | None = None
    """A table with the columns 'image' and 'animal', so that folds are by animal and not by image."""
    prevalence: tuple[str, ...] = ()
    """NAME=SHARE: a class's share of all cells, if the labelled cells are no fair sample. Repeat per class."""
    preset: Literal["default", "paper"] = "default"
    """'paper' is the cells, scaling, network, schedule and splits of Yamashiro et al. (2021)."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """With --preset paper: Adam at a rate of 0.001, or SGD at 0.0001."""
    steps: Annotated[int, Field(ge=1)] | None = None
    """Training steps of each network. Without it: 200, or 500 epochs with --preset paper."""
    folds: Annotated[int, Field(ge=2, le=50)] | None = None
    """The most folds of the cross-validation. Without it: 5, or 3 for the many subsets of four channels or more."""
    subsets: Literal["all", "none"] = "all"
    """'none' scores only all channels together, and not each subset of them."""
    report: Path | None = None
    """Folder for the report. Defaults to the model's name with '_report', beside it."""
    seed: Seed = 0
    """The same seed and data give the same model on the same machine."""
    device: Device = "cpu"
    """Where the networks train. The default network is too small to gain from a GPU."""
    data: str = ""
    """A description of the training data, for the card."""
    credit: str = ""
    """Who made the images and labels, for the card."""
    overwrite: bool = False
    """Replace a model at --out."""

    def most_folds(self, channels: int) -> int:
        return self.folds or (3 if channels > 3 and (self.preset, self.subsets) == ("default", "all") else 5)

    @property
    def split_px(self) -> int:
        return PAPER_SPLIT_PX * (self.preset == "paper") if self.split is None else self.split

    @property
    def min_area_px(self) -> float:
        return PAPER_MIN_AREA_PX * (self.preset == "paper") if self.min_area is None else self.min_area


class ClassifyPredictOptions(CellOptions, BatchOptions):
    pass
