"""Learn cell types from labelled cells."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Class, Folder, Text, ask, by_hand

with menu_command():
    given = ask(
        "Train Cell Classifier",
        "Give each class a name and a folder of ROI zips. If ROI groups or Cell Counter "
        "markers label the cells, give the number of its group or counter instead.",
        fields.IMAGES,
        Class("class", "Name of class 1"),
        Class("class_2", "Name of class 2"),
        Class("class_3", "Name of class 3 (optional)"),
        Folder("groups", "ROIs with groups (optional)"),
        Folder("markers", "Cell Counter markers (optional)"),
        Folder("colocalise", "ROIs of a marker channel (optional)"),
        Folder("rois", "Cells that these markers label"),
        Text("channel", "Channels, such as 1,3 (optional)"),
        fields.PAGES,
        fields.SHEET,
        fields.NEW_MODEL,
    )
    said = call("classify train", given)
    if by_hand():
        fields.CLASSIFIER.remember(given["output"])
    show.report(said)
