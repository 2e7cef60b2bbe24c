"""`validate` on the log of a service."""

import json
from functools import cache
from pathlib import Path

import lending
import numpy as np
import pandas as pd
import pytest
from commands import run
from lending import NO_RESULT
from uncalibrated import uncalibrated

import unswayed as us
from unswayed.core.decider import UNDECIDED
from unswayed.core.promises import Promise
from unswayed.evaluation.audits import verdict_on
from unswayed.evaluation.metrics import Metrics, Trial
from unswayed.policies.running import is_drawn
from unswayed.policies.serving import terms_of

ITEMS = ["q1", "q2", "q3", "q4", "q5", "cost"]  # the last has the name of one of a log's own columns
SCORE = us.Score(ITEMS, cutoffs=[9], labels=["clear", "refer"], answers=range(4))


def people(count, seed, apart=0.0):
    """Answers that go together. In the share `apart`, the later half of them is drawn anew, and higher."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(count, 1)).repeat(len(ITEMS), axis=1)
    traits[rng.random(count) < apart, 3:] = 2.5
    spreads = np.linspace(0.3, 0.9, len(ITEMS))
    return pd.DataFrame((0.8 + traits + spreads * rng.normal(size=traits.shape)).round().clip(0, 3), columns=ITEMS)


@cache
def screening():
    return us.keep(SCORE, people(1500, 0)).plan(stop_at=0.97)


@cache
def protocol():
    return screening().protocol()


def flat_log(rows, share, name=""):
    """A log as a clinic's page writes it: the answers that were asked for, and the result on all of them."""
    batch = protocol().apply(rows)
    audited = np.array([is_drawn(share, f"{name} {at}") for at in range(len(rows))])
    asked = np.array([[item in tests for item in ITEMS] for tests in batch["tests"]]) | audited[:, None]
    decisions = np.where(audited, SCORE.predict(rows), batch["decision"])
    return rows.where(asked).assign(decision=decisions, audited=audited, fingerprint=protocol().fingerprint)


@cache
def served():
    rows = people(80, 1, apart=0.2)
    runs = [protocol().run(row.get, audit=0.5, case_id=at) for at, row in enumerate(rows.to_dict("records"))]
    return rows, [one.to_dict() | {"site": "ab"[at % 2]} for at, one in enumerate(runs)]


def in_a_file(path, write):
    write(path)
    return path


@pytest.mark.parametrize(
    "form",
    [
        lambda lines, _: lines,
        lambda lines, _: pd.DataFrame(lines),
        lambda lines, _: pd.json_normalize(lines),
        lambda lines, folder: in_a_file(folder / "log.csv", pd.DataFrame(lines).to_csv),
        lambda lines, folder: in_a_file(folder / "log.xlsx", pd.json_normalize(lines).to_excel),
        lambda lines, folder: in_a_file(
            folder / "log.jsonl", lambda path: path.write_text("\r\n".join(map(json.dumps, lines)) + "\n\n", "utf-16")
        ),
    ],
)
def test_agreement_comes_from_the_audited_rows_alone(form, tmp_path):
    rows, lines = served()
    batch = protocol().apply(rows).assign(full=SCORE.predict(rows), site=[line["site"] for line in lines])
    audited = batch[[line["audited"] for line in lines]]
    found = us.validate(protocol(), form(lines, tmp_path), by="site")
    assert (found.rows, found.audited, found.mean_cost) == (80, len(audited), pytest.approx(batch["cost"].mean()))
    assert found.decisions == batch["decision"].value_counts().to_dict()
    assert 1 > found.agreement == pytest.approx((audited["decision"] == audited["full"]).mean())
    for part, own in [(found, audited), *((found.groups[site], own) for site, own in audited.groupby("site"))]:
        counts = own.value_counts(["full", "decision"])
        assert part.changes == {a: {b: counts.get((a, b), 0) for b in SCORE.labels} for a in SCORE.labels}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_shift_is_caught_by_a_small_audit_and_no_shift_is_not(seed):
    same, shifted = (us.validate(protocol(), flat_log(people(8000, seed, apart), 0.05, seed)) for apart in (0, 0.25))
    assert same.verdict != "broken" and same.notes == ()
    assert shifted.verdict == "broken" and "The promise is broken" in repr(shifted)
    assert {note.split("'")[1] for note in shifted.notes} <= {*ITEMS[3:]}


