"""The training loop, for any network, loss and stream of batches."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from deepflash_ij.core.errors import ModelError, SetupError
from deepflash_ij.core.options.base import Device
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.nets.device import choose, native_chatter_hidden

Weights = tuple[np.ndarray, ...]
_CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Plan:
    steps: int
    learning_rate: float
    anneal: bool = True
    """Warm up, then decay along a cosine. Otherwise the rate is constant."""
    weight_decay: float = 0.0
    deadline: float = math.inf
    """On the clock of `time.monotonic`. A machine too slow for `steps` runs the schedule in fewer."""
    seed: int = 0
    device: Device = "auto"


@dataclass(frozen=True)
class Fitted:
    weights: Weights
    steps: int
    seconds: float
    device: str
    loss: float
    """The mean over the last tenth of the steps."""


def load_weights(network: Any, weights: Weights) -> Any:
    if [array.shape for array in weights] != [tuple(variable.shape) for variable in network.weights]:
        raise ModelError("The model's weights do not fit the network that its card describes. Copy the file again.")
    network.set_weights(weights)
    return network


def _rate(plan: Plan, share: float) -> float:
    if not plan.anneal:
        return plan.learning_rate
    return plan.learning_rate * min(1.0, 0.02 + share / 0.03) * (0.01 + 0.495 * (1 + math.cos(math.pi * share)))


def fit(
    build: Callable[[], Any],
    loss: Callable[[Any, Any], Any],
    batches: Iterator[tuple[Any, Any]],
    plan: Plan,
    *,
    start: Weights | None = None,
    progress: Progress = silent,
    checkpoint: Callable[[Fitted], None] | None = None,
) -> Fitted:
    """Train the network that `build` returns. `checkpoint` is called now and then, and on Ctrl-C."""
    where, device = choose(plan.device)
    import keras

    began = time.monotonic()
    losses: list[float] = []
    with keras.device(where), ThreadPoolExecutor(1) as feeder:
        upcoming = feeder.submit(next, batches)
        keras.utils.set_random_seed(plan.seed)
        network = build() if start is None else load_weights(build(), start)
        optimizer = keras.optimizers.Adam(beta_2=0.98 if plan.anneal else 0.999, weight_decay=plan.weight_decay or None)
        network.compile(optimizer, loss, jit_compile=where != "cpu:0" or keras.backend.backend() == "jax")

        def step(share: float) -> None:
            nonlocal upcoming
            batch, upcoming = upcoming.result(), feeder.submit(next, batches)
            optimizer.learning_rate = _rate(plan, share)
            losses.append(float(network.train_on_batch(*batch)))
            if not math.isfinite(losses[-1]):
                raise SetupError("Training diverged. Try another --seed, and check the images for extreme values.")

        def state() -> Fitted:
            recent = float(np.mean(losses[-max(1, len(losses) // 10) :]))
            return Fitted(tuple(network.get_weights()), len(losses), time.monotonic() - began, device, recent)

        with native_chatter_hidden():
            step(0)  # compiles
        warm = saved = time.monotonic()
        budget = max(plan.deadline - warm, 1e-3)
        try:
            # The clock takes over only once the steps lag well behind it, so that a seed repeats a run.
            while (share := max(len(losses) / plan.steps, ((time.monotonic() - warm) / budget - 0.2) / 0.8)) < 1:
                progress(f"Training on {device}", share, 1)
                step(share)
                if checkpoint and time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    checkpoint(state())
                    saved = time.monotonic()
        except KeyboardInterrupt:
            if checkpoint:
                checkpoint(state())
            raise
        progress(f"Training on {device}", 1, 1)
        if checkpoint:
            checkpoint(state())
        return state()
