"""Seconds for every command, through the shell, Python and a headless macro: python -m benchmarks.commands WORK

WORK keeps the simulated inputs, and each command's last results. Python is timed warm, after one small run.
"""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import cyclopts
import numpy as np
import pandas as pd
import tifffile

import deepflash_ij
from benchmarks.classify import write_neurons
from benchmarks.speed import OURS, process
from deepflash_ij.fiji.jvm import java
from deepflash_ij.fiji.rois import trace
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_coder, simulate_field

SizeName = Literal["small", "tenfold", "crowded"]
Interface = Literal["shell", "python", "macro"]

app = cyclopts.App(help=__doc__, result_action="return_value")
_MACRO = Path(__file__).parents[1] / "macros/run_command.ijm"
_DISTINCT = 10  # further fields are links to these
_EXPERTS = {"expert_1": 0.5, "expert_2": 0.7, "expert_3": 0.9}
_GROUPS = ("HC", "C-", "C+")
_STUDY = """control = "HC"
markers.cFOS.model = "cfos"
markers.PV.threshold = 1
regions.outlines = "regions"
double_positive = [{ cells = "PV", positive_for = "cFOS" }]
"""


@dataclass(frozen=True)
class Size:
    fields: int
    mice: int
    side_px: int = 1024
    neurons_px: int = 480
    """The side of the classifier's fields."""
    cells: int = 100
    """In each field."""


# The usual job has ten fields.
SIZES: dict[SizeName, Size] = {
    "small": Size(4, 4),
    "tenfold": Size(100, 20),
    "crowded": Size(4, 4, side_px=2048, neurons_px=3072, cells=4000),
}


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Job:
    command: str
    about: str
    input: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    prepare: Callable[[Path], None] = _remove
    """Gets the results' folder ready, before the clock starts."""


def _link_up(folder: Path, fields: int) -> None:
    for inner in (path for path in folder.iterdir() if path.is_dir()):
        files = sorted(inner.iterdir())
        for number in range(len(files), fields):
            original = files[number % len(files)]
            original.with_stem(f"{number:03d}").hardlink_to(original)


