"""A study's reruns and `stats` in seconds, and the false-positive rate of the default test.

python -m benchmarks.study rerun FOLDER SLICES
python -m benchmarks.study errors
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepflash_ij.core.options.study import Procedure
from deepflash_ij.statistics.groups import OVERALL, Panel, compare_groups


@dataclass(frozen=True)
class Simulated:
    """Groups that do not differ. Each image's count is Poisson, around a log-normal mean of its animal's."""

    mice: Sequence[int]
    batches: Sequence[float] = (1,)
    """Each batch's factor. Mice take the batches in turn."""
    cells: float = 40
    images: int = 5


DESIGNS = {
    "3 and 3 mice": Simulated((3, 3)),
    "4 and 4 mice": Simulated((4, 4)),
    "3 and 8 mice": Simulated((3, 8)),
    "4, 4 and 4 mice": Simulated((4, 4, 4)),
    "4 and 4 mice in 2 batches": Simulated((4, 4), (1, 5.5)),
    "5, 4 and 4 mice in 2 batches": Simulated((5, 4, 4), (1, 5.5)),
    "the same, with 0.3 cells an image": Simulated((5, 4, 4), (1, 5.5), cells=0.3),
}


def false_positives(design: Simulated, *, studies: int, **options: Any) -> float:
    """The share of studies in which some pair of groups has a corrected p under 0.05."""
    rng, procedure, wrong = np.random.default_rng(0), Procedure(**options), 0
    groups = np.repeat(list("abc"[: len(design.mice)]), design.mice)
    batches = np.arange(len(groups)) % len(design.batches)
    animals = pd.DataFrame({"animal": range(len(groups)), "group": groups, "batch": batches.astype(str)})
    images = animals.loc[animals.index.repeat(design.images)].assign(image="")
    for _ in range(studies):
        means = design.cells * np.take(design.batches, batches) * rng.lognormal(0, 0.3, len(groups))
        counts = rng.poisson(means[:, None] * rng.lognormal(0, 0.2, (len(groups), design.images)))
        panel = Panel("", images.assign(value=counts.ravel()), animals.assign(value=counts.mean(axis=1)))
        tests = compare_groups([panel], procedure, order=sorted(set(groups)))
        wrong += any(
            p < 0.05 for p, name in zip(tests["p_adjusted"], tests["contrast"], strict=True) if name != OVERALL
        )
    return wrong / studies


def errors() -> None:
    for name, design in DESIGNS.items():
        by_image = false_positives(design, studies=300, unit="image")
        print(f"{name}: {false_positives(design, studies=2000):.1%} by animal, {by_image:.0%} by image", flush=True)


_STUDY = """control = "HC"
markers.cFOS.model = "cfos"
markers.PV.model = "pv"
regions.outlines = "regions"
double_positive = [{ cells = "PV", positive_for = "cFOS" }]
"""


def _simulate(folder: Path, slices: int) -> None:
    """200 16-bit stacks of 3 channels and 1024 x 1024 px, from 13 mice. Most are links to the first 14."""
    import tifffile

    from deepflash_ij.fiji.rois import trace
    from deepflash_ij.io.zips import write_zip
    from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field

    rng, shape, rows = np.random.default_rng(0), (1024, 1024), []
    nuclei, somata = (
        [simulate_field(rng, cells=cells + 3 * n, shape=shape, diameter_px=size).pixels for n in range(7)]
        for cells, size in ((90, 14), (10, 24))
    )
    layer = trace(np.pad(np.ones((624, 1024), int), ((200, 200), (0, 0))))
    metadata = {"axes": "ZCYX", "unit": "um", "Labels": ["cFOS", "PV", "NeuN"] * slices}
    (folder / "images").mkdir(parents=True)
    for n in range(200):
        file = folder / f"images/{n:03d}.tif"
        if n < 14:
            planes = np.stack([np.roll(nuclei[n % 7], 5 * n, axis=1), somata[n % 6], nuclei[0]])
            stack, resolution = np.stack([planes // (z + 1) for z in range(slices)]), (1 / PIXEL_SIZE_UM,) * 2
            tifffile.imwrite(file, stack, imagej=True, resolution=resolution, metadata=metadata)
        else:
            file.hardlink_to(file.with_stem(f"{n % 14:03d}"))
        write_zip(folder / f"regions/{n:03d}.zip", layer)
        mouse = n % 13
        rows.append(
            (f"images/{n:03d}.tif", mouse, ("HC", "C-", "C+")[mouse % 3], mouse % 2, ("CA1", "CA3", "DG")[n % 3])
        )
    pd.DataFrame(rows, columns=["image", "animal", "group", "batch", "region"]).to_csv(
        folder / "samples.csv", index=False
    )
    (folder / "study.toml").write_text(_STUDY)


def _timed(name: str, *arguments: object) -> None:
    before, began = os.times(), time.perf_counter()
    subprocess.run([sys.executable, "-m", "deepflash_ij", *map(str, arguments)], check=True, capture_output=True)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{name}: {time.perf_counter() - began:.1f} s, {cpu:.1f} s of CPU", flush=True)


def rerun(folder: Path, slices: int) -> None:
    import deepflash_ij

    if not (folder / "study.toml").exists():
        _simulate(folder, slices)
    out = folder / "benchmark-results"
    shutil.rmtree(out, ignore_errors=True)
    _timed("first run", "study", "run", folder, "--out", out)
    rois = deepflash_ij.read_rois(out / "markers/cFOS_model/rois/100.zip")
    deepflash_ij.write_rois(rois.only(rois.rois[::2]), out / "markers/cFOS_model/reviewed/100.zip")
    _timed("after one edited ROI set", "study", "run", folder, "--out", out)
    _timed("with nothing changed", "study", "run", folder, "--out", out)
    columns = ("--value", "cells_per_mm2", "--group", "group", "--animal", "animal")
    table = pd.read_csv(out / "by_image.csv").query("marker == 'cFOS'")
    table.to_csv(out / "table.csv")
    _timed("stats", "stats", out / "table.csv", *columns, "--out", out / "stats")


if __name__ == "__main__":
    rerun(Path(sys.argv[2]), int(sys.argv[3])) if sys.argv[1] == "rerun" else errors()
