import math

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepflash_ij.core.errors import InputError
from deepflash_ij.io.sheets import one_spelling, read_samples, read_table
from deepflash_ij.io.tables import as_text, write_rows


def table(tmp_path, text, needs=("value",)):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8", newline="")
    return read_table(tmp_path / "t.csv", needs=needs)


def test_a_sheet_as_a_german_excel_saves_it(tmp_path):
    lines = ["\ufeffFear study, May;;;", ";;;", " Image ;MOUSE;Group;Exclude", "a\\1.tif;007; + ;", ";;;"]
    lines += ["2.tif;128  F10-2;-;no", "3.tif;128 f10-2;-;fold", "4.tif;1e3;C+;", "5.tif;NA;c +;"]
    (tmp_path / "s.csv").write_bytes("\r\n".join(lines).encode())
    samples, notes = read_samples(tmp_path / "s.csv")
    assert [(s.line, s.image, s.animal, s.group, s.exclude) for s in samples] == [
        (4, "a/1.tif", "007", "+", ""),
        (6, "2.tif", "128 F10-2", "-", ""),
        (7, "3.tif", "128 F10-2", "-", "fold"),
        (8, "4.tif", "1e3", "C+", ""),
        (9, "5.tif", "NA", "C+", ""),
    ]
    assert notes == ["The animal '128 f10-2' was read as '128 F10-2'.", "The group 'c +' was read as 'C+'."]


def test_a_workbook_with_merged_cells_and_padded_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("mice")
    for row in (["Title"], [], ["image", "animal", "group", "value"], ["a", 7, "HC", 1.234], ["b", 8.0, None, "2,5"]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    sheet.merge_cells("C4:C5")
    book.save(path := tmp_path / "s.xlsx")
    assert [(s.animal, s.group) for s in read_samples(path)[0]] == [("007", "HC"), ("8", "HC")]
    assert read_table(path, needs=["value"]).numbers("value") == [1.234, 2.5]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="mice, mice Copy"):
        read_samples(path)
    assert len(read_samples(path, worksheet="Mice")[0]) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;value\nx;1,5\nx;1.234,5\nx;2.000", [1.5, 1234.5, 2000]),
        ("a;value\nx;1,234", [1.234]),
        ("a,value\nx,1.234", [1.234]),
        ('a,value\nx,"1,234"\nx,0.5', [1234, 0.5]),
        ('a,value\nx,"1,234"\nx,"0,5"', [1.234, 0.5]),
        ("sep=;\na;value\nx;−1,5E-02\nx;1\u00a0234,5\nx;1'234", [-0.015, 1234.5, 1234]),
        ("a\tvalue\nx\t12.5%\na\tvalue\nx\t3 %", [12.5, 3]),
    ],
)
def test_numbers(tmp_path, text, expected):
    assert table(tmp_path, text).numbers("Value") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;value\nx;1.234\nx;987", "row 2: '1.234' could have"),
        ('a,value\nx,"1,234"', "row 2: '1,234' could have"),
        ("a,value\nx,12 cells\nx,1e999", "row 2: '12 cells' is no number, row 3"),
        ("a,value\nx,1,5", "row 2 has more cells"),
        ("a,value\nx,5%\nx,0.05", "only some values"),
        ("a,values\nx,1", "no column is called 'value'.*a, values"),
        ("value,Value\n1,2", "2 columns"),
        ("a,value\n", "no rows"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text).numbers("value")


def test_units_and_totals_are_passed_over_with_a_note(tmp_path):
    text = "region,animal,value\n-,,(cells/mm²)\ntotal,m1,2\nCA1,m2,3\nTotal,,5"
    read = table(tmp_path, text, needs=("animal", "value"))
    assert read.numbers("value") == [2, 3]
    assert "Row 2, 5" in read.notes[0]


def test_spellings_of_one_name():
    assert set(one_spelling(["DG", "DG", "dg.", "ＤＧ", "1", "1", "1.0", "C+", "C-", "C–"]).values()) == {
        "DG",
        "1",
        "C+",
        "C-",
    }


def test_blanks_are_missing_and_zero_is_not(tmp_path):
    values = table(tmp_path, "a,value\nx,\nx,NA\nx,#N/A\nx,0").numbers("value")
    assert [math.isnan(value) for value in values] == [True, True, True, False]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_an_unreadable_file_gets_the_fix(tmp_path, name):
    (tmp_path / name).write_bytes("value;Größe\n1;2".encode("cp1252"))
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(tmp_path / name, needs=["value"])


@given(st.lists(st.tuples(st.text("ab=+-@7,;\"'ü", min_size=1), st.floats(-1e12, 1e12)), min_size=1, max_size=5))
def test_what_we_write_reads_back(tmp_path_factory, rows):
    rows = [(name.lstrip("'") or "a", value) for name, value in rows]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_rows(path, ["name", "value"], [(as_text(name), value) for name, value in rows])
    read = read_table(path, needs=["name", "value"])
    assert list(zip(read.text("name"), read.numbers("value"), strict=True)) == rows
