"""From a scaled image of any size to the network's maps."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from deepflash_ij.core.model import Model, SegmenterCard
from deepflash_ij.core.options.base import Device
from deepflash_ij.nets.device import choose
from deepflash_ij.nets.fit import load_weights
from deepflash_ij.nets.lite import LiteNetwork, converted
from deepflash_ij.pixels.tiles import tiles

_TILE = 768
_GPU_TILE = 2048
_HALO_STRIDES = 6  # more than either network sees around a pixel


def _probabilities(model: Model[SegmenterCard]) -> Any:
    import keras

    from deepflash_ij.nets.unet import build

    network = load_weights(build(model.card.architecture, len(model.card.channels)), model.weights)
    return keras.Model(network.input, keras.ops.sigmoid(network.output))


def _on_gpu(model: Model[SegmenterCard], where: str) -> Callable[[np.ndarray], np.ndarray]:
    import keras

    with keras.device(where):
        network = _probabilities(model)
    one_at_a_time = threading.Lock()

    def run(batch: np.ndarray) -> np.ndarray:
        with one_at_a_time, keras.device(where):
            return np.asarray(network.predict_on_batch(batch))

    return run


class Network:
    """A model's network, ready to run from any thread."""

    def __init__(self, model: Model[SegmenterCard], *, device: Device = "cpu", threads: int = 1) -> None:
        architecture = model.card.architecture
        self._stride = 2 ** (len(architecture.widths) - (architecture.name == "paper"))
        self._rim = self._stride * (architecture.name == "compact")
        where, self.device = ("cpu:0", "CPU") if device == "cpu" else choose(device)
        self._run: Callable[[np.ndarray], np.ndarray]
        if where == "cpu:0":
            key = hashlib.sha256(f"{architecture}{model.sha256}".encode()).hexdigest()
            self._run = LiteNetwork(converted(key, lambda: _probabilities(model)), threads=threads)
            self.tile = _TILE
        else:
            self._run, self.tile = _on_gpu(model, where), _GPU_TILE

    def _tiled(self, inputs: np.ndarray) -> np.ndarray:
        height, width = inputs.shape[:2]
        maps = np.empty((3, height, width), np.uint8)
        for window, own, place in tiles((height, width), self.tile, self._stride * _HALO_STRIDES, self._stride):
            # Beyond the image's edges lies a rim of zeros, as in training.
            before = [self._rim * (span.start == 0) for span in window]
            after = [
                -span.stop % self._stride + self._rim * (span.stop == size)
                for span, size in zip(window, (height, width), strict=True)
            ]
            piece = np.pad(inputs[window], [*zip(before, after, strict=True), (0, 0)])
            output = cv2.convertScaleAbs(self._run(np.ascontiguousarray(piece)[None])[0], alpha=255)
            layers = cv2.split(output[before[0] :, before[1] :])
            if len(layers) == 1:  # the paper's network: one map for votes and outline, and no cores to part clumps
                layers = (layers[0], layers[0], np.zeros_like(layers[0]))
            for whole, layer in zip(maps, layers, strict=True):
                whole[place] = layer[own]
        return maps

    def maps(self, inputs: np.ndarray) -> np.ndarray:
        """Votes, outline and core as (3, Y, X) from 0 to 255, for float32 `inputs` (Y, X, C)."""
        while True:
            try:
                return self._tiled(inputs)
            except Exception as error:
                exhausted = "RESOURCE_EXHAUSTED" in str(error) or type(error).__name__ == "ResourceExhaustedError"
                if not exhausted or self.tile <= 256:
                    raise
                self.tile //= 2

    def maps_over_flips(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean maps over all eight flips and turns, and the standard deviation of the votes."""
        total = np.zeros((3, *inputs.shape[:2]), np.float32)
        squares = np.zeros(inputs.shape[:2], np.float32)
        for turns in range(4):
            for mirror in (1, -1):
                turned = self.maps(np.rot90(inputs[::mirror], turns))
                maps = np.rot90(turned, -turns, axes=(1, 2))[:, ::mirror].astype(np.float32)
                total += maps
                squares += maps[0] ** 2
        spread = np.sqrt(np.maximum(squares / 8 - (total[0] / 8) ** 2, 0))
        return np.rint(total / 8).astype(np.uint8), spread
