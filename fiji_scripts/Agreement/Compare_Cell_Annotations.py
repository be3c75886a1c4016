"""Measure how well experts, models and the threshold baseline agree."""

from deepflash_menu import fields, show
from deepflash_menu.command import call, menu_command
from deepflash_menu.dialog import Choice, Folder, ask

with menu_command():
    about = "Measures the agreement of every pair, and writes the experts' consensus as ROI zips."
    rest = (
        Folder("models", "Results of a model (optional)"),
        Folder("models_2", "Other results (optional)"),
        Choice("consensus", "Consensus", [("", "majority vote"), ("staple", "STAPLE")]),
        fields.CHANNEL,
        fields.PAGES,
        fields.ONLY_ANNOTATED,
        fields.REPORT,
    )
    show.report(call("compare", ask("Compare Cell Annotations", about, fields.IMAGES, *(fields.EXPERTS + rest))))
