"""What `predict`, `threshold` and `measure` return."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.sources import stem_of
from deepflash_ij.io.tables import read_written
from deepflash_ij.workflows.coders import read_rois

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """A run's tables and ROIs. Without an `out`, they live in a temporary folder as long as this object."""

    def __init__(self, folder: Path, rows: list[dict[str, Any]], *, owner: object = None) -> None:
        self.folder = folder
        self.rows = rows
        """The rows of images.csv."""
        self._owner = owner

    def __repr__(self) -> str:
        return f"<Results: {self.count} cells in {len(self.rows)} images, {len(self.failures)} failed>"

    @property
    def count(self) -> int:
        """The cells in all images that succeeded."""
        return sum(row["count"] or 0 for row in self.rows)

    @property
    def failures(self) -> list[str]:
        """The message of each image that failed."""
        return [row["message"] for row in self.rows if row["status"] != "ok"]

    @cached_property
    def images(self) -> "pd.DataFrame":
        """One row per image."""
        import pandas as pd

        return pd.DataFrame(self.rows).astype({"count": "Int64"})

    @cached_property
    def cells(self) -> "pd.DataFrame":
        """One row per ROI."""
        return read_written(self.folder / "cells.csv", text=("image", "roi", "class"))

    def rois(self, image: str | None = None) -> RoiSet:
        """The counted ROIs of the image with this name or stem, or of the only image."""
        rows = [row for row in self.rows if image in (None, row["image"], stem_of(row["image"]))]
        if len(rows) != 1:
            raise InputError(f"Name one of the images: {listing([row['image'] for row in self.rows])}.")
        if rows[0]["status"] != "ok":
            raise InputError(rows[0]["message"])
        if not rows[0].get("rois"):
            raise InputError(f"{rows[0]['image']}: this run wrote no ROIs. Read yours with read_rois().")
        return read_rois(self.folder / rows[0]["rois"])
