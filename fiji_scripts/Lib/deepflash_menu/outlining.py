"""Annotate and Review: one image at a time, with its ROIs in the ROI Manager.

Python chooses the images, their order and the file that each one's ROIs go to.
"""

from __future__ import unicode_literals

import threading

from ij import IJ, CompositeImage, WindowManager
from ij.gui import GUI, GenericDialog, ImageWindow
from ij.io import Opener, RoiEncoder
from java.awt import GraphicsEnvironment, Point
from java.io import File

from deepflash_menu import rois, show
from deepflash_menu.command import (
    Cancelled,
    Failure,
    Running,
    arguments,
    call,
    delete,
    menu_command,
    new_scratch_folder,
)
from deepflash_menu.dialog import by_hand
from deepflash_menu.panel import Panel

_SESSION = "deepflash.session"


def _shapes():
    """What the ROI Manager holds, in a form that tells whether it was edited."""
    return [RoiEncoder.saveAsByteArray(_unplaced(roi)) for roi in rois.in_manager()]


def _unplaced(roi):
    """A position on the copy on screen would name the wrong plane of the file."""
    roi = roi.clone()
    roi.setPosition(0)
    return roi


class Session(object):
    """`results` is the folder under review, if any."""

    def __init__(self, command, given, results=None):
        if GraphicsEnvironment.isHeadless():
            raise Failure("Error: annotating and reviewing need a display.")
        if IJ.getProperty(_SESSION):
            IJ.getProperty(_SESSION).step("finish", attended=not IJ.isMacro())
        if IJ.getProperty(_SESSION):  # the user chose to go on with it
            raise Cancelled()
        self._results, self._saved, self._skipped = results, 0, 0
        self._visit = self._image = self._panel = None
        self._scratch = new_scratch_folder()
        self._running = Running(arguments(command, dict(given, scratch=self._scratch.path)))
        self._theirs = rois.in_manager()  # they go back there at the end
        self._attended = by_hand()
        self._busy = threading.Lock()
        IJ.setProperty(_SESSION, self)
        self._next()

    def _close_image(self):
        if self._image:
            self._image.changes = False
            self._image.close()
            self._image = None

    def _next(self):
        try:
            self._visit = self._running.ask()
            if self._visit:
                self._open(self._visit)
        except (Failure, Cancelled):
            self._end(quietly=True)
            raise
        if not self._visit:
            self._end()

    def _open(self, visit):
        start = rois.read_zip(File(visit["rois"])) if visit["rois"] else []
        picture = File(visit["picture"])
        image = Opener().openTiff(picture.parent + File.separator, picture.name)
        picture.delete()
        if image.getNChannels() > 1:
            image = CompositeImage(image, CompositeImage.GRAYSCALE)
            for number, name in enumerate(visit["channels"], 1):
                image.getStack().setSliceLabel(name, number)
        last = self._image and self._image.getWindow()
        screen = GUI.getMaxWindowBounds(IJ.getInstance())
        ImageWindow.setNextLocation(last.getLocation() if last else Point(screen.x + 10, screen.y + 130))
        self._close_image()
        self._image, self._size = image, (image.getWidth(), image.getHeight())
        self._stamp = File(visit["target"]).lastModified()
        image.setTitle(visit["title"])
        image.show()
        image.setC(visit["channel"])
        rois.empty_manager()
        rois.add_to_manager([_unplaced(roi) for roi in start], image)
        self._unedited = _shapes()
        if visit["as_opened"]:
            rois.add_to_manager([_unplaced(roi) for roi in self._theirs], image)
            self._theirs = []
        self._panel = self._panel or Panel(self, review=bool(self._results))
        self._panel.describe(visit["title"], visit["note"], image)

    def _store(self, outlines):
        if WindowManager.getCurrentImage() not in (self._image, None):
            raise Failure("Error: these ROIs are for '%s'. Click on that image first." % self._visit["title"])
        if (self._image.getWidth(), self._image.getHeight()) != self._size:
            raise Failure("Error: the image was cropped or scaled, so its ROIs no longer fit the file. Skip it.")
        target = File(self._visit["target"])
        if target.lastModified() != self._stamp:
            raise Failure("Error: someone else has saved ROIs for this image since it was opened. Skip it.")
        rois.write_zip(target, [_unplaced(roi) for roi in outlines])
        self._saved += 1
        self._next()

    def _confirm(self, question):
        if self._attended:
            dialog = GenericDialog("DeepFLaSH")
            dialog.addMessage(question)
            dialog.setOKLabel("Discard")
            dialog.showDialog()
            if dialog.wasCanceled():
                raise Cancelled()

    def _leave(self):
        if self._image and _shapes() != self._unedited:
            self._confirm("The changes to this image's ROIs are not saved.")

    def save(self):
        if not rois.in_manager():
            raise Failure(
                "Error: the ROI Manager is empty. Add each cell by pressing T, or choose No Cells Here or Skip."
            )
        self._store(rois.in_manager())

    def no_cells(self):
        if rois.in_manager():
            self._confirm("The ROI Manager holds %d ROIs for this image." % len(rois.in_manager()))
        self._store([])

    def skip(self):
        self._leave()
        self._skipped += 1
        self._next()

    def finish(self):
        self._leave()
        self._end()

    def _end(self, quietly=False):
        IJ.setProperty(_SESSION, None)
        self._running.stop(quietly=True)
        delete(self._scratch)
        if self._panel:
            self._close_image()
            self._panel.dispose()
            rois.empty_manager()
            rois.add_to_manager(self._theirs)
        said = ["Saved %d image(s), and skipped %d." % (self._saved, self._skipped)]
        if not self._panel:
            said = ["No image is left to do. To see finished ones again, tick 'Also show...'."]
        if self._results and (self._saved or not quietly):  # an earlier review may have ended with Fiji
            said += call("recount", {"input": self._results})
        if self._attended and not quietly:
            show.report(said)

    def step(self, name, attended=True):
        """One step at a time, so that a double click cannot pass an image unseen."""
        if self._busy.acquire(False):
            self._attended = attended
            try:
                with menu_command():  # the caller's own would not know this import's Failure
                    getattr(self, name)()
            finally:
                self._busy.release()


def step(name):
    session = IJ.getProperty(_SESSION)
    if session is None:
        raise Failure("Error: start with Annotate Cells or Review Cells.")
    session.step(name, attended=not IJ.isMacro())


def open_file():
    """The file of the image on screen, if the ROI Manager holds ROIs that may be its annotation."""
    image = WindowManager.getCurrentImage()
    origin = image.getOriginalFileInfo() if image and rois.in_manager() else None
    if origin and origin.directory and (origin.width, origin.height) == (image.getWidth(), image.getHeight()):
        return File(origin.directory, origin.fileName).path
