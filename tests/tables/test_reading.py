import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from unswayed import InputError, InputWarning, TooLarge, read_table
from unswayed.tables import as_frame, delimited, read_written, sources

CLEAN = "age,dose,rash,outcome\n54,1.5,None,yes\n61,?,mild,no\n47,0.25,mild,yes\n"
EXPECTED = {"age": [54, 61, 47], "dose": [1.5, np.nan, 0.25], "rash": ["None", "mild", "mild"]}
EXPECTED["outcome"] = ["yes", "no", "yes"]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def saved(folder, content, name="cases.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


VARIANTS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Ward 3, spring\n\n" + CLEAN,
    "padded title": "Ward 3, spring;;;\n;;;\n" + GERMAN,
    "export details": "Exported,today\nRows,3\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",mild", ', "mild"'),
    "empty outer columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "sep line": "sep=;\n" + GERMAN,
    "NULs after a text": CLEAN.replace("mild", "mild\0\0") + "\0",
    "NA": CLEAN.replace("?", "NA"),
    "empty cell": CLEAN.replace("?", ""),
    "two files joined": CLEAN.replace("47", "age,dose,rash,outcome\n47"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them_give_the_clean_table(tmp_path, variant):
    pd.testing.assert_frame_equal(read_table(saved(tmp_path, VARIANTS[variant])), pd.DataFrame(EXPECTED))


@pytest.mark.parametrize(
    ("content", "message", "options", "first_row"),
    [
        ("a;b\n1,234;x\n", "'1,234' in .*line 2.*decimal=','", {"decimal": ","}, [1.234, "x"]),
        ("a;b\n1,234;x\n", "thousands", {"decimal": "."}, [1234, "x"]),
        ("a;b\n1.234;x\n", "thousands", {"decimal": ","}, [1234, "x"]),
        ("a;b\n1,5;2.5\n", "both decimal points", {"decimal": ","}, [1.5, 2.5]),
        ("a,b;c\nx,y;z\n", "delimiter=';'", {"delimiter": ";"}, ["x,y", "z"]),
        ("a,b\nGröße,x\n".encode("cp1252"), "not UTF-8.*encoding='cp1252'", {"encoding": "cp1252"}, ["Größe", "x"]),
        ("a\tb\nä\tx\n".encode("utf-16"), "utf-16", {"encoding": "utf-16", "delimiter": "tab"}, ["ä", "x"]),
        ("g,h,i,\na,b,c,d\n1,2,3,4\n", "line 1.*header_row=1", {"header_row": 2}, [1, 2, 3, 4]),
        ("0.5,1.5\n1,2\n", "Add a header", {"header_row": 1}, [1, 2]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, content, message, options, first_row):
    path = saved(tmp_path, content)
    with pytest.raises(InputError, match=message):
        read_table(path)
    assert read_table(path, **options).iloc[0].tolist() == first_row


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ('a,b\n"1,200",2.5\n', [1200, 2.5]),
        ("a;b\n1.200;2,5\n", [1200, 2.5]),
        ("a;b\n1\xa0200;−2\n", [1200, -2]),
        ("a,b\n1'200.5,1.234\n", [1200.5, 1.234]),
        ("a;b\n0,125;1,250\n", [0.125, 1.25]),
    ],
)
def test_thousands_and_typeset_signs(tmp_path, content, numbers):
    assert read_table(saved(tmp_path, content)).iloc[0].tolist() == numbers


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\nx,1,2\ny,3,4\n", {}, "header could be in .*line 1"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "header could be in .*line 1"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n1,1\n", {}, "line 4 has 3 cells"),
        ('a,b\n1,2\n3,"x\n5,6\n', {}, "line 3 opens a quote"),
        ('a,b\n1,"x\n3,"y\n5,6\n', {}, "line 2 .*opens a quote"),
        (CLEAN, {"header_row": 9}, "empty from line 9"),
        (CLEAN, {"header_row": -1}, "from 1"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
        (CLEAN, {"encoding": "hex"}, "Unknown encoding"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (CLEAN, {"delimiter": ",,"}, "one character"),
        (CLEAN, {"sheet": "a"}, "not an xlsx"),
    ],
)
def test_broken_files_and_options(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content), **options)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.xls"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read_table(saved(tmp_path, CLEAN, name))


