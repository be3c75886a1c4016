"""Which image each row of a sample sheet names."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.io.sheets import Sample, read_samples
from deepflash_ij.io.sources import Source, folded, stem_of

if TYPE_CHECKING:
    from deepflash_ij.workflows.annotated import Annotated


class ImagePaths:
    """A row names the file at its path from one of the `folders`, or else the `known` ones whose paths end like it.

    With `copies`, the known files need not lie where the sheet says: those that share most of its path fit.
    """

    def __init__(self, folders: Sequence[Path], known: Iterable[Path], *, copies: bool = False) -> None:
        self._folders, self._known, self._copies = folders, known, copies

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        """Each file under 'a.tif', 'a', 'm1/a.tif', 'm1/a' and so on."""
        index: dict[tuple[str, ...], list[Path]] = {}
        for file in self._known:
            *above, name = map(folded, file.parts)
            for ending in {(*above[start:], last) for start in range(len(above) + 1) for last in (name, stem_of(name))}:
                index.setdefault(ending, []).append(file)
        return index

    def named(self, written: str) -> tuple[list[Path], int]:
        """The files that fit, and how many parts of the written path they share."""
        parts = PurePosixPath(folded(written)).parts
        there = [Path(os.path.abspath(f / written)) for f in self._folders if os.path.isfile(f / written)][:1]
        if there and (not self._copies or tuple(map(folded, there[0].parts)) in self._by_ending):
            return there, len(parts)
        # A file that the sheet does find is another image than its namesake in a folder of another name.
        fewest = min(len(parts), 1 + len(there)) if self._copies else len(parts)
        shared = next((n for n in range(len(parts), fewest - 1, -1) if parts[-n:] in self._by_ending), 0)
        return self._by_ending[parts[-shared:]] if shared else [], shared


def _spellings(source: Source, suffix: str) -> Iterator[Path]:
    """The file's path, and the path that one of its series or frames would have."""
    for name in dict.fromkeys((source.name, source.name_with(suffix))):
        yield source.path.with_name(PurePosixPath(name).name) if source.path else Path(name)


def _rows_naming(images: Sequence[tuple[Source, str]], samples: Sequence[Sample], sheet: Path) -> list[list[Sample]]:
    """For each source and suffix, the rows that give the most of its path."""
    places: dict[Path, list[int]] = {}
    for index, (source, suffix) in enumerate(images):
        for path in _spellings(source, suffix):
            places.setdefault(path, []).append(index)
    paths = ImagePaths([sheet.parent], places, copies=True)
    by_share: list[dict[int, list[Sample]]] = [{} for _ in images]
    for sample in samples:
        files, shared = paths.named(sample.image)
        for index in {index for file in files for index in places.get(file, ())}:
            by_share[index].setdefault(shared, []).append(sample)
    return [rows[max(rows)] if rows else [] for rows in by_share]


class AnimalSheet:
    """The sheet that names the animals of annotated images. Rows for other images are passed over."""

    def __init__(self, file: Path, sources: Sequence[Source]) -> None:
        self._file = file.expanduser()
        self._samples, self._notes = read_samples(self._file, needs=("image", "animal"))
        named = _rows_naming([(source, "") for source in sources], self._samples, self._file)
        fitted = Counter(row for rows in named for row in rows)
        self.unread = {
            source.name
            for source, rows in zip(sources, named, strict=True)
            if any(not row.series for row in rows) and all(row.exclude and fitted[row] == 1 for row in rows)
        }
        """The files that it excludes whole. They need no annotation, and need not be readable."""
        self._refuse_if(len(self.unread) == len(sources))

    def _refuse_if(self, all_excluded: bool) -> None:
        if all_excluded:
            raise InputError(f"{self._file}: it excludes every annotated image. Clear the column 'exclude' for some.")

    def _rows_for(self, annotated: Sequence["Annotated"]) -> list[Sample]:
        """An image with several rows, one per region, takes the first in use."""
        chosen, problems, files = [], [], dict[Sample, str]()
        naming = _rows_naming([(each.source, each.image.suffix) for each in annotated], self._samples, self._file)
        for each, named in zip(annotated, naming, strict=True):
            rows = [row for row in named if row.series.lstrip("0") in ("", str(each.image.series or 1))]
            rows.sort(key=lambda row: bool(row.exclude))
            animals = {row.animal for row in rows if not row.exclude}
            if not rows or "" in animals:
                problems.append(f"{each.image.name} has no animal")
            elif len(animals) > 1:
                problems.append(f"{each.image.name} has several animals, in rows {listing([r.line for r in rows])}")
            elif files.setdefault(rows[0], each.source.name) != each.source.name:
                problems.append(f"row {rows[0].line} fits both {files[rows[0]]} and {each.source.name}")
            chosen += rows[:1]
        if problems:
            raise InputError(
                f"{self._file}: {listing(problems)}. Give each annotated image one row that names its animal."
            )
        return chosen

    def in_use(self, annotated: Sequence["Annotated"]) -> tuple[dict[int, Sample], list[str]]:
        """The row of each image that is not excluded, by the image's index, and notes for the report."""
        rows = dict(enumerate(self._rows_for(annotated)))
        excluded = [annotated[index].image.name for index, row in rows.items() if row.exclude]
        self._refuse_if(len(excluded) == len(rows))
        excluded = sorted([*self.unread, *excluded])
        notes = [*self._notes, *([f"The sheet excludes {listing(excluded, 4)}."] if excluded else [])]
        return {index: row for index, row in rows.items() if not row.exclude}, notes
