"""Options of `predict`, `threshold` and `measure`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from deepflash_ij.core.options.base import BatchOptions, Device


class MeasureOptions(BatchOptions):
    pass


class SegmentOptions(BatchOptions):
    channel: str | None = None
    """The channel's name, or its number from 1. Needed when an image has several and none is the model's."""
    labels: bool = False
    """Also write label images."""
    within: Path | None = None
    """Folder of ROI sets or masks: count only the cells whose centre lies inside them."""


class PredictOptions(SegmentOptions):
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """Keep cells with at least this confidence, in place of the model's own, soft limit."""
    probabilities: bool = False
    """Also write probability maps."""
    flips: bool = False
    """Average over eight flips and turns, at eight times the network's cost. With --probabilities, also
    write uncertainty maps."""
    device: Device = "cpu"
    """Where the network runs. Starting a GPU takes seconds, so it pays only for large jobs."""


class ThresholdOptions(SegmentOptions):
    top_percent: Annotated[float, Field(gt=0, lt=100)] = 2.0
    """The brightest share of the pixels that counts as signal. The paper took 2 for cFOS and 1 for PV."""
    min_area: Annotated[float, Field(ge=0)] = 30
    """Smallest particle, in pixels."""
    max_area: Annotated[float, Field(gt=0)] | None = None
    """Largest particle, in pixels."""
    sizes_from: Path | None = None
    """An expert's folder of ROI sets whose smallest and largest cell set both limits, as in the paper."""
