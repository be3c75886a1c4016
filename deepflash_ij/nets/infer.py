"""From a scaled image of any size to the network's maps."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Any

import cv2
import numpy as np

from deepflash_ij.core.model import Model, SegmenterCard
from deepflash_ij.core.options.base import Device
from deepflash_ij.core.scratch import release, zeros
from deepflash_ij.nets.device import choose
from deepflash_ij.nets.fit import load_weights
from deepflash_ij.nets.lite import LiteNetwork, converted
from deepflash_ij.pixels.tiles import cut, tiles

_TILE = 768
_GPU_TILE, _GPU_BATCH = 1024, 8
_HALO_STRIDES = 6  # more than either network sees around a pixel


def _probabilities(model: Model[SegmenterCard]) -> Any:
    import keras

    from deepflash_ij.nets.unet import build

    architecture, channels = model.card.architecture, len(model.card.channels)
    image = keras.Input((None, None, channels))
    logits = [load_weights(build(architecture, channels), own)(image) for own in model.shares(architecture.members)]
    return keras.Model(image, keras.ops.sigmoid(keras.ops.concatenate(logits, axis=-1) if logits[1:] else logits[0]))


def _on_gpu(model: Model[SegmenterCard], where: str) -> Callable[[np.ndarray], np.ndarray]:
    import keras

    with keras.device(where):
        network = _probabilities(model)
    one_at_a_time = threading.Lock()

    def run(batch: np.ndarray) -> np.ndarray:
        with one_at_a_time, keras.device(where):
            return np.asarray(network.predict_on_batch(batch))

    return run


def _layers(output: np.ndarray) -> np.ndarray:
    """Votes, outline and core. The paper's network has one map for the first two, and no cores to part clumps."""
    return output if output.shape[-1] == 3 else output * np.array([1, 1, 0], np.float32)


class Network:
    """A model's network, ready to run from any thread."""

    def __init__(self, model: Model[SegmenterCard], *, device: Device = "cpu", threads: int = 1) -> None:
        architecture = model.card.architecture
        self._stride = 2 ** (len(architecture.widths) - (architecture.name == "paper"))
        self._rim = self._stride * (architecture.name == "compact")  # zeros beyond the image's edges, as in training
        self._members = architecture.members
        where, self.device = ("cpu:0", "CPU") if device == "cpu" else choose(device)
        self._run: Callable[[np.ndarray], np.ndarray]
        if where == "cpu:0":
            key = hashlib.sha256(f"{architecture}{model.sha256}".encode()).hexdigest()
            self._run = LiteNetwork(converted(key, lambda: _probabilities(model)), threads=threads)
            self.tile, self.batch = _TILE, 1
        else:
            self._run, self.tile, self.batch = _on_gpu(model, where), _GPU_TILE, _GPU_BATCH

    def _opinions(self, pieces: np.ndarray, *, flips: bool) -> Iterator[np.ndarray]:
        """Each member's maps, for the pieces as they are or for all their eight flips and turns."""
        for turns, mirror in product(range(4), (1, -1)) if flips else [(0, 1)]:
            output = self._run(np.ascontiguousarray(np.rot90(pieces[:, ::mirror], turns, (1, 2))))
            yield from np.split(np.rot90(output, -turns, (1, 2))[:, ::mirror], self._members, axis=-1)

    def _pooled(self, pieces: np.ndarray, *, flips: bool) -> np.ndarray:
        """The mean of the opinions and, if there are several, the standard deviation of their votes."""
        opinions = list(self._opinions(pieces, flips=flips))
        if len(opinions) == 1:
            return _layers(opinions[0])
        spread = np.std([each[..., :1] for each in opinions], axis=0)
        return np.concatenate([_layers(reduce(np.add, opinions) / len(opinions)), spread], axis=-1)

    def _tiled(self, inputs: np.ndarray, *, flips: bool) -> np.ndarray:
        (height, width), stride, rim = inputs.shape[:2], self._stride, self._rim
        padded = height + -height % stride + 2 * rim, width + -width % stride + 2 * rim
        maps = zeros((3 + (flips or self._members > 1), *padded), np.uint8)
        boxes = list(tiles(padded, self.tile, stride * _HALO_STRIDES, stride))
        size = math.ceil(len(boxes) / math.ceil(len(boxes) / self.batch))
        for first in range(0, len(boxes), size):
            batch = boxes[min(first, len(boxes) - size) :][:size]  # all of one size, as a GPU compiles for each
            pieces = np.stack([cut(inputs, window, rim) for window, _, _ in batch])
            outputs = self._pooled(pieces, flips=flips)
            for (_, own, place), output in zip(batch, outputs, strict=True):
                for whole, layer in zip(maps, cv2.split(cv2.convertScaleAbs(output, alpha=255)), strict=True):
                    whole[place] = layer[own]
            release()
        return maps[:, rim : rim + height, rim : rim + width]

    def maps(self, inputs: np.ndarray, *, flips: bool = False) -> np.ndarray:
        """Votes, outline and core as (3, Y, X) from 0 to 255, for float32 `inputs` (Y, X, C).

        With `flips`, or from an ensemble, they are means, and the votes' standard deviation follows them.
        """
        while True:
            try:
                return self._tiled(inputs, flips=flips)
            except Exception as error:
                exhausted = "RESOURCE_EXHAUSTED" in str(error) or type(error).__name__ == "ResourceExhaustedError"
                if not exhausted or self.tile <= 256:
                    raise
                self.tile, self.batch = (self.tile, 1) if self.batch > 1 else (self.tile // 2, 1)
