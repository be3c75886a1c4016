"""One image's share of a study: every coder's cells, by region. The batch layer keeps the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from deepflash_ij import __version__
from deepflash_ij.batch.records import Outcome, Record, failure
from deepflash_ij.batch.run import guarded, plan, run
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.base import BatchOptions
from deepflash_ij.core.options.study import DoublePositive
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.jvm import java, start
from deepflash_ij.io.sources import Source
from deepflash_ij.nets.device import cores
from deepflash_ij.quantify.colocalisation import double_positive
from deepflash_ij.quantify.intensity import Signal
from deepflash_ij.workflows.inputs import read
from deepflash_ij.workflows.study.counters import Counter
from deepflash_ij.workflows.study.folders import Folders, Outlines
from deepflash_ij.workflows.tabulate import image_row

CELL_COLUMNS = (
    *("region", "marker", "coder", "roi", "confidence", "area_px", "area_um2", "x_px", "y_px"),
    *("intensity_raw_au", "intensity_corrected_au"),
)


def pair_name(pair: DoublePositive) -> str:
    return f"{pair.positive_for}+ {pair.cells}"


def pair_column(pair: DoublePositive) -> str:
    return f"positive_for_{pair.positive_for}"


def _rounded(values: np.ndarray) -> list[float | None]:
    return [None if value != value else float(f"{value:.7g}") for value in values.tolist()]


class _Cells:
    """One counter's cells in one image. A cell belongs to each region that holds its centroid."""

    def __init__(self, counter: Counter, every: RoiSet, image: Image, regions: dict[str, np.ndarray]) -> None:
        self.counter, self.every, self.chosen = counter, every, counter.chosen(every)
        self.signal = Signal(image.planes[image.channel_indices(counter.channel)[0]], every)
        self.y, self.x = self.signal.pixels.centroids()
        self.inside = {name: mask[self.y.astype(int), self.x.astype(int)] for name, mask in regions.items()}
        self.backgrounds = {name: self.signal.background(mask) for name, mask in regions.items()}
        self.positive: dict[str, np.ndarray] = {}

    @property
    def own(self) -> RoiSet:
        return self.every.only(roi for roi, keep in zip(self.every, self.chosen, strict=True) if keep)

    def sums(self, region: str, positive: np.ndarray | None = None) -> dict[str, Any]:
        """For its own cells, or for those of them that are `positive`."""
        background, inside = self.backgrounds[region], self.inside[region]
        counted = inside & self.chosen & (True if positive is None else positive)
        sums = {"region": region, "count": int(counted.sum()), "background_au": background}
        others = inside & self.chosen & ~counted
        if positive is not None:
            sums["of_count"] = int((inside & self.chosen).sum())
        elif self.counter.roi_group is not None:
            sums["of_count"] = int(inside.sum())
        for kind, means in {"raw": self.signal.means, "corrected": self.signal.means - background}.items():
            sums[kind] = float(means[counted].sum())
            if others.any():
                sums |= {f"found_{kind}": sums[kind], f"expected_{kind}": float(means[others].mean() * counted.sum())}
        return sums

    def columns(self, pixel_area_um2: float | None) -> Iterator[dict[str, list[Any]]]:
        """Rows of by_cell.csv, region by region. Cells outside every region come last, with the region ''."""
        for region, inside in (self.inside | {"": ~np.any(list(self.inside.values()), axis=0)}).items():
            at = np.flatnonzero(inside & self.chosen)
            rois, areas, means = [self.every.rois[n] for n in at], self.signal.pixels.areas[at], self.signal.means[at]
            words = ([word] * len(at) for word in (region, self.counter.marker, self.counter.coder))
            corrected = means - self.backgrounds.get(region, np.nan)
            measured = areas * (pixel_area_um2 or np.nan), self.x[at], self.y[at], means, corrected
            own = [r.name for r in rois], [r.confidence for r in rois], areas.tolist(), *map(_rounded, measured)
            positive = {column: flags[at].astype(int).tolist() for column, flags in self.positive.items()}
            values: list[Any] = [*words, *own]
            yield dict(zip(CELL_COLUMNS, values, strict=True)) | positive


