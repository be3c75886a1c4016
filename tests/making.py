"""Inputs that many tests make."""

import csv

import numpy as np

from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_coder, simulate_field


def write_field(path, *, cells=20, seed=0, shape=(256, 256), faintest=0.9):
    """A calibrated TIFF of clearly visible simulated nuclei. Returns the field, with its true labels."""
    field = simulate_field(np.random.default_rng(seed), cells=cells, shape=shape, faintest=faintest)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_tiff(path, field.pixels, pixel_size_um=PIXEL_SIZE_UM)
    return field


def write_fields(folder, stems, *, seed=0, **options):
    return {stem: write_field(folder / f"{stem}.tif", seed=100 * seed + n, **options) for n, stem in enumerate(stems)}


def write_coder(folder, fields, *, strictness=0.0, seed=0):
    rng = np.random.default_rng(seed)
    for stem, field in fields.items():
        write_zip(folder / f"{stem}.zip", trace(simulate_coder(field, rng, strictness=strictness)))


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
