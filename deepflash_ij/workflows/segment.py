"""What `predict` and `threshold` share: ROI zips, reviewed corrections, tables and the report."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from deepflash_ij import __version__
from deepflash_ij.batch.folder import set_aside
from deepflash_ij.batch.records import Outcome, Record
from deepflash_ij.batch.run import guarded
from deepflash_ij.core.files import atomic, write_text
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.counting import SegmentOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.sources import STATE_FOLDER, Source
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip
from deepflash_ij.quantify.measure import centred_in, measure_cells
from deepflash_ij.report.counts import write_counts_report
from deepflash_ij.report.thumbnails import thumbnail
from deepflash_ij.workflows.coders import Coder
from deepflash_ij.workflows.inputs import Images, PathLike, as_sources, read
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.tabulate import image_row, tabulate

REVIEWED = "reviewed"
LAST_RUN = f"{STATE_FOLDER}/run.json"
_PER_IMAGE_FOLDERS = ("rois", "labels", "probabilities", "uncertainty")


@dataclass(frozen=True, eq=False)
class Found:
    """One image's cells, before anything is written."""

    rois: RoiSet
    channels: Sequence[int]
    flags: dict[str, str] = field(default_factory=dict)
    """A short name and a sentence for each reason to distrust the count."""
    columns: dict[str, Any] = field(default_factory=dict)
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    """Full-size planes to write, by folder."""


class Finder(Protocol):
    """A way to find cells. It is picklable."""

    @property
    def facts(self) -> dict[str, str]:
        """What a reader of the report must know to repeat the run. A change in them redoes every image."""

    @property
    def map_folders(self) -> Sequence[str]: ...

    def warm_up(self, threads_per_image: int) -> None: ...

    def keep_with(self, results: Path) -> None:
        """Store in a folder of results whatever `recount` needs besides the options."""

    def __call__(self, image: Image) -> Found: ...


def _uncertainty(rois: RoiSet) -> float | None:
    """The mean of 1 - confidence."""
    doubts = [1 - roi.confidence for roi in rois if roi.confidence is not None]
    return round(sum(doubts) / len(doubts), 3) if doubts else None


@dataclass(frozen=True)
class _SegmentJob:
    finder: Finder
    options: SegmentOptions
    out: Path
    reviewed: Coder | None
    within: Coder | None

    @property
    def settings(self) -> str:
        return f"{__version__}{self.finder.facts}{self.options.shaping()}"

    def other_inputs(self, source: Source) -> Sequence[Path]:
        return [file for coder in (self.reviewed, self.within) if coder for file in coder.files(source)]

    def warm_up(self, threads_per_image: int) -> None:
        self.finder.warm_up(threads_per_image)

    def _write_planes(self, stem: str, image: Image, planes: dict[str, np.ndarray]) -> Iterator[str]:
        for folder, plane in planes.items():
            with atomic(self.out / (name := f"{folder}/{stem}.tif")) as partial_file:
                write_tiff(partial_file, plane, pixel_size_um=image.pixel_size_um)
            yield name

    def _segment(self, source: Source, image: Image) -> Outcome:
        found = self.finder(image)
        stem, rois = source.stem + image.suffix, found.rois
        if self.within:
            inside = centred_in(rois, self.within.area(source, image))
            rois = rois.only(roi for roi, keep in zip(rois, inside, strict=True) if keep)
        predicted, zip_name = rois, f"rois/{stem}.zip"
        write_zip(self.out / zip_name, predicted)
        corrections = self.reviewed.file(source, image) if self.reviewed else None
        if self.reviewed and corrections:
            rois = self.reviewed.rois(source, image)
        planes = found.maps | ({"labels": rois.to_labels(image.shape)} if self.options.labels else {})
        row = image_row(image, rois)
        row |= {
            "message": " ".join([*found.flags.values(), row["message"]]).strip(),
            "flags": ";".join(found.flags),
            "uncertainty": _uncertainty(predicted),
            "doubtful": sum(roi.doubtful for roi in predicted),
            "reviewed": int(corrections is not None),
            "predicted_count": len(predicted),
            "channel": ",".join(image.channel_label(index) for index in found.channels),
            "channel_number": found.channels[0] + 1,
            **found.columns,
            "rois": corrections.relative_to(self.out).as_posix() if corrections else zip_name,
        }
        picture = thumbnail(image.planes[found.channels[0]], rois)
        return Outcome(row, measure_cells(image, rois), picture, [zip_name, *self._write_planes(stem, image, planes)])

    def __call__(self, source: Source) -> Iterator[Outcome]:
        for image in read(source, self.options):
            yield guarded(image.name, partial(self._segment, source, image))


def _remember(folder: Path, command: str, sources: Sequence[Source], options: SegmentOptions) -> None:
    """For `recount`. Images in memory cannot be read again, so such a run is remembered as none."""
    given = options.model_dump(exclude_unset=True, exclude={"workers", "scheduler", "device"})
    paths = {name: str(value.absolute()) for name, value in given.items() if isinstance(value, Path)}
    run = {"command": command, "images": sorted({str(source.given) for source in sources}), "options": given | paths}
    write_text(folder / LAST_RUN, json.dumps(run) if all(source.path for source in sources) else "")


def segment(
    images: Images, finder: Finder, options: SegmentOptions, *, command: str, out: PathLike | None, progress: Progress
) -> Results:
    sources = as_sources(images)
    within = Coder(options.within, sources, sparse=False) if options.within else None

    def make_job(folder: Path) -> _SegmentJob:
        reviewed = Coder(folder / REVIEWED, sources, exact=True) if (folder / REVIEWED).is_dir() else None
        return _SegmentJob(finder, options, folder, reviewed, within)

    def finish(folder: Path, records: Sequence[Record]) -> None:
        summaries = [record.summary() for record in records]
        set_aside(folder, _PER_IMAGE_FOLDERS, keep={name for summary in summaries for name in summary["outputs"]})
        if out:
            finder.keep_with(folder)
            _remember(folder, command, sources, options)
            entries = [
                (row, lambda record=record, index=index: record.outcomes()[index].extras)
                for record, summary in zip(records, summaries, strict=True)
                for index, row in enumerate(summary["rows"])
            ]
            write_counts_report(folder / "report.html", entries, facts=finder.facts | {"Release": __version__})

    also = ["report.html", *finder.map_folders, *(["labels"] if options.labels else [])]
    return tabulate(make_job, sources, options, command=command, out=out, progress=progress, also=also, finish=finish)
