"""Record that this image has no cells, and open the next."""

from deepflash_menu.command import menu_command
from deepflash_menu.outlining import step

with menu_command():
    step("no_cells")
