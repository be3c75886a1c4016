"""Who is an expert, who is only judged, and who set markers in place of outlines."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from deepflash_ij.agreement.objects import Objects
from deepflash_ij.agreement.panel import CONSENSUS, Marks
from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.evidence import CompareOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.markers import MARKER_SUFFIXES, read_markers
from deepflash_ij.io.pairing import Pairing
from deepflash_ij.io.sources import STATE_FOLDER, Source, stem_of
from deepflash_ij.io.tables import read_written
from deepflash_ij.io.zips import is_ours
from deepflash_ij.workflows.annotated import (
    Annotated,
    Failures,
    failing_alone,
    is_traced,
    read_annotated,
    refuse_if_failed,
)
from deepflash_ij.workflows.coders import Coder, as_coders, without_annotations
from deepflash_ij.workflows.inputs import Images, as_sources, is_path, read

FOLDS_TABLE = "folds.csv"
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    given: Any
    coder: Coder
    expert: bool
    markers: bool = False
    counter_files: Pairing | None = None
    results: Path | None = None
    """The folder of our own results that it stands for."""

    @property
    def role(self) -> str:
        return "model" if not self.expert else "markers" if self.markers else "expert"

    def seen_among(self, images: Sequence[str]) -> set[str]:
        """The images that, by its results, trained or tuned the model. That run may have begun in another folder."""
        for name in ("images.csv", FOLDS_TABLE):
            if self.results and (self.results / name).is_file():
                table = read_written(self.results / name, text=("image", "seen_by_model"))
                rows = zip(table["image"], table.get("seen_by_model", ()), strict=False)
                seen = {str(image): role in ("trained", "tuned") for image, role in rows}
                stems = {stem_of(Path(image).name) for image, known in seen.items() if known}
                return {image for image in images if seen.get(image, stem_of(Path(image).name) in stems)}
        return set()

    def points(self, source: Source, image: Image) -> Sequence[tuple[float, float, int]] | None:
        """None if the image was not annotated."""
        if self.counter_files:
            file = self.counter_files.find(source, image.suffix)
            return read_markers(file) if file else None
        if not self.coder.covers(source, image):
            return None
        rois = self.coder.rois(source, image)
        if len(rois) and not rois.points:
            raise InputError(
                f"{image.name}: {self.name} outlined it, and set points elsewhere. Keep one kind a folder."
            )
        return rois.points


@dataclass(frozen=True, eq=False)
class Marked:
    annotated: Annotated
    """With the outlines of the experts alone."""
    marks: dict[str, Marks]


def _one_by_one(given: Any, sources: Sequence[Source]) -> list[Any]:
    """Each coder as a path, list or dict. For a single image, a list of masks is a list of coders."""

    def is_whole(each: Any) -> bool:
        return is_path(each) or isinstance(each, list | tuple | Mapping)

    if given is None:
        return []
    several = isinstance(given, list | tuple) and (len(sources) == 1 or any(map(is_whole, given)) or not given)
    return [each if is_whole(each) else [each] for each in (given if several else [given])]


def _results_folder(given: Any) -> Path | None:
    """The folder of our results that `given` is, or whose rois/ it is."""
    if not is_path(given):
        return None
    path = Path(given).expanduser().resolve()
    folder = path.parent if path.name == "rois" else path
    ours = (folder / STATE_FOLDER).is_dir() and any(map(is_ours, (folder / "rois").rglob("*.zip")))
    return folder if ours else None


def _counter_files(member: Member, sources: Sequence[Source]) -> Pairing | None:
    """The Cell Counter files of a folder that has no other annotations for these images."""
    if not is_path(member.given):
        return None
    files = Pairing(Path(member.given), sources, suffixes=MARKER_SUFFIXES)
    if Path(member.given).is_file():
        return files if Path(member.given).suffix.lower() in MARKER_SUFFIXES else None
    outlined = any(not (s.path and file.samefile(s.path)) for s in sources for file in member.coder.files(s))
    return files if not outlined and any(files.candidates(s) or files.parts(s) for s in sources) else None


def _settled(member: Member, source: Source, image: Image) -> Member | None:
    rois, file = member.coder.rois(source, image), member.coder.file(source, image)
    if not (len(rois) or rois.points):
        return None
    scored = len(rois) > 0 and all(roi.confidence is not None for roi in rois)
    predicted = scored and (file is None or is_ours(file))
    return replace(member, markers=len(rois.points) > len(rois), expert=member.expert and not predicted)


def _by_first_marks(members: Sequence[Member], sources: Sequence[Source], options: CompareOptions) -> list[Member]:
    """A coder's first set that is not empty shows whether they set points, or are one of our models."""
    known = {member.name: member for member in members if member.counter_files or member.results}
    for source in sources:
        waiting = [member for member in members if member.name not in known and member.coder.covers(source)]
        with suppress(InputError):  # it is reported when the image's turn comes
            for image in read(source, options) if waiting else ():
                for member in (m for m in waiting if m.name not in known and m.coder.covers(source, image)):
                    if settled := _settled(member, source, image):
                        known[member.name] = settled
    return [known.get(member.name, member) for member in members]


