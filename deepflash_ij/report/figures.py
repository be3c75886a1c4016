"""What all figures share: a journal's style, safe colours, and files whose text stays editable text."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from deepflash_ij.core.files import write_bytes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""From Okabe and Ito's palette, which stays distinct under every kind of colour blindness."""
GREY = "#6b6b6b"
MM = 1 / 25.4

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a '$' in a group's name is a dollar sign
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1,
    "legend.frameon": False,
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "deepflash-ij",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's own matplotlibrc. Text takes it on when it is made."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's own fonts draw an SVG's text
        yield


@contextmanager
def new_figure(width_mm: float, height_mm: float, *, layout: str | None = "constrained") -> Iterator[Figure]:
    """A figure to draw on inside the block. It needs no display, and pyplot never sees it."""
    with styled():
        yield Figure(figsize=(width_mm * MM, height_mm * MM), layout=layout)  # type: ignore[arg-type]


def render(figure: Figure, kind: str = "svg") -> bytes:
    """The figure as 'svg', 'pdf' or 'png'. The same figure gives the same bytes."""
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format=kind, metadata=_UNDATED.get(kind))
    return buffer.getvalue()


def save_figure(figure: Figure, stem: Path, *, kinds: tuple[str, ...] = ("svg", "pdf")) -> None:
    for kind in kinds:
        write_bytes(stem.with_name(f"{stem.name}.{kind}"), render(figure, kind))
        with styled():
            figure.set_layout_engine(None)  # the first file has laid it out


def svg_uri(figure: Figure | bytes) -> str:
    """A figure, or an SVG file's content, as the `src` of an <img>."""
    content = figure if isinstance(figure, bytes) else render(figure)
    return "data:image/svg+xml;base64," + base64.b64encode(content).decode()
