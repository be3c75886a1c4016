"""How long work reports where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, the work done and the stage's total work."""


def silent(stage: str, done: float, total: float) -> None:
    """The `Progress` that shows nothing."""
