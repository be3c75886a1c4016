"""Choose representative fields by rule, and draw them."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from deepflash_ij.quantify.measure import centred_in
from deepflash_ij.quantify.regions import WHOLE
from deepflash_ij.report.field_figure import Field, field_figure, make_field
from deepflash_ij.report.figure_folder import FigureFolder
from deepflash_ij.report.study import Section
from deepflash_ij.workflows.inputs import read
from deepflash_ij.workflows.study.counters import Counter
from deepflash_ij.workflows.study.design import Design
from deepflash_ij.workflows.study.quantifying import QuantifyJob
from deepflash_ij.workflows.study.tables import Entry, Tables

_MOST_REGIONS = 4


def representative(images: pd.DataFrame, density: str) -> pd.DataFrame:
    """For each group and region, the image nearest to their median density.

    Only the batch with the most groups takes part, if it has them all, so that staining does not differ between panels.
    """
    images = images[images[density].notna()]
    sizes = images.groupby("batch")["group"].agg(["nunique", "size"]).sort_values(["nunique", "size"], ascending=False)
    if len(sizes) and sizes["nunique"].iloc[0] == images["group"].nunique():
        images = images[images["batch"] == sizes.index[0]]
    distance = (images[density] - images.groupby(["region", "group"])[density].transform("median")).abs().round(6)
    nearest = images.assign(distance=distance).sort_values(["distance", "image"]).drop_duplicates(["region", "group"])
    return nearest.sort_values(["region", "group"])[["region", "group", "batch", "animal", "image", "count", density]]


def load_field(job: QuantifyJob, counter: Counter, entry: Entry, region: str, *, tables: Tables) -> Field:
    image = next(each for each in read(entry.source, job.options) if each.name == entry.name)
    mask = next(m for name, m in job.regions(entry.source, image).items() if tables.spelling.get(name) == region)
    cells = counter.cells(entry.source, image)
    assert cells is not None, "a marker's main coder counts every image"
    rois = [roi for roi, keep in zip(cells, centred_in(cells, mask) & counter.chosen(cells), strict=True) if keep]
    size, plane = image.pixel_size_um or 1, image.planes[image.channel_indices(counter.channel)[0]]
    title = entry.sample.group if region == WHOLE else f"{entry.sample.group}, {region}"
    return make_field(title, plane, rois, mask, scale=(size, size * image.pixel_aspect))


def field_section(
    design: Design,
    job: QuantifyJob,
    counter: Counter,
    entries: Sequence[Entry],
    tables: Tables,
    *,
    figures: FigureFolder,
    hashes: dict[str, str],
) -> Section:
    own = tables.images[(tables.images["marker"] == counter.marker) & (tables.images["coder"] == counter.coder)]
    chosen = representative(own, tables.density)
    regions = [r for r in design.study.regions.names or sorted(set(chosen["region"])) if r in set(chosen["region"])]
    chosen = chosen[chosen["region"].isin(regions[:_MOST_REGIONS])]
    by_name = {entry.name: entry for entry in entries}
    places = {(row.region, row.group): by_name[row.image] for row in chosen.itertuples()}

    def draw() -> Figure:
        fields = {place: load_field(job, counter, entry, place[0], tables=tables) for place, entry in places.items()}
        rows = [[fields.get((region, group)) for group in design.groups] for region in regions[:_MOST_REGIONS]]
        return field_figure(rows, unit="µm" if tables.calibrated else "px")

    files = [file for e in places.values() for file in (e.source.path, *job.inputs[e.source.name]) if file]
    also = f"{counter.settings}{regions}{design.groups}{[hashes[design.relative(file)] for file in files]}"
    title = f"{counter.marker} representative fields"
    batch = f" in batch {chosen['batch'].iloc[0]}" if chosen["batch"].nunique() == 1 < own["batch"].nunique() else ""
    legend = (
        f"Each is the image nearest to its group's median density{batch}: {', '.join(chosen['image'])}. All share one "
        "display range and scale. Yellow: counted cells." + " Blue: the region." * bool(job.outlines.coders)
    )
    return Section(title, *figures.add(title, draw, source=chosen, also=also), legend)
