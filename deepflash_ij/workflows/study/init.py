"""The `study init` command."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from deepflash_ij.core.errors import DeepflashError, InputError, OutputError
from deepflash_ij.core.files import write_text
from deepflash_ij.core.image import Image, plain_name
from deepflash_ij.core.options.study import FORMAT, InitOptions
from deepflash_ij.io.sheets import read_samples
from deepflash_ij.io.sources import Source, find_sources, stem_of, walk
from deepflash_ij.io.tables import as_text, write_rows
from deepflash_ij.library.catalogue import named
from deepflash_ij.workflows.inputs import PathLike, read
from deepflash_ij.workflows.study.design import IMAGE_SUFFIXES, STUDY_FILE


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


_NO_IMAGES = _word(r"masks?|rois?|roi ?sets?|labels|regions?|outlines?|annotations?|ignore")
_REGION_FOLDER = _word(r"regions?|outlines?|areas?")
_CONTROL = _word(r"controls?|ctrl|ctl|hc|home ?cage|wt|saline|vehicle|sham|naive")
_GUESSES = {
    "batch": _word(r"(?:batch|staining|cohort)[ _-]?[a-z]?\d*"),
    "animal": _word(r"(?:mouse|animal|rat|maus|tier|m)[ _-]?\d+[a-z]?"),
    "region": _word(r"CA[123]|DG|BLA|CeA|m?PFC|ACC|NAc|VTA|PVT|PVN|RSC|PAG"),
}
_COLUMNS = ("image", "animal", "group", "batch", "region", "exclude")


@dataclass(frozen=True)
class Draft:
    study: Path
    sheet: Path
    images: int


def _guess(name: PurePosixPath) -> dict[str, str]:
    """What a path such as batch1/HC/mouse3/CA1_2.tif says. Folders that say nothing else are group, then animal."""
    parts, row = [*name.parent.parts, stem_of(name.name)], {}
    for column, pattern in _GUESSES.items():
        for at, part in enumerate(parts):
            if column not in row and (match := pattern.search(part)):
                is_folder = at < len(parts) - 1
                row[column] = part if is_folder and column == "animal" else match[0]
                parts[at] = "" if is_folder else part
    folders = [part for part in parts[:-1] if part]
    if len(folders) == 2 - ("animal" in row):
        row = dict(zip(("group", "animal"), folders, strict=False)) | row
    return row


def _without_masks(root: Path, pictures: Sequence[Path]) -> list[Path]:
    """A mask has a word such as 'mask' in its path and an image's name, as 'm1_ROI_2.tif' on its own has not."""
    marked = {file for file in pictures if _NO_IMAGES.search(file.relative_to(root).as_posix())}
    stems = {plain_name(stem_of(file.name)) for file in pictures if file not in marked}
    masks = {file for file in marked if plain_name(_NO_IMAGES.sub("", stem_of(file.name))) in stems}
    return [file for file in pictures if file not in masks]


def _coder_folders(folder: Path, files: Sequence[Path], images: Sequence[Path]) -> list[str]:
    """The folders of ROI sets, or if there are none of masks, without the subfolders that mirror the images'."""
    mirrored = {part for image in images for part in image.parent.relative_to(folder).parts[1:]}
    mirrored |= {image.relative_to(folder).parts[0] for image in images if image.parent != folder}
    roots: dict[bool, set[str]] = {True: set(), False: set()}
    for file in files:
        parts = list(file.parent.relative_to(folder).parts)
        while len(parts) > 1 and parts[-1] in mirrored:
            parts.pop()
        roots[file.suffix.lower() in (".zip", ".roi")].add("/".join(parts) or ".")
    return sorted(roots[True]) + sorted(roots[False]) * (not roots[True])


def _toml(value: str | Sequence[str]) -> str:
    return json.dumps(value if isinstance(value, str) or len(value) != 1 else value[0], ensure_ascii=False)


