"""Draft a sample sheet and a study.toml for a folder of images."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Folder, ask

with menu_command():
    about = (
        "Drafts a sample sheet and a study.toml. Fill in each image's animal and group, "
        "then choose Run Cell Study. No file is renamed."
    )
    folder = Folder("input", "Folder of the study", required=True, memory="study")
    show.report(call("study init", ask("Set Up Cell Study", about, folder, fields.PAGES, fields.PIXEL_SIZE)))
