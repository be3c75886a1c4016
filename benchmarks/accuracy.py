"""Reproduce docs/accuracy.md: python -m benchmarks.accuracy EXPERIMENT DATA WORK

Models and predictions are kept under WORK, so an interrupted experiment goes on where it stopped.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import cyclopts
import numpy as np
import pandas as pd

import deepflash_ij
from deepflash_ij.library.store import read_model, save_model
from scripts.public_data import CFOS_LABS, DataSet, hippocampus, mice, other_lab
from scripts.train_bundled import train_cfos

app = cyclopts.App(help=__doc__, result_action="return_value")


def _finished(model: Path) -> bool:
    return model.exists() and read_model(model).card.training.finished


def _predict(data_set: DataSet, images: Sequence[Path], model: Path, rois: Path, *, flips: bool = False) -> None:
    results = deepflash_ij.predict(list(images), model, flips=flips, **data_set.reading)
    if results.images.seen_by_model.any():
        raise SystemExit(f"{model} has seen one of the images that are to judge it.")
    for row in results.rows:
        deepflash_ij.write_rois(results.rois(row["image"]), rois / Path(row["rois"]).name)
        if row["flags"]:
            print(f"{row['image']} is flagged: {row['flags']}")


def _cross_validate(data_set: DataSet, folds: dict[str, list[Path]], work: Path, **options: Any) -> Path:
    """Out-of-fold ROIs, from `train` as a user would call it."""
    for name, held_out in folds.items():
        model = work / f"without {name}"
        if not _finished(model):
            rest = [image for image in data_set.images if image not in held_out]
            deepflash_ij.train(rest, data_set.experts, out=model, ignore=data_set.ignore, **data_set.reading, **options)
        _predict(data_set, held_out, model, work / "rois")
    return work / "rois"


def judge(data_set: DataSet, rois: Path, title: str) -> Any:
    evidence = deepflash_ij.compare(
        data_set.images,
        data_set.experts,
        models=[rois],
        min_area=data_set.min_area_px,
        cells=data_set.cells,
        ignore=data_set.ignore,
    )
    print(f"\n{title}\n{evidence.coders.round(3).to_string(index=False)}\n{evidence.findings[0]}")
    return evidence


def _group_ratios(data: Path, evidence: Any, rois: Path) -> pd.DataFrame:
    """Each group's mean count per image over the control's."""
    sheet = pd.read_csv(data / "hippocampus/samples.csv")
    stems = [Path(image).stem for image in sheet.image]
    sheet["model"] = [len(deepflash_ij.read_rois(rois / f"{stem}.zip")) for stem in stems]
    sheet["consensus"] = [len(evidence.consensus(stem)) for stem in stems]
    means = sheet.groupby("group")[["model", "consensus"]].mean()
    ratios = means / means.loc["HC"]
    return ratios.assign(difference=ratios.model / ratios.consensus - 1).round(3)


@app.command
def mouse(
    data: Path, work: Path, label: Literal["cFOS", "PV"], /, *, steps: int | None = None, minutes: float | None = None
) -> None:
    """Leave one mouse out at a time, with the default options unless others are given."""
    data_set = hippocampus(data, label)
    rois = _cross_validate(data_set, mice(data), work / label, steps=steps, minutes=minutes)
    evidence = judge(data_set, rois, f"{label}, one mouse left out")
    print(evidence.calibration(rois.name).round(2).to_string(index=False))
    print(_group_ratios(data, evidence, rois))
    for animal, images in mice(data).items():
        _predict(data_set, images, work / label / f"without {animal}", work / label / "flips", flips=True)
    judge(data_set, work / label / "flips", "The same with --flips")


def _by_image(data_set: DataSet) -> dict[str, list[Path]]:
    return {image.stem: [image] for image in data_set.images}


def _f1(evidence: Any) -> float:
    return float(evidence.coders.set_index("coder").f1["rois"])


@app.command
def labs(data: Path, work: Path, /, *, steps: int = 4000, adapt: bool = True) -> None:
    """Leave one cFOS lab out. Then adapt that model on two of the lab's images, and judge it on the third."""
    unseen, adapted = [], []
    for lab in CFOS_LABS:
        data_set, base = other_lab(data, lab), work / lab / "model"
        if not _finished(base):
            save_model(train_cfos(data, labs=[other for other in CFOS_LABS if other != lab], steps=steps), base)
        _predict(data_set, data_set.images, base, work / lab / "rois")
        unseen.append(_f1(judge(data_set, work / lab / "rois", f"{lab}, never seen")))
        if adapt:
            rois = _cross_validate(data_set, _by_image(data_set), work / lab / "adapted", start_from=base)
            adapted.append(_f1(judge(data_set, rois, f"{lab}, adapted on two images")))
    print(f"\nNever seen: {np.mean(unseen):.3f}" + (f"\nAdapted: {np.mean(adapted):.3f}" if adapt else ""))


@app.command
def gaba(data: Path, work: Path, /) -> None:
    """Adapt `pv` to another label on two images, and judge it on the third."""
    data_set = other_lab(data, "wue2")
    rois = _cross_validate(data_set, _by_image(data_set), work / "gaba", start_from="pv")
    judge(data_set, rois, "GABA, adapted from pv on two images")


@app.command
def paper(data: Path, work: Path, /, *, steps: int = 300) -> None:
    """The paper's method, shortened: on the 256² piece of each field that holds most cells, without the last mouse."""
    whole, held_out = hippocampus(data, "cFOS"), list(mice(data).values())[-1]
    pieces, masks = [], []
    for each in whole.annotated([image for image in whole.images if image not in held_out]):
        labels = np.stack([rois.to_labels(each.image.shape) for rois in each.rois.values()]) > 0
        boxes = [np.s_[..., y : y + 256, x : x + 256] for y in range(0, 769, 64) for x in range(0, 769, 64)]
        box = max(boxes, key=lambda box: labels[box].sum())
        pieces.append(each.image.planes[0][box])
        masks.append(labels[box])
    model = work / "paper" / "model"
    if not _finished(model):
        coders = [list(own) for own in zip(*masks, strict=True)]
        deepflash_ij.train(pieces, coders, out=model, preset="paper", steps=steps)
    _predict(whole, held_out, model, work / "paper" / "rois")
    seconds = read_model(model).card.training.seconds
    judge(replace(whole, images=held_out), work / "paper" / "rois", f"The paper's method after {seconds:.0f} s")


@app.command
def baseline(data: Path, work: Path, /) -> None:
    """The paper's threshold baseline, which has nothing to train."""
    for label, percent in (("cFOS", 2), ("PV", 1)):
        data_set, out = hippocampus(data, label), work / f"threshold {label}"
        deepflash_ij.threshold(data_set.images, out=out, top_percent=percent, **data_set.reading)
        judge(data_set, out / "rois", f"{label}, top {percent}%")


if __name__ == "__main__":
    app()
