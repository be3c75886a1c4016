"""Options of `compare`, `validate` and `models add`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from deepflash_ij.core.options.base import Options
from deepflash_ij.core.options.training import AnnotationOptions, FitOptions


class CompareOptions(AnnotationOptions):
    consensus: Literal["vote", "staple"] = "vote"
    """'vote' takes the pixels that at least half of the experts marked; 'staple' weighs each by reliability."""
    min_area: Annotated[float, Field(ge=0)] | None = None
    """Leave out every object under this many pixels. Without it, only scraps of the consensus are left out."""
    marker_type: Annotated[int, Field(ge=1)] | None = None
    """Of Cell Counter markers and point ROIs, use only this type or counter, from 1."""


class ValidateOptions(FitOptions, CompareOptions):
    folds: Annotated[int, Field(ge=2)] = 10
    """Number of folds; at most one for each animal, or for each image."""
    sheet: Path | None = None
    """A sample sheet that names each image's animal, so that no animal both trains and tests a model."""
    minutes: Annotated[float, Field(gt=0)] | None = None
    """Train each fold within this time."""


class AddModelOptions(Options):
    name: str | None = None
    """What to call the model. Defaults to its file's name."""
    sha256: Annotated[str, Field(pattern=r"^(sha256:)?[0-9a-fA-F]{64}$")] | None = None
    """The file's SHA-256 checksum, as its author gives it. A download needs one."""
    overwrite: bool = False
    """Replace another model of this name."""
