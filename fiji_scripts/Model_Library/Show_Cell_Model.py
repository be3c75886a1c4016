"""Write a model's card to the Log window."""

from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Model, ask

with menu_command():
    about = "Writes the model's label, pixel size, data, credit and scores to the Log window."
    call("models show", ask("Show Cell Model", about, Model("input", "Model", "bundled added")))
