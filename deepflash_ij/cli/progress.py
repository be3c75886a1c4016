"""Progress as a bar on a terminal, and as plain lines for logs and for Fiji."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from deepflash_ij.core.progress import Progress

_SECONDS_BETWEEN_LINES = 2


class _Lines:
    """Writes '[ 42%] Training on CPU (2 cores), 1:23 left'. The Fiji scripts read this form."""

    def __init__(self) -> None:
        self._stage, self._share = "", 0.0
        self._began = self._shown = 0.0

    def __call__(self, stage: str, done: float, total: float) -> None:
        now, share = time.monotonic(), done / total
        if stage != self._stage or share < self._share:
            self._stage, self._began = stage, now
        elif share < 1 and now - self._shown < _SECONDS_BETWEEN_LINES:
            return
        self._shown, self._share = now, share
        left = ""
        if 0 < share < 1 and now > self._began:
            left = ", {}:{:02d} left".format(*divmod(round((now - self._began) * (1 - share) / share), 60))
        print(f"[{share:4.0%}] {stage}{left}", file=sys.stderr, flush=True)


@contextmanager
def shown() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(*columns, console=Console(stderr=True)) as display:
        tasks: dict[str, bars.TaskID] = {}

        def update(stage: str, done: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage)
            display.update(tasks[stage], completed=done, total=total)

        yield update
