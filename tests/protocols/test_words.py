"""The table of wording."""

import re
from pathlib import Path

import pandas as pd
import pytest
from frozen import answers, protocol_of
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.api.protocol import frozen_of
from unswayed.exports import pages
from unswayed.exports.forms.form import form_of
from unswayed.exports.pages.phrases import ON_BOTH, ON_PAGE, ON_SHEET
from unswayed.exports.pages.wording import wording_of

PAGES = Path(pages.__file__).parent


def worded(*rows):
    return wording_of(frozen_of(protocol_of("bins")), pd.DataFrame(rows, columns=["feature", "answer", "text"]), None)


def test_words_for_some_numbers_of_a_measurement_leave_it_open():
    rows = answers(300, items=2).assign(packs=[*[0] * 200, *range(1, 101)])
    score = us.Score({"q1": 1, "q2": 1, "packs": 0.1}, cutoffs=[4])
    frozen = frozen_of(uncalibrated(us.keep(score, rows)).plan(stop_at=1).protocol(shape="ladder"))
    named = [("packs", 0, "none"), ("q2", 0, "never"), *(("q1", at, f"level {at}") for at in range(4))]
    table = pd.DataFrame(named, columns=["feature", "answer", "text"])
    assert [words.is_closed for words in wording_of(frozen, table, None).questions] == [True, False, False]
    typed = {field.text for field in form_of(frozen, table, None, 0.0).fields if field.kind == "number"}
    assert typed == {"q2", "packs"}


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


def template_of(protocol, path, **options):
    protocol.to_wording(path, **options)
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_template_has_every_phrase_that_the_code_uses_and_the_code_has_no_words_of_its_own(tmp_path):
    table = template_of(protocol_of("score"), tmp_path / "words.csv")
    phrases = {*table.answer[table.feature == "(page)"]}
    sources = {path: path.read_text("utf-8") for path in PAGES.rglob("*") if path.suffix in (".py", ".js", ".html")}
    del sources[PAGES / "phrases.py"]
    for path, source in sources.items():
        used = {*re.findall(r"""\b(?:_?say\(|said\(\w+, )["'](\w+)["']""", source)}
        assert used <= phrases, path.name
        if path.suffix != ".py":
            assert used <= {*ON_BOTH, *(ON_SHEET if path.stem == "sheet" else ON_PAGE)}, path.name
        if path.suffix == ".js":
            texts = re.findall(r'"[^"\n]*"|`[^`\n]*`', re.sub(r"(?m)(^| )// .*", "", source))
            assert not [text for text in texts if re.match(r".[A-Z][a-z]+ |.*\b[a-z]+ [a-z]+ [a-z]+\b", text)], (
                path.name
            )
        if path.suffix == ".html":
            assert not re.findall(r"\w+", re.sub(r"<[^>]*>", "", re.sub(r"\{[{%#].*?[#%}]\}", "", source))), path.name
    code = "".join(sources.values())
    assert not [phrase for phrase in phrases if not re.search(f"""["']{phrase}["']""", code)], "no code shows these"


def test_a_template_keeps_the_words_that_there_are_and_overwrites_nothing(tmp_path):
    rows = pd.DataFrame({"=pain": ["N/A", "mild", "-bad"] * 20, "q2": [0, 1] * 30})
    score = us.Score({"=pain": {"N/A": 0, "mild": 1, "-bad": 2}, "q2": {0: 0, 1: 1}}, cutoffs=[2])
    protocol = us.keep(score, rows).plan(stop_at=1).protocol(shape="ladder")
    given = [
        ("=pain", "N/A", "Keine"),
        ("=pain", "-bad", "=schlimm"),
        ("q2", "NA", "Müde?"),
        ("(page)", "back", "Zurück"),
    ]
    given = pd.DataFrame([*given, ("(outcome)", ">=2", "1.50")], columns=["feature", "answer", "text"])
    table = template_of(protocol, path := tmp_path / "words.csv", wording=given)
    assert table[table.text != ""].english.tolist() == ["N/A", "'-bad", "q2", ">=2", "Back"]
    again = wording_of(frozen_of(protocol), path, None)
    assert again == wording_of(frozen_of(protocol), given, None)
    assert ({*again.questions[0].answers.values()}, again.questions[1].text) == ({"Keine", "mild", "=schlimm"}, "Müde?")
    with pytest.raises(us.InputError, match="exists already"):
        protocol.to_wording(path)


def test_a_questionnaires_answers_are_translated_once(tmp_path):
    table = template_of(protocol_of("score"), tmp_path / "words.csv")
    assert table[table.answer.str.isdigit()][["feature", "answer"]].values.tolist() == [
        ["(all)", one] for one in "0123"
    ]


def test_the_phrases_that_stay_english_are_named(tmp_path):
    table = template_of(protocol := protocol_of("ladder"), tmp_path / "words.csv")
    table["text"] = table.english.mask(table.answer.isin(["back", "how"]), "").mask(table.answer == "language", "de")
    for write, phrase in ((protocol.to_html, "back"), (protocol.to_sheet, "how")):
        with pytest.warns(us.InputWarning, match=f"lacks 1 phrase.*stay English: {phrase}\\. "):
            write(tmp_path / "page.html", wording=table)
    with pytest.warns(us.InputWarning, match="'at_most' lacks the slot {high}"):
        worded(("(page)", "at_most", "höchstens {hoch}"))


def test_a_released_table_of_phrases_is_still_taken():
    wording = worded(("(page)", "blank", "Sonst alle Fragen."), ("(page)", "checked", "Bei {rows} Fällen {share}."))
    assert wording.say("checked", rows=9, share="89%", changed=1) == "Bei 9 Fällen 89%."
