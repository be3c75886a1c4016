"""What a reader must know before trusting a study's numbers, and what was left out."""

from collections.abc import Iterator, Sequence

from deepflash_ij.core.errors import listing
from deepflash_ij.io.sources import is_clutter
from deepflash_ij.report.group_words import counted, joined
from deepflash_ij.workflows.study.counters import Counter
from deepflash_ij.workflows.study.design import IMAGE_SUFFIXES, Design
from deepflash_ij.workflows.study.tables import Entry, Tables, relative_column

_STRETCHED_SHARE = 0.8
_SATURATED_SHARE = 0.01


def intensity_doubt(design: Design, marker: str, entries: Sequence[Entry]) -> str:
    """Why this marker's intensities cannot be compared between images; '' if they can."""
    if design.study.markers[marker].test_intensity is not None:
        return ""
    traits = [entry.outcome.extras["signal"][marker] for entry in entries]
    if len(kinds := sorted({each["pixel_type"] for each in traits})) > 1:
        return f"its images are of different types ({joined(kinds)})"
    if (spanning := sum(each["spans_scale"] for each in traits)) >= _STRETCHED_SHARE * len(traits):
        return f"{spanning} of {len(traits)} images span their whole scale, as if each was stretched on its own"
    return ""


def _signal_flags(design: Design, marker: str, entries: Sequence[Entry]) -> Iterator[str]:
    if doubt := intensity_doubt(design, marker, entries):
        yield (
            f"{marker} intensity was not compared between groups: {doubt}. Use the microscope's own files, or set "
            "test_intensity = true if these are they."
        )
    if clipped := [e.name for e in entries if e.outcome.extras["signal"][marker]["saturated"] > _SATURATED_SHARE]:
        yield f"{marker} intensity reads too low in {listing(clipped)}: over 1% of the cells' pixels are saturated."


def _coder_flags(counter: Counter, entries: Sequence[Entry], tables: Tables) -> Iterator[str]:
    marker = counter.marker
    if counter.coder == "pooled":
        yield (
            f"{marker} counts are pooled from experts and the model, as in Segebarth et al. (2018). Coders can "
            "differ more than groups do, so check the result against the model alone."
        )
        return
    own = tables.images[(tables.images["marker"] == marker) & (tables.images["coder"] == counter.coder)]
    if counter.partial and own["image"].nunique() < len(entries):
        yield f"The expert's {marker} counts cover {own['image'].nunique()} of {len(entries)} images."
    rows = [(entry, counter.row(entry.source, **entry.place)) for entry in entries]
    by_message: dict[str, list[str]] = {}
    for entry, row in rows:
        if row.get("flags") and not row.get("reviewed"):
            by_message.setdefault(row["message"], []).append(entry.name)
    yield from (f"{marker} in {listing(names)}: {message}" for message, names in by_message.items())
    if seen := [entry for entry, row in rows if row.get("seen_by_model")]:
        yield (
            f"The {marker} {counter.coder} learnt from {counted(len(seen), 'image')} of this study (animal "
            f"{joined(entry.sample.animal for entry in seen)}), so these animals are no independent check of it."
        )


def _design_flags(design: Design, entries: Sequence[Entry], tables: Tables, hashes: dict[str, str]) -> Iterator[str]:
    yield from design.notes
    if not tables.calibrated:
        yield "The images have no pixel size, so densities are per megapixel. Set pixel_size_um to get mm²."
    if design.control:
        lacking = tables.animals[tables.animals[relative_column(tables.density)].isna()]
        batches = set(lacking["batch"]) - set(tables.animals["batch"][tables.animals["group"] == design.control])
        if batches:
            yield f"Batch {joined(sorted(batches))} has no '{design.control}' animal, and so no relative values."
    copies: dict[str, list[str]] = {}
    for path in design.rows:
        copies.setdefault(hashes.get(design.relative(path), str(path)), []).append(design.relative(path))
    yield from (f"{joined(names)} are copies of one file." for names in copies.values() if len(names) > 1)
    main = tables.animals[tables.animals["marker"] == tables.animals["marker"].iloc[0]]
    for region, own in main.groupby("region", sort=False):
        present = set(own["animal"])
        if absent := [name for name in design.included["animal"].unique() if name not in present]:
            yield f"Animal {listing(absent)} has no count in the region '{region}'."
    yield from (f"{entry.name}: {entry.outcome.row['message']}" for entry in entries if entry.outcome.row["message"])


def flags(
    design: Design, counters: dict[str, list[Counter]], entries: Sequence[Entry], tables: Tables, hashes: dict[str, str]
) -> list[str]:
    """`entries` are those that succeeded."""
    found = list(_design_flags(design, entries, tables, hashes))
    for marker, own in counters.items():
        found += [flag for counter in own for flag in _coder_flags(counter, entries, tables)]
        found += [] if design.study.markers[marker].classifier else _signal_flags(design, marker, entries)
    return found


def exclusions(design: Design, tables: Tables, hashes: dict[str, str]) -> list[str]:
    lines = [
        f"{sample.image}{f', series {sample.series}' * bool(sample.series)} "
        f"(animal {sample.animal}, {sample.group}): {sample.exclude}"
        for sample in design.samples
        if sample.exclude
    ]
    listed = {*hashes, *map(design.relative, design.files)}
    beside = (file for folder in {path.parent for path in design.files} for file in folder.iterdir())
    images = (design.relative(f) for f in beside if f.suffix.lower() in IMAGE_SUFFIXES and not is_clutter(f.name))
    if unlisted := sorted(name for name in images if name not in listed):
        lines.append(f"Not in the sample sheet: {listing(unlisted, 20)}")
    if tables.passed_over:
        lines.append(f"Outlined, but not in regions.names: {listing(tables.passed_over, 20)}")
    return lines
