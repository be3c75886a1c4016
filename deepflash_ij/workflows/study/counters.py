"""Who counts each marker: a model, experts, both pooled, the threshold or a classifier."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import deepflash_ij
from deepflash_ij.core.classifier import ClassifierCard
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image
from deepflash_ij.core.model import Model, SegmenterCard
from deepflash_ij.core.options.counting import ThresholdOptions
from deepflash_ij.core.options.study import Marker, RunOptions, Study
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.pairing import Pairing
from deepflash_ij.io.sheets import label_key
from deepflash_ij.io.sources import Source, find_sources, folded, stem_of
from deepflash_ij.library.catalogue import load, named
from deepflash_ij.report.figure_folder import file_name
from deepflash_ij.workflows.coders import Coder, read_rois
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.segment import REVIEWED
from deepflash_ij.workflows.study.design import Design
from deepflash_ij.workflows.study.folders import Folders

MARKERS = "markers"
_SETS_FOR_SHAPE = 5


def channel_of(study: Study, name: str) -> str:
    marker = study.markers[name]
    parent = study.markers.get(marker.cells_of or "")
    return marker.channel or (parent and (parent.channel or marker.cells_of)) or name


def _reference(design: Design, written: str) -> Path:
    """A file of the study's own comes before a model of the library, wherever the command was started."""
    path = design.path(written)
    return path if path.is_file() else named().get(written.lower(), path)


def model_of(design: Design, marker: Marker) -> Model[SegmenterCard]:
    return load(_reference(design, marker.model or ""), SegmenterCard)


def classifier_of(design: Design, marker: Marker) -> Model[ClassifierCard]:
    return load(_reference(design, marker.classifier or ""), ClassifierCard)


def class_group(model: Model[ClassifierCard], marker: Marker) -> int:
    """The ROI group that holds the marker's class."""
    for each in model.card.classes:
        if label_key(each.name) == label_key(marker.cell_class or ""):
            return each.group
    names = listing([each.name for each in model.card.classes])
    raise InputError(f"{model.name} has no class '{marker.cell_class}'. Name one of: {names}.")


@dataclass(frozen=True, eq=False)
class Counter:
    """One marker by one coder. Where it has both experts and a run, the experts count what they annotated."""

    marker: str
    coder: str
    channel: str
    experts: tuple[Coder, ...] = ()
    split: bool = False
    min_area_px: float | None = None
    partial: bool = False
    """Whether it may pass over images."""
    run: dict[Path, list[dict[str, Any]]] = field(default_factory=dict)
    """For each image file, its rows of the run's images.csv, with `rois` as a whole path."""
    roi_group: int | None = None

    @property
    def settings(self) -> str:
        own = self.marker, self.coder, self.channel, self.split, self.min_area_px, self.partial, self.roi_group
        return str([*own, *(expert.name for expert in self.experts)])

    def rows(self, source: Source) -> list[dict[str, Any]]:
        return self.run.get(source.path or Path(), [])

    def files(self, source: Source) -> list[Path]:
        drawn = [file for expert in self.experts for file in expert.files(source)]
        return drawn + [row["rois"] for row in self.rows(source) if row["status"] == "ok"]

    def row(self, source: Source, *, series: int, frame: int) -> dict[str, Any]:
        rows = self.rows(source)
        own = (row for row in rows if (row.get("series") or 0, row.get("frame") or 0) == (series, frame))
        return next(own, next((row for row in rows if row["status"] != "ok"), {}))

    def by_experts(self, source: Source, image: Image) -> bool:
        return any(expert.covers(source, image) for expert in self.experts)

    def _experts_cells(self, source: Source, image: Image) -> RoiSet:
        sets = {expert.name: expert.rois(source, image) for expert in self.experts}
        if len(sets) > 1 or self.split:
            from deepflash_ij.agreement.consensus import SCRAP, at_least  # scikit-image is slow to load
            from deepflash_ij.workflows.annotated import Annotated

            drawn = [roi.area_px for rois in sets.values() for roi in rois] if len(sets) > 1 else []
            smallest = SCRAP * float(np.median(drawn or 0)) if self.min_area_px is None else self.min_area_px
            return trace(at_least(Annotated(source, image, sets).consensus(split=self.split)[1], smallest))
        (rois,) = sets.values()
        return rois.only(roi for roi in rois if roi.area_px >= (self.min_area_px or 0))

    def cells(self, source: Source, image: Image) -> RoiSet | None:
        """For a class, the cells of every class. None where a partial coder passed over the image."""
        if self.by_experts(source, image) or (self.experts and not (self.run or self.partial)):
            return self._experts_cells(source, image)
        if not self.run:
            return None
        row = self.row(source, series=image.series, frame=image.frame)
        if row.get("status") != "ok":
            raise InputError(row.get("message") or f"{image.name}: it was not segmented. Run the study again.")
        return Coder({image.name: row["rois"]}, [source]).rois(source, image)

    def chosen(self, cells: RoiSet) -> np.ndarray:
        return np.array([self.roi_group in (None, roi.group) for roi in cells], bool)


