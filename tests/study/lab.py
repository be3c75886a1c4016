"""Small studies whose every count and intensity is known: square cells on a flat background."""

from dataclasses import replace

import numpy as np

from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.tables import write_rows
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip

SIDE, BACKGROUND = 100, 100
MM2 = 0.01  # of a whole image, at 1 µm per pixel
EXPERT = '[markers.cFOS]\nrois = "rois"\n'


def box(top, left, height, width):
    mask = np.zeros((SIDE, SIDE), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def grid(count):
    """Cells of 4 x 4 px, ten to a row."""
    return [box(3 + 10 * (n // 10), 3 + 10 * (n % 10), 4, 4) for n in range(count)]


def save_rois(path, masks):
    """`masks` is a list, or a dict by ROI name."""
    named = masks if isinstance(masks, dict) else {f"{n:04d}-0050": mask for n, mask in enumerate(masks)}
    write_zip(path, RoiSet(tuple(replace(trace(mask * 1).rois[0], name=name) for name, mask in named.items())))


def lit(masks, brightness=50):
    return (BACKGROUND + brightness * np.any([box(0, 0, 0, 0), *masks], axis=0)).astype(np.uint16)


class Lab:
    def __init__(self, folder):
        self.folder, self.rows = folder, []

    def add(self, animal, group, cells=5, *, name=None, pixels=None, pixel_size_um=1.0, channels=(), **columns):
        """One image, the expert's ROI set and the row of the sheet. Returns the stem."""
        name, masks = name or f"{len(self.rows) + 1:02d}", grid(cells) if isinstance(cells, int) else cells
        path = self.folder / "images" / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tiff(path, lit(masks) if pixels is None else pixels, pixel_size_um=pixel_size_um, channels=channels)
        save_rois(self.folder / "rois" / f"{name}.zip", masks)
        self.rows.append({"image": f"images/{name}.tif", "animal": animal, "group": group, **columns})
        return name

    def two_groups(self, **columns):
        for animal, cells in {"c1": 4, "c2": 5, "c3": 6, "t1": 14, "t2": 15, "t3": 17}.items():
            self.add(animal, "control" if animal[0] == "c" else "trained", cells, **columns)
        return self

    def write(self, toml=EXPERT):
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        write_rows(self.folder / "samples.csv", columns, ([row.get(column) for column in columns] for row in self.rows))
        (self.folder / "study.toml").write_text(toml, encoding="utf-8")
        return self.folder / "study.toml"
