"""Zeiss CZI. czifile lists the tiles; they are decoded here, since its release for Python 3.11 lacks zstd."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import czifile
import imagecodecs
import numpy as np

from deepflash_ij.core import scratch
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io.series import Series, incomplete, microns

_AXES = "TZCYX"
_RAW_AXES = {
    "H": "phases of a raw Apotome, Airyscan or SIM image",
    "I": "directions of illumination",
    "R": "rotations",
    "V": "views",
}


def _zstd_with_header(data: bytes) -> bytes | bytearray:
    """The header can say that all low bytes come before all high bytes."""
    plain = imagecodecs.zstd_decode(data[data[0] :])
    split = data[0] == 3 and data[2] & 1
    return np.frombuffer(plain, np.uint8).reshape(2, -1).T.tobytes() if split else plain


_TO_BYTES: dict[int, Any] = {0: bytes, 2: imagecodecs.lzw_decode, 5: imagecodecs.zstd_decode, 6: _zstd_with_header}
_TO_PICTURE: dict[int, Any] = {1: imagecodecs.jpeg8_decode, 4: imagecodecs.jpegxr_decode}


def _start(tile: Any, axes: str) -> tuple[int, ...]:
    starts = {entry.dimension: entry.start for entry in tile.dimension_entries}
    return tuple(starts.get(axis, 0) for axis in axes)


def _shape(tile: Any) -> tuple[int, ...]:
    sizes = dict(zip(tile.axes, tile.shape, strict=True))
    return tuple(sizes.get(axis, 1) for axis in _AXES)


def _decoded(tile: Any) -> np.ndarray:
    """(T, Z, C, Y, X, S), with colour as RGB."""
    data = tile.data_segment().data(raw=True)
    shape = *_shape(tile), tile.shape[-1]
    if tile.compression in _TO_PICTURE:
        return _TO_PICTURE[tile.compression](data).reshape(shape)[..., :3]
    return np.frombuffer(_TO_BYTES[tile.compression](data), tile.dtype).reshape(shape)[..., 2::-1]


def _check_readable(path: Path, tiles: list[Any]) -> None:
    for axis, meaning in _RAW_AXES.items():
        if (count := len({_start(tile, axis) for tile in tiles})) > 1:
            raise InputError(f"{path}: it holds {count} {meaning}. Process it into one image in ZEN first.")
    if unknown := {tile.compression for tile in tiles} - {*_TO_BYTES, *_TO_PICTURE}:
        raise InputError(f"{path}: its compression (number {min(unknown)}) is unknown. Save it uncompressed from ZEN.")
    if not tiles:
        raise InputError(f"{path}: a scene is stored only at another resolution than its own. Export it from ZEN.")


def _laid_out(path: Path, tiles: list[Any]) -> np.ndarray:
    """A scene's tiles and planes in one array. Where tiles overlap, the later one covers the earlier, as in ZEN."""
    starts = np.array([_start(tile, _AXES) for tile in tiles])
    starts -= starts.min(axis=0)
    ends = starts + [_shape(tile) for tile in tiles]
    sizes = dict(zip(_AXES, map(int, ends.max(axis=0)), strict=True)) | {"S": min(3, max(t.shape[-1] for t in tiles))}
    dtype = np.result_type(*{np.dtype(tile.dtype).base for tile in tiles})
    check_image_size(str(path), sizes, dtype.itemsize)
    places = [tuple(map(slice, start, end)) for start, end in zip(starts, ends, strict=True)]
    present = np.zeros((sizes["T"], sizes["Z"], sizes["C"]), bool)
    for place in places:
        present[place[:3]] = True
    if not present.any(axis=1).all():  # a channel may have fewer slices than the others
        raise incomplete(path)
    pixels = scratch.zeros(tuple(sizes.values()), dtype)
    for tile, place in zip(tiles, places, strict=True):
        pixels[place] = _decoded(tile)
        scratch.release()
    return pixels


def _channel_names(xml: ElementTree.Element) -> list[str]:
    """A name given after the acquisition may be in the display settings only."""
    acquired, shown = (
        [node.get("Name", "") for node in xml.findall(f"Metadata/{parent}/Channels/Channel")]
        for parent in ("Information/Image/Dimensions", "DisplaySetting")
    )
    return acquired if any(acquired) else shown


def read_czi(path: Path) -> Iterator[Series]:
    with czifile.CziFile(str(path), multifile=False) as czi:
        if not czi.header.directory_position:
            raise incomplete(path)
        if any(tile.file_part != czi.header.file_part for tile in czi.subblock_directory):
            raise InputError(f"{path}: its pixels are spread over several files. Save it as one file from ZEN.")
        xml = ElementTree.fromstring(czi.metadata())
        names = _channel_names(xml)
        width, height = (
            microns(float(xml.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0), "m") for axis in "XY"
        )
        scenes: dict[tuple[int, ...], list[Any]] = {}
        for tile in sorted(czi.subblock_directory, key=lambda tile: _start(tile, "BSM")):
            tiles = scenes.setdefault(_start(tile, "BS"), [])
            if tile.stored_shape == tile.shape:  # the rest are a pyramid's reduced copies
                tiles.append(tile)
        if not scenes:
            raise incomplete(path)
        for number, tiles in enumerate(scenes.values(), 1):
            _check_readable(path, tiles)
            channels = sorted({_start(tile, "C")[0] for tile in tiles})
            own = names[channels[0] : channels[-1] + 1] if len(channels) < len(names) else names
            lossy = any(tile.compression in _TO_PICTURE for tile in tiles)
            series = Series(_laid_out(path, tiles), _AXES + "S", own, width, height, lossy=lossy)
            yield series.numbered(number, len(scenes))
