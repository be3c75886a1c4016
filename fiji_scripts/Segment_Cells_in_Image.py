"""Find the cells of the image on screen with a model."""

from deepflash_menu import fields
from deepflash_menu.command import menu_command
from deepflash_menu.current import channel_field, current_image, segment_current
from deepflash_menu.dialog import ask

with menu_command():
    image = current_image()
    about = (
        "Adds the cells to the ROI Manager; doubtful ones are magenta. "
        "With a selection, only the cells inside it count."
    )
    given = ask("Segment Cells in Image", about, fields.MODEL, channel_field(image), fields.PIXEL_SIZE)
    segment_current("predict", image, given)
