"""The report of `classify predict`."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij.core.classifier import CellClass, ClassifierCard
from deepflash_ij.core.model import Model
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.report.counts import MOST_PICTURES
from deepflash_ij.report.pages import write_page
from deepflash_ij.report.thumbnails import display, jpeg_uri, outline_path

Row = dict[str, Any]


def classed_thumbnail(planes: np.ndarray, rois: RoiSet, classes: Sequence[CellClass]) -> Row:
    """The brightest of the channels in grey, so that colour means class alone, and each class's outlines."""
    return {
        "uri": jpeg_uri(np.max([display(plane) for plane in planes], axis=0)),
        "width": planes.shape[2],
        "height": planes.shape[1],
        "outlines": [outline_path(roi for roi in rois if roi.group == own.group) for own in classes],
    }


def write_classes_report(
    path: Path, model: Model[ClassifierCard], rows: Sequence[Row], pictures: Iterable[tuple[Row, Row]]
) -> None:
    counted = [row for row in rows if row["status"] == "ok"]
    write_page(
        path,
        "classes.html",
        model=model,
        classes=model.card.classes,
        rows=counted,
        totals=[sum(row[f"count_{own.name}"] for row in counted) for own in model.card.classes],
        failed=[row for row in rows if row["status"] != "ok"],
        pictures=islice(pictures, MOST_PICTURES),
        most_pictures=MOST_PICTURES,
    )
