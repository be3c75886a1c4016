"""A study's folders of ROI sets and masks, and the regions that they outline."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image, plain_name
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.io.images import READERS
from deepflash_ij.io.sources import Source
from deepflash_ij.quantify.regions import OUTLINED, WHOLE, by_majority, named_outlines, painted, parted
from deepflash_ij.workflows.coders import Coder
from deepflash_ij.workflows.study.design import Design


class Folders:
    """Each folder is listed once, for the checks and for the counting."""

    def __init__(self, design: Design) -> None:
        self.design = design
        regions = design.study.regions
        self._by_region = regions.outlines if isinstance(regions.outlines, dict) else {"": regions.outlines}
        self._areas = {regions.ignore, *(name for names in self._by_region.values() for name in names)}
        self._coders: dict[str, Coder] = {}

    def coder(self, name: str) -> Coder:
        if name not in self._coders:
            path, sources = self.design.path(name), self.design.all_sources
            self._coders[name] = Coder(path, sources, name=name, sparse=name not in self._areas)
        return self._coders[name]

    def outlines(self) -> "Outlines":
        regions = self.design.study.regions
        names = [*regions.names, *self._by_region, *self.design.included["region"]]
        return Outlines(
            {region: tuple(map(self.coder, own)) for region, own in self._by_region.items() if own},
            self.coder(regions.ignore) if regions.ignore else None,
            tuple(reversed({plain_name(name): name for name in reversed(names) if name}.values())),
        )


@dataclass(frozen=True, eq=False)
class Outlines:
    coders: dict[str, tuple[Coder, ...]]
    """By region; under '' those whose ROIs bear the regions' names."""
    ignore: Coder | None
    known: tuple[str, ...]

    def files(self, source: Source) -> list[Path]:
        coders = [*(coder for own in self.coders.values() for coder in own), *filter(None, [self.ignore])]
        return [file for coder in coders for file in coder.files(source)]

    def _drawn(self, region: str, rois: RoiSet, image: Image, *, stated: str, file: Path) -> dict[str, np.ndarray]:
        outlines, left_out = parted(rois)
        from_labels = all(roi.name.startswith("cell-") and not roi.traced for roi in outlines)
        if not region and len(outlines) > 1 and from_labels and file.suffix.lower() in READERS:
            raise InputError(f"{file}: a label image does not name its regions. Save a folder of masks for each.")
        if region or (file.suffix.lower() == ".roi" and (stated or len(self.known) < 2)):  # named after its image
            named = {region or stated or next(iter(self.known), OUTLINED): outlines} if outlines else {}
        else:
            named = named_outlines(outlines, stated=stated, known=self.known, origin=file)
        kept = ~painted(left_out, image.shape)
        return {name: painted(own, image.shape) & kept for name, own in named.items()}

    def regions(self, source: Source, image: Image, *, stated: str) -> dict[str, np.ndarray]:
        """The pixels of each region that this image shows. `stated` is the sample sheet's region for it."""
        stated = next((name for name in self.known if plain_name(name) == plain_name(stated)), stated)
        regions = {} if self.coders else {stated or WHOLE: np.ones(image.shape, bool)}
        for region, coders in self.coders.items():
            wanted = not stated or plain_name(stated) == plain_name(region)
            if not region or (wanted and any(coder.covers(source, image) for coder in coders)):
                drawn = [(coder.rois(source, image), coder.file(source, image) or Path()) for coder in coders]
                regions |= by_majority([self._drawn(region, rois, image, stated=stated, file=f) for rois, f in drawn])
        if not regions:
            raise InputError(
                f"{image.name}: there is no outline of {stated or 'any region'} for it. Add one, or exclude the image."
            )
        if self.ignore and self.ignore.covers(source, image):
            kept = ~painted(self.ignore.rois(source, image), image.shape)
            return {name: mask & kept for name, mask in regions.items()}
        return regions
