"""Save the ROI Manager's ROIs for the image being annotated or reviewed, and open the next."""

from deepflash_menu.command import menu_command
from deepflash_menu.outlining import step

with menu_command():
    step("save")
