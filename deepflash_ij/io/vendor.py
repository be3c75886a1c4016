"""Microscope makers' formats: Nikon ND2, Leica LIF and Olympus OIB/OIF."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io.series import Series, incomplete, microns


def _no_section(path: Path) -> InputError:
    return InputError(f"{path}: it holds no X-Y picture, as with a line or X-Z scan. Pass an image of the section.")


def read_nd2(path: Path) -> Iterator[Series]:
    import nd2

    with nd2.ND2File(path) as file:
        sizes = {axis: size for axis, size in file.sizes.items() if axis != "P"}
        check_image_size(str(path), sizes, file.dtype.itemsize)
        frames = prod(size for axis, size in file.sizes.items() if axis not in "CYXS")
        if not file.is_legacy and any(b"ImageDataSeq|%d!" % n not in file._rdr.chunkmap for n in range(frames)):
            raise incomplete(path)
        channels = [] if file.is_legacy else file.metadata.channels or []
        calibrated = not channels or channels[0].volume.axesCalibrated[0]
        width, height = (microns(size, "um") if calibrated else None for size in file.voxel_size()[:2])
        names = [channel.channel.name for channel in channels]
        count = file.sizes.get("P", 1)
        for position in range(count):
            pixels = file.asarray(position if count > 1 else None).reshape(tuple(sizes.values()))
            if "S" in sizes and not file.is_legacy:  # stored as blue, green, red
                pixels = pixels[..., ::-1]
            yield Series(pixels, "".join(sizes), names, width, height).numbered(position + 1, count)


def _detected_dyes(settings: list[Element]) -> tuple[str, ...]:
    """The dye of each active detector, in the order in which their channels are stored."""
    dyes = []
    for setting in settings:
        bands = {band.get("Channel"): band.get("DyeName", "") for band in setting.iter("MultiBand")}
        dyes += [bands.get(detector.get("Channel"), "") for detector in setting.findall(".//Detector[@IsActive='1']")]
    return tuple(dyes)


def _lif_channels(image: Element) -> list[str]:
    """Dyes as the channels name them, or else as the one confocal setting that fits their number does."""
    channels = sorted(image.findall("ImageDescription/Channels/*"), key=lambda node: int(node.attrib["BytesInc"]))
    dyes = tuple(channel.findtext("ChannelProperty[Key='DyeName']/Value", "") for channel in channels)
    fitting = {
        found
        for parent in ("Attachment", "Attachment//LDM_Block_Sequential_List")
        if len(found := _detected_dyes(image.findall(f"{parent}/ATLConfocalSettingDefinition"))) == len(channels)
    }
    if not any(dyes) and len(fitting) == 1:
        (dyes,) = fitting
    return [dye.removeprefix("Leica/") for dye in dyes]


def _lif_tile(path: Path, image: Any, tile: int) -> Series:
    sizes = {axis: size for axis, size in image.sizes.items() if axis != "M"}
    check_image_size(str(path), sizes, image.dtype.itemsize)
    if "M" in image.sizes:  # copy on write, since liffile reorders colours in place
        pixels = np.take(image.asarray(out="memmap", mode="c"), tile, axis=image.dims.index("M"))
    else:
        pixels = image.asarray()
    width, height = (
        microns(abs(float(along[1] - along[0])), "m") if len(along := image.coords.get(axis, ())) > 1 else None
        for axis in "XY"
    )
    axes = "".join("C" if axis in "λΛ" and "C" not in sizes else axis[0] for axis in sizes)  # a wavelength scan
    return Series(pixels, axes, _lif_channels(image.xml_element.find("Data/Image")), width, height)


def read_lif(path: Path) -> Iterator[Series]:
    import liffile

    with liffile.LifFile(path) as lif:
        # lif.images keeps only the last of the series that share a name.
        images = [
            liffile.LifImage(lif, node, node.get("Name")) for node in lif.xml_element.findall(".//Data/Image/../..")
        ]
        tiles = [(image, tile) for image in images for tile in range(image.sizes.get("M", 1))]
        sections = {number: tile for number, tile in enumerate(tiles, 1) if {"X", "Y"} <= set(tile[0].sizes)}
        if not sections:
            raise _no_section(path)
        for number, (image, tile) in sections.items():
            yield _lif_tile(path, image, tile).numbered(number, len(tiles))


def read_oif(path: Path) -> Iterator[Series]:
    import oiffile

    with oiffile.OifFile(path) as oif:
        sizes = dict(zip(oif.axes, oif.shape, strict=True))
        if "Y" not in sizes:
            raise _no_section(path)
        check_image_size(str(path), sizes, oif.dtype.itemsize)
        settings = oif.mainfile
        reference = settings["Reference Image Parameter"]
        width, height = (
            microns(float(reference.get(f"{side}ConvertValue", 0)), reference.get(f"{side}Unit"))
            for side in ("Width", "Height")
        )
        channels = [settings[key] for n in range(1, 17) if (key := f"Channel {n} Parameters") in settings]
        names = [
            str(
                channel.get("CH Name", "")
                if channel.get("DyeName", "") in ("", "None", "(null)")
                else channel["DyeName"]
            )
            for channel in channels
        ]
        # Beside the scan, a file may hold a reference picture, in files that end in -R001.tif.
        scans = [files for files in oif.series if "-R" not in Path(files[0]).name]
        if not scans:
            raise InputError(f"{path}: its planes are missing. Keep the .oif.files folder beside it.")
        for number, files in enumerate(scans, 1):
            found = dict(zip(files.axes, files.shape, strict=True))
            if len(files) < prod(files.shape) or any(found.get(axis, 1) < sizes.get(axis, 1) for axis in "CZ"):
                raise incomplete(path)
            yield Series(files.asarray(), files.axes + "YX", names, width, height).numbered(number, len(scans))
