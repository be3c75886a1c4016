"""The `classify predict` command."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij import __version__
from deepflash_ij.batch.folder import set_aside
from deepflash_ij.batch.records import Outcome, Record
from deepflash_ij.batch.run import guarded
from deepflash_ij.core.classifier import ClassifierCard
from deepflash_ij.core.errors import InputError, OutputError
from deepflash_ij.core.image import Image, fingerprint
from deepflash_ij.core.model import Model, diameter
from deepflash_ij.core.options.classify import ClassifyPredictOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.jvm import start
from deepflash_ij.fiji.rois import regroup
from deepflash_ij.io.sources import Source
from deepflash_ij.io.tables import as_text
from deepflash_ij.io.zips import write_zip
from deepflash_ij.library.catalogue import load
from deepflash_ij.nets.cell_infer import Forward, lite_network, logits
from deepflash_ij.pixels.cell_crops import CROPPERS
from deepflash_ij.quantify.measure import measure_cells
from deepflash_ij.report.class_counts import classed_thumbnail, write_classes_report
from deepflash_ij.workflows.classify.cells import Segmented, cell_source, refined
from deepflash_ij.workflows.classify.planes import input_channels, on_plane, read_planes
from deepflash_ij.workflows.coders import Annotations, Coder, without_annotations
from deepflash_ij.workflows.inputs import Images, PathLike, as_sources
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.tabulate import image_row, tabulate

_AT_ONCE = 4096
_SIZE_FACTOR = 1.7  # by which an image's median cell may be wider or narrower than the model's
_loading = threading.Lock()
_loaded: dict[str, Forward] = {}  # the last model only


def _network(model: Model[ClassifierCard]) -> Forward:
    with _loading:
        if model.sha256 not in _loaded:
            _loaded.clear()
            _loaded[model.sha256] = lite_network(model)
        return _loaded[model.sha256]


def _size_warning(card: ClassifierCard, image: Image, rois: RoiSet) -> str:
    """Raises for an image whose missing pixel size is the likely cause."""
    if len(rois) < 5:
        return ""
    expected = card.cell_diameter_px * card.magnification(image.pixel_size_um)
    ratio = diameter(float(np.median([roi.area_px for roi in rois]))) / expected
    if 1 / _SIZE_FACTOR < ratio < _SIZE_FACTOR:
        return ""
    finding = f"Its cells are {ratio:.1f} times as wide as those that trained the model."
    if card.pixel_size_um and not image.pixel_size_um:
        raise InputError(f"{image.name}: it has no pixel size. {finding} Give --pixel-size in µm.")
    return f"{finding} Check the pixel size and the ROIs."


@dataclass(frozen=True)
class _ClassifyJob:
    model: Model[ClassifierCard]
    cells: Coder | Segmented
    options: ClassifyPredictOptions
    out: Path

    @property
    def settings(self) -> str:
        cells = self.cells
        origin = cells.identity if isinstance(cells, Segmented) else uuid.uuid4().hex * cells.in_memory
        return f"{__version__}{self.model.card.model_dump_json()}{self.model.sha256}{self.options.shaping()}{origin}"

    def other_inputs(self, source: Source) -> Sequence[Path]:
        return self.cells.files(source)

    def warm_up(self, threads_per_image: int) -> None:
        _network(self.model)
        start()

    def _cells(self, source: Source, image: Image) -> RoiSet:
        card, options = self.model.card, self.options
        scale = card.magnification(image.pixel_size_um)
        return refined(
            on_plane(self.cells.rois(source, image), image),
            image.shape,
            split_px=round(card.split_px * scale) if options.split is None else options.split,
            min_area_px=card.min_area_px * scale**2 if options.min_area is None else options.min_area,
        )

    def _probabilities(self, image: Image, planes: np.ndarray, rois: RoiSet) -> np.ndarray:
        card, network = self.model.card, _network(self.model)
        step = card.step * card.magnification(image.pixel_size_um)
        crops = CROPPERS[card.design](planes, rois.rois, step=step, aspect=image.pixel_aspect)
        parts = [logits(network, list(islice(crops, _AT_ONCE))) for _ in range(0, len(rois), _AT_ONCE)]
        return card.probabilities(np.concatenate([np.empty((0, len(card.classes))), *parts]))

    def _classify(self, source: Source, image: Image) -> Outcome:
        card = self.model.card
        channels = input_channels(image, self.options.channel, names=card.channels, numbers=card.channel_numbers)
        planes, rois = image.select(channels), self._cells(source, image)
        warning = _size_warning(card, image, rois)
        probabilities = self._probabilities(image, planes, rois)
        found = [card.classes[label] for label in probabilities.argmax(axis=1)]
        rois = rois.only(regroup(roi, group=own.group, colour=own.colour) for roi, own in zip(rois, found, strict=True))
        write_zip(self.out / (zip_name := f"rois/{source.stem}{image.suffix}.zip"), rois)
        row, cells = image_row(image, rois), measure_cells(image, rois)
        row |= {"message": f"{warning} {row['message']}".strip(), "rois": zip_name}
        cells["class"] = [as_text(own.name) for own in found]
        for own, column in zip(card.classes, probabilities.T, strict=True):
            row[f"count_{own.name}"] = sum(each is own for each in found)
            cells[f"p_{own.name}"] = column.round(5).tolist()
        row["seen_by_model"] = self.model.role_of(fingerprint(planes[0]))
        return Outcome(row, cells, classed_thumbnail(planes, rois, card.classes), [zip_name])

    def __call__(self, source: Source) -> Iterator[Outcome]:
        for image in read_planes(source, self.options):
            yield guarded(image.name, partial(self._classify, source, image))


def classify_predict(
    images: Images,
    rois: Annotations = None,
    *,
    model: "PathLike | Model[ClassifierCard]",
    out: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Results:
    """Give a class to each of one coder's ROIs, or to each cell that the model named by `segment` finds.

    Writes rois/ with a group and colour per class, cells.csv with `class` and `p_<class>`, images.csv with
    `count_<class>`, and report.html under `out`. `options` are the fields of `ClassifyPredictOptions`.
    """
    settings = ClassifyPredictOptions.parse(options)
    loaded, sources = load(model, ClassifierCard), as_sources(images)
    if rois is not None:
        sources = without_annotations(sources, [Coder(rois, sources)])
    cells = cell_source(rois, sources, settings)
    if cells is None:
        raise InputError("There are no cells to classify. Give them with --rois, or find them with --segment.")
    cells.report_leftovers(sources)
    target = Path(out).expanduser().resolve() if out else None
    if target and any(
        file.resolve().is_relative_to(target / name)
        for source in sources
        for file in cells.files(source)
        for name in ("rois", "reviewed")
    ):
        raise OutputError(f"{out}: it holds the ROIs to classify, which are never replaced. Choose another --out.")

    def finish(folder: Path, records: Sequence[Record]) -> None:
        set_aside(folder, ["rois"], keep={name for record in records for name in record.summary()["outputs"]})
        if out:
            rows = [row for record in records for row in record.summary()["rows"]]
            pictures = ((each.row, each.extras) for record in records for each in record.outcomes() if each.ok)
            write_classes_report(folder / "report.html", loaded, rows, pictures)

    job = partial(_ClassifyJob, loaded, cells, settings)
    return tabulate(
        job, sources, settings, command="classify", out=out, progress=progress, also=["report.html"], finish=finish
    )
