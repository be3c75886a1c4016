"""The training loop, for any network, loss and stream of batches."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from deepflash_ij.core.errors import ModelError, SetupError
from deepflash_ij.core.options.base import Device
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.nets.device import choose, mixed_precision, native_chatter_hidden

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
    optimizer: Literal["adam", "sgd"] = "adam"
    mixed: bool = False
    """Use mixed precision on a GPU."""


@dataclass(frozen=True)
class Validation:
    """Ends a training with the weights that had the lowest `loss`, which gets the network `every` so many steps."""

    loss: Callable[[Any], float]
    every: int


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


def _optimizer(plan: Plan) -> Any:
    import keras

    if plan.optimizer == "sgd":
        return keras.optimizers.SGD()
    return keras.optimizers.Adam(beta_2=0.98 if plan.anneal else 0.999, weight_decay=plan.weight_decay or None)


class Trainer:
    """A network and its training step, which is traced once however many trainings follow."""

    def __init__(self, build: Callable[[], Any], loss: Callable[[Any, Any], Any], plan: Plan) -> None:
        self._where, self._device = choose(plan.device)
        import keras

        with keras.device(self._where), mixed_precision(plan.mixed and self._where != "cpu:0"):
            keras.utils.set_random_seed(plan.seed)
            self.network = build()
            compiled = self._where != "cpu:0" or keras.backend.backend() == "jax"
            self.network.compile(_optimizer(plan), loss, jit_compile=compiled)
        self._untrained: Weights = tuple(self.network.get_weights())

    def fit(
        self,
        batches: Iterator[tuple[Any, ...]],
        plan: Plan,
        *,
        start: Weights | None = None,
        progress: Progress = silent,
        checkpoint: Callable[[Fitted], None] | None = None,
        validation: Validation | None = None,
    ) -> Fitted:
        """Train afresh, on the device and with the optimizer of the first plan.

        `checkpoint` is called now and then, and on Ctrl-C.
        """
        import keras

        network, optimizer, device = self.network, self.network.optimizer, self._device
        began = time.monotonic()
        losses: list[float] = []
        lowest, best = math.inf, None
        with keras.device(self._where), ThreadPoolExecutor(1) as feeder:
            upcoming = feeder.submit(next, batches)
            load_weights(network, start or self._untrained)
            for variable in optimizer.variables:
                variable.assign(np.zeros(variable.shape, variable.dtype))

            def step(share: float) -> None:
                nonlocal upcoming, lowest, best
                batch, upcoming = upcoming.result(), feeder.submit(next, batches)
                optimizer.learning_rate = _rate(plan, share)
                losses.append(float(network.train_on_batch(*batch)))
                if not math.isfinite(losses[-1]):
                    raise SetupError("Training diverged. Try another --seed, and check the images for extreme values.")
                if validation and len(losses) % validation.every == 0 and (now := validation.loss(network)) < lowest:
                    lowest, best = now, tuple(network.get_weights())

            def state() -> Fitted:
                recent = float(np.mean(losses[-max(1, len(losses) // 10) :]))
                weights = best or tuple(network.get_weights())
                return Fitted(weights, len(losses), time.monotonic() - began, device, recent)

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
