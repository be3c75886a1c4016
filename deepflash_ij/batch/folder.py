"""A folder of results: one run at a time, nothing of the user's replaced, nothing stale left in it."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from deepflash_ij.core.errors import OutputError, listing
from deepflash_ij.core.files import PARTIAL, writing
from deepflash_ij.io.sources import STATE_FOLDER
from deepflash_ij.io.zips import is_ours

_log = logging.getLogger(__name__)


@contextmanager
def claim(out: Path, *, names: Sequence[str]) -> Iterator[None]:
    """Hold `out` for a run that will replace the files and folders with these `names`."""
    state = out / STATE_FOLDER
    with writing(out):
        theirs = [name for name in names if (out / name).exists() and not (state / "owned" / name).exists()]
        if theirs:
            raise OutputError(
                f"{out}: it holds {listing(theirs)}, which deepflash-ij did not write. Choose another --out."
            )
        for name in names:
            (state / "owned" / name).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(state / "lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            _log.info("%s: waiting for another run that writes here.", out)
            lock.acquire()
    try:
        with writing(out):  # what a killed run left; other folders below may belong to runs of their own
            inner = [file for name in (*names, "rois", STATE_FOLDER) for file in (out / name).glob(f"**/{PARTIAL}*")]
            for partial in {*out.glob(f"{PARTIAL}*"), *inner}:
                partial.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def set_aside(out: Path, folders: Sequence[str], *, keep: Collection[str]) -> None:
    """Move what earlier runs wrote, and this one did not, to `earlier/`."""
    owned = out / STATE_FOLDER / "owned"
    kept = {(out / name).stat().st_ino for name in keep}  # on macOS and Windows a name's case may differ
    stale = [
        file
        for folder in folders
        for file in (out / folder).rglob("*.*")
        if file.relative_to(out).as_posix() not in keep
        and (is_ours(file) if file.suffix == ".zip" else file.suffix == ".tif" and (owned / folder).exists())
        and file.stat().st_ino not in kept
    ]
    for file in stale:
        target = out / "earlier" / file.relative_to(out)
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
    if stale:
        _log.info("Moved %d files that are not of this run to %s.", len(stale), out / "earlier")
