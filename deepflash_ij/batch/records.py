"""What a run remembers of each file, so that the next one redoes only what changed."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deepflash_ij.core.files import write_text


@dataclass(frozen=True)
class Outcome:
    """One image's result, all of it JSON: its row of images.csv, its columns of cells.csv, and extras."""

    row: dict[str, Any]
    cells: dict[str, list[Any]] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    written: Sequence[str] = ()
    """The files made for it, relative to the output folder."""

    @property
    def ok(self) -> bool:
        return bool(self.row["status"] == "ok")


def failure(image: str, message: str) -> Outcome:
    return Outcome({"image": image, "status": "failed", "count": None, "message": message})


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _times(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def stamp(path: Path) -> dict[str, Any]:
    return {"times": _times(path), "sha256": _sha256(path)}


def _unchanged(path: Path, known: dict[str, Any]) -> bool:
    """A file that was only copied or touched is read to make sure; one that was left alone is not."""
    return bool(_times(path) == known["times"] or _sha256(path) == known["sha256"])


@dataclass(frozen=True)
class Record:
    """A file of two JSON lines: a short summary, and the outcomes in full."""

    path: Path

    def write(self, outcomes: Sequence[Outcome], *, key: str, inputs: Sequence[dict[str, Any]], out: Path) -> None:
        summary = {
            "key": key,
            "inputs": list(inputs),
            "outputs": {name: stamp(out / name) for outcome in outcomes for name in outcome.written},
            "rows": [outcome.row for outcome in outcomes],
            "columns": list(dict.fromkeys(column for outcome in outcomes for column in outcome.cells)),
        }
        write_text(self.path, f"{json.dumps(summary)}\n{json.dumps([vars(outcome) for outcome in outcomes])}\n")

    def summary(self) -> dict[str, Any]:
        with self.path.open("rb") as file:
            return dict(json.loads(file.readline()))

    def outcomes(self) -> list[Outcome]:
        return [Outcome(**fields) for fields in json.loads(self.path.read_bytes().splitlines()[1])]

    def is_current(self, *, key: str, inputs: Sequence[Path], out: Path) -> bool:
        try:
            known = self.summary()
            files = [*zip(inputs, known["inputs"], strict=True), *((out / n, s) for n, s in known["outputs"].items())]
            succeeded = all(row["status"] == "ok" for row in known["rows"])
            return succeeded and known["key"] == key and all(_unchanged(*pair) for pair in files)
        except (OSError, ValueError, KeyError):
            return False
