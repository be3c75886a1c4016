"""The images that a classifier works on: projections or single slices, and its channels in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from deepflash_ij.core.errors import InputError, listing
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.classify import CellOptions
from deepflash_ij.core.rois import Roi, RoiSet
from deepflash_ij.io.series import frames
from deepflash_ij.io.sources import Source
from deepflash_ij.workflows.inputs import series_of


@dataclass(frozen=True, eq=False)
class Slice(Image):
    z: int = 0
    """From 1."""

    @property
    def suffix(self) -> str:
        return f"{super().suffix}_z{self.z}"


def read_planes(source: Source, options: CellOptions) -> Iterator[Image]:
    """Each series and time point of a source: projected, or once for each slice that `options` name."""
    for series in series_of(source):
        sizes = enumerate(zip(series.axes, series.pixels.shape, strict=True))
        depths = [n for n, (axis, size) in sizes if size > 1 and axis in ("ZQI" if options.pages == "z" else "Z")]
        count = series.pixels.shape[depths[0]] if depths else 1
        wanted = range(1, count + 1) if options.planes in (None, "all") else map(int, str(options.planes).split(","))
        slices = sorted(set(wanted))
        if slices[-1] > count:
            raise InputError(f"{source.name}: it has no slice {slices[-1]}, only {count}. Change --planes.")
        single = options.planes and depths
        for z in slices if single else [0]:
            part = replace(series, pixels=series.pixels.take([z - 1], depths[0])) if z else series
            for image in frames(source.name, part, options):
                channels, _, times = image.stack_shape
                plane = replace(Slice(**vars(image), z=z), stack_shape=(channels, count, times)) if z else image
                yield replace(plane, name=source.name_with(plane.suffix))


def on_plane(rois: RoiSet, image: Image) -> RoiSet:
    """Without the ROIs that name another slice."""
    if not isinstance(image, Slice):
        return rois
    channels, slices, _ = image.stack_shape

    def depth(roi: Roi) -> int:
        return roi.position[1] or (roi.plane and (roi.plane - 1) // channels % slices + 1)

    return rois.only(roi for roi in rois if depth(roi) in (0, image.z))


def input_channels(image: Image, given: str | None, *, names: Sequence[str], numbers: Sequence[int]) -> list[int]:
    """Where the model's channels are in `image`: as `given`, else by their names, else by their numbers."""
    wanted = listing([name or f"channel {number}" for name, number in zip(names, numbers, strict=True)])
    if given is not None:
        chosen = image.channel_indices(given)
        if len(chosen) != len(names):
            raise InputError(f"--channel {given}: the model takes {len(names)} channels ({wanted}). Give as many.")
        return chosen
    chosen = []
    for name, number in zip(names, numbers, strict=True):
        by_number = not name or (len(names) == 1 and image.channels == ("",))
        index = 0 if name else number - 1
        found = [*range(len(image.channels))][index : index + 1] if by_number else image.channels_named(name)
        if len(found) != 1:
            own = listing([image.channel_label(index) for index in range(len(image.channels))])
            raise InputError(
                f"{image.name}: it lacks the channel '{name or number}' (it has {own}). Use images with {wanted}, "
                "or name their channels in that order with --channel."
            )
        chosen += found
    return chosen
