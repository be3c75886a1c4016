"""Outline the cells of a folder's images, one image after the other."""

from deepflash_menu import fields
from deepflash_menu.command import menu_command
from deepflash_menu.dialog import Folder, Tick, ask
from deepflash_menu.outlining import Session, open_file

with menu_command():
    given = ask(
        "Annotate Cells",
        "Opens each image that you have not annotated yet. Use one folder per expert.",
        fields.IMAGES,
        Folder("rois", "Folder for your annotations", required=True, memory="own_annotations"),
        fields.CHANNEL,
        fields.PAGES,
        fields.BLIND,
        Tick("again", "Also show the images that are done"),
    )
    Session("fiji annotate", dict(given, first=open_file()))
