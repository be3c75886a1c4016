"""Leave this image as not done, and open the next."""

from deepflash_menu.command import menu_command
from deepflash_menu.outlining import step

with menu_command():
    step("skip")
