"""Headers as survey tools, spreadsheets and R write them."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from unswayed import InputError, InputWarning, fit, read_table
from unswayed.tables import read_cases, read_costs

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame({"age": RNG.integers(20, 80, 30), "snore": RNG.integers(1, 3, 30), "ill": ["no", "yes"] * 15})
NAMES, BODY = CLEAN.to_csv(index=False).split("\n", 1)
WORDING = '"Your age,\nin years",Do you snore?,Tired by day?'
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(3))


@pytest.fixture
def read(tmp_path):
    def read(*lines, reader=read_table, **options):
        (tmp_path / "a.csv").write_text("\n".join(lines))
        return reader(tmp_path / "a.csv", **options)

    return read


def sheet(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save(path)
    return path


@pytest.mark.parametrize("options", [{}, {"header_row": 1}, {"skip_rows": [2, 4]}])
def test_qualtrics(read, options):
    pd.testing.assert_frame_equal(read(NAMES, WORDING, IMPORT_IDS, BODY, **options), CLEAN)


def test_the_wording_of_qualtrics_becomes_the_labels(read):
    variables = read(NAMES, WORDING, IMPORT_IDS, BODY, reader=read_cases).variables
    assert {variable.name: variable.facts.label for variable in variables}["age"] == "Your age, in years"


@pytest.mark.parametrize("below", ["Cough,Fever", "Dry cough,High fever"])
def test_surveymonkey(read, below):
    rows = [f"{ill},{'Cough' * (at % 2)},{'Fever' * (at % 3 > 0)}" for at, ill in enumerate(CLEAN["ill"])]
    frame = read("Tired?,Which apply?,", f"Response,{below}", *rows)
    assert (list(frame), len(frame)) == (["Tired?", *below.split(",")], 30)


def test_surveymonkey_without_a_question_of_several_columns(read):
    pd.testing.assert_frame_equal(read(NAMES, "Open-Ended Response,Response,Response", BODY), CLEAN)


@pytest.mark.parametrize(("rows", "lines"), [(["years,,"], [2]), (["Age,Snoring,Tired", "years,code,text"], [2, 3])])
def test_other_rows_under_the_names_are_not_guessed_at(read, rows, lines):
    with pytest.raises(InputError, match=rf"continue the header.*skip_rows=\{lines}"):
        read(NAMES, *rows, BODY)
    pd.testing.assert_frame_equal(read(NAMES, *rows, BODY, skip_rows=lines), CLEAN)


def test_a_first_case_that_is_merely_unusual_stays_a_case(read):
    assert len(read(NAMES, "50,2,maybe", BODY)) == len(read(NAMES, "?,?,no", BODY)) == 31
    assert len(read("arm,ill", "Response,no", *["Response,yes", "None,no"] * 9)) == 19


def test_repeated_names_are_numbered(read):
    with pytest.warns(InputWarning, match="numbered: 'note.2', 'note.3'"):
        assert list(read("note,a,note,note.1,note", "x,y,z,w,v")) == ["note", "a", "note.2", "note.1", "note.3"]
    twice = pd.concat([CLEAN, CLEAN["snore"]], axis=1)
    with pytest.warns(InputWarning, match="numbered") as caught:
        assert fit(twice, "ill", ignore="snore.1").features == ("age", "snore")
    assert len(caught) == 1
    with pytest.raises(InputError, match="two columns called 'cost'"):
        read("feature,cost,cost", "a,1,2", reader=read_costs, features=["a"])


@pytest.mark.parametrize(
    ("top", "merged"),
    [
        ([["Asked", None, "ill"], ["age", "snore", None]], ["A1:B1", "C1:C2"]),
        ([["Asked", None, None], ["age", "snore", "ill"]], ["A1:B1"]),
        ([["Ward 3"], ["age", "snore", "ill"]], ["A1:C1"]),
        ([["Ward 3"], ["Asked", None, "ill"], ["age", "snore", None]], ["A1:C1", "A2:B2", "C2:C3"]),
        ([["Asked", None, "ill"], ["age", "snore", None]], []),
        ([["age", "snore", "ill"], [None] * 3], ["A1:A2", "B1:B2", "C1:C2"]),
    ],
)
def test_merged_headings(tmp_path, top, merged):
    path = sheet(tmp_path / "a.xlsx", [*top, *CLEAN.to_numpy().tolist()], merged)
    pd.testing.assert_frame_equal(read_table(path), CLEAN)


def test_a_merged_cell_has_its_value_throughout(tmp_path):
    rows = [["ward", "dose", None], ["east", 1, 2], [None, 3, 4], ["west", 5, None]]
    with pytest.warns(InputWarning, match="numbered: 'dose.1'"):
        frame = read_table(sheet(tmp_path / "a.xlsx", rows, ["B1:C1", "A2:A3", "B4:C4"]))
    assert frame.to_numpy().tolist() == [["east", 1, 2], ["east", 3, 4], ["west", 5, 5]]


def test_errors_and_formulas_that_never_ran_are_missing(tmp_path):
    rows = [["dose", "sign", "ill"], ["#DIV/0!", "#VALUE!", "no"], *[[1, "a", "no"], [2, "b", "yes"]] * 2]
    path = sheet(tmp_path / "a.xlsx", rows)
    with pytest.warns(InputWarning, match="'dose', 'sign' hold a spreadsheet's error"):
        assert fit(path, "ill").variables["sign"] == ("a", "b")
    with pytest.warns(InputWarning, match="'dose', 'sign' hold a spreadsheet's error"):
        assert read_table(path).iloc[0].isna().tolist() == [True, True, False]
    rows[1] = [1, '=IF(A2=1,"a","b")', "no"]
    with pytest.warns(InputWarning, match=r"formulas without a saved value, in 1 .*B2"):
        assert pd.isna(read_table(sheet(path, rows))["sign"][0])


@pytest.mark.parametrize(
    "frame", [CLEAN, CLEAN[["age", "snore"]], CLEAN.assign(age=["old", "young", "mid"] * 10, snore=["u", "v"] * 15)]
)
def test_a_file_without_a_header(read, frame):
    text = frame.to_csv(index=False, header=False)
    with pytest.raises(InputError, match="header_row=0"):
        read(text)
    pd.testing.assert_frame_equal(read(text, header_row=0), frame.set_axis([*"123"][: frame.shape[1]], axis=1))


def test_a_first_case_that_counts_from_one_is_no_header(read):
    with pytest.raises(InputError, match="header_row=0"):
        read("1,2,3,no", *["2,1,3,yes", "1,1,2,no"] * 4)
    assert read("0,1", *["0.5,0.25", "1.5,0.75"] * 4).shape == (8, 2)


@pytest.mark.parametrize("names", ["0,1,2", "1,2,3", "2019,2020,ill"])
def test_names_may_be_numbers(read, names):
    assert list(read(names, BODY)) == names.split(",")


def test_spaces_between_cells(read):
    text = CLEAN.to_string(index=False)
    with pytest.raises(InputError, match=r"one column.*delimiter='space'"):
        read(text)
    pd.testing.assert_frame_equal(read(text, delimiter="space"), CLEAN)
    assert read("pain", "very bad", "quite mild", "not any", "so so").shape == (4, 1)


@pytest.mark.parametrize(("delimiter", "quote"), [(",", '"'), ("\t", ""), (" ", '"')])
def test_the_row_names_of_r(read, delimiter, quote):
    rows = [[f"{quote}{name}{quote}" for name in CLEAN]]
    rows += [[f"{quote}{at + 1}{quote}", age, snore, quote + ill + quote] for at, age, snore, ill in CLEAN.itertuples()]
    options = {"delimiter": "space"} if delimiter == " " else {}
    frame = read(*(delimiter.join(map(str, row)) for row in rows), **options)
    pd.testing.assert_frame_equal(frame.iloc[:, 1:], CLEAN)


def test_bare_decimal_commas_are_not_taken_for_row_names(read):
    with pytest.raises(InputError, match="header could be"):
        read("id,dose", "1,2,5", "2,3,5", "3,1,5", "4,0,5")


@pytest.mark.parametrize(
    "options", [{"skip_rows": 0}, {"skip_rows": "2"}, {"split": "nope"}, {"skip_rows": range(1, 40)}]
)
def test_wrong_options(read, options):
    with pytest.raises(InputError, match=r"skip|nope"):
        read(NAMES, BODY, **options)
