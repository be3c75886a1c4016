"""`models` and its subcommands."""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, Parameter

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, given
from deepflash_ij.core.options.evidence import AddModelOptions

models = App(name="models", help="List, show, add and remove models.")


def _print_columns(rows: Sequence[Sequence[str]]) -> None:
    """A card is someone else's text, so it may not steer the terminal."""
    plain = [["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*plain, strict=True)]
    for row in plain:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@models.default
@models.command(name="list", sort_key=0)
def list_models() -> None:
    """List the bundled models and your own."""
    rows = [("Name", "Origin", "Kind", "Label", "µm/px", "Training data")]
    for entry in deepflash_ij.models():
        if card := entry.card:
            size = f"{card.pixel_size_um:.4g}" if card.pixel_size_um else ""
            rows.append((entry.name, entry.origin, card.kind, card.label, size, card.data))
        else:
            rows.append((entry.name, entry.origin, "unusable", "", "", entry.problem))
    _print_columns(rows)


@models.command(sort_key=1)
def show(
    model: Annotated[str, Parameter(help="A model's name or path.")],
    /,
    *,
    json: Annotated[bool, Parameter(help="Print the whole card as JSON, with every training image.")] = False,
) -> None:
    """Show a model's card: label, pixel size, data, credit and scores."""
    from deepflash_ij.workflows.models import describe_model

    if json:
        print(deepflash_ij.load_model(model).card.model_dump_json(indent=2))
    else:
        _print_columns(describe_model(model))


@models.command(sort_key=2)
def add(
    source: Annotated[str, Parameter(help="A model's path or URL.")],
    /,
    *,
    options: Annotated[AddModelOptions | None, FLAT] = None,
) -> None:
    """Copy or download a model into your library, to use it by name."""
    with shown() as progress:
        entry = deepflash_ij.add_model(source, progress=progress, **given(options))
    print(f"Added '{entry.name}' as {entry.path}")


@models.command(sort_key=3)
def remove(name: Annotated[str, Parameter(help="The name of a model that you added.")], /) -> None:
    """Delete your library's copy of a model."""
    print(f"Removed {deepflash_ij.remove_model(name)}")
