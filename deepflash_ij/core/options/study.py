"""Options of `stats` and `study`, and what study.toml may say."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from deepflash_ij.core.options.base import BatchOptions, Device, Options, ReadOptions

FORMAT = 1
"""The version of study.toml. Raise it when an older release would misread a new file."""
MIN_OVERLAP = 0.5

Preset = Literal["default", "paper"]
Folders = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class Procedure(Options):
    preset: Preset = "default"
    """'paper' is the procedure of Segebarth et al. (2018), which counts each image as an observation."""
    test: Literal["auto", "welch", "anova", "ranks"] = "auto"
    """'auto' is Welch's test, or a linear model if there are batches. 'ranks' is Mann-Whitney and Kruskal-Wallis."""
    unit: Literal["animal", "image"] | None = None
    """What counts as one observation. The animal, except with --preset paper."""
    correction: Literal["holm", "bonferroni"] | None = None
    """For several comparisons. Holm's, except with --preset paper."""
    scale: Literal["auto", "linear", "log"] = "auto"
    """'log' gives ratios, 'linear' differences. 'auto' takes logs if there are batches and all values exceed 0."""


class StatsOptions(Procedure):
    batch: str | None = None
    """The column of staining batches. A column called 'batch' is used unasked; 'none' ignores it."""
    by: tuple[str, ...] | None = None
    """Test each value of this column on its own. Columns called 'region', 'marker' and 'coder' are used unasked;
    'none' ignores them."""
    control: str | None = None
    """The group that the others are compared with first."""
    worksheet: str | None = None
    """Which worksheet of a workbook holds the table."""


class InitOptions(ReadOptions):
    pass


class RunOptions(BatchOptions):
    preset: Preset | None = None
    """'paper' is the statistics of Segebarth et al. (2018), which count each image as an observation."""
    device: Device = "cpu"
    """Where the network runs. Starting a GPU takes seconds, so it pays only for large jobs."""


class Marker(Options):
    """One label, and who counts it: a model, experts, the threshold baseline, or a classifier of other cells."""

    channel: str | None = None
    model: str | None = None
    rois: Folders = ()
    threshold: Annotated[float, Field(gt=0, lt=100)] | None = None
    pool: bool = False
    split: bool | None = None
    min_area_px: Annotated[float, Field(ge=0)] | None = None
    test_intensity: bool | None = None
    cells_of: str | None = None
    classifier: str | None = None
    cell_class: str | None = Field(None, alias="class")


class Regions(Options):
    outlines: dict[str, Folders] | Folders = ()
    names: Folders = ()
    ignore: str | None = None


class DoublePositive(Options):
    cells: str
    positive_for: str
    min_overlap: Annotated[float, Field(ge=0, lt=1)] = MIN_OVERLAP


class Study(Options):
    """The content of study.toml. Paths are relative to its folder."""

    format: int = FORMAT
    title: str = ""
    samples: str = "samples.csv"
    worksheet: str | None = None
    results: Path = Path("results")
    control: str = ""
    pixel_size_um: Annotated[float, Field(gt=0)] | None = None
    pages: Literal["z", "c", "t"] | None = None
    markers: dict[str, Marker] = Field(default_factory=dict)
    regions: Regions = Field(default_factory=Regions)
    double_positive: tuple[DoublePositive, ...] = ()
    statistics: Procedure = Field(default_factory=Procedure)
