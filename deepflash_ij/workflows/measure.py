"""The `measure` command."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from deepflash_ij import __version__
from deepflash_ij.batch.records import Outcome
from deepflash_ij.batch.run import guarded
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.counting import MeasureOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.fiji.jvm import start
from deepflash_ij.io.sources import Source
from deepflash_ij.quantify.measure import measure_cells
from deepflash_ij.workflows.coders import Annotations, Coder, without_annotations
from deepflash_ij.workflows.inputs import Images, PathLike, as_sources, read
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.tabulate import image_row, tabulate


@dataclass(frozen=True)
class _MeasureJob:
    coder: Coder
    options: MeasureOptions

    @property
    def settings(self) -> str:
        return uuid.uuid4().hex if self.coder.in_memory else __version__ + self.options.shaping()

    def other_inputs(self, source: Source) -> Sequence[Path]:
        return self.coder.files(source)

    def warm_up(self, threads_per_image: int) -> None:
        start()

    def _measure(self, source: Source, image: Image) -> Outcome:
        rois = self.coder.rois(source, image)
        return Outcome(image_row(image, rois), measure_cells(image, rois))

    def __call__(self, source: Source) -> Iterator[Outcome]:
        for image in read(source, self.options):
            yield guarded(image.name, partial(self._measure, source, image))


def measure(
    images: Images, rois: Annotations, *, out: PathLike | None = None, progress: Progress = silent, **options: Any
) -> Results:
    """Measure area, shape, position and raw intensity in every channel, for one coder's ROIs.

    `options` are the fields of `MeasureOptions`.
    """
    settings = MeasureOptions.parse(options)
    sources = as_sources(images)
    sources = without_annotations(sources, [Coder(rois, sources)])
    job = _MeasureJob(Coder(rois, sources), settings)
    job.coder.report_leftovers(sources)
    return tabulate(lambda _: job, sources, settings, command="measure", out=out, progress=progress)
