"""From a scaled image of any size to the network's maps."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import cycle, product
from typing import Any, Literal

import cv2
import numpy as np

from deepflash_ij.core.model import Model, SegmenterCard
from deepflash_ij.core.options.base import Device
from deepflash_ij.core.scratch import release, zeros
from deepflash_ij.nets.device import choose
from deepflash_ij.nets.fit import load_weights
from deepflash_ij.nets.lite import LiteNetwork, converted
from deepflash_ij.pixels.prepare import beyond_the_edge
from deepflash_ij.pixels.tiles import cut, tiles

_TILE = 768
_GPU_TILE, _GPU_BATCH = 1024, 8
_HALO_STRIDES = 6  # more than either network sees around a pixel
_SHIFTS = ((0, 0), (1, 2), (2, 3), (3, 1))
"""A faint cell's maps change with where it lies among the network's strides. Their mean over these changes less."""
_TURNS = tuple(product(range(4), (1, -1)))
Care = Literal["glance", "shifts", "flips"]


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


def _mean(arrays: list[np.ndarray]) -> np.ndarray:
    return reduce(np.add, arrays) / len(arrays)


class Network:
    """A model's network, ready to run from any thread."""

    def __init__(self, model: Model[SegmenterCard], *, device: Device = "cpu", threads: int = 1) -> None:
        architecture = model.card.architecture
        self._stride = 2 ** (len(architecture.widths) - (architecture.name == "paper"))
        self._rim = self._stride * (architecture.name == "compact")  # beyond the image's edges, as in training
        self._fill = beyond_the_edge(model.card.scaling)
        self._shifts = _SHIFTS if self._rim else _SHIFTS[:1]
        self._members = architecture.members
        where, self.device = ("cpu:0", "CPU") if device == "cpu" else choose(device)
        self._run: Callable[[np.ndarray], np.ndarray]
        if where == "cpu:0":
            key = hashlib.sha256(f"{architecture}{model.sha256}".encode()).hexdigest()
            self._run = LiteNetwork(converted(key, lambda: _probabilities(model)), threads=threads)
            self.tile, self.batch = _TILE, 1
        else:
            self._run, self.tile, self.batch = _on_gpu(model, where), _GPU_TILE, _GPU_BATCH

    def _outputs(self, pieces: np.ndarray, care: Care) -> Iterator[np.ndarray]:
        """For each view of the pieces, back in place."""
        views = list(zip(_TURNS if care == "flips" else _TURNS[:1] * len(self._shifts), cycle(self._shifts)))
        for (turns, mirror), (down, right) in views[:1] if care == "glance" else views:
            moved = np.roll(pieces, (down, right), (1, 2))
            moved[:, :down] = moved[:, :, :right] = self._fill
            output = self._run(np.ascontiguousarray(np.rot90(moved[:, ::mirror], turns, (1, 2))))
            yield np.roll(np.rot90(output, -turns, (1, 2))[:, ::mirror], (-down, -right), (1, 2))

    def _pooled(self, pieces: np.ndarray, care: Care) -> np.ndarray:
        """The mean of the opinions, one per member and flip, and if there are several, their votes' deviation."""
        outputs = list(self._outputs(pieces, care))
        outputs = outputs if care == "flips" else [_mean(outputs)]
        opinions = [own for output in outputs for own in np.split(output, self._members, axis=-1)]
        if len(opinions) == 1:
            return _layers(opinions[0])
        spread = np.std([each[..., :1] for each in opinions], axis=0)
        return np.concatenate([_layers(_mean(opinions)), spread], axis=-1)

    def _tiled(self, inputs: np.ndarray, care: Care) -> np.ndarray:
        (height, width), stride, rim = inputs.shape[:2], self._stride, self._rim
        padded = height + -height % stride + 2 * rim, width + -width % stride + 2 * rim
        maps = zeros((3 + (care == "flips" or self._members > 1), *padded), np.uint8)
        boxes = list(tiles(padded, self.tile, stride * _HALO_STRIDES, stride))
        size = math.ceil(len(boxes) / math.ceil(len(boxes) / self.batch))
        for first in range(0, len(boxes), size):
            batch = boxes[min(first, len(boxes) - size) :][:size]  # all of one size, as a GPU compiles for each
            pieces = np.stack([cut(inputs, window, rim, self._fill) for window, _, _ in batch])
            outputs = self._pooled(pieces, care)
            for (_, own, place), output in zip(batch, outputs, strict=True):
                for whole, layer in zip(maps, cv2.split(cv2.convertScaleAbs(output, alpha=255)), strict=True):
                    whole[place] = layer[own]
            release()
        return maps[:, rim : rim + height, rim : rim + width]

    def maps(self, inputs: np.ndarray, care: Care = "shifts") -> np.ndarray:
        """Votes, outline and core as (3, Y, X) from 0 to 255, for float32 `inputs` (Y, X, C).

        They are means over four shifts or over eight flips and turns; a glance is one pass.
        With flips, or from an ensemble, the votes' standard deviation follows them.
        """
        while True:
            try:
                return self._tiled(inputs, care)
            except Exception as error:
                exhausted = "RESOURCE_EXHAUSTED" in str(error) or type(error).__name__ == "ResourceExhaustedError"
                if not exhausted or self.tile <= 256:
                    raise
                self.tile, self.batch = (self.tile, 1) if self.batch > 1 else (self.tile // 2, 1)
