"""From cells' crops to a classifier's logits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deepflash_ij.core.classifier import ClassifierCard
from deepflash_ij.core.model import Model
from deepflash_ij.nets.device import gpus
from deepflash_ij.nets.fit import load_weights
from deepflash_ij.nets.lite import LiteNetwork, converted
from deepflash_ij.pixels.cell_crops import padded_shape, stacked

Forward = Callable[[np.ndarray], Any]
_BATCH_PIXELS = 2**15


def _batch_size(height: int, width: int) -> int:
    return max(1, _BATCH_PIXELS // (height * width))


def logits(forward: Forward, crops: Sequence[np.ndarray]) -> np.ndarray:
    """(cells, classes). How far a crop is padded follows from its own size alone."""
    alike = defaultdict(list)
    for index, crop in enumerate(crops):
        alike[padded_shape([crop])].append(index)
    rows: dict[int, np.ndarray] = {}
    for (height, width), indices in alike.items():
        size = _batch_size(height, width)
        for start in range(0, len(indices), size):
            own = indices[start : start + size]
            rows.update(zip(own, forward(stacked([crops[index] for index in own])), strict=True))
    return np.array([rows[index] for index in range(len(crops))])


def keras_network(model: Model[ClassifierCard]) -> Any:
    gpus()
    from deepflash_ij.nets.fcn import build

    card = model.card
    return load_weights(build(card.design, channels=len(card.channels), classes=len(card.classes)), model.weights)


def lite_network(model: Model[ClassifierCard]) -> Forward:
    """Needs TensorFlow only the first time that these weights run on a machine."""
    key = f"{model.card.design}-{len(model.card.channels)}-{len(model.card.classes)}-{model.sha256}"
    network = LiteNetwork(converted(key, lambda: keras_network(model)), threads=1)

    def forward(batch: np.ndarray) -> np.ndarray:
        """Batches are always full, so that not even the rounding of a cell's result depends on other cells."""
        spare = _batch_size(*batch.shape[1:3]) - len(batch)
        return network(np.pad(batch, [(0, spare), (0, 0), (0, 0), (0, 0)]) if spare else batch)[: len(batch)]

    return forward
