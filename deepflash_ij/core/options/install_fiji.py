"""Options of `install-fiji`."""

from deepflash_ij.core.options.base import Options


class InstallOptions(Options):
    undo: bool = False
    """Take the menu and the macros out of Fiji again."""
