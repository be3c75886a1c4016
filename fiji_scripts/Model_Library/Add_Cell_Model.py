"""Copy or download a model into the library, so that the dialogs offer it."""

from deepflash_menu import show
from deepflash_menu.command import call, forget_choices, menu_command
from deepflash_menu.dialog import Path, Text, ask

with menu_command():
    given = ask(
        "Add Cell Model",
        "Puts a model in your library, so that the dialogs offer it by name.",
        Path("input", "Model file or URL", required=True),
        Text("name", "Name (optional)"),
        Text("sha256", "SHA-256 checksum (for a URL)"),
    )
    said = call("models add", given)
    forget_choices()
    show.report(said)
