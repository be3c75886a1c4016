"""TIFF in its plain, ImageJ, OME, BigTIFF and LSM forms."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from deepflash_ij.core import scratch
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io import micromanager
from deepflash_ij.io.series import Series, incomplete, microns

_Metadata = tuple[list[str], float | None, float | None]
_BUFFER_BYTES = 8 * 2**20
_JPEG = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)


def _resolution(page: Any, unit: str | None) -> tuple[float | None, float | None]:
    if "XResolution" not in page.tags:
        return None, None
    unit = unit or {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(int(page.resolutionunit))
    x, y = (microns(1 / per_unit, unit) if per_unit else None for per_unit in page.resolution)
    return x, y


def channel_names(labels: Sequence[str], count: int) -> list[str]:
    """The channels' names among the slice labels of an ImageJ stack."""
    names = [label.partition("\n")[0] for label in labels[:count]]
    # Bio-Formats labels planes 'c:1/3 z:1/9 - file', and a lone plane's label is mostly a file name.
    return [] if count == 1 or any(re.search(r"\b[czt]:\d+", name) for name in names) else names


def _imagej(metadata: dict[str, Any], page: Any) -> _Metadata:
    labels = metadata.get("Labels", [])
    names = channel_names([labels] if isinstance(labels, str) else labels, int(metadata.get("channels", 1)))
    return names, *_resolution(page, metadata.get("unit"))


def _ome(xml: str, index: int) -> _Metadata:
    pixels = ElementTree.fromstring(xml).findall(".//{*}Pixels")[index]
    names = [channel.get("Name") or channel.get("Fluor") or "" for channel in pixels.findall("{*}Channel")]
    x, y = (
        microns(float(pixels.get(f"PhysicalSize{axis}", 0)), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XY"
    )
    return names, x, y


def _metadata(tiff: tifffile.TiffFile, index: int) -> _Metadata:
    series = tiff.series[index]
    if series.kind == "ome" and tiff.ome_metadata:
        names, width, height = _ome(tiff.ome_metadata, index)
        return (names, width, height) if width else (names, *_resolution(series.keyframe, None))
    if lsm := tiff.lsm_metadata:
        names = (lsm.get("ChannelColors") or {}).get("ColorNames", [])
        return names, microns(lsm["VoxelSizeX"], "m"), microns(lsm["VoxelSizeY"], "m")
    if tiff.imagej_metadata:
        return _imagej(tiff.imagej_metadata, series.keyframe)
    return [], *_resolution(series.keyframe, None)


def _is_picture_of_slide(series: Any) -> bool:
    return bool(series.keyframe.is_reduced) or str(series.name).lower() in ("thumbnail", "label", "macro", "overview")


def _check_whole(path: Path, tiff: tifffile.TiffFile, series: Any) -> None:
    promised = (tiff.imagej_metadata or {}).get("images", 0)
    page = series.keyframe
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)  # from the last page that could be read: 0 ends the chain
    dangling = not (promised or tiff.is_lsm) and (any(link) or len(link) < tiff.tiff.offsetsize)
    if dangling or series.size < promised * page.imagelength * page.imagewidth:
        raise incomplete(path)
    if series.kind == "lsm" and (
        len(series.pages) * page.size < series.size
        or not all(0 < offset < tiff.filehandle.size for each in series.pages for offset in each.dataoffsets)
    ):
        raise incomplete(path)
    if series.kind == "ome" and any(page is None for page in series.pages):
        raise InputError(f"{path}: some planes or companion files are missing. Copy the whole data set.")


def _pixels(tiff: tifffile.TiffFile, series: Any) -> np.ndarray:
    """The full resolution. A large series is decoded one tile or strip after another."""
    if series.nbytes <= scratch.LARGE_BYTES:
        return series.asarray()
    pixels = scratch.zeros(series.shape, series.dtype)
    here = not series.is_multifile and series.keyframe.parent is tiff
    if here and series.dataoffset is not None:  # uncompressed and in one piece, as Fiji saves it
        lines = pixels.reshape(-1, series.keyframe.imagewidth)
        tiff.filehandle.seek(series.dataoffset)
        for rows in scratch.bands(lines.shape):
            tiff.filehandle.read_array(tiff.byteorder + pixels.dtype.char, lines[rows].size, out=lines[rows].ravel())
        return pixels
    for page, plane in zip(series.pages, pixels.reshape(-1, *series.keyframe.shaped), strict=True):
        page.parent.filehandle.open()  # an OME companion file's is closed
        for segment, (sample, z, y, x, _), shape in page.segments(buffersize=_BUFFER_BYTES):
            place = plane[sample, z : z + shape[0], y : y + shape[1], x : x + shape[2]]
            place[:] = series.keyframe.nodata if segment is None else segment[tuple(map(slice, place.shape))]
            if x + shape[2] >= plane.shape[3]:
                scratch.release()
        if page.parent is not tiff:
            page.parent.close()
    return pixels


