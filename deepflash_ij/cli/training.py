"""`train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, CoderFolders, ImagePaths, given
from deepflash_ij.core.options.training import TrainOptions


def train(
    images: ImagePaths,
    /,
    *,
    rois: CoderFolders,
    out: Annotated[Path, Parameter(help="The model file to write.")],
    options: Annotated[TrainOptions | None, FLAT] = None,
) -> None:
    with shown() as progress:
        card = deepflash_ij.train(images, rois, out=out, progress=progress, **given(options)).card
    print(f"Trained for {card.training.steps} steps on the {card.training.device}. The model is in {out}")
    if card.scores:
        print(
            f"F1 {card.scores['f1_on_tuning_images']:.2f} on the {card.scores['cells_on_tuning_images']:.0f} held-out "
            "cells that tuned its thresholds."
        )
