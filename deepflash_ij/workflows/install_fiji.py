"""The `install-fiji` command."""

import hashlib
import itertools
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import deepflash_ij
from deepflash_ij.core.files import write_bytes, write_text, writing
from deepflash_ij.core.options.install_fiji import InstallOptions
from deepflash_ij.fiji.folders import find_fiji

MENU, LIBRARY, MACROS = "scripts/Plugins/DeepFLaSH", "jars/Lib/deepflash_menu", "macros/DeepFLaSH"
_RECEIPT = f"{MACROS}/installed.txt"
_SETTINGS = ("JAVA_HOME", "DEEPFLASH_IJ_FIJI", "DEEPFLASH_IJ_MODELS", "DEEPFLASH_IJ_CACHE")
_LAUNCHER = '''"""Starts deepflash-ij for Fiji, with the settings of the terminal in which install-fiji ran."""

import os

from deepflash_ij.cli.main import main

os.environ.pop("JAVA_HOME", None)  # Fiji's own Java may be too old, or built for another processor
os.environ.update({settings!a})

if __name__ == "__main__":
    main()
'''
_log = logging.getLogger(__name__)


def _shipped(name: str) -> Path:
    """A wheel has these folders inside the package, a checkout beside it."""
    package = Path(deepflash_ij.__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def _contents() -> dict[str, bytes]:
    """Every file to install, by its place in Fiji."""
    scripts = _shipped("fiji_scripts")
    parts = [
        (MENU, scripts, "*.py"),
        (MENU, scripts, "*/*.py"),
        (LIBRARY, scripts / "Lib/deepflash_menu", "*.py"),
        (MACROS, _shipped("macros"), "*.ijm"),
    ]
    copies = {
        f"{place}/{file.relative_to(folder).as_posix()}": file.read_bytes()
        for place, folder, pattern in parts
        for file in sorted(folder.glob(pattern))
    }
    settings = {name: os.environ[name] for name in _SETTINGS if os.environ.get(name)}
    return copies | {
        f"{MACROS}/launch.py": _LAUNCHER.format(settings=settings).encode(),
        f"{MACROS}/python.txt": quote(sys.executable, safe="/\\: ").encode(),  # macros cannot choose an encoding
    }


def _receipt_line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _remove(fiji: Path, wanted: dict[str, bytes]) -> None:
    """Take out what was installed. A file that someone edited, or that is in the way, is renamed."""
    receipt = fiji / _RECEIPT
    lines = receipt.read_text("utf-8", "replace").splitlines() if receipt.is_file() else []
    names = {line.partition("  ")[2] for line in lines} | wanted.keys()
    for file in [file for part in (MENU, LIBRARY, MACROS) for file in (fiji / part).rglob("*") if file.is_file()]:
        name, content = file.relative_to(fiji).as_posix(), file.read_bytes()
        if _receipt_line(name, content) in lines or content == wanted.get(name) or name.endswith("$py.class"):
            file.unlink()
        elif name in names:
            spares = (file.with_name(f"{file.name}.edited-{number}") for number in itertools.count(1))
            kept = file.rename(next(spare for spare in spares if not spare.exists()))
            _log.warning("%s was edited, and is kept as %s.", file, kept.name)
    receipt.unlink(missing_ok=True)
    for part in (MENU, LIBRARY, MACROS):
        for folder in [*sorted((fiji / part).rglob("*/"), reverse=True), fiji / part]:
            with suppress(OSError):  # it holds files of the user's
                folder.rmdir()


def install_fiji(folder: str | os.PathLike[str] | None = None, **options: Any) -> Path:
    """Add Plugins > DeepFLaSH and the macros to a Fiji, to be run with this Python. Returns Fiji's folder.

    `options` are the fields of `InstallOptions`.
    """
    settings = InstallOptions.parse(options)
    fiji = find_fiji(folder)
    contents = {} if settings.undo else _contents()
    with writing(fiji):
        _remove(fiji, contents)
    if contents:
        write_text(fiji / _RECEIPT, "".join(f"{_receipt_line(*item)}\n" for item in contents.items()))
        for name, content in contents.items():
            write_bytes(fiji / name, content)
        if not any(fiji.glob("jars/**/*jython*.jar")):
            _log.warning("%s has no Jython, which the menu needs. Run Help > Update in Fiji.", fiji)
    return fiji
