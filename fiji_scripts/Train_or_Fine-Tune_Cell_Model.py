"""Train a model on annotated images, or adapt an existing one."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Folder, Model, Text, ask, by_hand

with menu_command():
    about = (
        "Annotations are folders of ROI zips named like the images, as Annotate Cells saves them. "
        "To learn from a review, choose the results' 'reviewed' folder and tick the box."
    )
    rest = (
        Folder("within", "Annotated areas (optional ROI folder)"),
        fields.ONLY_ANNOTATED,
        Model("from", "Start from", "segmenter", without="nothing: train a new model"),
        fields.CHANNEL,
        fields.PAGES,
        fields.PIXEL_SIZE,
        Text("minutes", "Time limit in minutes (optional)"),
        fields.NEW_MODEL,
    )
    given = ask("Train or Fine-Tune Cell Model", about, fields.IMAGES, *(fields.EXPERTS + rest))
    said = call("train", given)
    if by_hand():
        fields.MODEL.remember(given["output"])
    show.report(said)
