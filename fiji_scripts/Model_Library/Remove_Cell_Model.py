"""Delete the library's copy of a model that you added."""

from deepflash_menu import show
from deepflash_menu.command import call, forget_choices, menu_command
from deepflash_menu.dialog import Model, ask

with menu_command():
    about = "Deletes your library's copy of a model."
    said = call("models remove", ask("Remove Cell Model", about, Model("input", "Model", "added", file_too=False)))
    forget_choices()
    show.report(said)