def test_a_verdict_needs_enough_rows():
    few, many = (us.validate(protocol(), flat_log(people(rows, 4), 1)) for rows in (20, 2000))
    assert (few.verdict, many.verdict) == ("open", "holds")
    assert "0 of 20 audited decisions changed, where up to 3.0% may. At this rate, 99 would show" in few.reason


def test_a_log_without_audited_rows_says_so_and_shows_no_false_drift():
    log = flat_log(people(2000, 5), 0)
    for policy in (protocol(), screening()):
        found = us.validate(policy, log)
        assert (found.verdict, found.agreement, found.changes, found.notes) == ("open", None, None, ())
        assert "none of the 2,000 rows of the log was audited" in found.reason
    assert not any("training" in note for note in us.validate(protocol(), log[ITEMS]).notes)
    first = protocol().next()
    assert f"{first!r} is distributed otherwise" in us.validate(protocol(), log.assign(**{first: 3})).notes[0]


def test_rows_that_cannot_speak_for_the_policy_are_named():
    log = flat_log(people(400, 6), 0)
    assert us.validate(protocol(), log.assign(audited="yes")).verdict == "open", "they hold only what was asked"
    found = us.validate(protocol(), log.assign(fingerprint=log["fingerprint"].mask(log.index < 7, "0123abcdef")))
    assert found.rows == 393 and "of the protocol '0123abcdef'" in found.notes[0]
    found = us.validate(protocol(), [*served()[1], *served()[1][:5]])
    assert found.rows == 80 and "5 rows are left out" in found.notes[0]
    for column, value, message in [
        ("fingerprint", "0123abcdef", "the log of the protocol '0123abcdef'"),
        ("audited", "maybe", "holds true or false, not 'maybe'"),
        ("decision", "ill", "Column 'decision' of the log: Unknown outcome 'ill'"),
    ]:
        with pytest.raises(us.InputError, match=message):
            us.validate(protocol(), log.assign(**{column: value}))


def test_no_hits_count_in_an_audit_and_a_broken_off_one_is_unchecked():
    plan, rows = lending.plan(), lending.applicants(12, 1)
    runs = [plan.run(row.get, audit=1) for row in rows.to_dict("records")]
    assert any(NO_RESULT in one.evidence.values() for one in runs)
    with pytest.warns(us.InputWarning, match="broke off"):
        runs.append(plan.run({"amount": 0.0, "debts": -2.0, "arrears": -2.0}.__getitem__, audit=1))
    found = us.validate(plan, runs)
    assert (found.audited, found.unchecked, found.full_decisions["decline"]) == (
        13,
        1,
        sum(lending.lender(rows) == "decline"),
    )
    assert (found.agreement.value, found.agreement.upper) == (12 / 13, 1)
    assert "The audit of 1 case broke off with tests pending" in found.reason


def test_a_mapping_of_levels_promises_each_given_outcome():
    plan, rows = us.keep(SCORE, people(1500, 0)).plan(stop_at={"clear": 0.9, "refer": 1}), people(200, 7)
    log = rows.assign(decision=plan.apply(rows)["decision"], audited=True)
    assert us.validate(plan, log).verdict == "holds"
    log.loc[rows.sum(axis=1).idxmin(), "decision"] = "refer"
    assert "audited decisions for 'refer' changed" in us.validate(plan, log).reason.partition("is broken")[2]


def test_the_command_reads_lines_of_json_and_gives_a_protocol_its_rule(capsys, tmp_path):
    protocol().save(tmp_path / "protocol.json"), screening().save(tmp_path / "plan.json")
    (log := tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in served()[1]) + '{"decis')
    files, page = (tmp_path / "protocol.json", log), tmp_path / "week.html"
    done = run(capsys, "validate", *files, "--rule", tmp_path / "plan.json", "--by", "site", "-o", page)
    reason = us.validate(protocol(), served()[1]).reason
    assert done.status == 0 and "cut short" in done.err
    assert reason in " ".join(done.out.split()) and "site=a: refer" in done.out
    assert "The audited cases" in page.read_text() and reason[:30] in page.read_text()
    log.write_text("decision,audited\n{}\n")
    assert "Record 1 of" in run(capsys, "validate", *files).err


