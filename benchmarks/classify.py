"""The figures of docs/classify.md.

    python -m benchmarks.classify real|pv|shuffled|paper|simulated FOLDER

FOLDER receives inputs, models and reports. The first four need the public data in DEEPFLASH_IJ_DATA.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import deepflash_ij
from deepflash_ij.agreement.consensus import at_least, vote_share
from deepflash_ij.fiji.rois import regroup, trace
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM
from deepflash_ij.pixels.simulate_neurons import CHANNELS, simulate_neurons
from deepflash_ij.quantify.colocalisation import double_positive

SMALLEST_PX = 30


@contextmanager
def timed(what: str) -> Iterator[None]:
    wall, processor = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - wall:.1f} s, {time.process_time() - processor:.1f} s of CPU")


def train(images: Path, out: Path, **options: Any) -> None:
    with timed("Training and report"):
        deepflash_ij.classify_train(images, out=out, overwrite=True, **options)
    scores = pd.read_csv(out.with_name(f"{out.name}_report") / "scores.csv")
    print(scores[["channels", "method", "cells", "weighted_f1", "roc_auc", "pr_auc", "p"]].round(3).to_string())


def hippocampus(folder: Path, *, shuffled: bool = False, **options: Any) -> None:
    """Is a PV soma cFOS-positive? Both come from the pixels that at least three of the five experts marked."""
    data = Path(os.environ["DEEPFLASH_IJ_DATA"]) / "hippocampus"
    somata, nuclei = {}, {}
    for image in sorted((data / "images").glob("*.tif")):
        for label, sets in (("PV", somata), ("cFOS", nuclei)):
            files = [next(expert.glob(f"{image.stem}.*")) for expert in (data / "masks" / label).glob("expert_*")]
            agreed = vote_share([deepflash_ij.read_image(file).values[0] for file in files]) > 0.5
            sets[image.name] = trace(at_least(ndimage.label(agreed, np.ones((3, 3)))[0], SMALLEST_PX))
    positive = np.concatenate([double_positive(somata[name], nuclei[name]) for name in somata])
    areas = [roi.area_px for rois in somata.values() for roi in rois]
    print(f"{positive.sum()} of {len(positive)} are positive. Area alone: ROC AUC {roc_auc_score(positive, areas):.3f}")
    labels: dict[str, Any] = {"colocalise": nuclei, "rois": somata}
    if shuffled:
        groups = iter(np.random.default_rng(0).permutation(2 - positive).tolist())
        labels = {"groups": {n: own.only(replace(r, group=next(groups)) for r in own) for n, own in somata.items()}}
    train(data / "images", folder, sheet=data / "samples.csv", **labels, **options)


def pv_alone(out: Path) -> None:
    """How much of what PV alone achieves is left among cells of like size?"""
    hippocampus(out, channel="PV")
    cells = pd.read_csv(out.with_name("pv_report") / "held_out.csv")
    bands = cells.groupby([pd.qcut(cells["area_px"], 3), "fold"], observed=True)
    scores = [(roc_auc_score(own["label"] == "positive", own["p_positive"]), len(own)) for _, own in bands]
    aucs, sizes = np.array(scores)[np.isfinite(scores).all(axis=1)].T
    print(f"Within one mouse and one third of the areas: ROC AUC {np.average(aucs, weights=sizes):.3f}")


def write_neurons(folder: Path, *, images: int, seed: int, **sizes: Any) -> np.ndarray:
    """Writes images/, pos/, neg/, and cells/ with the groups 1 and 2. Returns whether each cell is positive."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rng, positive = np.random.default_rng(seed), []
    for number in range(images):
        neurons = simulate_neurons(rng, **sizes)
        write_tiff(folder / f"images/{number:02d}.tif", neurons.planes, pixel_size_um=PIXEL_SIZE_UM, channels=CHANNELS)
        cells = trace(neurons.labels)
        grouped = [regroup(r, group=2 - int(p), colour="#ffff00") for r, p in zip(cells, neurons.positive, strict=True)]
        for name, keep in {"cells": neurons.positive | True, "pos": neurons.positive, "neg": ~neurons.positive}.items():
            deepflash_ij.write_rois(cells.only(np.array(grouped)[keep]), folder / name / f"{number:02d}.zip")
        positive.append(neurons.positive)
    return np.concatenate(positive)


def simulated(folder: Path) -> None:
    """The seven subsets, and then the saved model's calibration on new fields."""
    write_neurons(folder / "known", images=20, seed=1, cells=50)
    train(
        folder / "known/images", folder / "neurons", classes={name: folder / "known" / name for name in ("pos", "neg")}
    )
    positive = write_neurons(new := folder / "new", images=20, seed=2, cells=50)
    p = deepflash_ij.classify_predict(new / "images", new / "cells", model=folder / "neurons").cells["p_pos"]
    print(
        f"New fields: ROC AUC {roc_auc_score(positive, p):.3f}, {positive.mean():.3f} positive, mean p {p.mean():.3f}"
    )
    print(pd.DataFrame({"p": p, "positive": positive}).groupby(p.mul(5).clip(0, 4).astype(int)).agg(["mean", "size"]))


if __name__ == "__main__":
    what, where = sys.argv[1], Path(sys.argv[2])
    {
        "real": lambda: hippocampus(where / "real"),
        "pv": lambda: pv_alone(where / "pv"),
        "shuffled": lambda: hippocampus(where / "shuffled", shuffled=True, subsets="none"),
        "paper": lambda: hippocampus(where / "paper", preset="paper", subsets="none", steps=1000),
        "simulated": lambda: simulated(where),
    }[what]()
