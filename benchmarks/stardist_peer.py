"""StarDist's default 2D network as the peer: python -m benchmarks.stardist_peer --help

Timing its network needs no trained weights, since they do not change the work done.
"""

import time
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np
import tifffile
from csbdeep.utils import normalize
from stardist.models import Config2D, StarDist2D

app = cyclopts.App(help=__doc__, result_action="return_value")


def _model(**settings: Any) -> Any:
    """With the grid of StarDist's published fluorescence model and of its training example."""
    return StarDist2D(Config2D(grid=(2, 2), train_tensorboard=False, **settings), basedir=None)


@app.command
def network(images: list[Path], /) -> None:
    """Print the median seconds for normalisation and network on each image's first channel."""
    keras_model, seconds = _model().keras_model, []  # called directly, which is faster than StarDist2D.predict
    for path in images:
        plane = tifffile.imread(path, key=0)
        began = time.perf_counter()
        keras_model.predict_on_batch(normalize(plane, 1, 99.8)[None, ..., None])
        seconds.append(time.perf_counter() - began)
    print(np.median(seconds))


def _flipped(image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng()
    turns, mirror = int(rng.integers(4)), int(rng.choice([1, -1]))
    return np.rot90(image[::mirror], turns) * rng.uniform(0.7, 1.4), np.rot90(labels[::mirror], turns)


@app.command
def mouse(data: Path, work: Path, animal: str, /, *, minutes: float = 15) -> None:
    """Train on the other mice's cFOS consensus, and judge on this mouse.

    It gets the processor time of two cores over `minutes`, however busy the machine is.
    """
    from dataclasses import replace

    import keras

    import deepflash_ij
    from benchmarks.accuracy import judge
    from deepflash_ij.fiji.rois import trace
    from deepflash_ij.workflows.lessons import hold_out, make_lesson
    from scripts.public_data import hippocampus, mice

    whole, held_out = hippocampus(data, "cFOS"), mice(data)[animal]
    annotated = whole.annotated([image for image in whole.images if image not in held_out])
    lessons = hold_out([make_lesson(each, pixel_size_um=None, split=True) for each in annotated], seed=0)
    trained, tuned = (
        ([normalize(lesson.annotated.image.planes[0], 1, 99.8) for lesson in part], [lesson.cells for lesson in part])
        for part in lessons
    )
    model = _model()
    model.prepare_for_training()
    deadline = time.process_time() + 2 * 60 * minutes

    def stop_in_time(batch: int, logs: Any) -> None:
        model.keras_model.stop_training = time.process_time() > deadline

    model.callbacks.append(keras.callbacks.LambdaCallback(on_train_batch_end=stop_in_time))
    model.train(*trained, validation_data=tuned, augmenter=_flipped)
    model.optimize_thresholds(*tuned, nms_threshs=[0.3], iou_threshs=[0.5], save_to_json=False)
    for image in held_out:
        labels = model.predict_instances(normalize(tifffile.imread(image, key=0), 1, 99.8))[0]
        deepflash_ij.write_rois(trace(labels), work / "stardist" / animal / "rois" / f"{image.stem}.zip")
    judge(replace(whole, images=held_out), work / "stardist" / animal / "rois", f"StarDist without mouse {animal}")


if __name__ == "__main__":
    app()
