"""Faults in how animals, groups and batches were written down."""

from collections.abc import Sequence

import pandas as pd

from deepflash_ij.core.errors import InputError, listing

_SUMMARIES = ("mean", "average", "median", "total", "sum", "sem", "mittelwert")
_CONFLICT_FIX = {
    "group": "Correct the rows, or give different animals different names.",
    "batch": "Correct the rows; if it was stained in both, give all its rows one batch name such as '1+2'.",
}


def _rows(lines: Sequence[int]) -> str:
    return f"row{'s' * (len(lines) > 1)} {listing(list(lines), 6)}"


def design_problems(rows: pd.DataFrame) -> list[str]:
    """For a table with the text columns animal, group and batch, whose index numbers its rows."""
    problems = []
    for column in ("animal", "group", "batch"):
        blank = rows.index[rows[column] == ""]
        if len(blank) and (column != "batch" or len(blank) < len(rows)):
            problems.append(f"No {column} is given in {_rows(blank)}. Fill it in.")
    named = rows[rows["animal"] != ""]
    for column, fix in _CONFLICT_FIX.items():
        filled = named[named[column] != ""]
        counts = filled.groupby("animal", sort=False)[column].nunique()
        for animal in counts.index[counts > 1]:
            own = filled[filled["animal"] == animal].groupby(column, sort=False)
            places = " and ".join(f"'{name}' ({_rows(part.index)})" for name, part in own)
            problems.append(f"Animal '{animal}' is in {column} {places}. {fix}")
    if summaries := [line for line, name in named["animal"].items() if name.casefold() in _SUMMARIES]:
        problems.append(f"A summary stands in place of an animal in {_rows(summaries)}. Remove it.")
    numbered = pd.Series([name for name in named["animal"].unique() if name.isdecimal()], dtype=str)
    for _, same in numbered.groupby(numbered.map(int)):
        if len(same) > 1:
            problems.append(
                f"The animals {' and '.join(map(repr, same))} differ only in leading zeros, which Excel drops. "
                "Spell one animal one way, or rename one of the two."
            )
    return problems


def refuse(origin: object, problems: Sequence[str]) -> None:
    """Raise one error that lists every problem."""
    if len(problems) == 1:
        raise InputError(f"{origin}: {problems[0]}")
    if problems:
        raise InputError("\n  - ".join([f"{origin}: there are {len(problems)} problems.", *problems]))
