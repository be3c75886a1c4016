"""Find the user's Fiji. Nothing here starts Java."""

import os
import shutil
from pathlib import Path

from deepflash_ij.core.errors import InputError, listing

FIJI_VARIABLE = "DEEPFLASH_IJ_FIJI"

_IN_HOME = ("", "Applications", "Desktop", "Downloads", "Documents", "OneDrive/Desktop", "opt", ".local/share")
_WINDOWS_VARIABLES = ("LOCALAPPDATA", "ProgramFiles")
_SYSTEM_FOLDERS = ("/Applications", "/opt", "/usr/local", "C:/")
_LAUNCHERS = ("fiji", "fiji-linux-x64", "ImageJ-linux64", "fiji-windows-x64", "ImageJ-win64")


def is_fiji(folder: Path) -> bool:
    return any(folder.glob("jars/ij-*.jar"))


def _below(folder: Path) -> list[Path]:
    """Latest is 'Fiji' and Stable is 'Fiji.app', often inside a folder named like the download."""
    name = "[Ff]iji*"
    return [found for pattern in (name, f"{name}/{name}") for found in sorted(folder.glob(pattern)) if is_fiji(found)]


def _around(path: Path) -> list[Path]:
    """The Fiji that a launcher belongs to: on macOS, Latest's 'Fiji.app' is only that."""
    path = path.resolve()
    return [folder for folder in (path, *path.parents[:4]) if path.exists() and is_fiji(folder)][:1]


def _usual() -> list[Path]:
    places = [Path.home() / name for name in _IN_HOME]
    places += [Path(os.environ[name]) for name in _WINDOWS_VARIABLES if os.environ.get(name)]
    places += [path for path in map(Path, _SYSTEM_FOLDERS) if path.is_absolute()]
    launchers = [Path(found) for name in _LAUNCHERS if (found := shutil.which(name))]
    return [fiji for place in places for fiji in _below(place)] + [fiji for path in launchers for fiji in _around(path)]


def find_fiji(given: str | os.PathLike[str] | None = None) -> Path:
    """The one Fiji at `given`, else at the place that the variable names, else in the usual places."""
    given = given or os.environ.get(FIJI_VARIABLE)
    path = Path(given).expanduser() if given else None
    found = sorted({fiji.resolve() for fiji in (_around(path) or _below(path) if path else _usual())})
    if len(found) > 1:
        raise InputError(f"There are several Fijis ({listing(found)}). Name the one that you use.")
    if not found:
        cause = f"{given}: this is no Fiji, as it has no jars/ij-*.jar" if given else "No Fiji is in the usual places"
        raise InputError(f"{cause}. Name the folder that holds Fiji's 'jars' and 'plugins'.")
    return found[0]
