"""Everything about a study's markers and regions that can be found wrong before counting."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from deepflash_ij.core.errors import DeepflashError, listing
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.core.options.study import Marker
from deepflash_ij.io.sources import folded
from deepflash_ij.report.figure_folder import file_name
from deepflash_ij.workflows.inputs import read
from deepflash_ij.workflows.study.counters import channel_of, class_group, classifier_of, model_of
from deepflash_ij.workflows.study.design import Design
from deepflash_ij.workflows.study.folders import Folders

_EMPTY_SET = "Add them (an empty set says 'no cells here'), or exclude those images in the sample sheet."


def _gaps(folders: Folders, names: Sequence[str], *, optional: bool, fix: str) -> Iterator[str]:
    """An `optional` coder may pass over an image, but only together with the others that it votes with."""
    design = folders.design
    absent = [name for name in names if not design.path(name).exists()]
    yield from (f"there is no folder '{name}'. Write its path relative to the study's folder." for name in absent)
    if len({design.path(name) for name in names}) < len(names):
        yield "a folder is named twice, and would vote twice. Name it once."
    coders = {name: folders.coder(name) for name in names if name not in absent}
    wanted = [s for s in design.sources if not optional or any(coder.covers(s) for coder in coders.values())]
    if coders and design.sources and not wanted:
        yield f"nothing in {listing(list(coders))} is named like one of the images. Give each its image's name."
    for name, coder in coders.items():
        if missing := [source.name for source in wanted if not coder.covers(source)]:
            yield f"'{name}' has no ROI set or mask for {listing(missing)}. {fix}"


def _class_problems(design: Design, marker: Marker) -> Iterator[str]:
    parent = design.study.markers.get(marker.cells_of or "")
    if not (marker.classifier and marker.cell_class and parent) or marker.model or marker.rois or marker.threshold:
        yield "a class needs classifier, class and cells_of (another marker's name), and no model, rois or threshold."
        return
    if parent.classifier or parent.pool or (len(parent.rois) > 1 and not parent.model):
        yield f"the cells of '{marker.cells_of}' must come from one model, one folder of ROIs or the threshold."
    class_group(classifier_of(design, marker), marker)


def _marker_problems(folders: Folders, marker: Marker) -> Iterator[str]:
    try:
        if marker.classifier or marker.cell_class or marker.cells_of:
            yield from _class_problems(folders.design, marker)
            return
        if not (marker.model or marker.rois or marker.threshold):
            yield "nobody counts it. Give it a model, rois or a threshold."
        if marker.pool and not (marker.model and marker.rois):
            yield "pool needs both a model and rois."
        yield from _gaps(folders, marker.rois, optional=bool(marker.model), fix=_EMPTY_SET)
        if marker.model:
            model_of(folders.design, marker)
    except DeepflashError as error:
        yield str(error)


def _region_problems(folders: Folders) -> Iterator[str]:
    design, fix = folders.design, "Outline them, or exclude them in the sample sheet."
    regions = design.study.regions
    if isinstance(regions.outlines, dict):
        for names in regions.outlines.values():
            yield from _gaps(folders, names, optional=True, fix=fix)
        coders = [folders.coder(n) for names in regions.outlines.values() for n in names if design.path(n).exists()]
        if coders and (bare := [s.name for s in design.sources if not any(coder.covers(s) for coder in coders)]):
            yield f"no region is outlined in {listing(bare)}. {fix}"
    else:
        yield from _gaps(folders, regions.outlines, optional=False, fix=fix)
    if regions.ignore:
        yield from _gaps(folders, [regions.ignore], optional=True, fix=fix)


def _channel_problems(design: Design, options: ReadOptions) -> Iterator[str]:
    """By the first image. One that cannot be read is left to fail on its own."""
    try:
        image = next(read(design.sources[0], options))
    except (DeepflashError, IndexError, StopIteration):
        return
    for name in design.study.markers:
        try:
            image.channel_indices(channel := channel_of(design.study, name))
        except DeepflashError:
            offer = listing([f"{number} {own}".strip() for number, own in enumerate(image.channels, 1)])
            yield f"markers.{name}: {image.name} has no channel '{channel}'. Set channel to one of: {offer}."


def study_problems(folders: Folders, options: ReadOptions, out: Path) -> list[str]:
    design = folders.design
    study, problems = design.study, []
    if not study.markers:
        problems.append('It has no marker. Add one, such as [markers.cFOS] with model = "cfos".')
    if len({folded(file_name(name)) for name in study.markers}) < len(study.markers):
        problems.append("Two markers' names differ only in case or punctuation. Rename one.")
    for name, marker in study.markers.items():
        problems += [f"markers.{name}: {problem}" for problem in _marker_problems(folders, marker)]
    problems += [f"regions: {problem}" for problem in _region_problems(folders)]
    pairs = [(pair.cells, pair.positive_for) for pair in study.double_positive]
    for pair in dict.fromkeys(pairs):
        if len(set(pair) & set(study.markers)) < 2 or pairs.count(pair) > 1:
            problems.append(
                f"double_positive: '{pair[0]}' and '{pair[1]}' must be two of the markers "
                f"({listing(list(study.markers))}), and be paired once."
            )
    if out.resolve() == design.folder.resolve():
        problems.append("The results would lie among the study's own files. Give them a folder of their own.")
    return problems + list(_channel_problems(design, options))
