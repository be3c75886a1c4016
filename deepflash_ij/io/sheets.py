"""Tables as people keep them: CSV or xlsx, with titles, gaps, stray spaces and either decimal mark.

Every cell is read as text, so that '007' and '1e3' stay the names that they are.
"""

import csv
import io
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from deepflash_ij.core.errors import InputError, first_line, listing
from deepflash_ij.core.image import plain_name
from deepflash_ij.io.tables import as_text

WORKBOOKS = (".xlsx", ".xlsm")
SAMPLE_COLUMNS = {
    "image": ("file", "filename", "image name", "image file", "path"),
    "animal": ("animal id", "mouse", "mouse id", "rat", "subject"),
    "group": ("condition",),
    "batch": ("staining batch",),
    "region": ("brain region",),
    "series": (),
    "exclude": ("excluded",),
}
"""The columns of a sample sheet, with the other names that each may have."""

_NO_VALUE = {"", "-", "–", "—", ".", "na", "n/a", "#n/a", "nan", "nd", "n.d.", "n.a.", "null", "none", "#div/0!", "#nv"}
_NOT_EXCLUDED = {"", "-", "0", "no", "n", "false", "nein", "falsch", "non"}
_NUMBER = {
    mark: re.compile(rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}

_SUMMARY = re.compile(r"(grand )?(totals?|sum|means?|average|median|sd|sem|summe|gesamt|mittelwert):?", re.IGNORECASE)
_UNIT = re.compile(r"|[-–]|[(\[].*[)\]]|%|a\.?u\.?|px|[µμumnc]m[²2]?|\w* ?/ ?[µμum]m\^?[²2]?|`+\w*")

Rows = list[tuple[int, list[str]]]
"""Each row's number, as a spreadsheet shows it, and its cells."""


def _tidy(text: str) -> str:
    if text.isascii() and "'" not in text:
        return " ".join(text.split())
    text = " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text)).replace("−", "-").split())
    return text[1:] if text[:1] == "'" and (as_text(text[1:]) == text or text[1:2] in tuple("+-0")) else text


def label_key(label: str) -> str:
    """What two spellings of one animal or group share. Signs count: 'C+' is not 'C-'."""
    plain = re.sub("[–—‐‑]", "-", unicodedata.normalize("NFKC", _tidy(label)).casefold()).replace(" ", "")
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0$", "", plain)


def one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the commonest of the spellings that differ from it only in case, spaces or a final point."""
    counts = Counter(labels)
    commonest = {label_key(label): label for label, _ in reversed(counts.most_common())}
    return {label: commonest[label_key(label)] for label in counts}


def _number(text: str, mark: str) -> float | None:
    digits = text.removesuffix("%").strip()
    if not (_NUMBER[mark].fullmatch(digits) and re.match(r"[^eE]*\d", digits)):
        return None
    return float(re.sub(rf"[^\deE+\-{mark}]", "", digits).replace(",", "."))


@dataclass(frozen=True)
class Table:
    path: Path
    columns: Sequence[str]
    rows: Rows
    separator: str
    """Of a CSV file; '' for a workbook."""
    notes: Sequence[str] = ()
    """On rows that were passed over."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def lines(self) -> list[int]:
        return [line for line, _ in self.rows]

    def find(self, *names: str) -> str | None:
        """The heading that has the first of these names, whatever its case and punctuation."""
        for name in names:
            for key in (label_key, plain_name):
                found = [column for column in self.columns if column and key(column) == key(name)]
                if len(found) > 1:
                    raise InputError(f"{self.path}: {len(found)} columns are called '{name}'. Rename all but one.")
                if found:
                    return found[0]
        return None

    def text(self, *names: str) -> list[str]:
        """A column's cells; all '' if there is no such column."""
        column = self.find(*names)
        return [cells[self.columns.index(column)] if column else "" for _, cells in self.rows]

    @cached_property
    def _marks(self) -> set[str]:
        return _decimal_marks(cell for _, cells in self.rows for cell in cells)

    def numbers(self, name: str) -> list[float]:
        """A column's values, with NaN for blanks. The file must show whether 1,234 is about one or a thousand."""
        cells = self.text(name)
        marks = _decimal_marks(cells) or self._marks
        usual = {";": ",", ",": ".", "": "."}.get(self.separator, ".")
        values, problems = [], []
        for line, cell in zip(self.lines, cells, strict=True):
            readings = {mark: value for mark in ".," if (value := _number(cell, mark)) is not None}
            if len(set(readings.values())) > 1:
                sure = marks if len(marks) == 1 else {usual} & set(cell)
                readings = {mark: readings[mark] for mark in sure}
                if not readings:
                    problems.append(f"row {line}: '{cell}' could have a decimal mark or a thousands separator")
                    continue
            value = next(iter(readings.values()), math.nan)
            if math.isinf(value) or not (readings or cell.casefold() in _NO_VALUE):
                problems.append(f"row {line}: '{cell}' is no number")
            values.append(value)
        filled = [cell for cell in cells if cell.casefold() not in _NO_VALUE]
        if len({cell.endswith("%") for cell in filled}) > 1:
            problems.append("only some values have a % sign")
        if problems:
            raise InputError(
                f"{self.path}, column '{self.find(name)}': {listing(problems, 5)}. Write plain numbers, without "
                "units or thousands separators, and leave a missing value blank."
            )
        return values


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell can only be using for decimals."""
    readable = ([mark for mark in ".," if _number(cell, mark) is not None] for cell in cells if {*".,"} & {*cell})
    return {marks[0] for marks in readable if len(marks) == 1}


def _shown(cell: Any) -> str:
    """A workbook's cell as text. 7 in the format 000 is the name 007."""
    if isinstance(cell.value, int | float) and not isinstance(cell.value, bool):
        if cell.value % 1:
            return f"{cell.value!r}0" if re.fullmatch(r"-?\d+\.\d{3}", repr(cell.value)) else repr(cell.value)
        return str(int(cell.value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if cell.value is None else _tidy(str(cell.value))


def _worksheets(path: Path) -> Iterator[tuple[str, Rows]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # of styles and data validation, which are not read
        book = openpyxl.load_workbook(path, data_only=True)
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        grid = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
        for span in sheet.merged_cells.ranges:  # a group's name, merged down over its animals
            for row in grid[span.min_row : span.max_row]:
                row[span.min_col - 1] = grid[span.min_row - 1][span.min_col - 1]
        yield sheet.title, list(enumerate(grid, 1))


def _readings(path: Path) -> list[tuple[str, Rows]]:
    """The rows of each worksheet, or of the text under each separator."""
    try:
        if path.suffix.lower() in WORKBOOKS:
            return list(_worksheets(path))
        text = path.read_text(encoding="utf-8-sig")
        readers = {sep: csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True) for sep in ";\t,|"}
        return [(sep, [(n, list(map(_tidy, row))) for n, row in enumerate(rows, 1)]) for sep, rows in readers.items()]
    except OSError as error:
        raise InputError(f"{path}: it cannot be opened ({error.strerror}). Check the path.") from error
    except Exception as error:
        raise InputError(
            f"{path}: it cannot be read as a table ({first_line(error)}). Save it as xlsx or as 'CSV UTF-8'."
        ) from error


def _below_heading(path: Path, rows: Rows, start: int, separator: str, wanted: Sequence[Sequence[str]]) -> Table:
    heading = rows[start][1]
    keys, width = [label_key(cell) for cell in heading], len(heading)

    def is_heading(cells: list[str]) -> bool:
        """It is repeated where tables were joined."""
        return len(cells) == width and all(label_key(cell) == key for cell, key in zip(cells, keys, strict=True))

    body = [
        (line, cells + [""] * (width - len(cells)))
        for line, cells in rows[start + 1 :]
        if any(cells) and not is_heading(cells)
    ]
    if too_long := [line for line, cells in body if any(cells[width:])]:
        raise InputError(
            f"{path}: row {listing(too_long)} has more cells than there are headings. Put quotes around cells "
            f"that hold '{separator}', or save the table as xlsx."
        )
    needed = [[plain_name(cell) in map(plain_name, names) for cell in heading].index(True) for names in wanted]
    asides = [
        line
        for line, cells in body
        if not all(cells[at] for at in needed)
        and (_SUMMARY.fullmatch(next(filter(None, cells))) or all(map(_UNIT.fullmatch, cells)))
    ]
    if len(asides) == len(body):
        raise InputError(f"{path}: there are no rows below its headings. Fill it in.")
    notes = [f"Row {listing(asides)} of {path.name} was passed over as a summary or a row of units."] * bool(asides)
    return Table(path, heading, [row for row in body if row[0] not in asides], separator, notes)


def read_table(path: Path, *, needs: Sequence[str | Sequence[str]], worksheet: str | None = None) -> Table:
    """The table whose row of headings has every column in `needs`. A column may be given by several names."""
    wanted = [[names] if isinstance(names, str) else list(names) for names in needs]
    is_book = path.suffix.lower() in WORKBOOKS
    readings = _readings(path)
    if is_book and worksheet:
        titles = [title for title, _ in readings]
        readings = [reading for reading in readings if label_key(reading[0]) == label_key(worksheet)]
        if not readings:
            raise InputError(f"{path}: it has no worksheet '{worksheet}'. Name one of: {listing(titles)}.")
    found, nearest = [], ([names[0] for names in wanted], list[str]())
    for name, rows in readings:
        for start, (_, cells) in enumerate(rows[:100]):
            present = {plain_name(cell) for cell in cells if cell}
            missing = [names[0] for names in wanted if not present & set(map(plain_name, names))]
            if not missing:
                found.append((name, rows, start))
                break
            nearest = min(nearest, (missing, [*filter(None, cells)]), key=lambda pair: (len(pair[0]), -len(pair[1])))
    if not found:
        raise InputError(
            f"{path}: no column is called {' or '.join(map(repr, nearest[0]))} "
            f"(its headings seem to be: {listing(nearest[1], 20) or 'none'}). Check the names."
        )
    if is_book and len(found) > 1:
        raise InputError(
            f"{path}: the worksheets {listing([title for title, *_ in found])} all have these columns. "
            "Choose one with the option 'worksheet', or join them."
        )
    name, rows, start = found[0]
    return _below_heading(path, rows, start, "" if is_book else name, wanted)


@dataclass(frozen=True)
class Sample:
    """One row of a sample sheet. What it leaves blank is ''."""

    line: int
    image: str
    """As written, but with '/' between folders."""
    animal: str
    group: str = ""
    batch: str = ""
    region: str = ""
    series: str = ""
    exclude: str = ""
    """The reason to leave the image out."""


def unify(columns: Mapping[str, Sequence[str]]) -> tuple[dict[str, list[str]], list[str]]:
    """Columns of labels with one spelling each, and a note of every spelling that was changed."""
    spellings = {name: one_spelling(labels) for name, labels in columns.items()}
    notes = [
        f"The {name} '{written}' was read as '{meant}'."
        for name, spelling in spellings.items()
        for written, meant in spelling.items()
        if written != meant
    ]
    return {name: [spellings[name][label] for label in labels] for name, labels in columns.items()}, notes


def read_samples(
    path: Path, *, needs: Sequence[str] = ("image", "animal", "group"), worksheet: str | None = None
) -> tuple[list[Sample], list[str]]:
    """A sample sheet's rows, unchecked, and notes on what was unified or passed over."""
    table = read_table(path, needs=[(name, *SAMPLE_COLUMNS[name]) for name in needs], worksheet=worksheet)
    columns = {name: table.text(name, *others) for name, others in SAMPLE_COLUMNS.items()}
    labels, notes = unify({name: columns[name] for name in ("animal", "group", "batch", "region")})
    columns |= labels
    columns["image"] = [image.replace("\\", "/") for image in columns["image"]]
    columns["exclude"] = ["" if why.casefold() in _NOT_EXCLUDED else why for why in columns["exclude"]]
    rows = zip(table.lines, *columns.values(), strict=True)
    return [Sample(*row) for row in rows if any(row[1:])], [*table.notes, *notes]
