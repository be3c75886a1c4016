"""`classify train` and `classify predict`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, ImagePaths, OutFolder, conclude, given
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.classify import ClassifyPredictOptions, ClassifyTrainOptions

classify = App(name="classify")

_Cells = Annotated[
    Path | None, Parameter(help="The cells: a folder of ROI zips or masks named like the images, or of results.")
]
_CLASS = (
    "NAME=FOLDER: the ROI zips or masks of one class. Give each name again for every further annotator. "
    "With --groups, --markers or --colocalise, NAME=NUMBER names a group, a counter or the positive cells (1)."
)


def _by_name(pairs: list[str]) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not value:
            raise InputError(f"--class {pair}: it lacks '='. Write --class NAME=FOLDER, or NAME=NUMBER.")
        classes.setdefault(name.strip(), []).append(value)
    return classes


@classify.command(help="Learn cell types from labelled cells, and report which channels tell them apart.", sort_key=0)
def train(
    images: ImagePaths,
    /,
    *,
    out: Annotated[Path, Parameter(help="The model file to write.")],
    classes: Annotated[list[str] | None, Parameter(name="--class", help=_CLASS)] = None,
    groups: Annotated[
        list[Path] | None, Parameter(help="A folder of ROI zips whose groups are the classes. Repeat per annotator.")
    ] = None,
    markers: Annotated[
        list[Path] | None,
        Parameter(help="A folder of Cell Counter files or point ROIs that mark the cells. Repeat per annotator."),
    ] = None,
    colocalise: Annotated[
        list[Path] | None,
        Parameter(help="A folder of a marker's ROIs: a cell that contains one is positive. Repeat per annotator."),
    ] = None,
    rois: _Cells = None,
    options: Annotated[ClassifyTrainOptions | None, FLAT] = None,
) -> None:
    labels = {"classes": _by_name(classes or []), "groups": groups, "markers": markers, "colocalise": colocalise}
    with shown() as progress:
        model = deepflash_ij.classify_train(images, rois=rois, out=out, progress=progress, **labels, **given(options))
    print(model.card.summary())
    print(f"The model is in {out}")


@classify.command(help="Give each cell a class, and write ROI zips with a group and colour per class.", sort_key=1)
def predict(
    images: ImagePaths,
    /,
    *,
    model: Annotated[str, Parameter(help="A classifier's name or path.")],
    out: OutFolder,
    rois: _Cells = None,
    options: Annotated[ClassifyPredictOptions | None, FLAT] = None,
) -> int:
    with shown() as progress:
        results = deepflash_ij.classify_predict(
            images, rois=rois, model=model, out=out, progress=progress, **given(options)
        )
    return conclude(results)
