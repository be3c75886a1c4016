"""The one family of errors. Each message names the file, the cause and the fix."""

from collections.abc import Sequence


class DeepflashError(Exception):
    """Something that the user can put right. The command line prints it without a traceback."""


class InputError(DeepflashError):
    """An image, annotation, table or option cannot be used."""


class OutputError(DeepflashError):
    """A result cannot be written, or writing it would destroy something."""


class ModelError(DeepflashError):
    """A model is missing, damaged or of the wrong kind."""


class SetupError(DeepflashError):
    """Java, ImageJ, TensorFlow or the device does not work. It ends a batch, not just one image."""


def first_line(error: BaseException) -> str:
    """What another library's exception says, short enough for one of our messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]


def listing(items: Sequence[object], most: int = 8) -> str:
    """'a, b, c and 12 more'."""
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
