"""The row of a sample sheet that describes each annotated image."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.io.sheets import Sample
from deepflash_ij.io.sources import folded
from deepflash_ij.workflows.annotated import Annotated


def _naming(each: Annotated, samples: Sequence[Sample]) -> list[Sample]:
    """The rows that give the most of the image's path, with or without its extension."""
    source, image = each.source, each.image
    folders = source.path.parent.parts if source.path else ()
    names = {
        folded(PurePosixPath(name).name) for name in (image.name, source.stem + image.suffix, source.name, source.stem)
    }

    def folders_in_common(sample: Sample) -> int:
        written = PurePosixPath(sample.image).parent.parts
        same = [folded(a) == folded(b) for a, b in zip(written[::-1], folders[::-1], strict=False)]
        return [*same, False].index(False)

    rows = [
        sample
        for sample in samples
        if folded(PurePosixPath(sample.image).name) in names and sample.series in ("", str(image.series or 1))
    ]
    most = max(map(folders_in_common, rows), default=0)
    return [sample for sample in rows if folders_in_common(sample) == most]


def rows_for(annotated: Sequence[Annotated], samples: Sequence[Sample], sheet: Path) -> list[Sample]:
    """Rows for other images are passed over. An image with several rows, one per region, takes the first in use."""
    chosen, problems = [], []
    for each in annotated:
        rows = sorted(_naming(each, samples), key=lambda sample: bool(sample.exclude))
        animals = {row.animal for row in rows if not row.exclude}
        if not rows or "" in animals:
            problems.append(f"{each.image.name} has no animal")
        elif len(animals) > 1:
            problems.append(f"{each.image.name} has several animals, in rows {listing([row.line for row in rows])}")
        chosen += rows[:1]
    if problems:
        raise InputError(f"{sheet}: {listing(problems)}. Give each annotated image one row that names its animal.")
    if all(row.exclude for row in chosen):
        raise InputError(f"{sheet}: it excludes every annotated image. Clear the column 'exclude' for some.")
    return chosen
