"""The classifiers' two small fully convolutional networks. Both take crops (Y, X, C + 1) and return logits."""

import logging
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from deepflash_ij.core.classifier import Design

_HIDDEN = "hidden"

# The paper's batches differ in size, so their step is traced a few times before TensorFlow relaxes its shapes.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())


def _module(x: Any, number: int, width: int, *, size: int = 3, stride: int = 1, valid: Any = None) -> Any:
    x = layers.Conv2D(width, size, stride, "same", use_bias=False, kernel_initializer="he_normal")(x)
    normalisation = layers.BatchNormalization(momentum=0.9)
    x = normalisation(x) if valid is None else normalisation(x, mask=valid[..., 0] > 0) * valid
    return layers.ReLU(name=f"{_HIDDEN}_{number}")(x)


def _context(crop: Any) -> Any:
    """The strongest response anywhere in the crop, the mean response within the cell, and the cell's area."""
    x = _module(crop, 1, 12, size=4, stride=2)
    x = _module(x, 2, 24, stride=2)
    x = _module(x, 3, 24)
    cell = ops.average_pool(crop[..., -1:], 4, 4)
    area = ops.mean(cell, axis=(1, 2))
    inside = ops.mean(x * cell, axis=(1, 2)) / (area + 1e-3)
    return ops.concatenate([0.5 * ops.max(x, axis=(1, 2)), 2 * inside, 5 * area], axis=-1)


def _paper(crop: Any) -> Any:
    """Yamashiro et al. (2021). Padding is zero again after each layer, so it reaches no cell's result."""
    x, valid = crop[..., :-1], crop[..., -1:]
    for number, width in enumerate((16, 32, 32), 1):
        x = layers.Dropout(0.2)(_module(x, number, width, valid=valid))
    return layers.GlobalMaxPooling2D()(x)


def build(design: Design, *, channels: int, classes: int) -> keras.Model:
    crop = layers.Input((None, None, channels + 1))
    features = (_paper if design == "paper" else _context)(crop)
    return keras.Model(crop, layers.Dense(classes, kernel_initializer="zeros")(features))


def cross_entropy(labels: Any, logits: Any) -> Any:
    return ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)


def look_inside(network: keras.Model, crop: np.ndarray, label: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Each hidden layer's maps (Y, X, filters), and the saliency (Y, X, C) of the crop's channels for a class.

    Saliency is the size of the gradient of the class's logit over the mean logit (doi:10.48550/arXiv.1312.6034).
    """
    hidden = [layer.output for layer in network.layers if layer.name.startswith(_HIDDEN)]
    inputs = tf.constant(crop[None], tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        *maps, logits = keras.Model(network.input, [*hidden, network.output])(inputs, training=False)
        margin = logits[0, label] - ops.mean(logits)
    return [np.asarray(layer)[0] for layer in maps], np.abs(np.asarray(tape.gradient(margin, inputs))[0, ..., :-1])
