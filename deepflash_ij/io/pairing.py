"""Find each image's annotation in a coder's folder: by name, never by order."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.io.images import READERS, TIFF_SUFFIXES
from deepflash_ij.io.sources import STATE_FOLDER, Source, folded, stem_of, walk

SUFFIXES = (".zip", ".roi", ".png", ".bmp", *TIFF_SUFFIXES)

_WORD = r"(?:roi[ _-]?sets?|rois?|masks?|labels?|overlay|ignore|cell[ _-]?counter)"
_AFFIX = re.compile(rf"^{_WORD}(?: - |[ _.-]|$)|(?: - |[ _.-]){_WORD}$|roiset$")
_PART = re.compile(r"(?=_[stz]\d)(?=(_s\d+)?(_t\d+)?(_z\d+)?$)")
_EXTENSION = re.compile(rf"(?:\.ome)?(?:{'|'.join(map(re.escape, READERS))})$")


def _bare(stem: str) -> str:
    """The image's stem in 'sub/a_RoiSet', 'sub/RoiSet_a', 'sub/a.tif' or 'sub/a/RoiSet'."""
    path = PurePosixPath(stem)
    return str(path.parent / _EXTENSION.sub("", _AFFIX.sub("", path.name)))


class Pairing:
    """The files of one coder, indexed by the names of the images that they could belong to.

    A folder of results stands for its ROIs, with reviewed sets in place of predicted ones.
    """

    def __init__(
        self, given: Path, sources: Sequence[Source], *, suffixes: Sequence[str] = SUFFIXES, exact: bool = False
    ) -> None:
        self.given = given = given.expanduser()
        if not given.exists():
            raise InputError(f"{given}: there is no such folder of ROI sets or masks. Check the path.")
        self._images = {source.path.resolve() for source in sources if source.path}
        self._shared = {name for name, n in Counter(self._last(s.stem) for s in sources).items() if n > 1}
        self._stems = {folded(source.stem) for source in sources}
        self._lone = given if given.is_file() and len(sources) == 1 else None
        files = {folded(given.name): [given]} if given.is_file() else {}
        is_results = (given / STATE_FOLDER).is_dir() and (given / "rois").is_dir()
        for folder in [given / "rois", given / "reviewed"] if is_results else [given]:
            layer: dict[str, list[Path]] = {}
            for file in walk(folder, suffixes) if folder.is_dir() else ():
                layer.setdefault(folded(file.relative_to(folder).as_posix()), []).append(file)
            files |= layer
        self.files = sorted(file for same in files.values() for file in same)
        self._by_name: dict[str, list[tuple[tuple[str, ...], Path]]] = {}
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = {}
        self._parts: dict[str, set[str]] = {}
        self._exact = exact
        for name, same in files.items():
            stem = stem_of(name)
            named = exact or (stem in self._stems and same[0].resolve() not in self._images)
            for key in map(PurePosixPath, {stem} if named else {stem, _bare(stem)}):
                self._by_name.setdefault(key.name, []).extend((key.parent.parts, file) for file in same)
                self._by_place.setdefault((key.parent.parts, key.name), []).extend(same)
                for part in _PART.finditer(key.name):
                    self._parts.setdefault(key.name[: part.start()], set()).add(key.name[part.start() :])

    @staticmethod
    def _last(stem: str) -> str:
        return folded(PurePosixPath(stem).name)

    def candidates(self, source: Source, suffix: str = "") -> list[Path]:
        """The files that bear the name of this image, or of this series or frame of it."""
        if self._lone:
            return [self._lone]
        home = PurePosixPath(folded(source.stem)).parent.parts
        name = self._last(source.stem + suffix)
        found = self._by_place.get((home, name), [])
        if not (found or self._exact or self._last(source.stem) in self._shared):
            # The one tree may be nested deeper than the other, but m2/a.zip is never for m1/a.tif.
            namesakes = self._by_name.get(name, [])
            found = [file for folders, file in namesakes if all(map(str.__eq__, folders[::-1], home[::-1]))]
        # An image is its own annotation, through its overlay, only if nothing else is.
        others = [file for file in found if file.resolve() not in self._images]
        own = [file for file in found if source.path and file.resolve() == source.path.resolve()]
        return sorted(others or [file for file in found if file not in own] or own)

    def find(self, source: Source, suffix: str = "") -> Path | None:
        found = self.candidates(source, suffix)
        if len(found) > 1:
            raise InputError(f"{source.name}: {listing(found)} could each be its annotation. Keep one of them.")
        return found[0] if found else None

    def parts(self, source: Source) -> list[Path]:
        """The files for single series, frames or slices of this image."""
        suffixes = self._parts.get(self._last(source.stem), set())
        own = [suffix for suffix in sorted(suffixes) if folded(source.stem) + suffix not in self._stems]
        return [file for suffix in own for file in self.candidates(source, suffix)]

    def leftovers(self, sources: Sequence[Source]) -> list[Path]:
        """The files that belong to none of the images."""
        used = {file for source in sources for file in self.candidates(source) + self.parts(source)}
        return [file for file in self.files if file not in used and file.resolve() not in self._images]
