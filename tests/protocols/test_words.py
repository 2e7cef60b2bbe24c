"""The table of wording."""

import pandas as pd
import pytest
from frozen import answers, protocol_of

import unswayed as us
from unswayed.api.protocol import frozen_of
from unswayed.exports.pages.wording import wording_of


def worded(*rows):
    return wording_of(frozen_of(protocol_of("bins")), pd.DataFrame(rows, columns=["feature", "answer", "text"]), None)


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    text = "Feature;Answer;Text;Unit\nQ1;;Müde, oder schlapp?;\nq1;0;Nie;\n(all);0;Nein;\n(outcome);high;Überweisen;\n"
    (path := tmp_path / "items.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    wording = wording_of(frozen_of(protocol_of("score")), path, None)
    first, second = wording.questions[:2]
    assert (first.text, first.answers[0], second.text, second.answers[0]) == (
        "Müde, oder schlapp?",
        "Nie",
        "q2",
        "Nein",
    )
    assert wording.outcomes == ["low", "middle", "Überweisen"]


def test_a_text_that_looks_like_a_blank_or_a_number_stays_as_written(tmp_path):
    (path := tmp_path / "items.csv").write_text("feature,answer,text\nq1,0,None\nq1,1,N/A\nq1,2,1.50\nq1,3,?\n")
    words = wording_of(frozen_of(protocol_of("score")), path, None).questions[0]
    assert [*words.answers.values()] == ["None", "N/A", "1.50", "?"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("swab", "maybe", "x"), "Unknown state 'maybe'"),
        (("(outcome)", "sick", "x"), "Unknown outcome"),
        (("(page)", "bak", "x"), "Did you mean 'back'"),
        (("(page)", "language", "Deutsch!"), "a tag such as"),
        (("(all)", "7", "x"), "No question has"),
    ],
)
def test_wrong_wording_is_named(row, message):
    with pytest.raises(us.InputError, match=message):
        worded(row)


def test_wording_of_other_features_is_warned_of():
    with pytest.warns(us.InputWarning, match="Did you mean 'swab'"):
        worded(("swob", None, "x"))


def test_the_labels_of_a_statistics_package_are_the_default(tmp_path):
    pyreadstat, rows = pytest.importorskip("pyreadstat"), answers(items=2)
    pyreadstat.write_sav(rows, tmp_path / "answers.sav", column_labels=["Little interest", "Feeling down"])
    ladder = us.keep(us.Score(list(rows), cutoffs=[3]), tmp_path / "answers.sav").plan(stop_at=1).protocol()
    assert [one.text for one in wording_of(frozen_of(ladder), None, None).questions] == [
        "Little interest",
        "Feeling down",
    ]
