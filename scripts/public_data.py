"""The public data sets that trained the bundled models. docs/accuracy.md gives their layout."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deepflash_ij.core.options.training import AnnotationOptions
from deepflash_ij.workflows.annotated import Annotated, read_annotated

CREDIT = (
    "Images and outlines by Segebarth, Griebel and colleagues: doi:10.1101/473199 (MIT licence) "
    "and eLife 9:e59780 (Apache-2.0 licence)"
)
CFOS_LABS = ("inns1", "inns2", "mue")
_PIXEL_SIZES_UM = {"inns1": 1.0, "inns2": 0.5, "mue": 1.25, "wue2": None}
_SMALLEST_CELLS_PX = {"inns1": 16, "inns2": 60, "mue": 30, "wue2": 112}


@dataclass(frozen=True)
class DataSet:
    images: list[Path]
    experts: list[Path]
    channel: str | None
    pixel_size_um: float | None
    cells: str
    min_area_px: int
    ignore: Path | None = None

    @property
    def reading(self) -> dict[str, object]:
        """The options with which every command reads it."""
        return {"channel": self.channel, "pixel_size": self.pixel_size_um}

    def annotated(self, images: Sequence[Path] | None = None) -> list[Annotated]:
        options = AnnotationOptions.parse({**self.reading, "ignore": self.ignore})
        return list(read_annotated(list(images or self.images), self.experts, options))


def hippocampus(data: Path, label: str) -> DataSet:
    folder = data / "hippocampus"
    experts = sorted(folder.glob(f"masks/{label}/expert_*"))
    cells = "nuclei" if label == "cFOS" else "somata"
    return DataSet(sorted(folder.glob("images/*.tif")), experts, label, None, cells, 30)


def mice(data: Path) -> dict[str, list[Path]]:
    """The hippocampus images of each animal."""
    images: dict[str, list[Path]] = {}
    with (data / "hippocampus/samples.csv").open(newline="") as sheet:
        for row in csv.DictReader(sheet):
            images.setdefault(row["animal"], []).append(data / "hippocampus" / row["image"])
    return images


def other_lab(data: Path, name: str) -> DataSet:
    folder = data / "other_labs" / name
    return DataSet(
        images=sorted(folder.glob("images/*.png")),
        experts=sorted(folder.glob("masks/expert_*")),
        channel=None,
        pixel_size_um=_PIXEL_SIZES_UM[name],
        cells="nuclei" if name in CFOS_LABS else "somata",
        min_area_px=_SMALLEST_CELLS_PX[name],
        ignore=folder / "ignore" if (folder / "ignore").is_dir() else None,
    )