def _by_file(results: Results) -> dict[Path, list[dict[str, Any]]]:
    rows: dict[Path, list[dict[str, Any]]] = {}
    for row in results.rows:
        rows.setdefault(Path(row["path"]), []).append(row | {"rois": results.folder / row.get("rois", "")})
    return rows


def results_folder(out: Path, marker: str, coder: str) -> Path:
    return out / MARKERS / f"{file_name(marker)}_{coder}"


def stranded_reviews(design: Design, out: Path) -> Iterator[str]:
    """Corrections that would go uncounted, because a namesake in another folder changed their image's name."""
    folders = sorted((out / MARKERS).glob(f"*/{REVIEWED}"))
    sources = find_sources(design.files) if folders else []
    for folder in folders:
        for file in Pairing(folder, sources, exact=True).leftovers(sources):
            if now := [s.stem for s in sources if folded(Path(s.stem).name) == folded(stem_of(file.name))]:
                yield f"{file} belongs to no image. In that folder, rename it as {' or '.join(now[:3])}."


def _are_nuclei(experts: Sequence[Coder], sources: Sequence[Source]) -> bool:
    from deepflash_ij.workflows.annotated import Annotated, cell_kind

    sets = {"": RoiSet()}
    for file in (file for source in sources for file in experts[0].files(source)):
        with suppress(InputError):  # its image will fail on its own
            sets[str(file)] = read_rois(file)
        if len(sets) > _SETS_FOR_SHAPE:
            break
    nothing: Any = None
    return cell_kind([Annotated(nothing, nothing, sets)], "auto") == "nuclei"


def _experts(folders: Folders, plain: Counter, marker: Marker) -> Counter:
    experts, several = tuple(map(folders.coder, marker.rois)), len(marker.rois) > 1
    split = several and _are_nuclei(experts, folders.design.sources) if marker.split is None else marker.split
    return replace(
        plain, coder="expert", experts=experts, split=split, min_area_px=marker.min_area_px, partial=bool(marker.model)
    )


def _counters(folders: Folders, name: str, out: Path, options: RunOptions, progress: Progress) -> Iterator[Counter]:
    """A marker's coders, with the one that the study rests on first. Models and thresholds run here."""
    design, marker = folders.design, folders.design.study.markers[name]
    plain = Counter(name, "", channel_of(design.study, name))
    shared = options.model_dump(exclude={"preset", "device"}, exclude_none=True)
    shared["progress"] = lambda stage, done, total: progress(f"{name}: {stage}", done, total)

    def ran(coder: str, command: Any, **own: Any) -> Counter:
        results = command(design.files, out=results_folder(out, name, coder), **shared, **own)
        return replace(plain, coder=coder, run=_by_file(results))

    if marker.classifier and marker.cells_of:
        parent, classifier = design.study.markers[marker.cells_of], classifier_of(design, marker)
        cells = results_folder(out, marker.cells_of, "model" if parent.model else "threshold")
        cells = design.path(parent.rois[0]) if parent.rois and not parent.model else cells
        counter = ran("classifier", deepflash_ij.classify_predict, rois=cells, model=classifier, split=0, min_area=0)
        yield replace(counter, roi_group=class_group(classifier, marker))
    experts = _experts(folders, plain, marker) if marker.rois else None
    if marker.model:
        own = {"model": model_of(design, marker), "channel": plain.channel, "device": options.device}
        model = ran("model", deepflash_ij.predict, **own)
        if experts and marker.pool:
            yield replace(experts, coder="pooled", run=model.run)
        yield model
    if experts:
        yield experts
    if marker.threshold:
        smallest = ThresholdOptions().min_area if marker.min_area_px is None else marker.min_area_px
        own = {"top_percent": marker.threshold, "channel": plain.channel, "min_area": smallest}
        yield replace(ran("threshold", deepflash_ij.threshold, **own), min_area_px=smallest)


def count_markers(folders: Folders, out: Path, options: RunOptions, progress: Progress) -> dict[str, list[Counter]]:
    markers = folders.design.study.markers
    classes_last = sorted(markers, key=lambda name: bool(markers[name].classifier))
    counters = {name: list(_counters(folders, name, out, options, progress)) for name in classes_last}
    return {name: counters[name] for name in markers}