def test_absent_files_and_folders(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="not a regular file"):
        read_table(tmp_path)


def test_a_short_row_is_padded_with_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="line 5 has only 2 of 4"):
        frame = read_table(saved(tmp_path, CLEAN + "33,2"))
    assert frame.iloc[3].isna().tolist() == [False, False, True, True]


def test_cells_are_kept_as_written(tmp_path):
    path = saved(tmp_path, 'Title\nid ;dose;note\n007;1,50;"two\nlines"\n\n010;?;5\'10"\n')
    written = read_written(path)
    assert written.cells.to_dict("list") == {
        "id ": ["007", "010"],
        "dose": ["1,50", "?"],
        "note": ["two\nlines", "5'10\""],
    }
    assert (written.delimiter, written.decimal, list(written.values.index)) == (";", ",", [3, 6])
    assert written.values["dose"].tolist() == ["1.50", "?"]
    assert read_table(path)["id"].tolist() == ["007", "010"]


def test_quoted_lines_may_cross_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 3)
    cells = read_written(saved(tmp_path, 'a,b\n1,"x\ny\nz"\n2,w\n3,v\n')).cells
    assert cells["b"].to_dict() == {2: "x\ny\nz", 5: "w", 6: "v"}


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [
        [None, "Ward 3"],
        [],
        [None, *EXPECTED],
        [None, 54, "1,5", "None", "yes"],
        [],
        [None, 61, None, "mild ", "no"],
    ]
    path = workbook(tmp_path / "a.XLSX", notes=[["Read me"]], data=[*rows, [None, 47, 0.25, "mild", "yes"]])
    pd.testing.assert_frame_equal(read_table(path), pd.DataFrame(EXPECTED))


def test_two_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", spring=[["a", "b"], [1, 2]], autumn=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match=r"'spring', 'autumn'.*sheet='spring'"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'autumn'"):
        read_table(path, sheet="autum")
    assert read_table(path, sheet="autumn")["a"][0] == read_table(path, sheet=2)["a"][0] == 3


def test_parquet_without_its_index(tmp_path):
    pd.DataFrame(EXPECTED, index=[9, 4, 7]).to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), pd.DataFrame(EXPECTED))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"unswayed\[excel\]"):
        read_table(saved(tmp_path, "", "a.xlsx"))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(TooLarge, match="10,001 columns"):
        read_table(saved(tmp_path, ",".join(f"c{number}" for number in range(10_001))))
    monkeypatch.setattr(sources, "MAX_CELLS", 11)
    with pytest.raises(TooLarge, match="read whole"):
        read_table(saved(tmp_path, CLEAN))


COLUMNS = {" a ": [1, 2], "b": ["x", "y"]}


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}],
    ],
)
def test_any_frame(source):
    assert as_frame(source).to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}


def test_arrays_and_things_that_are_no_table():
    assert list(as_frame(np.eye(2)).columns) == ["0", "1"]
    for source in (None, 3, np.zeros(3), {"a": [1], "b": [1, 2]}, {"a": 1}):
        with pytest.raises(InputError, match="A table is"):
            as_frame(source)


def test_heavy_libraries_wait_until_they_are_needed():
    script = (
        "import sys; from unswayed.tables import read_costs; from unswayed import fit;"
        "read_costs({'a': 1}, ['a']); print('pandas' in sys.modules);"
        "fit({'a': [1, 2], 'b': [1, 2]}, 'a'); print({'sklearn', 'scipy', 'dask', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "set()"]
