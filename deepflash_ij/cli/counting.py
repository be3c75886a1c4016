"""`predict`, `threshold`, `measure` and `recount`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, ImagePaths, OutFolder, conclude, given
from deepflash_ij.core.options.counting import MeasureOptions, PredictOptions, ThresholdOptions


def predict(
    images: ImagePaths,
    /,
    *,
    model: Annotated[str, Parameter(help="A model's name, such as cfos or pv, or its path.")],
    out: OutFolder,
    options: Annotated[PredictOptions | None, FLAT] = None,
) -> int:
    with shown() as progress:
        results = deepflash_ij.predict(images, model, out=out, progress=progress, **given(options))
    return conclude(results)


def threshold(
    images: ImagePaths, /, *, out: OutFolder, options: Annotated[ThresholdOptions | None, FLAT] = None
) -> int:
    with shown() as progress:
        results = deepflash_ij.threshold(images, out=out, progress=progress, **given(options))
    return conclude(results)


def measure(
    images: ImagePaths,
    /,
    *,
    rois: Annotated[Path, Parameter(help="A folder of ROI zips or masks, named like the images.")],
    out: OutFolder,
    options: Annotated[MeasureOptions | None, FLAT] = None,
) -> int:
    with shown() as progress:
        results = deepflash_ij.measure(images, rois, out=out, progress=progress, **given(options))
    return conclude(results)


def recount(results: Annotated[Path, Parameter(help="The --out folder of predict or threshold.")], /) -> int:
    with shown() as progress:
        updated = deepflash_ij.recount(results, progress=progress)
    return conclude(updated)