@dataclass(frozen=True, eq=False)
class QuantifyJob:
    counters: dict[str, list[Counter]]
    pairs: tuple[DoublePositive, ...]
    outlines: Outlines
    options: BatchOptions
    stated: dict[str, dict[int, str]]
    """For each file's name, the series to count (0 for all) with the region that the sheet gives each."""
    inputs: dict[str, list[Path]]

    @property
    def settings(self) -> str:
        counters = [counter.settings for own in self.counters.values() for counter in own]
        outlines = [(region, [coder.name for coder in own]) for region, own in self.outlines.coders.items()]
        ignore = self.outlines.ignore and self.outlines.ignore.name
        reading = self.options.pixel_size, self.options.pages
        return str([__version__, counters, self.pairs, outlines, ignore, self.outlines.known, reading, self.stated])

    def other_inputs(self, source: Source) -> Sequence[Path]:
        return self.inputs[source.name]

    def warm_up(self, threads_per_image: int) -> None:
        start()

    def regions(self, source: Source, image: Image) -> dict[str, np.ndarray]:
        stated = self.stated[source.name]
        return self.outlines.regions(source, image, stated=stated.get(image.series or 1, stated.get(0, "")))

    def _couples(self, pair: DoublePositive) -> Iterator[tuple[Counter, Counter]]:
        """The two markers' main coders, and then any other that counted both."""
        cells, nuclei = self.counters[pair.cells], self.counters[pair.positive_for]
        yield cells[0], nuclei[0]
        yield from ((a, b) for a in cells[1:] for b in nuclei if a.coder == b.coder)

    def _quantify(self, source: Source, image: Image) -> Outcome:
        regions = self.regions(source, image)
        sets = {counter: counter.cells(source, image) for own in self.counters.values() for counter in own}
        found = {counter: _Cells(counter, rois, image, regions) for counter, rois in sets.items() if rois is not None}
        sums = [
            cells.sums(region)
            | {"marker": counter.marker, "coder": counter.coder}
            | (
                {"counted_by": "expert" if counter.by_experts(source, image) else "model"}
                if counter.coder == "pooled"
                else {}
            )
            for counter, cells in found.items()
            for region in regions
        ]
        for pair in self.pairs:
            for a, b in (couple for couple in self._couples(pair) if set(couple) <= set(found)):
                positive = double_positive(found[a].every, found[b].own, min_overlap=pair.min_overlap)
                found[a].positive[pair_column(pair)] = positive
                names = {"marker": pair_name(pair), "coder": "/".join(dict.fromkeys([a.coder, b.coder]))}
                sums += [found[a].sums(region, positive) | names for region in regions]
        areas = {region: int(np.count_nonzero(mask)) for region, mask in regions.items()}
        for row in sums:
            area = areas[row["region"]]
            row |= {"area_px": area, "area_mm2": image.pixel_area_um2 and area * image.pixel_area_um2 / 1e6}
        parts = [part for cells in found.values() for part in cells.columns(image.pixel_area_um2)]
        columns = dict.fromkeys([*CELL_COLUMNS, *map(pair_column, self.pairs)])
        cells = {c: [value for p in parts for value in p.get(c, [None] * len(p["roi"]))] for c in columns}
        skipped = dict.fromkeys(note for each in found.values() for note in each.every.skipped)
        extras = {
            "sums": sums,
            "signal": {marker: found[own[0]].signal.traits() for marker, own in self.counters.items()},
            "imagej": str(java("ij.IJ").getVersion()),
        }
        return Outcome(image_row(image, RoiSet(skipped=tuple(skipped))), cells, extras)

    def __call__(self, source: Source) -> Iterator[Outcome]:
        wanted, seen = self.stated[source.name], {0}
        for image in read(source, self.options):
            seen.add(image.series or 1)
            if 0 in wanted or (image.series or 1) in wanted:
                outcome = guarded(image.name, partial(self._quantify, source, image))
                yield replace(outcome, row=outcome.row | {"series": image.series, "frame": image.frame})
        for series in sorted(wanted.keys() - seen):
            name = source.name_with(f"_s{series}")
            outcome = failure(name, f"{source.name}: it has no series {series}. Correct the sample sheet.")
            yield replace(outcome, row=outcome.row | {"series": series})


def quantify(
    folders: Folders, counters: dict[str, list[Counter]], out: Path, options: BatchOptions, progress: Progress
) -> tuple[QuantifyJob, list[Record]]:
    """Bring each image's record up to date."""
    design, outlines = folders.design, folders.outlines()
    stated = {s.name: {int(row.series or 0): row.region for row in design.rows_of(s)} for s in design.sources}
    inputs = {
        s.name: [file for own in counters.values() for counter in own for file in counter.files(s)] + outlines.files(s)
        for s in design.sources
    }
    job = QuantifyJob(counters, design.study.double_positive, outlines, options, stated, inputs)
    plans = [  # one by one, so that an edited row of the sheet redoes only its own image
        plan(replace(job, stated={s.name: stated[s.name]}), [s], out, command="study") for s in design.sources
    ]
    tasks = [task for _, own in plans for task in own]
    run(job, tasks, options, cores=cores(), stage="Measuring regions", progress=progress)
    return job, [records[0] for records, _ in plans]
