"""Give each cell a class, as a ROI group with its own colour."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Folder, Text, ask

with menu_command():
    given = ask(
        "Classify Cells",
        "Writes ROI zips with a group and colour for each class, and each cell's probabilities.",
        fields.IMAGES,
        Folder("rois", "Cells: ROI zips or results", required=True, memory="results"),
        fields.CLASSIFIER,
        Text("channel", "Channels, such as 1,3 (optional)"),
        fields.PAGES,
        fields.PIXEL_SIZE,
        Folder("output", "Folder for the classed cells", required=True),
    )
    show.counts(call("classify predict", given), given["output"])
