"""Find cells among the brightest pixels of the image on screen."""

from deepflash_menu import fields
from deepflash_menu.command import menu_command
from deepflash_menu.current import channel_field, current_image, segment_current
from deepflash_menu.dialog import ask

with menu_command():
    image = current_image()
    about = "The baseline without a model: the brightest pixels, then the Particle Analyzer."
    given = ask("Threshold Cells in Image", about, channel_field(image), *fields.THRESHOLD)
    segment_current("threshold", image, given)
