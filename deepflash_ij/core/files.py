"""Writing files so that a reader sees the old one or the new one, never half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deepflash_ij.core.errors import OutputError

PARTIAL = ".deepflash-partial-"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system under `path` into an `OutputError`."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path}: cannot be written ({error.strerror or error}). Close it if it is open, free some "
            "disk space, or choose a folder that you may write to."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden file, with the same suffix, that takes the place of `path` if the block succeeds."""
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def cache_folder() -> Path:
    """Where things that can be made again are kept between runs."""
    import platformdirs

    return Path(os.environ.get("DEEPFLASH_IJ_CACHE") or platformdirs.user_cache_path("deepflash-ij", appauthor=False))
