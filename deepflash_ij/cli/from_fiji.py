"""`fiji`: what the macros and the menu ask of Python. People don't type these, so --help omits them."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote_plus

from cyclopts import App

from deepflash_ij.cli.shared import FLAT, ImagePaths
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.core.options.counting import ThresholdOptions

if TYPE_CHECKING:
    from deepflash_ij.workflows.outlining import Visit

fiji = App(name="fiji")

_OPTION = re.compile(r"\s*(\w[\w-]*)(?:=(?:\[((?:\[[^\[\]]*\]|.)*?)\]|(?!\[)(\S*)))?(?=\s|$)", re.DOTALL)


def macro_arguments(command: str, options: str) -> list[str]:
    """The command line for ImageJ's 'input=[my images] top_percent=1 labels'."""
    words, flags, inputs = command.split(), [], []
    rest = options.rstrip()
    while rest:
        if not (match := _OPTION.match(rest)):
            raise InputError(f"'{rest.strip()}' is not understood. Write options as key=value or key=[some value].")
        key, value, rest = match[1], match[3] if match[2] is None else match[2], rest[match.end() :]
        if value == "":
            raise InputError(f"{key}: its value is empty. Give one, or leave the option out.")
        if key == "command" and value and not words:
            words = value.split()
        elif key == "input" and value:
            inputs.append(value)
        else:
            flag = "--out" if key == "output" else f"--{key.replace('_', '-')}"
            flags.append(flag if value is None else f"{flag}={value}")
    if not words:
        raise InputError("No command was given. Add one, such as command=measure or command=[study run].")
    return [*words, *flags, *(["--", *inputs] if inputs else [])]


@fiji.command
def macro(request: str, /) -> int:
    """Run the URL-encoded 'command:options'.

    A macro's exec() sees only standard output, so everything goes there, and the exit status comes last.
    """
    command, _, options = unquote_plus(request).partition(":")
    try:
        line = [sys.executable, "-P", "-m", "deepflash_ij", *macro_arguments(command, options)]
        status = subprocess.call(line, stdin=subprocess.DEVNULL, stdout=sys.stdout, stderr=subprocess.STDOUT)
    except InputError as error:
        print(f"Error: {error}")
        status = 2
    print(f"\ndeepflash-ij exit status {status if status >= 0 else 128 - status}")
    return 0


def _answer(value: Any) -> None:
    print(f"\nanswer {json.dumps(value, default=str)}", flush=True)


@fiji.command
def choices() -> None:
    """What the dialogs offer: the library's models by kind and by origin, and the defaults that they show."""
    from deepflash_ij.workflows.models import models

    kinds: dict[str, list[str]] = {}
    for model in models():
        for kind in (model.card.kind if model.card else "unusable", model.origin):
            kinds.setdefault(kind, []).append(model.name)
    _answer({"models": kinds, "defaults": ThresholdOptions().model_dump()})


def _serve(visits: Iterator["Visit"]) -> None:
    """Answer each line of input with a visit, which was prepared while the user worked on the last."""
    for visit in visits:
        if not sys.stdin.readline():
            return
        _answer(asdict(visit))


@fiji.command
def annotate(
    images: ImagePaths,
    /,
    *,
    rois: Path,
    scratch: Path,
    blind: bool = False,
    again: bool = False,
    first: Path | None = None,
    channel: str | None = None,
    options: Annotated[ReadOptions | None, FLAT] = None,
) -> None:
    from deepflash_ij.workflows.outlining import to_annotate

    reading = options or ReadOptions()
    _serve(to_annotate(images, rois, reading, scratch=scratch, blind=blind, again=again, first=first, channel=channel))


@fiji.command
def review(results: Path, /, *, scratch: Path, blind: bool = False, again: bool = False) -> None:
    from deepflash_ij.workflows.outlining import to_review

    _serve(to_review(results, scratch=scratch, blind=blind, again=again))
