"""Models by name: those bundled with the package, and those in the user's own library."""

import os
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from deepflash_ij.core.errors import ModelError
from deepflash_ij.core.model import Card, Model
from deepflash_ij.library.store import SUFFIX, model_file, read_model

BUNDLED = Path(__file__).with_name("bundled")
CardT = TypeVar("CardT", bound=Card)


def user_folder() -> Path:
    default = platformdirs.user_data_path("deepflash-ij", appauthor=False) / "models"
    return Path(os.environ.get("DEEPFLASH_IJ_MODELS") or default)


def named() -> dict[str, Path]:
    return {file.stem: file for folder in (user_folder(), BUNDLED) for file in sorted(folder.glob(f"[!.]*{SUFFIX}"))}


def locate(reference: str | os.PathLike[str]) -> Path:
    """The file for a name or a path. A word that could be either is refused."""
    text = os.fspath(reference)
    path = Path(text).expanduser()
    listed = named().get(text.lower()) if isinstance(reference, str) else None
    if model_file(path).is_file():
        if listed and model_file(path).read_bytes() != listed.read_bytes():
            raise ModelError(f"'{text}' is both a file here and a model of the library. Write ./{text}, or rename it.")
        return path
    if listed is None:
        raise ModelError(
            f"{text}: there is no such model. Give a model's path, or one of: {', '.join(sorted(named()))}."
        )
    return listed


def load(reference: "str | os.PathLike[str] | Model[Any]", kind: type[CardT]) -> Model[CardT]:
    model = reference if isinstance(reference, Model) else read_model(locate(reference))
    if not isinstance(model.card, kind):
        wanted = kind.model_fields["kind"].default
        raise ModelError(f"{model.name}: it is a {model.card.kind}, and this command needs a {wanted}. Name another.")
    return model
