"""The `demo` command: a simulated study, from images and ROI zips to counts."""

from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij.batch.folder import claim
from deepflash_ij.core.files import atomic, write_text
from deepflash_ij.core.options.demo import DemoOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.tables import write_rows
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_coder, simulate_field
from deepflash_ij.workflows.inputs import PathLike
from deepflash_ij.workflows.predict import predict
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.train import train

_CELLS_PER_FIELD = {"control": 35, "trained": 70}
_MICE_PER_GROUP = 4
_FIELDS_PER_MOUSE = 2
_TRAINING_FIELDS = 6
_STRICTNESS = (0.45, 0.55, 0.65)
_NOTICE = "Everything in this folder is simulated: no animal was imaged, and no person drew the ROIs.\n"


def _write_field(path: Path, pixels: np.ndarray) -> None:
    with atomic(path) as partial:
        write_tiff(partial, pixels, pixel_size_um=PIXEL_SIZE_UM)


def _simulate(folder: Path, rng: np.random.Generator) -> list[Path]:
    """Write the training fields, the study's fields and its sheet. Returns the coders' folders."""
    write_text(folder / "README.txt", _NOTICE)
    coders = [folder / "annotations" / f"simulated_coder_{n}" for n in range(1, len(_STRICTNESS) + 1)]
    for number in range(1, _TRAINING_FIELDS + 1):
        field = simulate_field(rng, cells=int(rng.integers(30, 90)))
        _write_field(folder / "training" / f"field_{number}.tif", field.pixels)
        for coder, strictness in zip(coders, _STRICTNESS, strict=True):
            write_zip(coder / f"field_{number}.zip", trace(simulate_coder(field, rng, strictness=strictness)))
    sheet = []
    for group, typical in _CELLS_PER_FIELD.items():
        for mouse in (f"{group}_{n}" for n in range(1, _MICE_PER_GROUP + 1)):
            own = typical * rng.lognormal(0, 0.12)
            for name in (f"{mouse}_field_{n}.tif" for n in range(1, _FIELDS_PER_MOUSE + 1)):
                field = simulate_field(rng, cells=int(rng.poisson(own)))
                _write_field(folder / "images" / name, field.pixels)
                sheet.append((f"images/{name}", mouse, group, len(field.contrast)))
    write_rows(folder / "samples.csv", ("image", "animal", "group", "simulated_cells"), sheet)
    return coders


def demo(*, out: PathLike, progress: Progress = silent, **options: Any) -> Results:
    """Simulate a small study under `out`, train on its ROI zips, and count the cells of other images."""
    settings = DemoOptions.parse(options)
    folder = Path(out).expanduser()
    data, model = folder / "simulated", folder / "simulated-model"
    with claim(folder, names=(data.name, model.name)):
        coders = _simulate(data, np.random.default_rng(settings.seed))
    train(
        data / "training",
        coders,
        out=model,
        progress=progress,
        steps=settings.steps,
        seed=settings.seed,
        label="simulated nuclei",
        data="Simulated images with simulated coders' ROIs",
        overwrite=True,
    )
    return predict(data / "images", model, out=folder, progress=progress)
