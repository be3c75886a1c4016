"""Load Keras, and choose between the processor and a GPU."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from deepflash_ij.core.errors import SetupError, first_line
from deepflash_ij.core.options.base import Device


class Gpu(NamedTuple):
    name: str
    capability: float
    """NVIDIA's compute capability, or 0."""


@contextmanager
def native_chatter_hidden() -> Iterator[None]:
    """TensorFlow's and LiteRT's C++ write notices to standard error that no setting turns off."""
    sys.stderr.flush()
    kept = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)


@cache
def gpus() -> list[Gpu]:
    """Load Keras and its back end, and list the GPUs that it sees."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    try:
        with native_chatter_hidden():
            import keras

            if keras.backend.backend() == "jax":
                import jax

                return [
                    Gpu(each.device_kind, float(each.compute_capability))
                    for each in jax.devices()
                    if each.platform == "gpu"
                ]
            import tensorflow as tf

            found = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
            return [Gpu(each.get("device_name", "GPU"), each.get("compute_capability", (0,))[0]) for each in found]
    except ImportError as error:
        raise SetupError(
            f"TensorFlow cannot be loaded ({first_line(error)}). Install deepflash-ij again in a fresh environment."
        ) from error


def choose(device: Device) -> tuple[str, str]:
    """Keras's name for the device, and a name for people."""
    found = gpus()
    if device == "gpu" and not found:
        raise SetupError(
            "--device gpu: TensorFlow finds no GPU. On Linux or WSL2 with an NVIDIA card, install the 'gpu' extra; "
            "otherwise use --device cpu."
        )
    if found and device != "cpu":
        return "gpu:0", f"GPU ({found[0].name})"
    return "cpu:0", f"CPU ({cores()} cores)"


@contextmanager
def mixed_precision(wanted: bool) -> Iterator[None]:
    """Networks built within compute in bfloat16, if the GPU has it. Weights and losses stay in float32."""
    import keras

    before = keras.config.dtype_policy()
    if wanted and gpus()[0].capability >= 8:
        keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def cores() -> int:
    """Those that this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def self_test() -> str:
    """Run a convolution on the device that training would take, and say what ran it."""
    where, device = choose("auto")
    import keras
    import tensorflow as tf

    with keras.device(where):
        total = float(keras.ops.sum(keras.ops.conv(keras.ops.ones((1, 4, 4, 1)), keras.ops.ones((3, 3, 1, 1)))))
    if total != 36:
        raise SetupError(f"A convolution gave {total} in place of 36. Update the GPU's driver, or use --device cpu.")
    return f"{tf.__version__} with Keras {keras.__version__}; a convolution is right on the {device}"
