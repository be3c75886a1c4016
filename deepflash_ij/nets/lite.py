"""Run a Keras network through LiteRT, which starts in a fraction of the time that TensorFlow takes.

A network is converted once, from its one definition, and the result is cached by its weights' hash.
"""

import hashlib
import io
import threading
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from deepflash_ij.core.errors import DeepflashError, SetupError
from deepflash_ij.core.files import cache_folder, write_bytes
from deepflash_ij.nets.device import gpus, native_chatter_hidden

_DIGEST = 32
_SHAPES_KEPT = 3  # per thread; each holds its own working memory
_first_use = threading.Lock()


def _convert(build: Callable[[], Any]) -> bytes:
    gpus()
    import keras
    import tensorflow as tf

    if (backend := keras.backend.backend()) != "tensorflow":
        raise SetupError(f"Keras runs on {backend}, and the CPU needs TensorFlow. Unset the variable KERAS_BACKEND.")
    with native_chatter_hidden(), redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network = build()
        function = tf.function(lambda x: network(x, training=False), autograph=False)
        concrete = function.get_concrete_function(tf.TensorSpec((1, *network.input_shape[1:])))
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([concrete]).convert())


def converted(key: str, build: Callable[[], Any]) -> bytes:
    """The LiteRT form of the network that `build` returns. `key` changes whenever that network does."""
    path = cache_folder() / "networks" / f"{key}.tflite"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST]:
            return stored[_DIGEST:]
    content = _convert(build)
    with suppress(DeepflashError):  # a read-only home folder only costs time
        write_bytes(path, hashlib.sha256(content).digest() + content)
    return content


class LiteNetwork:
    """A converted network that any number of threads may call at once."""

    def __init__(self, content: bytes, *, threads: int) -> None:
        self._content, self._threads = content, threads
        self._own = threading.local()

    def _interpreter(self, shape: tuple[int, ...]) -> Any:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
        with _first_use, native_chatter_hidden():
            interpreter.allocate_tensors()
        return interpreter

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        if not hasattr(self._own, "for_shape"):
            self._own.for_shape = lru_cache(_SHAPES_KEPT)(self._interpreter)
        interpreter = self._own.for_shape(batch.shape)
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], batch)
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
