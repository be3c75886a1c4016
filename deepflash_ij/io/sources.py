"""Find the images that a command was given, and name each one's results."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from deepflash_ij.core.errors import InputError
from deepflash_ij.io.images import BIO_FORMATS_SUFFIXES, READERS
from deepflash_ij.io.series import Series
from deepflash_ij.io.tiff import companions

STATE_FOLDER = ".deepflash"
"""Marks a folder of results, whose label images and probability maps are never taken for input."""


@dataclass(frozen=True, eq=False)
class Source:
    """A file or an array. `name` and `stem` are relative, with '/' between folders, and unique in a run."""

    name: str
    stem: str
    path: Path | None = None
    series: Series | None = None
    companions: tuple[Path, ...] = ()
    given: Path | None = None
    """The file, or the folder in which it was found."""

    def name_with(self, suffix: str) -> str:
        """The name of one series or frame: 'a_s2.czi' for 'a.czi'."""
        stem = stem_of(self.name) if self.path else self.name
        return stem + suffix + self.name[len(stem) :]


def folded(name: str) -> str:
    """A name as macOS and Windows compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def stem_of(name: str) -> str:
    """'sub/c' for 'sub/c.ome.tif'."""
    stem = str(PurePosixPath(name).with_suffix(""))
    return stem[:-4] if stem.lower().endswith(".ome") else stem


def is_clutter(name: str) -> bool:
    """What macOS, Windows and Office leave in folders and zips."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def walk(folder: Path, suffixes: Collection[str], *, enter_results: bool = False) -> Iterator[Path]:
    """The files of these types under `folder`, in order."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: the folder cannot be listed ({error.strerror}). Check its permissions.")

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        own = ("rois", "reviewed", "earlier", "labels", "probabilities", "uncertainty")
        passed_over = own if STATE_FOLDER in folders and not enter_results else ()
        folders[:] = sorted(
            name for name in folders if not (is_clutter(name) or name.endswith(".oif.files") or name in passed_over)
        )
        for name in sorted(files):
            if not is_clutter(name) and Path(name).suffix.lower() in suffixes:
                yield Path(parent, name)


def _files(paths: Sequence[Path]) -> dict[Path, tuple[str, ...]]:
    """Each image file once, with the parts of its path below the folder that was given."""
    found: dict[Path, tuple[str, ...]] = {}
    for given in paths:
        path = Path(os.path.abspath(given.expanduser()))
        if path.is_dir():
            files = list(walk(path, (*READERS, *BIO_FORMATS_SUFFIXES)))
            if not files:
                raise InputError(
                    f"{given}: the folder holds no images. Name a folder of TIFF, PNG or microscope files."
                )
            found |= {file: file.relative_to(path).parts for file in files if file not in found}
        elif path.exists():
            found.setdefault(path, (path.name,))
        else:
            raise InputError(f"{given}: there is no such file or folder. Check the path.")
    return found


def _clashing(names: dict[Path, str]) -> list[Path]:
    counts = Counter(map(folded, names.values()))
    return [path for path, name in names.items() if counts[folded(name)] > 1]


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """The image files among, and under, `paths`. Their names do not depend on the order of `paths`."""
    parts = _files(sorted(paths, key=lambda path: len(Path(os.path.abspath(path)).parts)))
    found_in = {path: path.parents[len(own) - 1] for path, own in parts.items()}
    named = {Path(os.path.abspath(path.expanduser())) for path in paths}
    given = {path: folder if folder in named else path for path, folder in found_in.items()}
    sets = {path: companions(path) for path in parts if ".ome." in path.name.lower()}
    for path, members in sets.items():  # a data set in several files is one image, read through its first
        if members and path != next(member for member in members if member in sets):
            del parts[path]
    while True:  # two folders hold the same name: take in the folders' own names until they differ
        names = {path: "/".join(own) for path, own in parts.items()}
        homes: dict[str, set[Path]] = {}
        for path, name in names.items():
            homes.setdefault(folded(stem_of(name)), set()).add(path.parent)
        roots = {path.parents[len(parts[path]) - 1] for path in parts if len(homes[folded(stem_of(names[path]))]) > 1}
        longer = [
            path
            for path, own in parts.items()
            if path.parents[len(own) - 1] in roots and len(own) < len(path.parts) - 1
        ]
        if not longer:
            break
        parts |= {path: path.parts[-len(parts[path]) - 1 :] for path in longer}
    stems = {path: stem_of(name) for path, name in names.items()}
    stems |= {
        path: f"{stems[path]}_{names[path][len(stems[path]) + 1 :].replace('.', '_')}" for path in _clashing(stems)
    }
    if clash := _clashing(stems):
        raise InputError(f"{clash[0]} and {clash[1]}: their results would have the same name. Rename one.")
    sources = [Source(names[path], stems[path], path, None, tuple(sets.get(path, ())), given[path]) for path in parts]
    return sorted(sources, key=lambda source: source.name)


def array_source(name: str, series: Series, taken: Sequence[Source]) -> Source:
    """A source for pixels in memory, under a name that is safe as a file name and not yet `taken`."""
    safe = "".join(c if c.isalnum() or c in " ()+-_." else "_" for c in name).strip(". ") or "image"
    stem = stem_of(safe) if Path(safe).suffix.lower() in READERS else safe
    source = Source(safe, stem, series=series)
    used = {folded(other.stem) for other in taken}
    while folded(source.stem) in used:
        source = replace(source, name=f"{source.name}_{len(taken) + 1}", stem=f"{source.stem}_{len(taken) + 1}")
    return source
