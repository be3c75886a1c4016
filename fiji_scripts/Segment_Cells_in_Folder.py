"""Find the cells in a folder of images with a model."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Folder, ask

with menu_command():
    about = "Writes a ROI zip for each image, tables and a report. Subfolders are included."
    given = ask(
        "Segment Cells in Folder",
        about,
        fields.IMAGES,
        Folder("output", "Folder for the results", required=True, memory="results"),
        fields.MODEL,
        fields.CHANNEL,
        fields.PAGES,
        fields.PIXEL_SIZE,
        fields.REGIONS,
    )
    show.counts(call("predict", given), given["output"])