def test_texts_and_dates_come_back_from_a_file_as_they_were(tmp_path):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 100), "D")
    rows = pd.DataFrame({"zip": rng.choice(["007", "010", "NA", None], 100), "since": days})

    def rule(table):
        return table["zip"].isna() | ((table["zip"] == "007") & (table["since"] > "2020-02-15"))

    plan = us.keep(rule, rows).plan(stop_at=0.9)
    runs = [plan.run(row.get, audit=0.5, case_id=at) for at, row in enumerate(rows[:16].to_dict("records"))]
    pd.json_normalize(json.loads(json.dumps([one.to_dict() for one in runs]))).to_csv(tmp_path / "log.csv")
    found = us.validate(plan, tmp_path / "log.csv")
    assert found == us.validate(plan, runs) and found.agreement == 1
    assert found.full_decisions[True] == rule(rows[:16])[[one.audited for one in runs]].sum() > 0


def test_a_battery_is_audited_scale_by_scale():
    scales = {"mood": us.Score(ITEMS[:3], cutoffs=[5]), "sleep": us.Score(ITEMS[3:], cutoffs=[3, 6])}
    plan, rows = us.keep(us.Battery(scales), people(200, 0)).plan(stop_at=1), people(10, 1)
    lines = [plan.run(row.get, audit=1).to_dict() for row in rows.to_dict("records")]
    found = us.validate(plan, lines)
    assert found == us.validate(plan, pd.json_normalize(lines)) and found.verdict == "holds"
    assert found.changes["mood: >=5"] == {"mood: <5": 0, "mood: >=5": (rows[ITEMS[:3]].sum(axis=1) >= 5).sum()}


def test_a_saved_protocol_knows_its_promise_and_its_blanks():
    saved = us.load_protocol(Path(__file__).with_name("protocol-version-2.json"))
    assert saved.run(lambda test: None).cost == 1
    log = {"bureau": [0.0] * 5, "bank": [0.0] * 5, "decision": [False] * 5, "audited": [True] * 5}
    assert terms_of(saved)[0] == Promise(0.9, (pytest.approx(0.5),) * 2)
    assert "no audited row has both a decision at its stop and one by the rule" in us.validate(saved, log).reason
    assert "load_protocol(path, rule=plan)" in us.validate(saved, log).reason


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_rows_that_were_handed_over_count_as_unchanged_if_they_were_drawn(tmp_path):
    lending.plan().protocol(max_nodes=40).save(path := tmp_path / "protocol.json")
    bare, whole = us.load_protocol(path), us.load_protocol(path, rule=lending.plan())
    rows = lending.applicants(60, 1).to_dict("records")
    logs = [[one.run(row.get, audit=0.5, case_id=at) for at, row in enumerate(rows)] for one in (bare, whole)]
    assert {run.audited for run in logs[0] if run.decision is None} == {False, True}
    found = us.validate(whole, logs[0])
    assert found == us.validate(whole, logs[1]) and found.rows == 60
    assert sum(found.full_decisions.values()) == found.audited == sum(run.audited for run in logs[0])


def test_an_outage_leaves_the_promise_open():
    rows = people(400, 4).assign(q4=np.nan, q5=np.nan)
    log = flat_log(rows, 0).assign(audited=True).fillna(rows).assign(q4=NO_RESULT, q5=NO_RESULT)
    found, known = us.validate(protocol(), log), rows.sum(axis=1)
    assert (found.verdict, found.unchecked) == ("open", known.between(3, 8).sum())
    assert "no result of 'q4', 'q5' more often than the past cases" in found.reason


