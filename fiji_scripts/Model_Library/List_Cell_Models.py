"""List the bundled models and your own in the Log window."""

from deepflash_menu.command import call, forget_choices, menu_command

with menu_command():
    forget_choices()
    call("models list")
