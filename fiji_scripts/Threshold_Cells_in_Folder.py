"""Find cells among the brightest pixels of each image in a folder."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Folder, ask

with menu_command():
    about = "The baseline without a model: the brightest pixels, then the Particle Analyzer."
    results = Folder("output", "Folder for the results", required=True, memory="baseline")
    shared = (fields.IMAGES, results, fields.CHANNEL, fields.PAGES, fields.REGIONS)
    given = ask("Threshold Cells in Folder", about, *(shared + fields.THRESHOLD))
    show.counts(call("threshold", given), given["output"])
