"""A run's figures, each with its source data. One whose content has not changed is not drawn again."""

import base64
import hashlib
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from deepflash_ij import __version__
from deepflash_ij.core.files import write_bytes, write_text, writing
from deepflash_ij.io.sources import STATE_FOLDER, folded
from deepflash_ij.io.tables import write_table
from deepflash_ij.report.figures import save_figure, svg_uri

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FIGURES = "figures"


def file_name(text: str) -> str:
    """Users' words as the name of a file on any system."""
    return "".join(c if c.isalnum() or c in "+-" else "_" for c in text).strip("_")[:80] or "unnamed"


def _as_jpeg(png: re.Match[bytes]) -> bytes:
    """A photograph in an SVG, at a tenth of the size, for the page."""
    from PIL import Image

    jpeg = io.BytesIO()
    Image.open(io.BytesIO(base64.b64decode(png[1]))).convert("L").save(jpeg, "JPEG", quality=80)
    return b'"data:image/jpeg;base64,%s"' % base64.b64encode(jpeg.getvalue())


class FigureFolder:
    def __init__(self, out: Path) -> None:
        self._folder, self._keys = out / FIGURES, out / STATE_FOLDER / FIGURES
        self._made: set[str] = set()

    def _files(self, name: str) -> list[Path]:
        return [*(self._folder / f"{name}.{kind}" for kind in ("svg", "pdf", "csv")), self._keys / f"{name}.svg"]

    def add(self, title: str, draw: Callable[[], "Figure"], *, source: "pd.DataFrame", also: str) -> tuple[str, str]:
        """`also` is whatever shapes the figure besides its `source`. Returns the files' stem, and the SVG as a URI."""
        name = file_name(title)
        while folded(name) in self._made:
            name += "_"
        self._made.add(folded(name))
        key = hashlib.sha256(f"{__version__}{source.to_csv()}{also}".encode(errors="replace")).hexdigest()
        known, files = self._keys / f"{name}.key", self._files(name)
        with writing(self._folder):
            if not (all(file.is_file() for file in (known, *files)) and known.read_text() == key):
                write_text(known, "")
                save_figure(draw(), self._folder / name)
                write_table(files[2], source)
                write_bytes(files[3], re.sub(rb'"data:image/png;base64,([^"]*)"', _as_jpeg, files[0].read_bytes()))
                write_text(known, key)
            return f"{FIGURES}/{name}", svg_uri(files[3].read_bytes())

    def remove_stale(self) -> None:
        """Delete the figures of earlier runs that this one did not make."""
        with writing(self._folder):
            for known in [key for key in self._keys.glob("*.key") if folded(key.stem) not in self._made]:
                for file in (*self._files(known.stem), known):
                    file.unlink(missing_ok=True)
