"""The XML files of Fiji's Cell Counter."""

from pathlib import Path
from xml.etree import ElementTree

from deepflash_ij.core.errors import InputError, first_line
from deepflash_ij.core.limits import ZIP_BYTES

MARKER_SUFFIXES = (".xml",)


def _whole(element: ElementTree.Element, tag: str) -> int:
    text = element.findtext(tag)
    if text is None:
        raise ValueError(f"a <{element.tag}> has no <{tag}>")
    return round(float(text))


def read_markers(path: Path) -> tuple[tuple[float, float, int], ...]:
    """The x, y and type (from 1) of each marker, as in `RoiSet.points`. Markers of all slices count."""
    fix = "Save it again with the Cell Counter's 'Save Markers'."
    try:
        if path.stat().st_size > ZIP_BYTES:
            raise InputError(f"{path}: it is past the limit of {ZIP_BYTES >> 20} MiB for markers. {fix}")
        root = ElementTree.parse(path).getroot()
        if root.tag != "CellCounter_Marker_File":
            raise InputError(f"{path}: it is no Cell Counter file. Move it out of the folder of markers.")
        return tuple(
            (float(_whole(marker, "MarkerX")), float(_whole(marker, "MarkerY")), _whole(counter, "Type"))
            for counter in root.iter("Marker_Type")
            for marker in counter.iter("Marker")
        )
    except (OSError, ValueError, OverflowError, LookupError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: its markers cannot be read ({first_line(error)}). {fix}") from error
