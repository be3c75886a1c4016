"""Options of `demo`."""

from typing import Annotated

from pydantic import Field

from deepflash_ij.core.options.base import Options, Seed


class DemoOptions(Options):
    seed: Seed = 0
    """Seed of the simulation and of the training."""
    steps: Annotated[int, Field(ge=1)] = 600
    """Number of training steps."""
