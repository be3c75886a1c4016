"""From an array with named axes, as any reader gives it, to projected `Image`s."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.core.scratch import bands, by_bands, zeros

_MICRONS = {
    **dict.fromkeys(("um", "µm", "μm", "\\u00b5m", "\\u03bcm", "micron", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-3),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e4),
    **dict.fromkeys(("m", "meter", "metre"), 1e6),
    **dict.fromkeys(("inch", "inche", "in"), 25400.0),
}
_COARSEST_UM = 20.0  # no cell shows at this size: such a figure is a screen's or printer's, as 72 or 1200 dpi
_COLOURS = ("red", "green", "blue")


def microns(size: float | None, unit: str | None) -> float | None:
    """A pixel size in µm, or None if it is not a microscope's."""
    factor = _MICRONS.get(str(unit).strip().lower().removesuffix("s"))
    if not size or factor is None:
        return None
    return float(f"{size * factor:.9g}") if 0 < size * factor < _COARSEST_UM else None


@dataclass(frozen=True, eq=False)
class Series:
    """One series of a file. In `axes`, S is RGB and Q is of unknown meaning."""

    pixels: np.ndarray
    axes: str
    channels: Sequence[str] = ()
    pixel_width_um: float | None = None
    pixel_height_um: float | None = None
    number: int = 0
    """From 1; 0 if the file has no other series."""
    lossy: bool = False

    def numbered(self, number: int, count: int) -> "Series":
        return replace(self, number=number if count > 1 else 0)


def incomplete(path: Path) -> InputError:
    """Readers fill in the planes that a file lacks, which would count as a field with fewer cells."""
    return InputError(
        f"{path}: it holds fewer planes than its header says. Copy it again with all its files; "
        "if the acquisition left planes out, export the whole ones."
    )


def _lone_colour(rgb: np.ndarray, *, lossy: bool) -> int | None:
    """The brightest of (3, Y, X) if the others only repeat it, as in grey or tinted pictures."""
    stride = max(1, int(np.sqrt(rgb[0].size / 2**18)))
    sample = rgb[:, ::stride, ::stride].reshape(3, -1).astype(np.float32)
    best = int(np.argmax(sample.var(axis=1)))
    main = sample[best] - sample[best].mean()
    for other in sample - sample.mean(axis=1, keepdims=True):
        residual = np.abs(other - main * (other @ main) / max(float(main @ main), 1e-12))
        if rgb.dtype.kind == "f":
            residual *= 255 / max(float(np.ptp(main)), 1e-12)
        if np.percentile(residual, 99.9) > 16 if lossy else residual.max() > 2:
            return None
    return best


def _named_axes(name: str, series: Series, options: ReadOptions) -> tuple[np.ndarray, str]:
    """The pixels without axes of length 1, and with every other axis known."""
    if not {"Y", "X"} <= set(series.axes) or series.pixels.size == 0 or series.pixels.dtype.kind not in "buif":
        raise InputError(
            f"{name}: it holds no X-Y picture of numbers (its axes are {series.axes}). Pass an image of the section."
        )
    kept = [
        (axis, size) for axis, size in zip(series.axes, series.pixels.shape, strict=True) if size > 1 or axis in "YX"
    ]
    axes = re.sub("[QI]", (options.pages or "Q").upper(), "".join(axis for axis, _ in kept))
    if axes.count("Q") == 1:
        raise InputError(
            f"{name}: it does not say whether its {kept[axes.index('Q')][1]} planes are slices, channels or time "
            "points. Pass --pages z, c or t, or save it as a hyperstack from Fiji."
        )
    if len(set(axes)) < len(axes) or set(axes) - set("TZCSYX"):
        raise InputError(f"{name}: its axes ({series.axes}) are not understood. Save it as a hyperstack from Fiji.")
    return series.pixels.reshape([size for _, size in kept]), axes


def _projected(stack: np.ndarray) -> np.ndarray:
    """The maximum of (Z, C, S, Y, X) over Z and S, in native byte order and without booleans."""
    dtype = np.dtype(np.uint8) if stack.dtype == bool else stack.dtype.newbyteorder("=")
    if stack.shape[0] == stack.shape[2] == 1 and stack.dtype == dtype and stack.flags.c_contiguous:
        return stack[0, :, 0]
    planes = zeros((stack.shape[1], *stack.shape[3:]), dtype)
    for rows in bands((stack.shape[3], stack[:, :, :, 0].size)):
        planes[:, rows] = np.fmax.reduce(stack[:, :, :, rows], axis=(0, 2))
    return planes


def _finite(planes: np.ndarray) -> np.ndarray:
    """With the plane's lowest value in place of 'not a number'."""
    if planes.dtype.kind != "f" or all(by_bands(plane, lambda band: np.isfinite(band).all()).all() for plane in planes):
        return planes
    mended = zeros(planes.shape, planes.dtype)
    for plane, target in zip(planes, mended, strict=True):
        lowest = by_bands(plane, lambda band: band.min(where=np.isfinite(band), initial=np.inf)).min()
        for rows in bands(plane.shape):
            target[rows] = np.where(np.isfinite(plane[rows]), plane[rows], lowest if np.isfinite(lowest) else 0)
    return mended


def frames(name: str, series: Series, options: ReadOptions) -> Iterator[Image]:
    """One `Image` per time point, projected over Z by maximum."""
    pixels, axes = _named_axes(name, series, options)
    missing = [axis for axis in "TZCS" if axis not in axes]
    order = [[*missing, *axes].index(axis) for axis in "TZCSYX"]
    pixels = pixels.reshape((1,) * len(missing) + pixels.shape).transpose(order)
    times, slices, channels, samples = pixels.shape[:4]
    width, height = series.pixel_width_um, series.pixel_height_um
    aspect = round(height / width, 3) if width and height and not options.pixel_size else 1.0
    for time, stack in enumerate(pixels, 1):
        names = tuple(series.channels) if len(series.channels) == channels else ("",) * channels
        aliases: tuple[str, ...] = ()
        if samples < 3:  # a second sample is opacity
            planes = _projected(stack[:, :, :1])
        elif channels > 1:
            planes = _projected(stack[:, :, :3])
        elif (colour := _lone_colour(planes := _projected(stack[:, 0, :3, None]), lossy=series.lossy)) is None:
            names = _COLOURS
        else:
            planes, aliases = planes[colour][None], (_COLOURS[colour], str(colour + 1))
        yield Image(
            name=name,
            planes=_finite(planes),
            channels=names,
            pixel_size_um=options.pixel_size or width,
            pixel_aspect=aspect,
            series=series.number,
            frame=time if times > 1 else 0,
            stack_shape=(channels, slices, times),
            aliases=aliases,
        )
