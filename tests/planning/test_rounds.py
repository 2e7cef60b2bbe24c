"""Plans in rounds: their limits, their quality, and their files."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frozen import answers, decision_and_rows, with_blanks
from uncalibrated import uncalibrated

import unswayed as us

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")
HERE = Path(__file__).parent
VENDORS = {"bureau": ["b1", "b2"], "bank": ["k1", "k2"], "device": ["d1", "d2"]}
COSTS = pd.DataFrame(
    [("age", 0, None, None), *((test, 0, name, 1) for name, tests in VENDORS.items() for test in tests)],
    columns=["feature", "cost", "group", "group_cost"],
)


def applicants(count, seed):
    return pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (count, 7)).round(2), columns=COSTS.feature.tolist())


def lending(rows):
    """The bureau decides for most. The bank has a say in its doubts on the high side, and the device on the low."""
    low, high = rows.b1.between(-0.5, 0, inclusive="left"), rows.b1.between(0, 0.5, inclusive="left")
    declines = np.select([low, high], [rows.d1 > 0.5, rows.k1 > -0.5], rows.b1 > 0)
    return np.where(declines, "decline", "approve")


@cache
def lender():
    return us.keep(lending, applicants(2000, 0), costs=COSTS, features=COSTS.feature)


LATER = applicants(1000, 1)


@pytest.mark.parametrize(("rounds", "most_cost"), [(1, 3), (2, 2.15), (3, 1.7)])
def test_cases_go_to_the_vendor_that_settles_them(rounds, most_cost):
    """The least possible costs are 3, 2 and 1.5. Without branching, three rounds would take 1.75 at best."""
    result = lender().plan(stop_at=0.98, rounds=rounds).apply(LATER)
    assert result.rounds.max() == rounds and result.cost.mean() <= most_cost and result.reached.all()
    assert (result.decision != lending(LATER)).mean() <= 0.01 and (result.sdp >= 0.98).all()


def test_a_run_matches_the_batch_and_calls_the_rule_only_on_complete_cases():
    calls = []

    def watched(rows):
        calls.append(len(rows))
        return lending(rows)

    plan = us.keep(watched, applicants(500, 0), costs=COSTS, features=COSTS.feature).plan(stop_at=0.95, rounds=2)
    result, before = plan.apply(LATER[:40]), len(calls)
    runs = [plan.run(row.get) for row in LATER[:40].to_dict("records")]
    assert [(run.decision, run.tests, run.rounds) for run in runs] == [
        *zip(result.decision, result.tests, result.rounds, strict=True)
    ]
    assert calls[before:] == [1] * sum(len(run.tests) == 7 for run in runs) != [1] * 40


def test_certainty_for_one_outcome_buys_everything_before_it():
    result = lender().plan(stop_at={"approve": 0.98, "decline": 1}, rounds=2).apply(LATER)
    assert (result.cost[result.decision == "decline"] == 3).all() and result.cost[
        result.decision == "approve"
    ].mean() < 2.5


def test_limits_are_kept():
    required = lender().plan(stop_at=0.95, rounds=2, require=["d1"]).apply(LATER)
    assert all("d1" in tests for tests in required.tests) and required.rounds.max() == 2
    excluded = lender().plan(stop_at=0.95, rounds=2, exclude=["k1", "k2"]).apply(LATER)
    assert not any("k1" in tests for tests in excluded.tests) and excluded.rounds.max() == 2
    assert (excluded.reached == (excluded.sdp >= 0.95)).all() and 0.6 < excluded.reached.mean() < 0.9
    limited = lender().plan(budget=2, rounds=2).apply(LATER)
    assert limited.cost.max() == 2 and (limited.decision != lending(LATER)).mean() < 0.05 and not limited.reached.any()


def test_no_stage_stops_a_case_that_it_cannot_judge():
    plan, clear = uncalibrated(lender()).plan(stop_at=0.95, rounds=3), {"age": 0, "b1": 0.9, "b2": 0}
    assert plan.step(clear).tests == () and plan.step(clear).decision == "decline"
    assert plan.step(clear | {"b1": 1.5}).tests == ("k1", "k2", "d1", "d2"), "no past case had such a value"
    assert plan.step({"age": 0, "b2": 0}, unavailable=["b1"]).tests == ("k1", "k2", "d1", "d2")
    assert plan.step(clear | {"k1": 0}).tests, "the stage has not read k1"
    result = plan.apply(with_blanks(LATER[:60]))
    assert result.rounds.max() <= 3 and result.decision.notna().all() and (result.sdp[result.reached] >= 0.95).all()


def test_a_rare_outcome_keeps_its_floor():
    def rare(rows):
        return rows.b1 + rows.k1 + 0.3 * rows.d1 > 1.5

    result = (
        us.keep(rare, applicants(2000, 0), costs=COSTS).plan(stop_at=0.95, rounds=2).apply(later := applicants(4000, 2))
    )
    assert rare(later).mean() < 0.05 and result.decision[rare(later)].mean() >= 0.75 and result.cost.mean() < 2.5


def test_few_rows_bear_out_no_level_that_they_could_not_show():
    plan = us.keep(lending, applicants(100, 0), costs=COSTS, features=COSTS.feature).plan(stop_at=0.999, rounds=2)
    assert (plan.apply(LATER).cost == 3).all()


@pytest.mark.parametrize("kind", ["score", "bins"])
def test_a_score_and_a_network_freeze_without_loss(kind):
    decision, rows = decision_and_rows(kind)
    plan = uncalibrated(decision).plan(stop_at=0.95, rounds=2)
    result, frozen = plan.apply(rows), plan.protocol().apply(rows)
    assert result.rounds.max() == 2 and result.cost.mean() < decision.cost()
    assert frozen[["decision", "tests", "rounds"]].equals(result[["decision", "tests", "rounds"]])


def test_a_gate_takes_a_round_of_its_own():
    rows = answers(400, items=4)
    rows.loc[rows.q1 == 0, "q2"] = np.nan
    decision = us.keep(score := us.Score([*rows], cutoffs=[5], gates={"q1": {0: ["q2"]}}), rows)
    with pytest.raises(us.InputError, match="needs 2 rounds"):
        decision.plan(stop_at=1, rounds=1)
    result = decision.plan(stop_at=1, rounds=2).apply(rows)
    assert result.rounds.max() == 2 and (result.decision == score.predict(rows)).all()


def test_it_is_checked_saved_pickled_and_frozen(tmp_path):
    plan = lender().plan(agreement=0.98, rounds=2, held_out=LATER)
    result = plan.apply(LATER)
    assert plan.rounds == 2 and plan.held_out.passed and plan.observed.share < 0.03
    plan.save(tmp_path / "plan.json")
    for twin in us.load_plan(tmp_path / "plan.json", rule=lending), pickle.loads(pickle.dumps(plan)):
        assert twin.apply(LATER).equals(result) and twin.observed == plan.observed
    twin.protocol().save(tmp_path / "protocol.json")
    frozen = us.load_protocol(tmp_path / "protocol.json", rule=plan).apply(LATER)
    assert frozen.equals(result[frozen.columns])
    with pytest.raises(us.InputError, match="without rounds"):
        plan.protocol(shape="ladder")


def test_the_files_of_this_version_open(tmp_path):
    plan, protocol = us.load_plan(HERE / "plan-in-rounds.json"), us.load_protocol(HERE / "protocol-in-rounds.json")
    for policy in plan, protocol:
        assert policy.step().tests == ("q1",) and policy.step({"q1": 0}).decision == "clear"
        assert policy.step({"q1": 2}).tests == ("q2", "q3")
    record = json.loads((HERE / "plan-in-rounds.json").read_text())
    record["stages"][1]["ways"] = [1]
    (tmp_path / "cycle.json").write_text(json.dumps(record))
    with pytest.raises(us.InputError, match=r"Stage 1.*cycle"):
        us.load_plan(tmp_path / "cycle.json")


@pytest.mark.parametrize("rounds", [0, -1, 1.5, True, "2"])
def test_rounds_are_a_whole_number_from_one(rounds):
    with pytest.raises(us.InputError, match="rounds must be a whole number of at least 1"):
        lender().plan(stop_at=0.95, rounds=rounds)


def test_ceilings_rise_only_as_far_as_the_floors_have_room():
    def bands(rows):
        return np.digitize(rows.b1 + 0.5 * rows.k1 + 0.1 * rows.d1, [0, 1.1])

    plan = us.keep(bands, applicants(2000, 0), costs=COSTS, features=COSTS.feature).plan(stop_at=0.97, rounds=2)
    result, full = plan.apply(later := applicants(4000, 2)), bands(later)
    assert all((result.decision[full == band] != band).mean() <= 0.15 for band in range(3))
    assert (result.sdp >= 0.97).all() and (full == 2).mean() < 0.05
    assert plan._planner.stages[-1].ceilings[2] > 0.15 * (full == 2).mean()


@pytest.mark.parametrize("change", [{"rounds": 1}, {"stop_at": 0.999}, {"exclude": ["q1"]}, {}])
def test_stages_that_were_changed_or_have_another_goal_are_refused(change, tmp_path):
    record = json.loads((HERE / "plan-in-rounds.json").read_text()) | change
    record["stages"][1]["offsets"]["intercepts"][0] += not change
    (tmp_path / "changed.json").write_text(json.dumps(record))
    with pytest.raises(us.InputError, match="Make the plan again"):
        us.load_plan(tmp_path / "changed.json")
