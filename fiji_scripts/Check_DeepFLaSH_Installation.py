"""Try Python, Java, ImageJ, TensorFlow and a whole prediction."""

from deepflash_menu import show
from deepflash_menu.command import call, menu_command

with menu_command():
    show.message("DeepFLaSH works", call("doctor"))
