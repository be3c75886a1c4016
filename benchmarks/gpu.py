"""Time the networks on a GPU: python -m benchmarks.gpu. It needs no Java, and takes KERAS_BACKEND=jax too."""

import time
from collections.abc import Iterator
from itertools import islice

import cyclopts
import numpy as np

from deepflash_ij.core.model import Architecture, SegmenterCard
from deepflash_ij.core.options.base import Device
from deepflash_ij.library.catalogue import load
from deepflash_ij.nets.device import choose, cores
from deepflash_ij.nets.fit import Plan, Trainer
from deepflash_ij.nets.infer import Network
from deepflash_ij.pixels.augment import batches
from deepflash_ij.pixels.candidates import patches
from deepflash_ij.pixels.paper import Pair, paper_batches
from deepflash_ij.pixels.prepare import prepare
from deepflash_ij.pixels.simulate import simulate_field
from deepflash_ij.pixels.targets import make_target
from deepflash_ij.pixels.views import Example


def _training(title: str, architecture: Architecture, loss: str, stream: Iterator, plan: Plan) -> None:
    from deepflash_ij.nets import losses, unet

    next(stream)
    began = time.perf_counter()
    count = sum(1 for _ in islice(stream, 24))
    feeding = (time.perf_counter() - began) / count
    trainer = Trainer(lambda: unet.build(architecture, 1), getattr(losses, loss), plan)
    compiling = trainer.fit(stream, Plan(1, plan.learning_rate)).seconds
    fitted = trainer.fit(stream, plan)
    print(
        f"{title}, {trainer.network.layers[1].compute_dtype}: {compiling:.0f} s to compile, "
        f"{1e3 * fitted.seconds / fitted.steps:.1f} ms a step, {1e3 * feeding:.1f} ms a batch, loss {fitted.loss:.3f}"
    )


def _prediction(pixels: np.ndarray, device: Device) -> None:
    model = load("cfos", SegmenterCard)
    network = Network(model, device=device, threads=cores())
    for repeats in (1, 8):
        prepared = prepare(np.tile(pixels, (1, repeats, repeats)), step=model.card.step, scaling=model.card.scaling)
        seconds = []
        for _ in range(3):
            began = time.perf_counter()
            maps = network.maps(prepared.inputs)
            seconds.append(time.perf_counter() - began)
        count = sum(1 for _ in patches(maps, prepared.grid, model.card.decision))
        print(
            f"Maps of {1024 * repeats}²: {seconds[0]:.2f} s at first, then {1e3 * min(seconds):.0f} ms; {count} found"
        )


def main(*, device: Device = "gpu", train: bool = True, mixed: bool = True) -> None:
    print(choose(device)[1])
    field = simulate_field(np.random.default_rng(0), cells=100, shape=(1024, 1024))
    _prediction(field.pixels, device)
    if train:
        planes, mask = field.pixels[None].astype(np.float32), field.labels > 0
        crops = batches([Example.of(planes, make_target(1.0 * mask, field.labels), 2)], size=16, seed=0, threads=8)
        plan = Plan(1000, 8e-3, device=device, mixed=mixed)
        _training("Compact", Architecture(), "steady_votes_outline_core", crops, plan)
        paper = Architecture.paper()
        plan = Plan(100, 1e-3, anneal=False, device=device, mixed=mixed)
        _training(
            "Paper", paper, "weighted_entropy_and_dice", paper_batches([Pair(planes, mask)], seed=0, threads=8), plan
        )


if __name__ == "__main__":
    cyclopts.run(main)
