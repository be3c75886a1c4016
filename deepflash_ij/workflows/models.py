"""The `models` command: the library of models that go by name."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from deepflash_ij.core.errors import ModelError, listing
from deepflash_ij.core.model import Card, Model
from deepflash_ij.core.options.evidence import AddModelOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.library import catalogue
from deepflash_ij.library.catalogue import Entry
from deepflash_ij.library.download import download, public_part
from deepflash_ij.library.store import SUFFIX, model_file, read_model

Reference = str | os.PathLike[str]


def models() -> list[Entry]:
    """The bundled models, then those that were added, each with its name, path and card."""
    return [catalogue.entry(name, file) for name, file in catalogue.named().items()]


def load_model(model: Reference) -> Model[Any]:
    """Read a model of any kind, given by name or path."""
    return catalogue.load(model, Card)


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _verify(file: Path, sha256: str | None, *, shown: str) -> None:
    try:
        if sha256 and _checksum(file) != sha256.removeprefix("sha256:").lower():
            raise ModelError(
                f"{shown}: its SHA-256 checksum is not the one given, so it was not added. Check both with its author."
            )
        read_model(file)
    except OSError as error:
        raise ModelError(f"{shown}: it cannot be read ({error.strerror}). Check its permissions.") from error
    except ModelError as error:
        raise ModelError(str(error).replace(str(file), shown)) from None


def add_model(source: Reference, *, progress: Progress = silent, **options: Any) -> Entry:
    """Copy a model's file, or download it, into the user's library. `options` are the fields of `AddModelOptions`."""
    settings = AddModelOptions.parse(options)
    is_url = isinstance(source, str) and "://" in source
    shown = public_part(str(source)) if is_url else os.fspath(source)
    own_name = Path(unquote(shown) if is_url else os.path.abspath(shown)).name.removesuffix(SUFFIX)
    place = catalogue.place_for(settings.name or re.sub(r"[^\w.+-]+", "-", own_name).strip("-."))
    with tempfile.TemporaryDirectory(prefix="deepflash-ij-") as folder:
        if not is_url:
            file = model_file(catalogue.locate(source))
        elif settings.sha256:
            download(str(source), file := Path(folder, place.name), progress)
        else:
            raise ModelError(f"{shown}: a download needs a checksum. Give --sha256 the one that its author published.")
        _verify(file, settings.sha256, shown=shown)
        return catalogue.add(file, place, overwrite=settings.overwrite)


def remove_model(name: str) -> Path:
    """Delete a model from the user's library, and return where it was."""
    return catalogue.remove(name)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _flattened(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}: ")
        elif isinstance(value, tuple) and value and isinstance(value[0], dict):
            for number, item in enumerate(value, 1):
                yield f"{prefix}{key}: {number}", ", ".join(map(" ".join, _flattened(item)))
        else:
            yield f"{prefix}{key}", _text(value)


def describe_model(model: Reference) -> list[tuple[str, str]]:
    """A card of any kind as names and texts: first what every card has, then its kind's own fields."""
    path = catalogue.locate(model)
    loaded = read_model(path)
    card, training = loaded.card, loaded.card.training
    rows = [
        ("Name", loaded.name),
        ("Kind", card.kind + ("" if training.finished else " (unfinished training)")),
        ("Label", card.label),
        ("Channels", ", ".join(name or "unnamed" for name in card.channels)),
        ("Pixel size", f"{card.pixel_size_um:.4g} µm" if card.pixel_size_um else "unknown"),
        ("Data", card.data),
        ("Credit", card.credit),
        ("Images", f"{len(training.images)}: {listing([image.name for image in training.images], 4)}"),
        ("Coders", listing(training.coders)),
        ("Training", f"{training.cells:,} cells, {training.steps:,} steps, seed {training.seed}"),
        ("Started from", training.started_from),
        *_flattened(card.scores, "Score: "),
        *_flattened(card.model_dump(exclude=set(Card.model_fields))),
        ("Release", card.release),
        ("File", str(model_file(path))),
        ("SHA-256", _checksum(model_file(path))),
    ]
    return [(name[0].upper() + name[1:].replace("_", " "), text) for name, text in rows if text]
