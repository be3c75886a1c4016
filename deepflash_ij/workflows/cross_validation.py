"""Folds of annotated images, and a model for each that never saw it."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from deepflash_ij import __version__
from deepflash_ij.core.errors import InputError, ModelError
from deepflash_ij.core.files import writing
from deepflash_ij.core.image import fingerprint
from deepflash_ij.core.options.evidence import ValidateOptions
from deepflash_ij.core.options.training import FitOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.library.store import SUFFIX, read_model, save_model
from deepflash_ij.statistics.folds import assign_folds
from deepflash_ij.workflows.annotated import Annotated
from deepflash_ij.workflows.fitting import SegmenterModel, fit_segmenter

_log = logging.getLogger(__name__)


def split(annotated: Sequence[Annotated], animals: Sequence[str] | None, options: ValidateOptions) -> np.ndarray:
    """Each image's fold. The time points of one field stay together, as do copies of one image."""
    if animals:
        return assign_folds(animals, folds=options.folds, seed=options.seed)
    copies: dict[str, tuple[str, int]] = {}
    fields = [copies.setdefault(fingerprint(e.image.planes[0]), (e.source.name, e.image.series)) for e in annotated]
    return assign_folds(fields, folds=options.folds, seed=options.seed)


def _recipe(training: Sequence[Annotated], options: ValidateOptions, base: SegmenterModel | None) -> str:
    """A checksum of everything that shapes a fold's model."""
    settings = options.model_dump_json(include=set(FitOptions.model_fields))
    digest = hashlib.sha256(f"{__version__}{settings}{base and base.sha256}".encode(errors="replace"))
    for each in training:
        image, counts = each.image, [len(rois) for rois in each.rois.values()]
        pixels = [fingerprint(plane) for plane in (image.planes, each.area) if plane is not None]
        digest.update(ascii((image.name, image.pixel_size_um, image.pixel_aspect, pixels, counts)).encode())
        digest.update(b"".join(roi.encoded for rois in each.rois.values() for roi in rois))
    return digest.hexdigest()[:24]


def _kept(file: Path | None) -> SegmenterModel | None:
    try:
        return read_model(file) if file and file.is_file() else None
    except ModelError:
        return None


def fold_models(
    annotated: Sequence[Annotated],
    folds: np.ndarray,
    options: ValidateOptions,
    *,
    base: SegmenterModel | None,
    keep_in: Path | None,
    progress: Progress,
) -> Iterator[SegmenterModel]:
    """Each fold's model, trained and tuned on the other folds. A run that was cut short goes on from `keep_in`."""
    count, files = int(folds.max()) + 1, set()
    for fold in range(count):
        title = f"Fold {fold + 1} of {count}"
        training = [each for each, own in zip(annotated, folds, strict=True) if own != fold and each.rois]
        if not training:
            raise InputError(f"{title}: no outlined image is left to train on. Outline images of more animals.")
        files.add(file := keep_in and keep_in / f"{_recipe(training, options, base)}{SUFFIX}")

        def titled(stage: str, done: float, total: float, title: str = title) -> None:
            progress(f"{title}: {stage}", done, total)

        if model := _kept(file):
            _log.info("%s is unchanged since the last run.", title)
        else:
            try:
                model = fit_segmenter(training, options, progress=titled)
            except InputError as error:
                raise InputError(f"{title}: {error}") from error
            if file:
                save_model(model, file)
        yield model
    for stale in set(keep_in.glob(f"*{SUFFIX}")) - files if keep_in else ():
        with writing(stale):
            stale.unlink()
