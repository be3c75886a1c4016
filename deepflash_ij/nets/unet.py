"""The two U-nets. Both take (Y, X, C) with sides that are multiples of `stride`, and return logits."""

from typing import Any

import keras
from keras import layers

from deepflash_ij.core.model import Architecture


def _doubled(x: Any, width: int, *, bias: float = 0) -> Any:
    """A learnt upsampling, built from operations that LiteRT runs at any image size."""
    blocks = layers.Conv2D(4 * width, 1, bias_initializer=keras.initializers.Constant(bias))(x)
    return keras.ops.depth_to_space(blocks, 2)


def _normalised(x: Any, convolution: layers.Layer) -> Any:
    return layers.BatchNormalization(momentum=0.95)(convolution(x))


def _conv(x: Any, width: int, *, size: int = 3, stride: int = 1) -> Any:
    convolution = layers.Conv2D(width, size, stride, "same", use_bias=False, kernel_initializer="he_normal")
    return _normalised(x, convolution)


def _compact(x: Any, widths: tuple[int, ...]) -> Any:
    """Starts and ends at half the input's resolution, where most of a U-net's cost would lie."""
    relu = keras.ops.relu
    x = relu(_conv(x, widths[0], size=4, stride=2))
    x = relu(_conv(x, widths[0]))
    skips = []
    for width in widths[1:]:
        skips.append(x)
        x = relu(_conv(x, width, stride=2))
        x = relu(x + _conv(x, width))
    for width in widths[-2::-1]:
        x = relu(_conv(_doubled(x, width) + skips.pop(), width))
    return _doubled(x, 3, bias=-3)


def _paper(x: Any, widths: tuple[int, ...]) -> Any:
    """Segebarth et al. (2018), doi:10.1101/473199: with eight widths, 15 modules of two convolutions."""

    def module(x: Any, width: int, kind: type[layers.Layer]) -> Any:
        for _ in range(2):
            x = keras.ops.relu(_normalised(x, kind(width, 3, padding="same", use_bias=False)))
        return x

    x = module(x, widths[0], layers.Conv2D)
    skips = []
    for width in widths[1:]:
        skips.append(x)
        x = module(layers.MaxPooling2D()(x), width, layers.SeparableConv2D)
    for width in widths[-2::-1]:
        x = module(layers.Concatenate()([layers.UpSampling2D()(x), skips.pop()]), width, layers.Conv2D)
    return layers.Conv2D(1, 1)(x)


def build(architecture: Architecture, channels: int) -> keras.Model:
    image = layers.Input((None, None, channels))
    body = _paper if architecture.name == "paper" else _compact
    return keras.Model(image, body(image, architecture.widths))
