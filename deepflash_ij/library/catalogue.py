"""Models by name: those bundled with the package, and those in the user's own library."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import platformdirs

from deepflash_ij.core.errors import ModelError
from deepflash_ij.core.files import write_bytes, writing
from deepflash_ij.core.model import Card, Model
from deepflash_ij.library.store import SUFFIX, model_file, read_model

BUNDLED = Path(__file__).with_name("bundled")
CardT = TypeVar("CardT", bound=Card)
_NAME = re.compile(r"\w([\w.+-]{0,78}[\w+])?")


@dataclass(frozen=True)
class Entry:
    """A model of the library. One that cannot be read has a `problem` in place of a card."""

    name: str
    path: Path
    card: Card | None
    problem: str = ""

    @property
    def origin(self) -> Literal["bundled", "added"]:
        return "bundled" if self.path.parent == BUNDLED else "added"


def user_folder() -> Path:
    default = platformdirs.user_data_path("deepflash-ij", appauthor=False) / "models"
    return Path(os.environ.get("DEEPFLASH_IJ_MODELS") or default).expanduser()


def _files(folder: Path) -> dict[str, Path]:
    return {file.stem.lower(): file for file in sorted(folder.glob(f"[!.]*{SUFFIX}"))}


def named() -> dict[str, Path]:
    """A bundled name always means the bundled model."""
    return _files(BUNDLED) | _files(user_folder()) | _files(BUNDLED)


def entry(name: str, file: Path) -> Entry:
    try:
        return Entry(name, file, read_model(file).card)
    except ModelError as error:
        return Entry(name, file, None, str(error))


def place_for(name: str) -> Path:
    """Where the user's model of this name is, or would be, kept."""
    name = name.lower()
    if not _NAME.fullmatch(name):
        raise ModelError(f"'{name}' cannot name a model. Give --name up to 80 letters, digits, '-' and '_'.")
    if name in _files(BUNDLED):
        raise ModelError(f"'{name}' is the name of a bundled model. Give --name another one.")
    return _files(user_folder()).get(name, user_folder() / f"{name}{SUFFIX}")


def add(file: Path, place: Path, *, overwrite: bool) -> Entry:
    """Copy a model byte for byte, so that its checksum stays its author's."""
    content, name = file.read_bytes(), place.stem.lower()
    if not overwrite and place.is_file() and place.read_bytes() != content:
        raise ModelError(f"The library holds another model called '{name}'. Give another --name, or pass --overwrite.")
    write_bytes(place, content)
    return entry(name, place)


def remove(name: str) -> Path:
    own = _files(user_folder())
    file = own.get(name.lower())
    if file is None:
        why = "a bundled model cannot be removed" if name.lower() in named() else "you added no model of this name"
        raise ModelError(f"{name}: {why}. " + (f"Name one of: {', '.join(own)}." if own else "Your library is empty."))
    with writing(file):
        file.unlink()
    return file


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
