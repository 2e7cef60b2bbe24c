"""How a score meets a table: which answers are possible, codes and labels, and what is refused."""

import itertools
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from commands import run

import unswayed as us
from unswayed.api.score import key_of
from unswayed.kept.scores.binding import bound

pytestmark = [pytest.mark.filterwarnings("ignore::unswayed.InputWarning"), pytest.mark.usefixtures("without_folds")]
CASES = Path(__file__).parent / "score_cases"
BANDS = {"labels": ["low", "high"]}
WORDS = ["Never", "Seldom", "Often", "Always"]


def answers(rows=200, items=4, seed=0):
    """Items from 0 to 3 that measure one thing."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(size=(rows, 1)) + 0.7 * rng.normal(size=(rows, items))
    return pd.DataFrame(np.digitize(levels, [-0.5, 0.4, 1.2]), columns=[f"q{item + 1}" for item in range(items)])


def banded(totals, cutoff):
    return np.where(totals >= cutoff, "high", "low").tolist()


def labelled(path, rows, labels, **options):
    values = dict.fromkeys(rows, labels)
    pyreadstat.write_sav(rows.astype(float), str(path), variable_value_labels=values, **options)
    return path


def remarks(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("folder", "later", "flags"),
    [
        ("numeral-labels", "later.csv", "--sum w1..w4 --score-cutoffs 11"),
        ("numeral-labels", None, "--sum w1..w4 --score-cutoffs 11"),
        ("sum-range", None, "--sum got1..got4 --score-cutoffs 9"),
        ("dont-know-summed", None, "--sum b1..b4 --score-cutoffs 11"),
        ("scored-na", None, "--score key.csv --score-cutoffs 5"),
        ("scored-na", None, "--score key.csv --score-cutoffs 5 --encoding cp1252"),
        ("skip-logic", None, "--sum plays..g5 --score-cutoffs 4 --blank-is-answer g2,g3,g4,g5"),
        ("yes-no-sum", None, "--sum y1..y5 --score-cutoffs 3"),
        ("stata-float", None, "--score key.csv --score-cutoffs 2"),
    ],
)
def test_a_file_gets_the_decisions_that_its_owner_means(folder, later, flags, capsys, monkeypatch):
    monkeypatch.chdir(CASES / folder)
    past, right = next(Path().glob("past.*")), pd.read_csv("right.csv").decision
    done = run(capsys, "predict", past, later or past, *flags.split(), "--labels", "low,high", "--stop-at", 1, "--json")
    rows = pd.DataFrame(done.json["rows"])
    assert rows.decision[right != "open"].tolist() == right[right != "open"].tolist()
    assert rows.reached[right != "open"].all() and not rows.reached[right == "open"].any()


def test_a_coefficients_column_is_open_ended(tmp_path):
    rows = answers().rename(columns={"q1": "falls"})[["falls", "q2"]]
    score = us.Score({"falls": 2, "q2": {0: 0, 1: 1, 2: 2, 3: 9}}, cutoffs=[10], **BANDS)
    decision = us.keep(score, rows)
    (plan := decision.plan(stop_at=1)).save(tmp_path / "plan.json")
    case = {"falls": 9, "q2": 0}
    for policy in (plan, us.load_plan(tmp_path / "plan.json"), plan.protocol()):
        assert policy.next({"q2": 0}) == "falls" and policy.run(case.get).decision == "high"
        assert policy.apply([case]).decision.tolist() == score.predict([case]).tolist() == ["high"]
    assert 0.99 < decision.assess({"q2": 0}).sdp < 1 and "falls" in decision.select(agreement=1).features


@pytest.mark.parametrize("means", [[1, 1, 1], [0.3] * 6, [2] * 5])
def test_counts_that_are_alike_are_neither_a_scale_nor_codes(means):
    for seed in range(5):
        rows = pd.DataFrame(np.random.default_rng(seed).poisson(means, (300, len(means))))
        assert us.keep(us.Score(list(rows), cutoffs=[15]), rows).assess({0: 20}).decision == ">=15"


def test_a_sum_of_counts_has_no_scale():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.poisson(0.5, 300), "b": rng.poisson(1, 300), "c": rng.poisson(2, 300)})
    plan = us.keep(us.Score(list(rows), cutoffs=[12], **BANDS), rows).plan(stop_at=1)
    assert plan.run({"a": 14, "b": 0, "c": 0}.get).decision == "high"
    declared = us.keep(us.Score(list(rows), cutoffs=[12], answers=range(21), **BANDS), rows).plan(stop_at=1)
    assert declared.next({"a": 14}) is None and declared.next({"b": 0, "c": 0}) == "a"


@pytest.mark.parametrize(
    "points", [["q1", "q2", "q3", "q4"], {f"q{n}": {0: 0, 1: 1, 2: 2, 3: 3} for n in (1, 2, 3, 4)}]
)
@pytest.mark.parametrize("wrong", [4, 1.5, -1, "lots"])
def test_an_answer_off_the_scale_is_refused_at_every_way_in(points, wrong, tmp_path):
    rows = answers()
    decision = us.keep(us.Score(points, cutoffs=[6]), rows)
    (plan := decision.plan(stop_at=1)).save(tmp_path / "plan.json")
    plan.protocol().save(tmp_path / "protocol.json")
    table = pd.concat([rows[:40].astype(object), pd.DataFrame([dict.fromkeys(rows, wrong)])], ignore_index=True)
    saved = us.load_plan(tmp_path / "plan.json"), us.load_protocol(tmp_path / "protocol.json")
    for policy in (plan, pickle.loads(pickle.dumps(plan)), *saved):
        for method, argument in [(policy.next, {"q1": wrong}), (policy.run, lambda _: wrong)]:
            with pytest.raises(us.InputError, match=f"'q.'.*'{wrong}'|'{wrong}' of 'q.'"):
                method(argument)
        for method in (policy.apply, policy.predict, lambda table, policy=policy: us.validate(policy, table)):
            with pytest.raises(us.InputError, match=f"'{wrong}'.* 1 of 41 rows, first in row 40"):
                method(table)


def test_plans_of_the_first_version_are_corrected_as_they_open():
    def opened(name):
        return us.load_plan(Path(__file__).parent / f"samples/score-{name}-version-1.json")

    assert opened("coefficients").run({"falls": 9, "frail": 0}.get).decision == "high"
    with pytest.raises(us.InputError, match="'q1' is answered with 0 to 3, not '9'"):
        opened("sum").next({"q1": 9})
    for name, later in [
        ("numeral-labels", "later.csv"),
        ("numeral-labels", "past.sav"),
        ("dont-know-summed", "past.sav"),
    ]:
        played, right = opened(name).apply(CASES / name / later), pd.read_csv(CASES / name / "right.csv").decision
        assert played.decision[played.reached].tolist() == right[played.reached].tolist()  # never where it is open
        assert played.reached.mean() > 0.7


def test_a_saved_scale_opens_whole():
    plan = us.load_plan(Path(__file__).parent / "samples/score-with-scale.json")
    cases = pd.DataFrame(itertools.product(range(4), range(4), (0, 1)), columns=["q1", "q2", "worse"])
    assert plan.apply(cases).decision.tolist() == banded(cases.q1 + 3 - cases.q2 + cases.worse, 4)
    with pytest.raises(us.InputError, match="'q1' is answered with 0 to 3, not '4'"):
        plan.next({"q1": 4})


def test_declared_answers_widen_a_scale_and_turn_items():
    rows, cases = answers(items=3), pd.DataFrame(itertools.product(range(5), repeat=3), columns=["q1", "q2", "q3"])
    score = us.Score({"q1": 1, "q2": 2, "q3": 1}, cutoffs=[9], answers=range(5), reverse=["q2"], **BANDS)
    right = banded(cases.q1 + 2 * (4 - cases.q2) + cases.q3, 9)
    for copy in (score, us.Score(**score.to_dict()), pickle.loads(pickle.dumps(score))):
        assert copy.predict(cases).tolist() == right
    played = us.keep(score, rows).plan(stop_at=1).apply(cases)
    assert played.decision.tolist() == right and played.cost.min() < 3
    assert score.predict({"q1": [4], "q2": [0], "q3": [None]}).tolist() == ["high"]
    with pytest.raises(us.InputError, match="Beside the answers 0 to 4, the table has 5 in 'q1'"):
        score.total({"q1": [5], "q2": [0], "q3": [0]})


def test_answers_in_words_count_from_zero_whatever_their_codes(tmp_path):
    rows = answers()
    score, right = us.Score(list(rows), cutoffs=[6], answers=WORDS, **BANDS), banded(rows.sum(axis=1), 6)
    words, coded = (
        rows.map(lambda at: WORDS[at].upper()),
        labelled(tmp_path / "a.sav", rows + 1, dict(enumerate(WORDS, 1))),
    )
    for past, codes in [(words, rows), (rows, rows), (coded, rows + 1)]:
        plan = us.keep(score, past).plan(stop_at=1)
        assert all(plan.apply(later).decision.tolist() == right for later in (words, coded, codes))
        assert score.predict(past).tolist() == right
    with pytest.raises(us.InputError, match=r"'Sometimes' of 'q1'.*The answers are 'Never'"):
        us.keep(score, words.assign(q1="Sometimes"))


@pytest.mark.parametrize("bands", [["0", "1-2", "3-11", "12"], ["None", "1", "2", "3 or more"]])
def test_bands_among_numbers_count_from_zero(bands, tmp_path):
    points = answers().assign(q4=lambda rows: rows.q4 // 2 * 3)  # which may leave a column with numbers alone
    worded = points.map(bands.__getitem__)
    worded.to_csv(path := tmp_path / "a.csv", index=False)
    score, right = us.Score([*points], answers=bands, cutoffs=[6], **BANDS), banded(points.sum(axis=1), 6)
    assert score.predict(worded).tolist() == score.predict(path).tolist() == right
    assert us.keep(score, path).plan(stop_at=1).apply(worded[:20]).decision.tolist() == right[:20]
    assert score.predict(labelled(tmp_path / "a.sav", points, dict(enumerate(bands)))).tolist() == right
    with pytest.raises(us.InputError, match="no points for the answer '3'"):
        score.predict(worded.assign(q1=3))
    with pytest.raises(us.InputError, match="is one of the answers, and also the code of"):
        score.predict(labelled(tmp_path / "b.sav", 3 - points, dict(enumerate(bands[::-1]))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answers": [1]}, "2 to 1,000 different answers"),
        ({"answers": [0, 1, 2, "refused"]}, "Give each its points in a key"),
        ({"answers": [1, 2, "3+"]}, "Give each its points in a key"),
        ({"answers": {"never", "often"}}, "from the lowest up"),
        ({"answers": range(10**12)}, "2 to 1,000"),
        ({"reverse": ["q1"]}, "needs its scale"),
        ({"answers": [0, 1], "reverse": "q3"}, "Unknown item 'q3' to reverse"),
    ],
)
def test_a_wrong_scale_is_named(options, message):
    with pytest.raises(us.InputError, match=message):
        us.Score(["q1", "q2"], cutoffs=[1], **options)


@pytest.mark.parametrize("labels", [WORDS, ["0", "1", "2", "3"], ["4", "3", "2", "1"], ["Never", "1", "2", "Always"]])
@pytest.mark.parametrize("is_keyed", [False, True])
def test_a_number_is_a_code_and_a_word_is_a_label(labels, is_keyed, tmp_path):
    codes = answers() + 1
    path, right = labelled(tmp_path / "a.sav", codes, dict(enumerate(labels, 1))), banded(codes.sum(axis=1), 10)
    score = us.Score({name: {1: 1, 2: 2, 3: 3, 4: 4} if is_keyed else 1 for name in codes}, cutoffs=[10], **BANDS)
    tables = (path, us.read_table(path), codes)
    assert all(score.predict(table).tolist() == right for table in tables)
    for past in (path, codes):
        plan = us.keep(score, past).plan(stop_at=1)
        assert all(plan.apply(table).decision.tolist() == right for table in tables)
        assert plan.run(codes.iloc[0].get).decision == right[0]
    assert ("The score takes the codes" in remarks(score.total, path)) == (labels != WORDS)


def test_a_table_with_two_readings_is_refused(tmp_path):
    rows = answers()
    yes_no = labelled(tmp_path / "a.sav", 2 - (rows > 1), {1: "Yes", 2: "No"})
    with pytest.raises(us.InputError, match=r"two ways.*answers=\['No', 'Yes'\].*answers=\['1', '2'\]"):
        us.keep(us.Score(list(rows), cutoffs=[2]), yes_no)
    for scale, right in [(["No", "Yes"], rows > 1), ([1, 2], 2 - (rows > 1))]:
        assert us.Score(list(rows), cutoffs=[2], answers=scale).total(yes_no).tolist() == right.sum(axis=1).tolist()
    with pytest.raises(us.InputError, match="by labels alone, or by codes alone"):
        us.Score({"q1": {"Yes": 1, "No": 0, 1: 5}}, cutoffs=[1]).predict(yes_no)
    plan = us.keep(us.Score(list(rows), cutoffs=[6]), labelled(tmp_path / "b.sav", rows, dict(enumerate(WORDS)))).plan(
        stop_at=1
    )
    with pytest.raises(us.InputError, match="only its labels, or only its codes"):
        plan.apply(labelled(tmp_path / "c.sav", rows + 1, dict(enumerate(WORDS, 1))))


@pytest.mark.parametrize("pair", [("No", "Yes"), ("Unchecked", "Checked"), (False, True), ("n", "y")])
def test_yes_and_no_count_one_and_zero(pair):
    ones = (answers() > 1).astype(int).assign(q4=0)
    words, score = (
        ones.map(pair.__getitem__),
        us.Score(list(ones), cutoffs=[2], forces={"q3": {"yes": "high"}}, **BANDS),
    )
    later = ones.assign(q4=1)
    right = banded(later.sum(axis=1) + 9 * later.q3, 2)
    plan = us.keep(score, words).plan(stop_at=1)
    assert plan.apply(later).decision.tolist() == plan.apply(later.map(pair.__getitem__)).decision.tolist() == right
    assert us.keep(score, ones).plan(stop_at=1).apply(later.map(pair.__getitem__)).decision.tolist() == right


@pytest.mark.parametrize(
    ("code", "label"),
    [
        (4, "Don’t know"),
        (4, "(DK)"),
        (4, "Weiß nicht"),
        (4, "Ne sait pas"),
        (4, "No sabe"),
        (9, "Not sure"),
        (-1, "Inapplicable"),
        (9, "Refused"),
        (8, "DK/NA"),
        (7, "Prefer not to say"),
    ],
)
@pytest.mark.parametrize("scale", [dict(enumerate(WORDS)), {0: "Never", 3: "Always"}, {}])
def test_a_code_is_no_answer_where_its_label_says_so(code, label, scale, tmp_path):
    rows = answers()
    is_lost = np.random.default_rng(1).random(rows.shape) < 0.05
    path = labelled(tmp_path / "a.sav", coded := rows.mask(is_lost, code), scale | {code: label})
    score = us.Score(list(rows), cutoffs=[6])
    np.testing.assert_array_equal(score.total(path), rows.mask(is_lost).sum(axis=1, skipna=False))
    assert f"{label!r}, in {is_lost[:, 0].sum()} rows of 'q1', counts as no answer" in remarks(us.keep, score, path)
    plan = us.keep(score, path).plan(stop_at=1)
    for later in (path, coded, rows.astype(object).mask(is_lost, label)):
        pd.testing.assert_frame_equal(plan.apply(later), plan.apply(rows.mask(is_lost)))
    named = us.Score({"q1": {0: 0, 1: 1, 2: 2, 3: 3, label: 0.5}}, cutoffs=[1])
    assert named.total(path).tolist() == rows.q1.mask(is_lost[:, 0], 0.5).tolist()


def test_a_code_that_the_file_declares_missing_is_so_in_later_tables(tmp_path):
    rows = answers()
    path = labelled(tmp_path / "a.sav", rows, dict(enumerate([*WORDS, "Filtered"])), missing_ranges={"q1": [4]})
    decision = us.keep(us.Score(list(rows), cutoffs=[6]), path)
    assert decision.assess({"q1": 4}).sdp == decision.assess().sdp


@pytest.mark.parametrize(("shift", "codes"), [(0, [7, 9]), (0, [-1]), (1, [-9, -8]), (1, [99]), (2, [7])])
@pytest.mark.parametrize("weight", [1, 2])
def test_a_bare_code_beside_the_scale_is_refused(shift, codes, weight):
    rows = answers() + shift
    coded, score = rows.copy(), us.Score(dict.fromkeys(rows, weight), cutoffs=[8 * weight])
    coded.iloc[:4, :2] = np.resize(codes, (4, 2))
    listing = ", ".join(map(str, codes))
    for way in (score.predict, lambda table: us.keep(score, table)):
        with pytest.raises(us.InputError, match=rf"{shift} to {shift + 3}.*missing=\[{listing}\].*or a key"):
            way(coded)
    np.testing.assert_array_equal(score.total(coded, missing=codes), [*[np.nan] * 4, *score.total(rows)[4:]])
    assert (
        us.keep(score, coded, missing=codes).plan(stop_at=1).apply(rows).decision.tolist()
        == score.predict(rows).tolist()
    )


@pytest.mark.parametrize("scale", [[-2, -1, 0, 1, 2], [0, 2, 4, 6], [0, 3, 6, 9], [1, 3, 5, 7], [0, 25, 50, 100]])
def test_an_unusual_scale_is_no_code(scale):
    rows = pd.DataFrame(np.random.default_rng(0).choice(scale, (100, 3)), columns=[*"abc"])
    decision = us.keep(us.Score([*"abc"], cutoffs=[2 * scale[-1] + scale[0]]), rows)
    assert decision.assess({"a": scale[-1], "b": scale[-1]}).sdp == 1


def test_an_answer_that_the_key_names_is_an_answer():
    path, right = CASES / "scored-na/past.csv", pd.read_csv(CASES / "scored-na/right.csv").decision.tolist()
    key = {name: {"No": 0, "N/A": 1, "Yes": 2} for name in ("exit", "alarm", "lights", "signs")}
    for points in (key, CASES / "scored-na/key.csv"):
        score = pickle.loads(pickle.dumps(us.Score(points, cutoffs=[5], **BANDS)))
        assert (
            score.predict(path).tolist() == us.keep(score, path).plan(stop_at=1).apply(path).decision.tolist() == right
        )
    assert "A reader may have blanked it" in remarks(us.keep, score, pd.read_csv(path))
    coefficients = {"feature": ["a", "b"], "answer": ["NA", "NA"], "points": [1, 2]}  # as R writes a blank
    assert us.Score(coefficients, cutoffs=[1]).total({"a": [1], "b": [2]}).tolist() == [5]


def test_blanks_that_follow_an_answer_are_not_guessed():
    path, right = CASES / "skip-logic/past.csv", pd.read_csv(CASES / "skip-logic/right.csv").decision.tolist()
    items = ["plays", "g2", "g3", "g4", "g5"]
    score, forced = (us.Score(items, cutoffs=[4], forces=forces, **BANDS) for forces in (None, {"plays": {0: "low"}}))
    with pytest.raises(us.InputError, match=r"answers '0' to 'plays' has no answer to 'g2', 'g3', 'g4', 'g5'"):
        us.keep(score, path)
    for decision in (us.keep(score, path, reading={"blank_is_answer": items[1:]}), us.keep(forced, path)):
        assert decision.plan(stop_at=1).apply(path).decision.tolist() == right


@pytest.mark.parametrize("scale", [[1, 2, 3, 4], WORDS])
def test_a_skipped_item_counts_zero_on_any_scale(scale):
    rows = answers()
    is_skipped = np.outer(rows.q1 == 0, [False, False, True, True])
    table, low = rows.map(scale.__getitem__).mask(is_skipped), int(scale[0] == 1)
    score = us.Score(list(rows), cutoffs=[5 + 4 * low], answers=scale, reverse="q4", **BANDS)
    plan = us.keep(score, table, reading={"blank_is_answer": ["q3", "q4"]}).plan(stop_at=1)
    totals = (rows.assign(q4=3 - rows.q4) + low).mask(is_skipped).sum(axis=1)
    assert plan.apply(table).decision.tolist() == banded(totals, 5 + 4 * low)


def test_a_word_among_counts_does_not_close_their_range():
    score = us.Score({"falls": 2}, cutoffs=[10], forces={"falls": {"bedbound": "high"}}, **BANDS)
    with pytest.raises(us.InputError, match="'bedbound' among numbers, so give the whole scale"):
        us.keep(score, {"falls": [0, 1, 2, 3, "bedbound"]})


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_blanks_at_random_and_people_who_break_off_are_no_gate(share):
    rows, rng = answers(300, 6), np.random.default_rng(2)
    for blanks in (rng.random(rows.shape) < share, (rng.random((300, 1)) < share) & (np.arange(6) > 2)):
        assert us.keep(us.Score(list(rows), cutoffs=[9]), rows.mask(blanks)).features == tuple(rows)


def test_people_who_answered_nothing_are_no_gate():
    rows, done = answers(300, 6), np.arange(300) % 10 > 0
    table = rows.where(pd.Series(done), axis=0).assign(done=np.where(done, "yes", "no"))
    plan = us.keep(us.Score(list(rows), cutoffs=[9]), table).plan(stop_at=1)
    assert plan.apply(table).reached.tolist() == done.tolist()


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_code_stands_out_among_all_the_cells_of_a_few_rows(size):
    rows = answers(size, 9)
    score = us.Score(list(rows), cutoffs=[10], **BANDS)
    for code in (9, 99, -9):
        rows.loc[0] = [code, 0, 0, 1, 0, 0, 0, 0, 0]
        with pytest.raises(us.InputError, match=f"the table has {code} in 'q1'"):
            score.predict(rows)
        assert score.predict(rows, missing=[code])[0] in ("low", None)
    rows.loc[0] = [9, 0, 5, 1, 0, 2, 4, 0, 3]  # counts, which thin out
    assert score.total(rows).tolist() == rows.sum(axis=1).tolist()
    assert "as a code for unknown does" in remarks(score.total, rows)
    rows.loc[0] = [9, 0, 0, 1, 0, 0, 0, 0, 0]
    assert us.Score(list(rows), cutoffs=[10], answers=range(31)).total(rows)[0] == 10


def test_items_that_run_against_the_rest_are_named():
    rows = answers(items=7)
    turned = rows.assign(q2=3 - rows.q2, q5=3 - rows.q5, q6=3 - rows.q6)
    assert "Columns 'q2', 'q5', 'q6' are probably reversed" in remarks(
        us.keep, us.Score(list(rows), cutoffs=[9]), turned
    )
    mended = us.Score(list(rows), cutoffs=[9], answers=range(4), reverse=["q2", "q5", "q6"])
    assert remarks(us.keep, mended, turned) == remarks(us.keep, us.Score(list(rows), cutoffs=[9]), rows) == ""


def test_real_questionnaires(shared):
    tables = shared / "data/tables"

    def said(name, points):
        return remarks(us.keep, us.Score(points, cutoffs=[14]), pd.read_csv(tables / f"{name}.csv")[:600])

    def items(stem, count):
        return [f"{stem}{number}" for number in range(1, count + 1)]

    assert said("sd3", items("N", 9)).startswith("Columns 'N2', 'N6', 'N8' are probably reversed")
    assert said("phq9", items("q", 9)) == said("students", items("epw", 8) + items("gad", 7)) == ""
    assert said("anxiety", shared / "data/scores/anxiety.csv") == ""
    score = us.Score([f"DPQ0{number}0" for number in range(1, 10)], cutoffs=[10])
    with pytest.raises(us.InputError, match=r"Beside the answers 0 to 3, the table has 7 and 9.*missing=\[7, 9\]"):
        us.keep(score, tables / "nhanes_DPQ_J.xpt")


def test_a_command_begins_with_the_columns_and_the_scale(capsys, tmp_path):
    answers().assign(age=40)[["q1", "q3", "age", "q2", "q4"]].to_csv(path := tmp_path / "a.csv", index=False)
    flags = path, "--sum", "q1..q3", "--score-cutoffs", 5, "--budget", 1
    first = "The score adds up 3 items: 'q1', 'q2', 'q3' (answered with 0 to 3).\n"
    done = run(capsys, "select", *flags)
    assert done.err.startswith(first) and "adds up" not in done.out and "at a total below 5" in done.out
    err = run(capsys, "select", *flags, "--answers", "0..4", "--reverse", "q2").err
    assert "'q1', 'q3' (answered with 0 to 4); 'q2' (answered with 0 to 4, reversed)." in err
    answers().rename(columns={"q2": "q2_r"}).to_csv(path, index=False)
    assert "no column 'q2' for 'q1..q3', but there is 'q2_r'" in run(capsys, "select", *flags).err


def totals_as_kept(table):
    """After all the checks of past cases, without the time that a population takes."""
    _, rule, values = bound(key_of(us.Score(list(table), cutoffs=[1])), table, {}, lambda: table[[]])
    return rule.running(values)[0].tolist()


def with_code(rows, code, share=0.05):
    return rows.mask(np.random.default_rng(1).random(rows.shape) < share, code)


@pytest.mark.parametrize(
    ("low", "high", "code"), [(0, 1, -1), (0, 3, 5), (1, 4, 6), (0, 3, 4), (1, 4, 0), (2, 5, 0), (0, 1, 3)]
)
@pytest.mark.parametrize("weight", [1, 2])
def test_any_number_that_is_no_part_of_the_scale_is_refused(low, high, code, weight):
    rows = answers(400, 6) // (3 // (high - low) // 2 + 1) + low
    coded, points = with_code(rows, code), dict.fromkeys(rows, weight)
    score = us.Score(points, cutoffs=[3 * weight * (low + high)])
    is_next_to_scale = code >= 0 and code in (low - 1, high + 1)  # which only a sample of people gives away
    for way in (lambda table: us.keep(score, table), score.total)[: 2 - is_next_to_scale]:
        with pytest.raises(us.InputError, match=rf"the table has {code} in .*missing=\[{code}\].*answers="):
            way(coded)
    right = weight * with_code(rows, np.nan).sum(axis=1, skipna=False)
    np.testing.assert_array_equal(score.total(coded, missing=code), right)
    declared = us.Score(points, cutoffs=[1], answers=[*range(low, high + 1), code])
    assert declared.total(coded).tolist() == (weight * coded.sum(axis=1)).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_real_ends_of_a_scale_are_no_codes(seed):
    rows = answers(400, 6, seed)
    balanced, one_big = (
        rows.assign(**{name: 3 - rows[name] for name in ("q1", "q2", "q3")}),
        rows.assign(q6=5 * (rows.q6 > 1)),
    )
    for table in (rows, rows[:6], rows.clip(upper=2) - 1, balanced, one_big):
        assert totals_as_kept(table) == table.sum(axis=1).tolist()


@pytest.mark.parametrize(
    ("labels", "code"),
    [
        ([*WORDS, "Not sure"], 4),
        ([*WORDS, "Unsure"], 4),
        ([*WORDS, "Nie wiem"], 4),
        (["Improved", "Same", "Declined", "Much declined"], 2),
        (["Much improved", "Improved", "Same", "Declined"], 3),
        (["Does not apply", "Applies somewhat", "Applies", "Applies fully"], 0),
        (["Disagree", "Don't know", "Agree", "Agree strongly"], 1),
    ],
)
def test_a_label_that_may_be_a_point_or_no_answer_is_refused_until_it_is_declared(labels, code, tmp_path):
    rows = with_code(answers(400), code) if len(labels) > 4 else answers(400)
    path, score = (
        labelled(tmp_path / "a.sav", rows, dict(enumerate(labels))),
        us.Score(list(rows), cutoffs=[6], **BANDS),
    )
    for way in (lambda table: us.keep(score, table), score.total)[: 2 - ("Nie wiem" in labels)]:
        with pytest.raises(us.InputError, match=rf"missing=\[{code}\].*answers="):
            way(path)
    np.testing.assert_array_equal(score.total(path, missing=code), rows[rows != code].sum(axis=1, skipna=False))
    declared, right = us.Score(list(rows), cutoffs=[6], answers=range(len(labels)), **BANDS), rows.sum(axis=1)
    assert declared.total(path).tolist() == right.tolist()
    for past in (path, rows):
        played = us.keep(declared, past).plan(stop_at=1).apply(path)
        assert played.decision.tolist() == banded(right, 6) and played.reached.all()


def test_not_sure_in_the_middle_of_a_scale_has_its_points(tmp_path):
    rows = answers().clip(upper=2)
    path = labelled(tmp_path / "a.sav", rows, {0: "Disagree", 1: "Not sure", 2: "Agree"})
    assert us.Score(list(rows), cutoffs=[4]).total(path).tolist() == rows.sum(axis=1).tolist()


@pytest.mark.parametrize(
    ("gate", "said"),
    [
        ("q1 + q2 < 2", "total of '0', '1' on 'q1', 'q2'"),
        ("q1 + q2 + q3 < 3", "on 'q1', 'q2', 'q3'"),
        ("q1 <= 1", "answers '0', '1' to 'q1'"),
        ("drinks == 'no'", r"has 'no' in the column 'drinks'.*ignore=\['drinks'\]"),
        ("age < 22", r"in the column 'age'.*ignore=\['age'\]"),
    ],
)
@pytest.mark.parametrize("heedless", [0, 0.1])
def test_any_gate_is_refused_until_it_is_declared(gate, said, heedless):
    rng, items, skipped = np.random.default_rng(3), [*answers(items=6)], ["q4", "q5", "q6"]
    rows = answers(300, 6).assign(drinks=rng.choice(["yes", "no", "?"], 300), age=rng.integers(16, 80, 300))
    rows[skipped] = rows[skipped].mask(rows.eval(gate) & (rng.random(300) >= heedless), axis=0)
    score = us.Score(items, cutoffs=[5], **BANDS)
    with pytest.raises(us.InputError, match=said) as refusal:
        us.keep(score, rows)
    assert f"no answer to {str(skipped)[1:-1]} (" in str(refusal.value)
    plan = us.keep(score, rows, reading={"blank_is_answer": skipped}).plan(stop_at=1)
    assert plan.apply(rows).decision.tolist() == banded(rows[items].sum(axis=1), 5)
    if "ignore" in said:
        assert us.keep(score, rows, ignore=["drinks", "age"]).features == tuple(items)


def test_real_questionnaires_have_no_gate_and_no_false_code(shared):
    tables = shared / "data/tables"
    for name, pattern in [
        ("sd3", "M"),
        ("sd3", "N"),
        ("sd3", "."),
        ("phq9", "q"),
        ("students", "phq"),
    ]:
        rows = pd.read_csv(tables / f"{name}.csv")
        items = rows.filter(regex=f"^{pattern}")
        assert totals_as_kept(items) == items.sum(axis=1).tolist()
    items, path = [f"DPQ0{number}0" for number in range(1, 10)], tables / "nhanes_DPQ_J.xpt"
    assert us.keep(us.Score(items, cutoffs=[10]), path, missing=[7, 9]).features == tuple(items)
    with pytest.raises(us.InputError, match=r"total of '0' on 'DPQ010'.* no answer to 'DPQ100'"):  # as its manual says
        us.keep(us.Score([*items, "DPQ100"], cutoffs=[10]), path, missing=[7, 9])


def test_an_item_that_was_turned_by_mistake_is_named_as_such():
    rows = answers(items=6)
    said = remarks(us.keep, us.Score(list(rows), cutoffs=[9], answers=range(4), reverse=["q2"]), rows)
    assert "'q2' is turned by reverse" in said and "may be the mistake" in said and "give" not in said


def test_the_free_text_of_an_item_that_only_forces_is_in_no_file(tmp_path):
    notes = [f"Patient {number} lives alone" for number in range(1100)] + ["fine"] * 50 + ["suicidal"] * 3
    rows = answers(len(notes)).assign(note=notes)
    score = us.Score(["q1", "q2"], cutoffs=[4], forces={"note": {"Suicidal": "high"}}, **BANDS)
    plan = us.keep(score, rows).plan(stop_at=1)
    plan.save(tmp_path / "plan.json")
    plan.protocol().save(tmp_path / "protocol.json")
    assert not any("Patient" in path.read_text() for path in tmp_path.iterdir())
    right = banded(rows.q1 + rows.q2 + 9 * (rows.note == "suicidal"), 4)
    for policy in (plan, us.load_plan(tmp_path / "plan.json"), us.load_protocol(tmp_path / "protocol.json")):
        assert policy.apply(rows).decision.tolist() == score.predict(rows).tolist() == right
        assert policy.run({"q1": 0, "q2": 0, "note": "a new text"}.get).decision == "low"
