"""Stop annotating or reviewing. After a review, the results are counted again."""

from deepflash_menu.command import menu_command
from deepflash_menu.outlining import step

with menu_command():
    step("finish")
