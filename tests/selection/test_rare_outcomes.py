"""No set gives up an outcome under a level, or does so silently under a budget; and none lacks a forcing test."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import unswayed as us
from unswayed.cli import main
from unswayed.engines import goals
from unswayed.sklearn import RobustSelector

MISSED = "misses .* that all tests decide 'present'"


def screening(count=6, **options):
    """All tests decide 'present' in about 2% of cases, so no test at all agrees in 98%."""
    rates = np.linspace(0.7, 0.9, count)
    tests = {"test": [f"t{index}" for index in range(count)], "sensitivity": rates, "specificity": rates[::-1]}
    return us.Decision(us.from_accuracies(tests, prevalence=0.02), "condition", positive="present", **options)


def answers(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        np.digitize(rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 6)), [0.5, 1.5, 2.5])
    ).add_prefix("q")


def questionnaire(**options):
    return us.keep(
        us.Score([f"q{index}" for index in range(6)], cutoffs=[11], labels=["low", "high"], **options), answers(1500)
    )


@pytest.mark.parametrize("options", [{}, {"method": "sampling"}, {"criterion": "information"}, {"time_limit": 0}])
@pytest.mark.parametrize(("level", "floor"), [(0.8, 0.5), (0.95, 0.75)])
def test_one_level_puts_a_floor_under_a_rare_outcome(level, floor, options):
    decision = screening(precision=0.01)
    with warnings.catch_warnings(action="error"):
        best = decision.select(agreement=level, **options)
    assert best.reached and best.among["present"] >= floor and best.features
    assert "'present': Bounded(" in repr(best)
    assert best.optimal <= (best.cost == decision.select(agreement=level).cost or "criterion" in options)


def test_among_many_tests_the_gap_is_that_to_the_cheapest_set_without_a_floor():
    best = screening(24).select(agreement=0.97)
    assert best.among["present"] >= 0.85 and len(best.features) < 12
    assert not best.optimal and best.gap == best.cost


def test_the_search_among_too_many_sets_to_list_is_near_the_cheapest(monkeypatch):
    def costs():
        for rng in map(np.random.default_rng, range(7, 12)):
            rates = {kind: rng.uniform(0.6, 0.92, 12) for kind in ("sensitivity", "specificity")}
            network = us.from_accuracies({"test": [*"abcdefghijkl"], **rates}, prevalence=0.03)
            prices = dict(zip("abcdefghijkl", rng.integers(1, 9, 12), strict=True))
            yield us.Decision(network, "condition", positive="present", costs=prices).select(agreement=0.95).cost

    least = sum(costs())
    monkeypatch.setattr(goals, "_MOST_LISTED", 0)
    monkeypatch.setattr(goals, "_MOST_TRIED", 150)
    assert least <= sum(costs()) < 1.1 * least


@pytest.mark.parametrize(("cutoff", "rows", "level", "floor"), [(15, 300, 0.99, 0.95), (20, 300, 0.95, 0.75)])
def test_few_rows_of_an_outcome_still_keep_its_floor_on_real_answers(shared, cutoff, rows, level, floor):
    table = pd.read_csv(shared / "data/tables/phq9.csv").sample(frac=1, random_state=0)
    decision = us.keep(us.Score([*table], cutoffs=[cutoff], labels=["low", "high"]), table[:rows])
    features, high = decision.select(agreement=level).features, table[rows:][lambda later: later.sum(axis=1) >= cutoff]
    check = decision.select(budget=len(features), require=features, held_out=high).held_out
    assert len(features) < 9 and check.observed > floor - 0.03


def test_a_budget_the_papers_method_and_a_frontier_name_what_they_give_up():
    decision = screening()
    for goal in ({"budget": 1}, {"agreement": 0.95, "method": "paper"}, {"agreement": {"absent": 0.99}}):
        with pytest.warns(us.InputWarning, match=MISSED):
            assert decision.select(**goal).features == ()
    with pytest.warns(us.InputWarning, match="Up to a cost of .* decide 'present'") as caught:
        frontier = decision.frontier(require=["t0"])
    last = max(step.cost for step in frontier if step.among["present"] < 0.5)
    assert len(caught) == 1 and f"cost of {last:g}," in str(caught[0].message)


def test_a_floor_that_the_allowed_tests_cannot_keep_is_not_reached():
    with pytest.warns(us.InputWarning, match=MISSED):
        assert not screening().select(agreement=0.95, exclude=["t0", "t1", "t2", "t3", "t4"]).reached


def kept_high(decision, features, rows):
    """The share of the rows with a high total that the set decides so."""
    high = rows[rows.sum(axis=1) >= 11]
    check = decision.select(budget=len(features), require=features, held_out=high).held_out
    return check.among["high"].observed


def test_a_kept_score_keeps_its_rare_band_on_new_rows():
    decision = questionnaire()
    assert decision.expected_sdp([]) > 0.9
    assert kept_high(decision, decision.select(agreement=0.9).features, answers(20_000, seed=1)) > 0.5


@pytest.mark.parametrize("rare_rows", [0, 2])
def test_few_held_out_rows_of_an_outcome_do_not_fail_the_check(rare_rows):
    rows = answers(400, seed=2)
    rows = pd.concat([rows[rows.sum(axis=1) < 11], rows[:rare_rows] * 0 + 3])
    best = questionnaire().select(agreement=0.95, held_out=rows)
    assert best.reached and best.held_out.passed and 0 < len(best.features) < 6 and best.among["high"] >= 0.75


def test_held_out_rows_that_lose_an_outcome_make_the_set_grow():
    decision, rows = questionnaire(), answers(1000, seed=2)
    rows = rows[rows.sum(axis=1) < 11]
    usual = decision.select(agreement=0.9, held_out=rows).features
    unusual = (rows[:5] * 0 + 3).assign(**dict.fromkeys(usual[:2], 0))
    best = decision.select(agreement=0.9, held_out=pd.concat([rows, unusual]))
    assert kept_high(decision, usual, unusual) == 0 and best.reached and best.held_out.among["high"].observed == 1


def test_the_selector_the_report_and_evaluate_keep_the_floor_or_warn(tmp_path):
    X = answers(900)
    y = pd.Series(np.where(X.sum(axis=1) >= 11, "present", "absent"), name="y")
    selector = RobustSelector(estimator=LogisticRegression()).fit(X, y)
    assert selector.selection_.among["present"] >= 0.75
    with pytest.warns(us.InputWarning, match=MISSED):
        RobustSelector(0, estimator=LogisticRegression()).fit(X, y)
    assert us.write_report(screening(), tmp_path / "a.html", agreement=0.95).among["present"] >= 0.75
    assert us.write_report(questionnaire(), tmp_path / "a.html", agreement=0.9).among["high"] >= 0.5
    with pytest.warns(us.InputWarning, match=MISSED):
        us.write_report(screening(3), tmp_path / "a.html", budget=0)
    with pytest.warns(us.InputWarning) as caught:
        us.evaluate(X.assign(y=y), "y", positive="present", budget=0, folds=2)
    assert "The fixed set misses 100% of the held-out rows that all tests decide 'present'." in [
        str(warning.message) for warning in caught
    ]


@pytest.mark.parametrize("command", ["select --budget 1", "select --budget 1 --json", "frontier --require t0"])
def test_the_commands_name_the_outcomes(command, tmp_path, capsys):
    us.save(screening().network, tmp_path / "model.json")
    assert main([*command.split(), str(tmp_path / "model.json"), "--target", "condition=present"]) == 0
    printed = capsys.readouterr()
    assert printed.err.count("all tests decide 'present'") == 1 and "absent" in printed.out


def test_a_test_with_a_forcing_answer_is_in_every_set():
    decision, rows = questionnaire(forces={"q5": {3: "high"}}), answers(400, seed=3)
    sets = [
        decision.select(budget=1),
        decision.select(agreement=0.8),
        decision.select(agreement={"low": 0.9}),
        decision.select(agreement=0.8, held_out=rows),
        decision.select(budget=2, tune_on=rows),
        *decision.frontier(budget=2),
    ]
    assert all("q5" in best.features for best in sets)
    with pytest.raises(us.InputError, match="forcing answer"):
        decision.select(budget=3, exclude="q5")
