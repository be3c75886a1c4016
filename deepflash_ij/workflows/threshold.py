"""The `threshold` command: the baseline of Segebarth et al. (2018)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.counting import ThresholdOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.fiji.jvm import start
from deepflash_ij.fiji.particles import particles
from deepflash_ij.io.pairing import Pairing
from deepflash_ij.pixels.normalise import top_level
from deepflash_ij.pixels.resample import content_box
from deepflash_ij.workflows.coders import read_rois
from deepflash_ij.workflows.inputs import Images, PathLike
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.segment import Found, segment


@dataclass(frozen=True)
class ThresholdFinder:
    options: ThresholdOptions
    min_area_px: float
    max_area_px: float
    map_folders: Sequence[str] = ()

    @property
    def facts(self) -> dict[str, str]:
        upper = f"to {self.max_area_px:g} px" if math.isfinite(self.max_area_px) else "px and larger"
        return {
            "Method": f"the brightest {self.options.top_percent:g}% of each image, then ImageJ's Particle Analyzer",
            "Particle size": f"{self.min_area_px:g} {upper}",
        }

    def warm_up(self, threads_per_image: int) -> None:
        start()

    def keep_with(self, results: Path) -> None:
        """The options say everything."""

    def __call__(self, image: Image) -> Found:
        channel = image.channel_index(self.options.channel)
        plane = image.planes[channel]
        level = top_level(plane[content_box(plane)], self.options.top_percent)
        rois = particles(plane, lowest=level, min_area_px=self.min_area_px, max_area_px=self.max_area_px)
        return Found(rois, [channel], columns={"threshold": level if math.isfinite(level) else None})


def _size_range(folder: Path) -> tuple[float, float]:
    areas = [roi.area_px for file in Pairing(folder, []).files for roi in read_rois(file)]
    if not areas:
        raise InputError(f"{folder}: it holds no ROIs to take sizes from. Name an expert's folder of ROI sets.")
    return min(areas), max(areas)


def threshold(images: Images, *, out: PathLike | None = None, progress: Progress = silent, **options: Any) -> Results:
    """Count the particles among each image's brightest pixels, with the same outputs as `predict`.

    `options` are the fields of `ThresholdOptions`.
    """
    settings = ThresholdOptions.parse(options)
    low, high = _size_range(settings.sizes_from) if settings.sizes_from else (settings.min_area, math.inf)
    high = settings.max_area or high
    if low > high:
        raise InputError(f"--max-area: {high:g} is below the smallest size, {low:g}. Raise it, or lower --min-area.")
    finder = ThresholdFinder(settings, low, high)
    return segment(images, finder, settings, command="threshold", out=out, progress=progress)
