"""ROI zips and the ROI Manager."""

from __future__ import unicode_literals

import re
from contextlib import closing

import jarray
from ij.io import RoiDecoder, RoiEncoder
from ij.plugin.frame import RoiManager
from java.io import ByteArrayOutputStream, DataInputStream, File, IOException
from java.nio.file import Files, StandardCopyOption
from java.util.zip import ZipEntry, ZipFile, ZipOutputStream

from deepflash_menu.command import Failure


def read_zip(path):
    """Unlike the ROI Manager's own reader, this takes an empty set, and needs no display."""
    rois = []
    try:
        with closing(ZipFile(path)) as archive:
            for entry in archive.entries():
                if entry.name.endswith(".roi") and "__MACOSX/" not in entry.name:
                    content = jarray.zeros(entry.size, b"b")
                    DataInputStream(archive.getInputStream(entry)).readFully(content)
                    roi = RoiDecoder(content, entry.name).getRoi()
                    roi.setName(entry.name[: -len(".roi")])
                    rois.append(roi)
    except IOException as error:
        raise Failure("Error: %s cannot be read (%s)." % (path, error.getMessage()))
    return rois


def write_zip(path, rois):
    content, names = ByteArrayOutputStream(), set()
    with closing(ZipOutputStream(content)) as archive:
        for roi in rois:
            name = re.sub(r"[/\\]", "_", roi.getName() or "cell")
            while name in names:
                name += "-%d" % len(names)
            names.add(name)
            archive.putNextEntry(ZipEntry(name + ".roi"))
            archive.write(RoiEncoder.saveAsByteArray(roi))
    partial = File(path.parentFile, "." + path.name + ".partial").toPath()
    try:
        Files.createDirectories(partial.getParent())
        Files.write(partial, content.toByteArray())
        Files.move(partial, path.toPath(), StandardCopyOption.ATOMIC_MOVE)
    except IOException as error:
        raise Failure("Error: the ROIs cannot be saved (%s). They are still in the ROI Manager." % error)


def in_manager():
    manager = RoiManager.getInstance()
    return list(manager.getRoisAsArray()) if manager else []


def add_to_manager(rois, image=None):
    manager = RoiManager.getRoiManager()
    for roi in rois:
        manager.add(None, roi, -1)  # -1 keeps the name
    if image:
        selection = image.getRoi()
        manager.runCommand(image, "Show All without labels")
        if selection is not None:
            image.setRoi(selection)


def empty_manager():
    if RoiManager.getInstance():
        RoiManager.getInstance().reset()
