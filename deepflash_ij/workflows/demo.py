"""The `demo` command: a simulated study, from images and ROI zips to its report."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij.batch.folder import claim
from deepflash_ij.core.files import atomic, write_text
from deepflash_ij.core.options.demo import DemoOptions
from deepflash_ij.core.options.study import FORMAT
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.tables import write_rows
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_coder, simulate_field
from deepflash_ij.workflows.inputs import PathLike
from deepflash_ij.workflows.study.design import STUDY_FILE
from deepflash_ij.workflows.study.run import StudyResults, study_run
from deepflash_ij.workflows.train import train

EFFECT = 2.0
"""How many times more cells the trained mice are given."""
_GROUPS = {"control": 1.0, "trained": EFFECT}
_CONTROL_CELLS_BY_BATCH = {"1": 26, "2": 40}
_MICE_PER_GROUP_AND_BATCH = 3
_FIELDS_PER_MOUSE = 3
_TRAINING_FIELDS = 6
_STRICTNESS = (0.45, 0.55, 0.65)
_NOTICE = "Everything in this folder is simulated: no animal was imaged, and no person drew the ROIs.\n"
_MODEL = "simulated-model"
_STUDY = f"""format = {FORMAT}
title = "A simulated study, in which trained mice were given {EFFECT:g} times as many cells as control mice"
samples = "samples.csv"
results = ".."
control = "control"

[markers.cFOS]
model = "../{_MODEL}"
"""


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
    mice = product(_CONTROL_CELLS_BY_BATCH, _GROUPS, range(_MICE_PER_GROUP_AND_BATCH))
    for number, (batch, group, _) in enumerate(mice, 1):
        mouse, typical = f"mouse_{number:02d}", _CONTROL_CELLS_BY_BATCH[batch] * _GROUPS[group] * rng.lognormal(0, 0.1)
        for name in (f"images/{mouse}_field_{n}.tif" for n in range(1, _FIELDS_PER_MOUSE + 1)):
            field = simulate_field(rng, cells=int(rng.poisson(typical)))
            _write_field(folder / name, field.pixels)
            sheet.append((name, mouse, group, batch, len(field.contrast)))
    write_rows(folder / "samples.csv", ("image", "animal", "group", "batch", "simulated_cells"), sheet)
    write_text(folder / STUDY_FILE, _STUDY)
    return coders


def demo(*, out: PathLike, progress: Progress = silent, **options: Any) -> StudyResults:
    """Simulate a small study under `out`, train on its ROI zips, and analyse its other images."""
    settings = DemoOptions.parse(options)
    folder = Path(out).expanduser()
    data, model = folder / "simulated", folder / _MODEL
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
    return study_run(data, progress=progress)
