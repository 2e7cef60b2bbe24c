"""The files of SPSS, Stata, SAS and Weka."""

import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from unswayed import InputError, InputWarning, fit, load, read_table, save
from unswayed.tables import encode_cases, read_cases

pytestmark = pytest.mark.filterwarnings("error")
FRAME = pd.DataFrame({"pain": [0, 1, 3, 9, 0, 3] * 5, "mood": [1, 2, 3, 2, 1] * 6, "ill": [0, 1] * 15}, dtype=float)
VALUES = {
    "pain": {0: "None", 1: "Mild", 2: "Bad", 3: "Awful", 9: "Refused"},
    "mood": {1: "Low"},
    "ill": {0: "No", 1: "Yes"},
}
WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}


def saved(folder, kind, frame=FRAME, **options):
    labels = {} if kind == "xpt" else {"variable_value_labels": VALUES}
    WRITERS[kind](frame, str(folder / f"a.{kind}"), column_labels={"pain": "How bad is it?"}, **labels, **options)
    return folder / f"a.{kind}"


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_are_states_in_the_order_of_their_codes(tmp_path, kind):
    path = saved(tmp_path, kind)
    network = fit(path, "ill", missing={"pain": 9})
    assert network.variables == {
        "pain": ("None", "Mild", "Bad", "Awful"),
        "mood": ("1", "2", "3"),
        "ill": ("No", "Yes"),
    }
    assert fit(read_table(path), "ill", missing={"pain": 9}).notes == network.notes
    save(network, tmp_path / "model.json")
    network, expected = load(tmp_path / "model.json"), FRAME.replace(9, np.nan) - [0, 1, 0]
    for later in (path, FRAME):  # with labels, or with the bare codes
        np.testing.assert_array_equal(encode_cases(network, later), expected)
    np.testing.assert_array_equal(
        encode_cases(fit(FRAME, "ill", missing=[9]), path), expected.replace({"pain": {3: 2}})
    )
    table = read_cases(path, missing=[9])
    labels = {variable.name: variable.facts.label for variable in table.variables if variable.facts.label}
    assert (labels, table.variables[0].facts.codes) == ({"pain": "How bad is it?"}, (0, 1, 2, 3))


def test_declared_missing_values(tmp_path):
    spss = saved(tmp_path, "sav", missing_ranges={"pain": [9]})
    tagged = FRAME.astype({"pain": object}).replace({"pain": {9: "a"}})
    for path in (spss, saved(tmp_path, "dta", tagged, missing_user_values={"pain": ["a"]})):
        assert fit(path, "ill").notes[0].endswith("'None', 'Mild', 'Bad', 'Awful'; missing in 5 of 30 rows.")


def test_a_declared_missing_code_among_the_others_is_no_state(tmp_path):
    path = saved(tmp_path, "sav", missing_ranges={"pain": [1, {"lo": 8, "hi": np.inf}]})
    assert fit(path, "ill").variables["pain"] == ("None", "Bad", "Awful")
    assert read_table(path).attrs["missing"] == {"pain": [1, 8, 9]}


def test_a_single_precision_number_is_the_one_that_was_typed(tmp_path):
    pd.DataFrame({"glucose": np.float32([6.1, 0.3, np.nan])}).to_stata(tmp_path / "a.dta", write_index=False)
    np.testing.assert_array_equal(read_table(tmp_path / "a.dta").glucose, [6.1, 0.3, np.nan])


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_of_two_data_sets_is_refused(tmp_path, version):
    content = (path := saved(tmp_path, "xpt", file_format_version=version)).read_bytes()
    path.write_bytes(content + content[content.index(b"HEADER RECORD*******MEMB") :])
    with pytest.raises(InputError, match=r"^Cannot read .*a.xpt: it holds 2 data sets"):
        read_table(path)


def test_a_labelled_code_for_unknown_is_pointed_out(tmp_path):
    with pytest.warns(InputWarning, match=r"missing=\{'pain': \[9\]\}"):
        fit(saved(tmp_path, "sav"), "ill")


def test_the_zeros_of_a_transport_file_are_zeros(tmp_path):
    pd.testing.assert_frame_equal(read_table(saved(tmp_path, "xpt")), FRAME, check_exact=True)


def test_arff(tmp_path):
    head = "% a note\n@relation r\n@attribute 'a b' {v,u,w}\n@attribute n numeric\n@attribute ill {yes,no}\n@data\n"
    (tmp_path / "a.arff").write_text(head + "u,1.5,no\n?,?,yes\n{0 w, 1 2}\n")
    table = read_cases(tmp_path / "a.arff", target="ill")
    assert [variable.states for variable in table.variables] == [("v", "u", "w"), (), ("yes", "no")]
    np.testing.assert_array_equal(table.values, [[1, 1.5, 1], [np.nan, np.nan, 0], [2, 2, 0]])


def test_arff_dates_and_row_weights(tmp_path):
    head = (
        "@relation r\n@ATTRIBUTE 'seen date' DATE \"yyyy-MM-dd HH:mm\"\n@attribute date date\n@attribute a {1}\n@data\n"
    )
    (path := tmp_path / "a.arff").write_text(head + '"2024-01-02 10:30",2024-01-03T00:00:00,1, {1}\n?,?,1\n')
    table = read_table(path)
    assert table.iloc[0].to_dict() == {"seen date": "2024-01-02 10:30", "date": "2024-01-03T00:00:00", "a": "1"}
    assert table.iloc[1].isna().tolist() == [True, True, False]
    for row in ("?,?,1,{2.5}", "{2 1}, {2.5} % sparse"):
        path.write_text(f"{head}?,?,1\n{row}\n")
        with pytest.raises(InputError, match=r"line 7 gives its row the weight 2\.5"):
            read_table(path)


@pytest.mark.parametrize("kind", [*WRITERS, "xlsx"])
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.81, 0.9])
def test_a_file_that_is_cut_short(tmp_path, kind, share):
    frame, path = pd.concat([FRAME / 7 + 1] * 20), tmp_path / f"a.{kind}"
    frame.to_excel(path) if kind == "xlsx" else WRITERS[kind](frame, str(path))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"Cannot read .*a.{kind}"):
        read_table(path)


@pytest.mark.parametrize("name", ["b.sav", "b.dta", "b.xpt", "b.sas7bdat", "b.arff"])
def test_text_under_another_name(tmp_path, name):
    FRAME.to_csv(tmp_path / name)
    with pytest.raises(InputError, match=f"Cannot read .*{name} as"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("kind", "name"), [("xpt", "b.csv"), ("sav", "b.xlsx"), ("dta", "b.sav")])
def test_a_binary_file_under_another_name(tmp_path, kind, name):
    with pytest.raises(InputError, match=f"starts as a .{kind} file"):
        read_table(saved(tmp_path, kind).rename(tmp_path / name))


@pytest.mark.parametrize(("module", "name", "extra"), [("pyreadstat", "a.sav", "stats"), ("arff", "a.arff", "arff")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=rf"unswayed\[{extra}\]"):
        read_table(tmp_path / name)
