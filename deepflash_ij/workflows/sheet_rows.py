"""The row of a sample sheet that describes each annotated image."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.io.sheets import Sample
from deepflash_ij.io.sources import Source, folded
from deepflash_ij.workflows.annotated import Annotated


def rows_naming(source: Source, samples: Sequence[Sample], sheet: Path, *, suffix: str = "") -> list[Sample]:
    """The rows that give the most of a file's path, with or without its extension and a series' `suffix`."""
    folders = source.path.parent.parts if source.path else ()
    spellings = (source.name, source.stem, source.name_with(suffix), source.stem + suffix)
    names = {folded(PurePosixPath(name).name) for name in spellings}

    def fit(sample: Sample) -> int:
        written = PurePosixPath(sample.image).parent.parts
        same = [folded(a) == folded(b) for a, b in zip(written[::-1], folders[::-1], strict=False)]
        is_another = False in same[:1] and (sheet.parent / sample.image).is_file()
        return -1 if is_another else [*same, False].index(False)

    rows = [sample for sample in samples if folded(PurePosixPath(sample.image).name) in names]
    best = max([0, *map(fit, rows)])
    return [sample for sample in rows if fit(sample) == best]


def rows_for(annotated: Sequence[Annotated], samples: Sequence[Sample], sheet: Path) -> list[Sample]:
    """Rows for other images are passed over. An image with several rows, one per region, takes the first in use."""
    chosen, problems, files = [], [], dict[Sample, str]()
    for each in annotated:
        named = rows_naming(each.source, samples, sheet, suffix=each.image.suffix)
        rows = [row for row in named if row.series.lstrip("0") in ("", str(each.image.series or 1))]
        rows.sort(key=lambda row: bool(row.exclude))
        animals = {row.animal for row in rows if not row.exclude}
        if not rows or "" in animals:
            problems.append(f"{each.image.name} has no animal")
        elif len(animals) > 1:
            problems.append(f"{each.image.name} has several animals, in rows {listing([row.line for row in rows])}")
        elif files.setdefault(rows[0], each.source.name) != each.source.name:
            problems.append(f"row {rows[0].line} fits both {files[rows[0]]} and {each.source.name}")
        chosen += rows[:1]
    if problems:
        raise InputError(f"{sheet}: {listing(problems)}. Give each annotated image one row that names its animal.")
    if all(row.exclude for row in chosen):
        raise InputError(f"{sheet}: it excludes every annotated image. Clear the column 'exclude' for some.")
    return chosen
