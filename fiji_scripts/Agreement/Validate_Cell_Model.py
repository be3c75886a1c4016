"""Check whether a model agrees with the experts as well as they agree with each other."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Model, Text, ask

with menu_command():
    about = (
        "Does a model agree with your experts as well as they agree with each other? "
        "Cross-validation trains one model for each fold."
    )
    rest = (
        Model("model", "Model to check", "segmenter", without="none: cross-validate"),
        Text("folds", "Folds (optional)"),
        Text("minutes", "Minutes for each fold (optional)"),
        fields.SHEET,
        fields.CHANNEL,
        fields.PAGES,
        fields.PIXEL_SIZE,
        fields.ONLY_ANNOTATED,
        fields.REPORT,
    )
    show.report(call("validate", ask("Validate Cell Model", about, fields.IMAGES, *(fields.EXPERTS + rest))))
