"""Reproduce docs/speed.md: python -m benchmarks.speed DATA. Needs the 'benchmark' extra and a quiet machine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cyclopts
import numpy as np
import tifffile

import deepflash_ij
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field

app = cyclopts.App(help=__doc__, result_action="return_value")
OURS = [sys.executable, "-m", "deepflash_ij"]
PEER = [sys.executable, "-m", "benchmarks.stardist_peer", "network"]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def process(*command: object) -> tuple[float, float]:
    """Seconds from start to exit, and peak memory in GB."""
    began = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def _predict_process(images: Path) -> tuple[float, float]:
    with scratch() as out:
        return process(*OURS, "predict", images, "--model", "cfos", "--out", out)


@app.command
def peer(data: Path, /, *, repeats: int = 5) -> None:
    """A warm batch and a single image's process, each beside StarDist."""
    images = sorted(data.glob("hippocampus/images/*.tif"))
    deepflash_ij.predict(images, "cfos")
    batches = []
    for _ in range(repeats):
        with scratch() as out:
            began = time.perf_counter()
            deepflash_ij.predict(images, "cfos", out=out)
            batches.append((time.perf_counter() - began) / len(images))
    ours = statistics.median(batches)
    theirs = float(subprocess.run([*PEER, *images], capture_output=True, text=True, check=True).stdout.split()[-1])
    print(f"Per image in a batch: {ours * 1e3:.1f} ms; StarDist {theirs * 1e3:.0f} ms; {theirs / ours:.1f} times")
    ours = statistics.median(_predict_process(images[0])[0] for _ in range(repeats))
    theirs = statistics.median(process(*PEER, images[0])[0] for _ in range(min(repeats, 3)))
    print(f"One image, start to exit: {ours:.2f} s; StarDist's process {theirs:.1f} s; {theirs / ours:.1f} times")
    print(f"--help: {statistics.median(process(*OURS, '--help')[0] for _ in range(repeats)):.2f} s")


@app.command
def batch(data: Path, /, *, sizes: tuple[int, ...] = (24, 480)) -> None:
    """Time and memory of ever longer batches."""
    images = sorted(data.resolve().glob("hippocampus/images/*.tif"))
    for size in sizes:
        with scratch() as folder:
            for number in range(size):
                (folder / f"{number}.tif").symlink_to(images[number % len(images)])
            print("{} images: {:.1f} s, {:.2f} GB".format(size, *_predict_process(folder)))


@app.command
def section(*, sides: tuple[int, ...] = (4096, 8192, 16384)) -> None:
    """Time and memory for one simulated 16-bit section in a tiled TIFF, with 100 cells per 1024² pixels."""
    rng = np.random.default_rng(0)
    fields = [simulate_field(rng, cells=100, shape=(1024, 1024)).pixels for _ in range(5)]
    for side in sides:
        with scratch() as folder:
            tifffile.imwrite(
                folder / "section.tif",
                (fields[number % len(fields)] for number in range((side // 1024) ** 2)),
                shape=(side, side),
                dtype=np.uint16,
                tile=(1024, 1024),
                resolution=(1e4 / PIXEL_SIZE_UM,) * 2,
                resolutionunit="centimeter",
            )
            print("{}²: {:.1f} s, {:.2f} GB".format(side, *_predict_process(folder)))


if __name__ == "__main__":
    app()
