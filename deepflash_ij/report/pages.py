"""Self-contained HTML pages, in which every value is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from deepflash_ij.core.files import atomic


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_page(path: Path, template: str, **context: Any) -> None:
    """Stream a template to a file, so that pictures need not all be in memory."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_templates().get_template(template).generate(**context))
