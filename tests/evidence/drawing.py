"""Cells at numbered places on a grid, so that every score can be worked out by hand."""

import numpy as np
import roifile

from deepflash_ij.fiji.rois import decode

SHAPE = (100, 120)


def corner(cell):
    return 20 * (cell % 6) + 4, 20 * (cell // 6) + 4


def squares(cells):
    labels = np.zeros(SHAPE, np.uint8)
    for label, (x, y) in enumerate(map(corner, cells), 1):
        labels[y : y + 10, x : x + 10] = label
    return labels


def rectangles(*each):
    """ROIs from (x, y, width, height)."""
    shapes = (
        roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, left=x, top=y, right=x + w, bottom=y + h)
        for x, y, w, h in each
    )
    return decode((("cell", shape.tobytes()) for shape in shapes), origin="test")


def boxes(cells):
    return rectangles(*((*corner(cell), 10, 10) for cell in cells))


def centres(cells, *, shift=0):
    return [(x + 5 + shift, y + 5) for x, y in map(corner, cells)]


def write_counter_file(path, *types):
    """Each of `types` lists the x and y of its markers."""
    counters = "".join(
        f"<Marker_Type><Type>{number}</Type>"
        + "".join(f"<Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY><MarkerZ>1</MarkerZ></Marker>" for x, y in xy)
        + "</Marker_Type>"
        for number, xy in enumerate(types, 1)
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"<CellCounter_Marker_File><Marker_Data>{counters}</Marker_Data></CellCounter_Marker_File>")


def write_points(path, xy):
    roi = roifile.ImagejRoi.frompoints(xy)
    roi.roitype = roifile.ROI_TYPE.POINT
    path.parent.mkdir(exist_ok=True)
    roi.tofile(path)


def pair(evidence, a, b, image=None):
    rows = evidence.pairs[(evidence.pairs.coder_a == a) & (evidence.pairs.coder_b == b)]
    return (rows[rows.image == image] if image else rows).iloc[0]
