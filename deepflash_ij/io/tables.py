"""Writing tables in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deepflash_ij.core.files import atomic

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Groups such as '+' and '+/-' are safe as they are."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA) and value.strip("+-/ ")
    return f"'{value}" if risky else value


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Stream rows, whose text has been through `as_text`, to a CSV file. None is left blank."""
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, columns))
        writer.writerows(rows)


def write_table(path: Path, table: "pd.DataFrame") -> None:
    rows = table.astype(object).where(table.notna(), None).itertuples(index=False)
    write_rows(path, list(table.columns), ([as_text(value) for value in row] for row in rows))


def read_written(path: Path, *, text: Sequence[str]) -> "pd.DataFrame":
    """Read a table that we wrote, with the `text` columns as they were before `as_text`."""
    import pandas as pd

    def original(value: str) -> str:
        return value[1:] if value[:1] == "'" and as_text(value[1:]) == value else value

    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""])
    return table.assign(**{column: table[column].fillna("").map(original) for column in text if column in table})
