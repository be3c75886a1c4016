"""The `train` command."""

import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from deepflash_ij.core.errors import ModelError, OutputError
from deepflash_ij.core.files import writing
from deepflash_ij.core.model import Model
from deepflash_ij.core.options.training import TrainOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.library.store import SUFFIX, model_file, read_model, save_model
from deepflash_ij.nets.device import choose
from deepflash_ij.workflows.annotated import read_annotated
from deepflash_ij.workflows.fitting import SegmenterModel, base_model, fit_segmenter
from deepflash_ij.workflows.inputs import Images, PathLike

_log = logging.getLogger(__name__)


def check_destination(out: Path, *, overwrite: bool, base: Model[Any] | None = None) -> Path:
    """Refuse, before any training, a place where saving would fail or destroy something.

    Returns where checkpoints go: never over a finished model.
    """
    file = model_file(out)
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=file.parent).close()
    if not file.exists():
        return file
    try:
        present = read_model(file)
    except ModelError:
        raise OutputError(f"{file}: this file is no model, so it is not replaced. Choose another --out.") from None
    if base and base.sha256 == present.sha256:
        raise OutputError(f"{file}: this is the model to start from, so it is not replaced. Choose another --out.")
    if not present.card.training.finished:
        return file
    if not overwrite:
        raise OutputError(f"{file}: it holds a finished model. Choose another --out, or pass --overwrite.")
    return file.with_name(f"{file.name}.checkpoint")


def train(
    images: Images, rois: Any, *, out: PathLike | None = None, progress: Progress = silent, **options: Any
) -> SegmenterModel:
    """Train a model on the cells that experts outlined, and save it at `out`.

    `rois` is one coder or a list of coders; `options` are the fields of `TrainOptions`. On Ctrl-C
    the weights so far are kept, as a model with untuned thresholds.
    """
    began = time.monotonic()
    settings = TrainOptions.parse(options)
    if settings.device == "gpu":
        choose("gpu")
    base = base_model(settings)
    path = Path(out).expanduser() if out else None
    spare = check_destination(path, overwrite=settings.overwrite, base=base) if path else None
    expected = base.card.channels if base else ("",)
    annotated = list(read_annotated(images, rois, settings, expected=expected, progress=progress))
    saved = False

    def described(model: SegmenterModel) -> SegmenterModel:
        credit = "; ".join(filter(None, [settings.credit, base.card.credit if base else ""]))
        words = {"label": settings.label or model.card.label, "data": settings.data, "credit": credit}
        name = path.name.removesuffix(SUFFIX) if path else model.name
        return replace(model, card=model.card.model_copy(update=words), name=name)

    def checkpoint(model: SegmenterModel) -> None:
        nonlocal saved
        if spare:
            save_model(described(model), spare)
            saved = True

    try:
        model = described(fit_segmenter(annotated, settings, began=began, progress=progress, checkpoint=checkpoint))
    except KeyboardInterrupt:
        if saved:
            _log.warning("The weights so far are in %s. Go on from them with --from.", spare)
        raise
    if path and spare:
        save_model(model, path)
        if spare != model_file(path):
            spare.unlink(missing_ok=True)
    return model