def _sheet(size: Size) -> pd.DataFrame:
    mice = np.arange(size.fields) % size.mice
    groups = np.take(_GROUPS, mice % min(len(_GROUPS), size.mice // 2))
    images = [f"images/{number:03d}.tif" for number in range(size.fields)]
    return pd.DataFrame({"image": images, "animal": mice, "group": groups, "batch": mice // 6 % 2})


def _write_study(folder: Path, *, size: Size, slices: int) -> None:
    """16-bit fields of cFOS and PV, three experts' cFOS cells, an outlined region, and a table for `stats`."""
    rng, shape = np.random.default_rng(0), (size.side_px, size.side_px)
    layer = trace(np.pad(np.ones((size.side_px - 400, size.side_px), int), ((200, 200), (0, 0))))
    metadata = {"axes": "ZCYX", "unit": "um", "Labels": ["cFOS", "PV"] * slices}
    (folder / "images").mkdir()
    for number in range(min(size.fields, _DISTINCT)):
        nuclei = simulate_field(rng, cells=size.cells, shape=shape)
        somata = simulate_field(rng, cells=size.cells // 5, shape=shape, diameter_px=24)
        stack = np.stack([np.stack([nuclei.pixels, somata.pixels]) // (z + 1) for z in range(slices)])
        file, resolution = folder / f"images/{number:03d}.tif", (1 / PIXEL_SIZE_UM,) * 2
        tifffile.imwrite(file, stack, imagej=True, resolution=resolution, metadata=metadata)
        sets = {name: trace(simulate_coder(nuclei, rng, strictness=strict)) for name, strict in _EXPERTS.items()}
        for name, rois in (sets | {"regions": layer}).items():
            deepflash_ij.write_rois(rois, folder / name / f"{number:03d}.zip")
    _link_up(folder, size.fields)
    sheet = _sheet(size)
    sheet.to_csv(folder / "samples.csv", index=False)
    (folder / "study.toml").write_text(_STUDY)
    rows = sheet.loc[sheet.index.repeat(size.cells)]
    rows.assign(area=rng.lognormal(4, 0.3, len(rows)).round(2)).to_csv(folder / "cells.csv", index=False)


def _write_neurons(folder: Path, *, size: Size) -> None:
    write_neurons(folder, images=min(size.fields, _DISTINCT), seed=1, cells=size.cells, shape=(size.neurons_px,) * 2)
    _link_up(folder, size.fields)


def _write_classifier(neurons: Path, folder: Path) -> None:
    """It serves only to time predictions, so it hardly trains."""
    briefly = {"subsets": "none", "folds": 2, "steps": 10}
    deepflash_ij.classify_train(neurons / "images", groups=neurons / "cells", out=folder / "types", **briefly)


def _made(folder: Path, write: Callable[[Path], object]) -> Path:
    """`folder`, filled by `write` unless an earlier run has done so."""
    if not (folder / ".complete").exists():
        _remove(folder)
        folder.mkdir(parents=True)
        write(folder)
        (folder / ".complete").touch()
    return folder


def _edit_one_set(study: Path, out: Path) -> None:
    """Bring the study's results up to date, and then correct one image's ROIs anew."""
    deepflash_ij.study_run(study, out=out)
    rois = deepflash_ij.read_rois(out / "markers/cFOS_model/rois/000.zip")
    reviewed = out / "markers/cFOS_model/reviewed/000.zip"
    before = len(deepflash_ij.read_rois(reviewed) if reviewed.exists() else rois)
    deepflash_ij.write_rois(rois.only(rois.rois[: (before - 1) % len(rois)]), reviewed)


def jobs(work: Path, name: SizeName, slices: int) -> dict[str, Job]:
    size = SIZES[name]
    study = _made(work / f"{name}-study-{slices}", partial(_write_study, size=size, slices=slices))
    neurons = _made(work / f"{name}-neurons", partial(_write_neurons, size=size))
    few = _made(work / "small-neurons", partial(_write_neurons, size=SIZES["small"]))
    model = _made(work / "classifier", partial(_write_classifier, few)) / "types"
    images, experts, cfos = study / "images", [study / expert for expert in _EXPERTS], {"channel": "cFOS"}
    fields = f"{size.fields} {'fields' if slices == 1 else 'stacks'}"
    judged, mice, cells = f"{fields}, {len(experts)} experts", f"{fields}, {size.mice} mice", size.fields * size.cells
    columns, typed = {"value": "area", "group": "group", "animal": "animal"}, f"{cells:,} cells"
    learning = {"groups": neurons / "cells", "subsets": "none", "folds": 2}
    return {
        "predict": Job("predict", fields, images, {"model": "cfos"}),
        "threshold": Job("threshold", fields, images, cfos),
        "measure": Job("measure", fields, images, {"rois": experts[0]}),
        "compare": Job("compare", judged, images, {"rois": experts}),
        "validate": Job("validate", judged, images, {"rois": experts, "model": "cfos"}),
        "study": Job("study run", mice, study),
        "study-edited": Job("study run", f"{mice}, after one edit", study, prepare=partial(_edit_one_set, study)),
        "stats": Job("stats", f"{cells:,} rows", study / "cells.csv", columns),
        "classify-train": Job("classify train", f"{typed}, 2 folds, no subsets", neurons / "images", learning),
        "classify-predict": Job(
            "classify predict", typed, neurons / "images", {"rois": neurons / "cells", "model": model}
        ),
    }


@cache
def _imagej() -> list[str]:
    """The command line of a bare headless ImageJ, on the Java that deepflash-ij uses."""
    jar = java("ij.IJ").class_.getProtectionDomain().getCodeSource().getLocation().toURI()
    program = Path(str(java("java.lang.System").getProperty("java.home")), "bin/java")
    return [str(program), "-Djava.awt.headless=true", "-jar", str(java("java.io.File")(jar))]


def _pairs(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, values in options.items():
        yield from ((key, value) for value in (values if isinstance(values, list) else [values]))


def _runner(job: Job, interface: Interface, out: Path) -> Callable[[], object]:
    options = {**job.options, "out": out / "types" if job.command == "classify train" else out}
    if interface == "python":
        return partial(getattr(deepflash_ij, job.command.replace(" ", "_")), job.input, **options)
    if interface == "shell":
        flags = [f"--{key}={value}" for key, value in _pairs(options)]
        return partial(process, *OURS, *job.command.split(), job.input, *flags)
    words = (f"{key}=[{value}]" for key, value in _pairs({"command": job.command, "input": job.input} | options))
    return partial(process, *_imagej(), "-batch", _MACRO, " ".join(words))


def seconds(job: Job, interface: Interface, out: Path, *, clock: Callable[[], float]) -> float:
    run = _runner(job, interface, out)
    with contextlib.redirect_stdout(sys.stderr):
        job.prepare(out)
        began = clock()
        run()
    return clock() - began


@app.default
def table(
    work: Path,
    /,
    *,
    command: tuple[str, ...] = (),
    size: tuple[SizeName, ...] = ("small", "tenfold"),
    interface: tuple[Interface, ...] = ("shell", "python", "macro"),
    slices: int = 1,
    processor_time: bool = False,
) -> None:
    """Print one Markdown table.

    Parameters
    ----------
    command
        Only these: predict, threshold, measure, compare, validate, study, study-edited, stats, classify-train,
        classify-predict.
    size
        'crowded' has few fields, with 4,000 cells in each.
    slices
        Make the fields stacks of this depth.
    processor_time
        Report processor time, which other work on the machine disturbs less.
    """
    work, clock = work.absolute(), (lambda: sum(os.times()[:4])) if processor_time else time.perf_counter
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for the macro
    by_size = {name: jobs(work, name, slices) for name in dict.fromkeys(("small", *size))}
    if unknown := set(command) - set(by_size["small"]):
        raise SystemExit(f"There is no command {', '.join(unknown)}. Choose from: {', '.join(by_size['small'])}.")
    print(f"| Command | Input | {' | '.join(map(str.title, interface))} |\n|---|---|{'---:|' * len(interface)}")
    for key in command or by_size["small"]:
        if "python" in interface:
            seconds(warm := by_size["small"][key], "python", work / "results/small" / warm.command, clock=clock)
        for name in size:
            job = by_size[name][key]
            times = [seconds(job, each, work / "results" / name / job.command, clock=clock) for each in interface]
            about = job.about + ", crowded" * (name == "crowded")
            print(f"| `{job.command}` | {about} | {' | '.join(f'{each:.1f} s' for each in times)} |", flush=True)


if __name__ == "__main__":
    app()