def _positions(path: Path, tiff: tifffile.TiffFile, series: Any) -> list[Any]:
    """The stage positions (P) and tiles (M) of an LSM file, which lead its axes, each as a series."""
    axes = series.axes.lstrip("MP")
    if series.kind != "lsm" or axes == series.axes:
        return [series]
    _check_whole(path, tiff, series)
    pages, shape = list(series.pages), series.shape[-len(axes) :]
    step = math.prod(shape) // series.keyframe.size
    starts = range(0, series.size // series.keyframe.size, step)
    return [tifffile.TiffPageSeries(pages[at : at + step], shape, series.dtype, axes, kind="lsm") for at in starts]


def read_tiff(path: Path) -> Iterator[Series]:
    with tifffile.TiffFile(path) as tiff:
        if tiff.is_mmstack:
            yield from micromanager.read_stack(path)
            return
        found = [
            (index, position)
            for index, series in enumerate(tiff.series)
            if index == 0 or not _is_picture_of_slide(series)
            for position in _positions(path, tiff, series)
        ]
        if not found:
            raise InputError(f"{path}: the TIFF holds no image. Copy the file again.")
        for number, (index, series) in enumerate(found, 1):
            check_image_size(str(path), dict(zip(series.axes, series.shape, strict=True)), series.dtype.itemsize)
            _check_whole(path, tiff, series)
            axes = series.axes
            if series.keyframe.photometric != tifffile.PHOTOMETRIC.RGB and series.keyframe.compression not in _JPEG:
                opacity = any(extra in (1, 2) for extra in series.keyframe.extrasamples)
                axes = axes if opacity or "C" in axes else axes.replace("S", "C")
            metadata = _metadata(tiff, index)
            lossy = series.keyframe.compression in _JPEG
            yield Series(_pixels(tiff, series), axes, *metadata, lossy=lossy).numbered(number, len(found))


def companions(path: Path) -> list[Path]:
    """All files of the OME-TIFF data set that `path` belongs to, in order; [] for a lone file."""
    try:
        with tifffile.TiffFile(path) as tiff:
            if tiff.is_mmstack:
                return files if len(files := micromanager.parts(path)) > 1 else []
            root = ElementTree.fromstring(tiff.ome_metadata or "<none/>")
        master = root.find("{*}BinaryOnly")
        if master is not None:
            with tifffile.TiffFile(path.with_name(master.attrib["MetadataFile"])) as tiff:
                root = ElementTree.fromstring(tiff.ome_metadata or "<none/>")
        names = {uuid.get("FileName", path.name) for uuid in root.findall(".//{*}UUID")}
        return [path.with_name(name) for name in sorted(names)] if len(names) > 1 and path.name in names else []
    except Exception:  # reading the pixels will say what is wrong with the file
        return []


def overlay(path: Path) -> list[bytes]:
    """The encoded ROIs of an ImageJ TIFF's overlay. A selection left in the file is not among them."""
    with tifffile.TiffFile(path) as tiff:
        found = (tiff.imagej_metadata or {}).get("Overlays", [])
    return [bytes(roi) for roi in (found if isinstance(found, list) else [found])]


def write_tiff(path: Path, planes: np.ndarray, *, pixel_size_um: float | None, channels: tuple[str, ...] = ()) -> None:
    """Write (Y, X) or (C, Y, X) so that Fiji opens it calibrated."""
    metadata: dict[str, Any] = {"axes": "CYX"[-planes.ndim :]}
    if channels:
        metadata["Labels"] = list(channels)
    if pixel_size_um:
        metadata["unit"] = "um"
    per_um = 1 / (pixel_size_um or 1)
    tifffile.imwrite(
        path,
        planes.astype(np.float32) if planes.dtype == np.int32 else planes,
        imagej=True,
        resolution=(per_um, per_um),
        metadata=metadata,
        compression="zlib",
        compressionargs={"level": 1},
    )
