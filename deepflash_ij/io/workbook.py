"""Several tables as one xlsx workbook, in which text is never a formula."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from deepflash_ij.core.files import atomic


def _text(sheet: Any, value: str, font: Font | None = None) -> Any:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
    cell.data_type = "s"
    if font:
        cell.font = font
    return cell


def write_workbook(path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    book, bold = Workbook(write_only=True), Font(bold=True)
    with atomic(path) as partial:
        for title, table in tables.items():
            sheet = book.create_sheet(title)
            sheet.freeze_panes = "A2"
            rows = table.astype(object).where(table.notna() & (table != ""), None).to_numpy().tolist()
            for index, column in enumerate(table.columns):
                longest = max((len(row[index]) for row in rows[:200] if isinstance(row[index], str)), default=10)
                sheet.column_dimensions[get_column_letter(index + 1)].width = min(max(len(column), longest), 60) + 2
            sheet.append([_text(sheet, column, bold) for column in table.columns])
            for row in rows:
                sheet.append([_text(sheet, value) if isinstance(value, str) else value for value in row])
        book.save(partial)