def test_blanks_like_those_of_the_past_cases_leave_no_row_unchecked():
    def sparse(count, seed):
        return people(count, seed).mask(np.random.default_rng(seed).random((count, len(ITEMS))) < 0.22)

    plan, rows = uncalibrated(us.keep(SCORE, sparse(600, 0))).plan(stop_at=0.9), sparse(300, 1)
    stops, full = (
        one.apply(rows).decision for one in (plan, uncalibrated(us.keep(SCORE, sparse(600, 0))).plan(stop_at=1))
    )
    log = rows.astype(object).fillna(NO_RESULT).assign(decision=full, decision_at_stop=stops, audited=True)
    for found in (us.validate(plan, log), us.validate(plan, rows)):
        assert found.unchecked == 0 and found.agreement.value == (stops == full).mean() < 1
    assert us.validate(plan, log).verdict == "holds"


def test_a_log_that_lacks_few_results_is_no_sample_with_usual_blanks():
    plan, rows = us.keep(SCORE, people(200, 0)).plan(stop_at=0.99), people(400, 1)
    asked = np.array([[item in tests for item in ITEMS] for tests in plan.apply(rows).tests])
    log = pd.concat([rows[asked.all(axis=1)]] * 20 + [rows.where(asked)[:5]])
    assert log.isna().mean(axis=None) < 0.05 and us.validate(plan, log).unchecked > 0


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_the_verdict_names_an_excluded_test_whose_results_would_close_it():
    plan, rows = uncalibrated(us.keep(SCORE, people(600, 0))).plan(stop_at=0.9, exclude="q5"), people(60, 1)
    log = [plan.run(row.get, audit=1).to_dict() for row in rows.to_dict("records")]
    found = us.validate(plan, log)
    assert found.verdict == "open" and "excluded, and the full decision needs 'q5'. Add such results" in found.reason
    for line, result in zip(log, rows.q5, strict=True):
        line["evidence"]["q5"] = result
    assert us.validate(plan, log).unchecked == 0


@pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
def test_an_audit_passes_a_budget_after_a_no_hit():
    plan = uncalibrated(us.keep(SCORE, people(200, 0))).plan(budget=2)
    run = plan.run(lambda item: NO_RESULT if item == plan.first_test else 1, audit=1)
    assert run.evidence.keys() == {*ITEMS} and (run.cost, run.audit_cost) == (2, 4)


def test_the_log_of_another_plan_is_named(tmp_path):
    rows, other = people(6, 1).to_dict("records"), us.keep(SCORE, people(200, 0)).plan(stop_at=1)
    own, others = ([plan.run(row.get) for row in rows] for plan in (screening(), other))
    found = us.validate(screening(), own + others[:2])
    assert found.rows == 6 and f"they are of the plan {others[0].fingerprint!r}" in found.notes[0]
    with pytest.raises(us.InputError, match="This is the log of the plan"):
        us.validate(other, own)
    assert us.validate(protocol(), own).rows == us.validate(screening(), served()[1][:6]).rows == 6
    lending.plan().save(tmp_path / "plan.json")
    plans = lending.plan(), us.load_plan(tmp_path / "plan.json", rule=lending.lender)
    assert len({plan.run(lambda test: 0.0).fingerprint for plan in plans}) == 1


def test_no_verdict_rests_on_rows_whose_outcome_is_not_known():
    def verdict(promise, *kinds):
        """Each kind has its number of rows, its decision at the stop, its full one, and whether it is unchecked."""
        counts, *columns = np.array(kinds).T
        decided, reference, is_unchecked = (column.repeat(counts) for column in columns)
        trial = Trial.of_decisions(rows := np.arange(counts.sum()), decided, reference, np.ones((len(rows), 1), bool))
        return verdict_on(Metrics(trial._replace(is_unchecked=is_unchecked > 0), "ab"), promise, len(rows))[0]

    floors, common = Promise(0.9, (0.8, 0.8)), (1000, 0, 0, 0)
    assert verdict(floors, common, (9, 0, 1, 0), (1, 1, 1, 0)) == "broken"
    assert verdict(floors, common, (9, 0, 1, 0), (1, 1, 1, 0), (441, UNDECIDED, UNDECIDED, 0)) == "open"
    assert verdict(floors, common, (50, 1, 1, 0)) == "holds"
    assert verdict(floors, common, (50, 1, 1, 0), (30, 0, 0, 1)) == "open", "the unchecked may all be of the second"
    assert verdict(Promise(given=(0.9, 1)), common, (1, 1, 1, 1)) == "open"
