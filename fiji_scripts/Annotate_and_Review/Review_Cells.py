"""Correct the ROIs in a folder of results, least certain image first."""

from deepflash_menu import fields
from deepflash_menu.command import menu_command
from deepflash_menu.dialog import Folder, Tick, ask
from deepflash_menu.outlining import Session

with menu_command():
    given = ask(
        "Review Cells",
        "Opens the least certain images first. Your corrections are kept apart "
        "from the predictions, and are what gets counted.",
        Folder("input", "Folder of results", required=True, memory="results"),
        fields.BLIND,
        Tick("again", "Also show the images that are reviewed"),
    )
    Session("fiji review", given, results=given["input"])
