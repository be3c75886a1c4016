"""Run predict or threshold on the image on screen, as it is now."""

from __future__ import unicode_literals

from ij import ImagePlus, ImageStack, WindowManager
from ij.gui import Overlay
from ij.io import FileSaver
from ij.measure import ResultsTable
from java.awt import GraphicsEnvironment
from java.io import File

from deepflash_menu import rois
from deepflash_menu.command import Failure, call, log, scratch_folder
from deepflash_menu.dialog import Choice


def current_image():
    image = WindowManager.getCurrentImage()
    if image is None:
        raise Failure("Error: no image is open. Open one first.")
    return image


def channel_field(image):
    """The image's channels, with the one on screen first."""
    if image.getBitDepth() == 24:
        options = [(colour, colour) for colour in ("red", "green", "blue")]
        return Choice("channel", "Channel", [("", "the only colour")] + options)
    if image.getNChannels() == 1:
        return Choice("channel", "Channel", [("", "1")])
    numbers = sorted(range(1, image.getNChannels() + 1), key=lambda number: number != image.getC())
    options = [("%d" % n, "%d  %s" % (n, image.getStack().getShortSliceLabel(n) or "")) for n in numbers]
    return Choice("channel", "Channel", options + [("", "as the model names it")])


def _save_frame(image, path):
    """Every channel and slice of the time point on screen. The user's image keeps its name and file."""
    source, stack = image.getStack(), ImageStack(image.getWidth(), image.getHeight())
    first = image.getStackIndex(1, 1, image.getT())
    for index in range(first, first + image.getNChannels() * image.getNSlices()):
        stack.addSlice(source.getSliceLabel(index), source.getProcessor(index))
    copy = ImagePlus("copy", stack)
    copy.setDimensions(image.getNChannels(), image.getNSlices(), 1)
    copy.setCalibration(image.getCalibration())
    if not FileSaver(copy).saveAsTiff(path.path):
        raise Failure("Error: %s cannot be written. Free some disk space." % path)


def segment_current(command, image, given):
    selection, frame = image.getRoi(), image.getT() if image.getNFrames() > 1 else 0
    title = image.getTitle()
    with scratch_folder() as scratch:
        copy, out, region = (File(scratch, name) for name in ("image.tif", "out", "within/image.zip"))
        _save_frame(image, copy)
        given.update(input=copy.path, output=out.path)
        inside = selection is not None and selection.isArea()
        if inside:
            rois.write_zip(region, [selection])
            given["within"] = region.parent
        call(command, given, lambda line: "" if " See " + out.path in line else line.replace(copy.name, title))
        found = rois.read_zip(File(out, "rois/image.zip"))
        cells = ResultsTable.open(File(out, "cells.csv").path) if found else ResultsTable()
    for row, roi in enumerate(found):
        cells.setValue("image", row, title)
        if frame and image.isHyperStack():
            roi.setPosition(0, 0, frame)
        elif frame:
            roi.setPosition(frame)
    if GraphicsEnvironment.isHeadless():
        image.setOverlay(image.getOverlay() or Overlay())
        for roi in found:
            image.getOverlay().add(roi)
    else:
        rois.add_to_manager(found, image)
    cells.show("Cells of " + title)
    log("%d cells in %s%s." % (len(found), "the selection on " if inside else "", title))
