"""Bring a command's results into Fiji."""

from __future__ import unicode_literals

from ij import IJ
from ij.gui import GenericDialog
from ij.measure import ResultsTable
from ij.plugin import BrowserLauncher
from java.awt import Desktop
from java.io import File

from deepflash_menu.command import wrapped
from deepflash_menu.dialog import by_hand


def message(title, lines):
    if by_hand():
        IJ.showMessage(title, wrapped(lines))


def table(folder, name, title):
    path = File(folder, name)
    if path.isFile():
        ResultsTable.open(path.path).show(title)


def _browse(page):
    if Desktop.isDesktopSupported() and Desktop.getDesktop().isSupported(Desktop.Action.BROWSE):
        Desktop.getDesktop().browse(page.toURI())
    else:
        BrowserLauncher.openURL(page.toURI().toString())


def report(said):
    """Show what a command found, and offer the report that its last line names."""
    if not by_hand():
        return
    page = File(said[-1].partition("See ")[2])
    warnings = sum(line.startswith("Warning: ") for line in said)
    lines = [line for line in said if not line.startswith("Warning: ")][-8:]
    lines += ["The Log window has %d warning(s)." % warnings] if warnings else []
    if not page.isFile():
        return message("DeepFLaSH", lines)
    dialog = GenericDialog("DeepFLaSH")
    dialog.addMessage(wrapped(lines))
    dialog.setOKLabel("Open Report")
    dialog.setCancelLabel("Close")
    dialog.showDialog()
    if dialog.wasOKed():
        _browse(page)


def counts(said, folder):
    table(folder, "images.csv", "DeepFLaSH counts")
    report(said)
