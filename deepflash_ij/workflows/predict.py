"""The `predict` command."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image, fingerprint
from deepflash_ij.core.model import Decision, Model, SegmenterCard
from deepflash_ij.core.options.base import Device
from deepflash_ij.core.options.counting import PredictOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.fiji.jvm import start
from deepflash_ij.io.sources import STATE_FOLDER
from deepflash_ij.library.catalogue import load
from deepflash_ij.library.store import SUFFIX, save_model
from deepflash_ij.nets.device import choose
from deepflash_ij.pixels.layers import VOTES
from deepflash_ij.pixels.resample import to_source
from deepflash_ij.workflows.familiarity import examine
from deepflash_ij.workflows.inputs import Images, PathLike
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.segment import Found, segment
from deepflash_ij.workflows.segmenter import Segmenter

KEPT_MODEL = f"{STATE_FOLDER}/model"
_log = logging.getLogger(__name__)
_loading = threading.Lock()
_loaded: dict[tuple[str, Device], tuple[int, Segmenter]] = {}  # the last model only


def _identity(model: Model[SegmenterCard]) -> str:
    return hashlib.sha256((model.card.model_dump_json() + model.sha256).encode()).hexdigest()


@dataclass(frozen=True)
class ModelFinder:
    model: Model[SegmenterCard]
    options: PredictOptions
    identity: str

    @property
    def _decision(self) -> Decision:
        own, limit = self.model.card.decision, self.options.confidence
        return own if limit is None else own.model_copy(update={"confidence": limit, "leeway": 0})

    @property
    def facts(self) -> dict[str, str]:
        card, decision = self.model.card, self._decision
        facts = {
            "Model": f"{self.model.name}, for {card.label}"
            + ("" if card.training.finished else " (unfinished training)"),
            "Model checksum": self.identity[:16],
            "Confidence limit": f"{decision.confidence:g}" + (f" ± {decision.leeway:g}" if decision.leeway else ""),
            "Training data": card.data,
            "Credit": card.credit,
        }
        return {name: text for name, text in facts.items() if text}

    @property
    def map_folders(self) -> Sequence[str]:
        several = self.options.flips or self.model.card.architecture.members > 1
        return ("probabilities", "uncertainty")[: self.options.probabilities * (1 + several)]

    def _segmenter(self, threads: int | None = None) -> Segmenter:
        key = self.identity, self.options.device
        with _loading:
            if key not in _loaded or threads not in (None, _loaded[key][0]):
                _loaded.clear()
                _loaded[key] = threads or 1, Segmenter(self.model, device=self.options.device, threads=threads or 1)
            return _loaded[key][1]

    def warm_up(self, threads_per_image: int) -> None:
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(self._segmenter, threads_per_image)
            start()
            loading.result()

    def keep_with(self, results: Path) -> None:
        file = results / KEPT_MODEL / f"{self.model.name.lstrip('.')}{SUFFIX}"
        save_model(self.model, file)
        for earlier in set(file.parent.iterdir()) - {file}:
            earlier.unlink()

    def __call__(self, image: Image) -> Found:
        card, segmenter = self.model.card, self._segmenter()
        channels = image.channel_indices(self.options.channel, expected=card.channels)
        if len(channels) != len(card.channels):
            raise InputError(f"{self.model.name}: it takes {len(card.channels)} channels. Give as many to --channel.")
        planes = image.select(channels)
        look, flags = examine(segmenter, image, channels, planes, flips=self.options.flips)
        maps, rois = look.maps, look.rois
        if self.options.confidence is not None:
            rois = segmenter.rois(maps, self._decision)
        layers = {"probabilities": maps.layers[VOTES], "uncertainty": maps.layers[-1]}
        columns = {
            "size_ratio": round(maps.magnification / card.magnification(image.pixel_size_um), 2),
            "seen_by_model": self.model.role_of(fingerprint(planes[0])),
        }
        full = {name: to_source(layers[name], maps.prepared.grid, image.shape) for name in self.map_folders}
        return Found(rois, channels, flags, columns, full)


def predict(
    images: Images,
    model: "PathLike | Model[SegmenterCard]",
    *,
    out: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Results:
    """Find cells with a model, given by name, path or as `train` returned it.

    Writes rois/, cells.csv, images.csv and report.html under `out`. `options` are the fields of `PredictOptions`.
    """
    settings = PredictOptions.parse(options)
    loaded = load(model, SegmenterCard)
    if not loaded.card.training.finished:
        _log.warning("%s: its training was interrupted, and its thresholds are not tuned.", loaded.name)
    if settings.device != "cpu" and not settings.scheduler:
        _log.info("The network runs on the %s.", choose(settings.device)[1])
    finder = ModelFinder(loaded, settings, _identity(loaded))
    return segment(images, finder, settings, command="predict", out=out, progress=progress)
