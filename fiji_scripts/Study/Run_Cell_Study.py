"""Take a study from images to statistics, figures and methods text."""

from deepflash_menu import show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Folder, ask

with menu_command():
    about = "Checks the design, then counts, tests and reports. A rerun does only what changed."
    folder = Folder("input", "Folder of the study", required=True, memory="study")
    show.report(call("study run", ask("Run Cell Study", about, folder)))