def _markers(channels: Sequence[str], folders: Sequence[str]) -> Iterator[str]:
    """A channel named like a model of the library is counted by it. The others are left as comments."""
    models = {plain_name(name): name for name in named()}
    for number, channel in enumerate(channels, 1):
        own = channel if channel and channels.count(channel) == 1 else ""
        model = models.get({"fos": "cfos", "parvalbumin": "pv"}.get(plain_name(own), plain_name(own)))
        off = "" if model else "# "
        drawn = [name for name in folders if own and plain_name(own) in map(plain_name, name.split("/"))]
        yield f"\n{off}[markers.{_toml(own or f'channel{number}')}]"
        yield f"{off}channel = {_toml(own) if own else number}"
        yield f"{off}model = {_toml(model or 'cfos')}  # a model's name or path"
        yield f"# rois = {_toml(drawn or 'rois/expert')}  # experts' ROIs, beside the model or in its place"
        yield "# threshold = 2  # the baseline: the brightest 2% of the pixels"


def _study_lines(
    sheet: str, groups: Sequence[str], image: Image | None, folders: Sequence[str], options: InitOptions
) -> Iterator[str]:
    controls = [group for group in dict.fromkeys(groups) if _CONTROL.fullmatch(group)]
    yield "# Paths are relative to this file. A line that begins with # is switched off."
    yield f"format = {FORMAT}"
    yield f"samples = {_toml(sheet)}"
    yield f"control = {_toml(controls[0] if len(controls) == 1 else '')}  # the group that the others are relative to"
    if options.pixel_size:
        yield f"pixel_size_um = {options.pixel_size}"
    elif not (image and image.pixel_size_um):
        yield "# pixel_size_um = 0.62  # the images have none; without it there are no mm²"
    if options.pages:
        yield f"pages = {_toml(options.pages)}"
    channels = image.channels if image else ("",)
    yield from _markers(channels, folders)
    regions = [name for name in folders if _REGION_FOLDER.search(name)]
    sure = len({PurePosixPath(name).parent for name in regions}) == 1
    by_name = {PurePosixPath(n).name: n for n in regions if _GUESSES["region"].fullmatch(PurePosixPath(n).name)}
    table = "{ " + ", ".join(f"{name} = {_toml(path)}" for name, path in by_name.items()) + " }"
    yield "\n[regions]  # ROI sets or masks, named like the images; without them, whole images are counted"
    yield f"{'' if sure else '# '}outlines = {table if by_name else _toml(regions or 'regions')}"
    yield '# ignore = "folds"  # areas to leave out'
    if len(channels) > 1:
        yield '\n# [[double_positive]]\n# cells = "PV"\n# positive_for = "cFOS"'


def _first_image(sources: Sequence[Source], options: InitOptions) -> Image | None:
    for source in sources[:3]:
        try:
            return next(read(source, options))
        except DeepflashError:
            continue  # `study run` reports it
    return None


def study_init(folder: PathLike, **options: Any) -> Draft:
    """Write study.toml and samples.csv into a folder of images. A sample sheet that is there already is kept.

    `options` are the fields of `InitOptions`.
    """
    settings = InitOptions.parse(options)
    root = Path(os.path.abspath(Path(folder).expanduser()))
    if not root.is_dir():
        raise InputError(f"{folder}: there is no such folder. Name the one that holds the study's images.")
    if (root / STUDY_FILE).exists():
        raise OutputError(f"{root / STUDY_FILE}: it exists, and is not replaced. Edit it, or remove it first.")
    files = list(walk(root, (*IMAGE_SUFFIXES, ".zip", ".roi")))
    images = _without_masks(root, [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES])
    if not images:
        raise InputError(f"{folder}: it holds no images. Name the folder of the microscope's files.")
    sources = find_sources(images)
    sheet = next(
        (root / name for name in ("samples.xlsx", "samples.csv") if (root / name).exists()), root / "samples.csv"
    )
    if sheet.exists():
        groups = [sample.group for sample in read_samples(sheet, needs=("image",))[0]]
    else:
        paths = sorted(source.path for source in sources if source.path)
        common = Path(os.path.commonpath([path.parent for path in paths]))
        rows = [
            {"image": p.relative_to(root).as_posix()} | _guess(PurePosixPath(p.relative_to(common).as_posix()))
            for p in paths
        ]
        write_rows(sheet, _COLUMNS, ([as_text(row.get(column, "")) for column in _COLUMNS] for row in rows))
        groups = [row.get("group", "") for row in rows]
    folders = _coder_folders(root, sorted(set(files) - set(images)), images)
    lines = _study_lines(sheet.name, groups, _first_image(sources, settings), folders, settings)
    write_text(root / STUDY_FILE, "\n".join(lines) + "\n")
    return Draft(root / STUDY_FILE, sheet, len(sources))
