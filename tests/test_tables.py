"""Files as people have them give the clean file's numbers, or a message that names the cause."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from compare.data import limits, sheets
from compare.data.cells import to_number, to_numbers
from compare.data.reading import open_table
from compare.errors import InputError

HEADER = "area,age,price\n"
BODY = "72.5,12,185.25\n101.25,3,295\n55,40,-99.5\n88.125,7,240.5\n"
CLEAN = HEADER + BODY
VALUES = [[72.5, 12, 185.25], [101.25, 3, 295], [55, 40, -99.5], [88.125, 7, 240.5]]
NAMES = ["area", "age", "price"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_first(cells, text=CLEAN, delimiter=","):
    return "".join(f"{cell}{delimiter}{line}\n" for cell, line in zip(cells, text.splitlines()))


def with_last(cells, text=CLEAN):
    return "".join(f"{line},{cell}\n" for cell, line in zip(cells, text.splitlines()))


def values_of(data):
    return np.column_stack([data.x, data.y]).tolist()


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **choice):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return open_table(path, **choice).read(print)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + BODY.replace("\n", ",\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "title": "House sales, spring 2024\n\n" + CLEAN,
    "padded title and details": "Sales,,\nRows,4,\n,,\n" + CLEAN,
    "title over spaces": "Sales of 2024\n" + CLEAN.replace(",", " "),
    "separator line": "sep=;\n" + EUROPEAN,
    "units": HEADER + "m2,years,$\n" + BODY,
    "bracketed units": HEADER + "(sq ft),-,(k)\n" + BODY,
    "comments": '# a "draft, 2\n' + CLEAN.replace("295\n", "295  # sold\n#1,2,3\n"),
    "commented header": "# Sales\n#" + CLEAN,
    "pandas index": with_first(["", 0, 1, 2, 3]),
    "pandas index, saved again": with_first(["Unnamed: 0", 3, 1, 2, 0]),
    "R row names": "area age price\n" + with_first("1234", BODY.replace(",", " "), " "),
    "text": with_first(["town", '"Ely, East"', "Rye", '"Two\nlines"', "1066"]),
    "text last": with_last(["note", "", "sold", "", "to let"]),
    "dates": with_first(["day", "01.02.2024", "2024-02-03", "3/4/24", "5 May 2024"]),
    "text that starts with #": with_first(["hue", "red", "#ff0000", "tan", "#c0ffee"]),
    "empty column": with_first(["spare", "", "", "", ""]),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_same_table(read, text):
    data = read(text)
    assert values_of(data) == VALUES
    assert [*data.x_names, data.y_name] == NAMES


@pytest.mark.parametrize(
    "encoding, header",
    [
        ("utf-8-sig", "area,age,price"),
        ("utf-16", "면적,나이,가격"),
        ("utf-8", "面積,築年数,価格"),
        ("cp949", "퀴즈,중간고사,기말고사"),
        ("cp932", "面積,築年数,価格"),
    ],
)
def test_encodings(read, encoding, header):
    data = read(f"{header}\n{BODY}", encoding)
    assert values_of(data) == VALUES
    assert [*data.x_names, data.y_name] == header.split(",")


@pytest.mark.parametrize("above", ["", "# Houses, as sold\n", "Houses\n"])
def test_headerless_columns_go_by_number(read, above):
    data = read(above + BODY, target="1", features=[3])
    assert (data.x_names, data.y_name) == (["column 3"], "column 1")
    assert values_of(data) == [[row[2], row[0]] for row in VALUES]


@pytest.mark.parametrize(
    "text, names, first",
    [
        (pd.DataFrame([[0.5, 1.5], [2.5, 3.5]]).to_csv(), ["0"], [0.5, 1.5]),
        (pd.DataFrame([[0.5, 1.5], [2.5, 3.5]]).to_csv(index=False), ["0"], [0.5, 1.5]),
        ("2022,2023,total\n5,6,7\n1,3,2\n", ["2022", "2023"], [5, 6, 7]),
        ("Na,K\n5,6\n1,3\n", ["Na"], [5, 6]),
        ("0,1\n1,6\n2,63\n", ["column 1"], [0, 1]),
        ("1,5 200,5\n2,5 300,25\n", ["column 1"], [1.5, 200.5]),
        ("x;y\n1,234;5,678\n2,345;6,789\n", ["x"], [1.234, 5.678]),
        ("x;y\n1.234;5,5\n2.345;6\n", ["x"], [1234, 5.5]),
        ('x,y\n"1,234",5\n"2,345",6\n', ["x"], [1234, 5]),
    ],
)
def test_first_row_of_data(read, text, names, first):
    data = read(text)
    assert (data.x_names, values_of(data)[0]) == (names, first)


def test_choosing_columns_by_name(read):
    data = read(CLEAN.replace("-99.5", "n/a"), target=" AREA", features=["Age"])
    assert values_of(data) == [[row[1], row[0]] for row in VALUES]


def test_notes_say_what_was_left_out(read):
    text = with_last(["kind", "a", "b", "a", "c"], with_first(["", 0, 1, 2, 3]))
    assert read(f"Sales\n{text}#4,1,2,3,a\n").notes == [
        "Not used: column 1 (unnamed index), kind (text).",
        "The last column holds text, so the target is price: see --target.",
        "Skipped row 1, above the data: 'Sales'",
        "Skipped as comments, though they hold numbers: rows 7.",
    ]


@pytest.mark.parametrize(
    "cell", ["", "NaN", "inf", "1e999", "n/a", "#N/A", "#DIV/0!", "7x", "1_0", "一"]
)
@pytest.mark.parametrize("row", [0, 2, 399])
@pytest.mark.parametrize("header", ["x,y\n", ""])
def test_a_bad_cell_is_named_wherever_it_is(read, header, row, cell):
    lines = [f"{i}.5,{i + 3}" for i in range(400)]
    lines[row] = f"{cell},7"
    place = f"Row {row + 2}, column 'x'" if header else f"Row {row + 1}, column 'column 1'"
    with pytest.raises(InputError, match=place):
        read(header + "\n".join(lines))


LONG = "x,y,who\n" + "1.5,2,Ann\n" * 400


@pytest.mark.parametrize(
    "text, choice, message",
    [
        ("", {}, "no rows of numbers"),
        (HEADER, {}, "no rows of numbers"),
        ("y\n1\n2\n", {}, "no column of numbers besides the target"),
        (CLEAN, {"target": "prize"}, "Did you mean 'price'"),
        (CLEAN, {"features": ["price"]}, "both the target and a feature"),
        ("a,A,y\n" + BODY, {"target": "a "}, "columns 1 and 2"),
        (LONG, {"target": "who"}, "Row 2, column 'who' holds 'Ann'"),
        (LONG + "1\n", {}, "row 402 has 1. Column 'y' is missing"),
        (LONG + "1,5,2,Ann\n", {}, "3 columns, but row 402 has 4"),
        ('x,y,who\n1,2,"Ann\n3,4,Bo"\n5,6,Cy\n', {}, "Row 2 opens a quot"),
        (LONG + "#N/A,#N/A,\n", {}, "Row 402, column 'x'"),
        ("x,z,y\n" + "1,,2\n" * 400 + "1,5,2\n", {}, "Row 2, column 'z' is empty"),
        ("x,y\n1,5,2,5\n2,5,3,5\n", {}, "2 columns, but row 2 has 4"),
        ("x,y\n1,2,5\n2,3,5\n", {}, "2 columns, but row 2 has 3"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", {"target": "b", "features": ["a"]}, "row 3 has 2"),
        (HEADER + "n/a,n/a,n/a\n" + BODY, {}, "Row 2, column 'area'"),
        ("who,x,y\nAnn,absent,\nBo,1,2\nCy,3,4\n", {}, "Row 2, column 'x' holds 'absent'"),
        ("x,y\n1,12 kg\n2,14 kg\n", {}, "Row 2, column 'y' holds '12 kg'"),
        ("w,x,y\n1,2,\n3,4,\n", {}, "Row 2, column 'y' is empty"),
        ("x\ty\n1,234\t5\n2,345\t6\n", {}, "could be 1.234 or 1234"),
        (EUROPEAN.replace("55", "55.5"), {}, "Row 4, column 'area'.*decimal mark"),
        (with_first("nabcd") + "Total,316.875,62,621.25\n", {}, "last row is the total"),
    ],
)
def test_what_cannot_be_read_safely_is_named(read, text, choice, message):
    with pytest.raises(InputError, match=message):
        read(text, **choice)


@pytest.mark.parametrize(
    "cell, decimal, value",
    [
        ("1,234,567.5", ".", 1234567.5),
        ("12,34,567", ".", 1234567),
        ("1.234,5", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("−2,5e3", ",", -2500),
        ("1.5D+02", ".", 150),
        ("１２．５", ".", 12.5),
        ("($1,200.50)", ".", -1200.5),
        ("$(300.00)", ".", -300),
        (" $ (1,300.00) ", ".", -1300),
        ("( $300 )", ".", -300),
        ("(300,5) €", ",", -300.5),
        ("(300,5 €)", ",", -300.5),
        ("-$ 300", ".", -300),
        ("- $300", ".", -300),
        ("$-300", ".", -300),
        ("€ 3,5-", ",", -3.5),
        ("3,5- €", ",", -3.5),
        ("R$ 1.234,5", ",", 1234.5),
        ("US$(12)", ".", -12),
        ("(12.5%)", ".", -0.125),
        ("(12.5)%", ".", -0.125),
        ("$ -", ".", 0),
        ("- €", ",", 0),
        ("€ 1.240,-", ",", 1240),
        ("240.-", ".", 240),
        ("240.-", ",", None),
        ("-", ".", None),
        ("$", ".", None),
        ("$(300", ".", None),
        ("-(300)", ".", None),
        ("$(-300)", ".", None),
        ("$3$", ".", None),
        ("3$00", ".", None),
        ("½", ".", None),
        ("1\x002", ",", None),
        ("3,5 €", ",", 3.5),
        ("12.5%", ".", 0.125),
        ("1,23", ".", None),
        ("0,123", ".", None),
        ("1.5", ",", None),
        ("1-2", ".", None),
    ],
)
def test_numbers_as_they_are_spelled(cell, decimal, value):
    assert to_number(cell, decimal) == value
    np.testing.assert_array_equal(to_numbers([cell], decimal), np.array([value], float))


@given(st.lists(st.text("0123456789.,+-eEdx_ \tinfa()", max_size=6)), st.sampled_from(".,"))
@example([".5", "5.", ",5", "5,", "5,e1", "1e999", "nan", "0x1", "1_0", " 7 "], ".")
@example([".5", "5.", ",5", "5,", "5,e1", "1e999", "nan", "0x1", "1_0", " 7 "], ",")
@settings(derandomize=True, database=None, deadline=None)
def test_many_cells_read_as_each_does_alone(cells, decimal):
    alone = np.array([to_number(cell, decimal) for cell in cells], float)
    np.testing.assert_array_equal(to_numbers(cells, decimal), alone)


def test_a_column_in_accounting_format(read):
    data = read('x,profit\n1," $(300.00)"\n2," $1,200.50 "\n3, $ -   \n4,"$(1,000.25)"\n')
    assert data.y.tolist() == [-300, 1200.5, 0, -1000.25]


@pytest.mark.parametrize("delimiter, decimal", [(",", "."), (";", ","), (" ", ".")])
def test_a_long_file_is_read_exactly(tmp_path, delimiter, decimal):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 3)) * 10.0 ** rng.integers(-9, 9, (1000, 3))
    frame = pd.DataFrame(values, columns=NAMES).assign(town="서울")
    frame.to_csv(tmp_path / "big.csv", sep=delimiter, decimal=decimal, encoding="utf-16")
    assert values_of(open_table(tmp_path / "big.csv").read(print)) == values.tolist()


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("Sales")
    for row in rows:
        sheet.append(row)
    book.save(path)
    return path


def test_workbook(tmp_path):
    rows = [[None, datetime.date(2024, 1, 2), *row] for row in VALUES]
    path = save_workbook(tmp_path / "book.xlsx", [["Sales"], [], [None, "day", *NAMES], *rows])
    data = open_table(path).read(print)
    assert (values_of(data), data.y_name) == (VALUES, "price")
    assert "Read sheet 'Sales', one of 2." in data.notes


@pytest.mark.parametrize("row", [[1, 2, None], [1, 2, "=A2"], [1, 2, "#DIV/0!"]])
def test_bad_cell_in_a_workbook(tmp_path, row):
    path = save_workbook(tmp_path / "book.xlsx", [NAMES, *VALUES, row])
    with pytest.raises(InputError, match="Row 6, column 'price'"):
        open_table(path)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("absent.csv", None, "does not exist"),
        ("broken.xlsx", b"x,y\n1,2\n", "as an .xlsx workbook"),
        ("old.xls", b"x,y\n1,2\n", "Save it as CSV or .xlsx"),
        ("picture.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "Save it as CSV or .xlsx"),
    ],
)
def test_not_a_table(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_table(tmp_path / name)


def test_too_many_bytes(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read(CLEAN)


def test_too_many_cells(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="500 rows of 2 columns"):
        read("1,2\n" * 20_000)