def free_name(wanted: str, taken: Sequence[str]) -> str:
    names = (wanted if number == 1 else f"{wanted} ({number})" for number in range(1, len(taken) + 3))
    return next(name for name in names if name != CONSENSUS and name not in taken)


class Roster:
    """The coders of a comparison. Our own results never vote, wherever they were named."""

    def __init__(self, images: Images, experts: Any, models: Any, options: CompareOptions) -> None:
        self._images, self._options = list(images) if isinstance(images, Iterator) else images, options
        self._types: set[int] = set()
        sources = as_sources(self._images)
        voting = _one_by_one(experts, sources)
        given = [_results_folder(each) or each for each in (*voting, *_one_by_one(models, sources))]
        self.folders = [Path(each).expanduser().resolve() for each in given if is_path(each)]
        self.sources = sources = without_annotations(sources, as_coders(given, sources))
        members: list[Member] = []
        for index, (each, coder) in enumerate(zip(given, as_coders(given, sources), strict=True)):
            name = free_name(coder.name, [member.name for member in members])
            if results := _results_folder(each):  # its predictions, without the corrections that would flatter it
                members.append(Member(name, results / "rois", Coder(results / "rois", sources), False, results=results))
            else:
                member = Member(name, each, coder, expert=index < len(voting))
                files = _counter_files(member, sources)
                members.append(replace(member, markers=files is not None, counter_files=files))
        self.members = _by_first_marks(members, sources, options)
        if demoted := [member.name for member in self.members[: len(voting)] if not member.expert]:
            _log.info("Found by deepflash-ij, so judged without a vote in the consensus: %s.", listing(demoted))

    @property
    def roles(self) -> dict[str, str]:
        return {member.name: member.role for member in self.members}

    def seen_among(self, images: Sequence[str]) -> dict[str, set[str]]:
        return {member.name: member.seen_among(images) for member in self.members if not member.expert}

    def _markers(self, member: Member, source: Source, image: Image) -> Marks | None:
        points = member.points(source, image)
        if points is None:
            if self._options.only_annotated:
                return None
            raise InputError(f"{image.name}: {member.name} has no markers for it. Add them, or pass --only-annotated.")
        outside = len(points) - len(Objects.from_markers([point[:2] for point in points], image.shape))
        if outside > len(points) / 2:
            raise InputError(
                f"{member.name}: {outside} of its {len(points)} markers lie outside {image.name}. "
                "Use the image on which they were set."
            )
        self._types.update(point[2] for point in points)
        chosen = tuple(point for point in points if self._options.marker_type in (None, point[2]))
        return Marks(RoiSet(points=chosen), member.expert, markers=True)

    def _check_types(self) -> None:
        wanted, types = self._options.marker_type, listing(sorted(self._types))
        if wanted and wanted not in self._types:
            raise InputError(f"No marker is of type {wanted} (types found: {types or 'none'}). Check --marker-type.")
        if not wanted and len(self._types) > 1:
            _log.warning("Markers of the types %s all count as cells. --marker-type chooses one.", types)

    def _outlines(self, member: Member, each: Annotated, rois: RoiSet) -> Marks:
        """A model's ROIs are its count, so they stand as they are. Only its masks may hold clumps."""
        file = member.coder.file(each.source, each.image)
        stands = not member.expert and file is not None and file.suffix.lower() in (".zip", ".roi")
        return Marks(rois, member.expert, merged=is_traced(rois) and not stands)

    def _marks(self, each: Annotated, keys: Mapping[Member, str]) -> dict[str, Marks]:
        marks = {}
        for member in self.members:
            if member.markers and (clicked := self._markers(member, each.source, each.image)):
                marks[member.name] = clicked
            elif keys.get(member) in each.rois:
                marks[member.name] = self._outlines(member, each, each.rois[keys[member]])
        return marks

    def read(
        self, *, channels: Sequence[str], failures: Failures | None, unread: Collection[str] = (), progress: Progress
    ) -> list[Marked]:
        """The images that an expert annotated. `channels` are a model's channel names; without any, no pixels stay."""
        outliners = [member for member in self.members if not member.markers]
        given = [member.given for member in outliners] or [{source.name: RoiSet() for source in self.sources}]
        keys = dict(zip(outliners, (coder.name for coder in as_coders(given, self.sources)), strict=False))
        has_experts, found = any(member.expert for member in self.members), []
        for each in read_annotated(
            self._images, given, self._options, expected=channels, unread=unread, failures=failures, progress=progress
        ):
            with failing_alone(each.image.name, failures):
                marks = self._marks(each, keys)
                if not has_experts or any(own.expert for own in marks.values()):
                    drawn = {name: own.rois for name, own in marks.items() if own.expert and not own.markers}
                    image = each.image if channels else replace(each.image, planes=each.image.planes[[]], channels=())
                    found.append(Marked(replace(each, image=image, rois=drawn), marks))
        if not found:
            refuse_if_failed(failures)
            raise InputError("The experts annotated none of these images. Give each file the name of its image.")
        self._check_types()
        return found
