"""Microscope makers' formats: Nikon ND2, Zeiss CZI, Leica LIF and Olympus OIB/OIF."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io.series import Series, microns


def _numbered(series: Series, number: int, count: int) -> Series:
    return replace(series, number=number if count > 1 else 0)


def read_nd2(path: Path) -> Iterator[Series]:
    import nd2

    with nd2.ND2File(path) as file:
        sizes = {axis: size for axis, size in file.sizes.items() if axis != "P"}
        check_image_size(str(path), sizes, file.dtype.itemsize)
        channels = [] if file.is_legacy else file.metadata.channels or []
        calibrated = not channels or channels[0].volume.axesCalibrated[0]
        width, height = (microns(size, "um") if calibrated else None for size in file.voxel_size()[:2])
        names = [channel.channel.name for channel in channels]
        count = file.sizes.get("P", 1)
        for position in range(count):
            pixels = file.asarray(position if count > 1 else None).reshape(tuple(sizes.values()))
            yield _numbered(Series(pixels, "".join(sizes), names, width, height), position + 1, count)


def _czi_scene(path: Path, czi: Any, entries: list[Any]) -> np.ndarray:
    """Lay a scene's tiles and planes into one array, whatever lies between the scenes."""
    starts = np.array([entry.start for entry in entries])
    corner = starts.min(axis=0)
    shape = (starts + [entry.shape for entry in entries]).max(axis=0) - corner
    check_image_size(str(path), dict(zip(czi.axes, map(int, shape), strict=True)), czi.dtype.itemsize)
    pixels = np.zeros(shape, czi.dtype)
    for entry, start in zip(entries, starts - corner, strict=True):
        tile = entry.data_segment().data()
        pixels[tuple(slice(at, at + size) for at, size in zip(start, tile.shape, strict=True))] = tile
    return pixels


def read_czi(path: Path) -> Iterator[Series]:
    import czifile

    with czifile.CziFile(str(path)) as czi:
        xml = ElementTree.fromstring(czi.metadata())
        names = [node.get("Name", "") for node in xml.findall(".//Information/Image/Dimensions/Channels/Channel")]
        width, height = (
            microns(float(xml.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0), "m") for axis in "XY"
        )
        scenes: dict[int, list[Any]] = {}
        for entry in czi.filtered_subblock_directory:
            if entry.stored_shape == entry.shape:  # the rest are reduced copies
                scenes.setdefault(dict(zip(entry.axes, entry.start, strict=True)).get("S", 0), []).append(entry)
        axes = czi.axes.replace("S", "P").replace("0", "S")
        for number, scene in enumerate(sorted(scenes), 1):
            series = Series(_czi_scene(path, czi, scenes[scene]), axes, names, width, height)
            yield _numbered(series, number, len(scenes))


def read_lif(path: Path) -> Iterator[Series]:
    import liffile

    with liffile.LifFile(path) as lif:
        tiles = [(image, tile) for image in lif.images for tile in range(image.sizes.get("M", 1))]
        for number, (image, tile) in enumerate(tiles, 1):
            sizes = {axis: size for axis, size in image.sizes.items() if axis != "M"}
            check_image_size(str(path), sizes, image.dtype.itemsize)
            pixels = image.asarray(out="memmap", mode="r") if "M" in image.sizes else image.asarray()
            if "M" in image.sizes:
                pixels = np.take(pixels, tile, axis=image.dims.index("M"))
            width, height = (
                microns(abs(float(along[1] - along[0])), "m") if len(along := image.coords.get(axis, ())) > 1 else None
                for axis in "XY"
            )
            axes = "".join("C" if axis in "λΛ" and "C" not in sizes else axis[0] for axis in sizes)  # a wavelength scan
            yield _numbered(Series(pixels, axes, (), width, height), number, len(tiles))


def read_oif(path: Path) -> Iterator[Series]:
    import oiffile

    with oiffile.OifFile(path) as oif:
        check_image_size(str(path), dict(zip(oif.axes, oif.shape, strict=True)), oif.dtype.itemsize)
        settings = oif.mainfile
        reference = settings["Reference Image Parameter"]
        width, height = (
            microns(float(reference.get(f"{side}ConvertValue", 0)), reference.get(f"{side}Unit"))
            for side in ("Width", "Height")
        )
        channels = [settings[key] for n in range(1, 17) if (key := f"Channel {n} Parameters") in settings]
        names = [str(channel.get("DyeName", "")).replace("(null)", "") for channel in channels]
        # Beside the scan, a file may hold a reference picture, in files that end in -R001.tif.
        scans = [files for files in oif.series if "-R" not in Path(files[0]).name]
        if not scans:
            raise InputError(f"{path}: its planes are missing. Keep the .oif.files folder beside it.")
        for number, files in enumerate(scans, 1):
            series = Series(files.asarray(), files.axes + "YX", names, width, height)
            yield _numbered(series, number, len(scans))
