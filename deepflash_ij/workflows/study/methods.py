"""The methods paragraph. Each sentence is written only if what it says was done."""

from collections.abc import Iterator, Sequence

import pandas as pd

from deepflash_ij import __version__
from deepflash_ij.quantify.regions import WHOLE
from deepflash_ij.report.group_words import counted, joined, statistics_methods
from deepflash_ij.workflows.stats import describe_design
from deepflash_ij.workflows.study.counters import Counter, classifier_of, model_of
from deepflash_ij.workflows.study.design import Design
from deepflash_ij.workflows.study.tables import Entry, Tables


def _how(design: Design, counter: Counter) -> str:
    marker = design.study.markers[counter.marker]
    smallest = f", from {counter.min_area_px:g} px" if counter.min_area_px else ""
    if counter.coder == "classifier":
        name = classifier_of(design, marker).name
        return f"as the {marker.cells_of} cells that the classifier '{name}' put in the class '{marker.cell_class}'"
    if counter.coder == "threshold":
        return (
            f"by ImageJ's Particle Analyzer among the brightest {marker.threshold:g}% of each image's pixels{smallest}"
        )
    if counter.coder == "model":
        model = model_of(design, marker)
        return f"by a U-net (model '{model.name}', SHA-256 of its weights {model.sha256[:12]})"
    if counter.min_area_px is None and len(counter.experts) > 1:
        from deepflash_ij.agreement.consensus import SCRAP

        smallest = f", from {SCRAP:.0%} of the median cell's area"
    who = (
        f"a consensus (pixels marked by at least half of {len(counter.experts)} coders)"
        if len(counter.experts) > 1
        else "supplied ROIs"
    )
    return f"from {who}{', with clumps split' if counter.split else ''}{smallest}"


def _marker(design: Design, counters: Sequence[Counter], entries: Sequence[Entry], tables: Tables) -> Iterator[str]:
    main, name = counters[0], counters[0].marker
    if main.coder == "pooled":
        own = tables.images[(tables.images["marker"] == name) & (tables.images["coder"] == "pooled")]
        drawn = own["image"][own["counted_by"] == "expert"].nunique()
        yield (
            f"{name} cells were counted {_how(design, main)} in {counted(drawn, 'image')} and "
            f"{_how(design, counters[1])} in the other {own['image'].nunique() - drawn}, and then pooled."
        )
    else:
        yield f"{name} cells were counted {_how(design, main)}."
    rows = [main.row(entry.source, **entry.place) for entry in entries]
    if reviewed := sum(bool(row.get("reviewed")) for row in rows):
        yield f"Its outlines were reviewed in {reviewed} of {len(entries)} images."
    if seen := sum(bool(row.get("seen_by_model")) for row in rows):
        yield f"{counted(seen, 'image')} of this study had served to train or tune the model."
    if others := [
        _how(design, counter) for counter in counters[1:] if main.coder != "pooled" or counter.coder == "threshold"
    ]:
        yield f"For comparison, they were also counted {' and '.join(others)}."


def _regions(design: Design, tables: Tables, *, unit: str) -> Iterator[str]:
    regions, names = design.study.regions, sorted(set(tables.animals["region"]) - {WHOLE})
    if regions.outlines:
        most = max(map(len, regions.outlines.values())) if isinstance(regions.outlines, dict) else len(regions.outlines)
        vote = f"; regions were the pixels inside at least half of {most} outlines" if most > 1 else ""
        yield f"A cell belonged to the region ({joined(names)}) that held its centroid{vote}."
    if regions.ignore:
        yield "Areas marked for exclusion were left out, with the cells centred in them."
    pooled = ", after summing the counts and the areas of each animal's images" if unit == "animal" else ""
    where = "of the region" if regions.outlines else "of the image"
    yield f"Density is cells per {'mm²' if tables.calibrated else 'megapixel'} {where}{pooled}."


def methods(
    design: Design,
    counters: dict[str, list[Counter]],
    entries: Sequence[Entry],
    tables: Tables,
    tests: pd.DataFrame,
    *,
    unit: str,
    relative: bool,
) -> str:
    good = [entry for entry in entries if entry.outcome.ok]
    images = tables.images[tables.images["status"] == "ok"].drop_duplicates("image")
    imagej = joined(entry.outcome.extras["imagej"] for entry in good)
    lines = [
        f"{describe_design(images, design.groups)} were analysed with deepflash-ij {__version__} and ImageJ {imagej}."
    ]
    if excluded := [sample for sample in design.samples if sample.exclude]:
        lines.append(f"Excluded beforehand: {counted(len(excluded), 'image')} ({joined(s.exclude for s in excluded)}).")
    if len(good) < len(entries):
        lines.append(f"{counted(len(entries) - len(good), 'image')} could not be analysed.")
    if any(entry.outcome.row["slices"] > 1 for entry in good):
        lines.append("Stacks were projected by maximum intensity.")
    for own in counters.values():
        lines += _marker(design, own, good, tables)
    lines += _regions(design, tables, unit=unit)
    values = set(tests["value"])
    if any(value.startswith("intensity") and not value.endswith("raw") for value in values):
        lines.append("Intensity is a cell's mean unscaled pixel value, less the median around the cells of its region.")
    lines += [
        f"A {pair.cells} cell was {pair.positive_for}-positive if it held more than {pair.min_overlap:.0%} of the "
        f"area of a {pair.positive_for} cell."
        for pair in design.study.double_positive
    ]
    if relative:
        use = "tested and shown" if any("relative" in value for value in values) else "shown"
        whose = f"the {design.control} {unit}s" + " of the same batch" * (images["batch"].nunique() > 1)
        lines.append(f"Values are {use} relative to the mean of {whose}.")
    lines += statistics_methods(tests, panels="regions" if tests["region"].nunique() > 1 else "")
    return " ".join(lines)
