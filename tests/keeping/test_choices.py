"""Each heuristic choice for a kept rule, on a seeded case where its reverse does plainly worse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import unswayed as us
from unswayed.kept.engines.comparison import ClassSample
from unswayed.kept.populations.mixture import _picked
from unswayed.kept.rules.fitted import fit_model

pytestmark = pytest.mark.filterwarnings("ignore::unswayed.InputWarning")


def coins(rows, **shares):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: (rng.random(rows) < share) * 1 for name, share in shares.items()})


def test_a_plan_takes_the_test_that_tells_most_for_its_price():
    cases = coins(2000, small=0.5, first=0.5, second=0.5)
    score = us.Score({"small": 0.1, "first": 1, "second": 1}, cutoffs=2)
    for costs, test in [((1, 1, 5), "first"), ((1, 5, 1), "second")]:
        assert us.keep(score, cases, costs=dict(zip(cases, costs, strict=True))).plan(stop_at=1).first_test == test


def test_the_last_test_of_a_budget_is_one_that_can_turn_the_decision():
    """`gate` rules out half of the cases, but leaves the others more likely negative. `alarm` is rare, and decides."""
    cases = coins(4000, gate=0.5, other=0.3, alarm=0.02)
    decision = us.keep(
        us.Score({"gate": 1, "other": 1, "alarm": 2}, cutoffs=2), cases, costs={"gate": 1, "other": 9, "alarm": 1}
    )
    assert decision.plan(stop_at=0.99).first_test == "gate"
    assert decision.plan(budget=1).first_test == "alarm"
    assert decision.plan(budget=1, exclude=["alarm"]).first_test is None


@pytest.mark.parametrize("criterion", ["robustness", "information"])
def test_a_set_holds_the_telling_tests_and_no_copy(criterion):
    cases = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 6)), columns=list("abcdef"))
    decision = us.keep(lambda rows: rows.c + 0.6 * rows.e + 0.1 * rows.a > 0, cases.assign(g=cases.c), precision=0.05)
    assert decision.select(budget=2, criterion=criterion).features in (("c", "e"), ("e", "g"))


def test_an_unlikely_outcome_is_drawn_more_often_and_weighs_the_same():
    by_default, offsets = np.full(2, np.nan), (np.arange(1000) + 0.5) / 1000
    drawn, weights = _picked(np.array([[0.998, 0.002]]), np.array([0, 1]), by_default, offsets)
    assert (drawn == 1).sum() >= 20
    assert weights[drawn == 1].sum() / 1000 == pytest.approx(0.002, rel=0.05)


def completed(cases, seen):
    """Draws of the last column, given the first: from the population, and from its classes alone."""
    population = us.keep(
        lambda rows: rows.iloc[:, -1] > np.inf, cases, features=list(cases)
    )._setting.problem.population
    partial = np.array([[seen, *[np.nan] * (cases.shape[1] - 1)]])
    return [
        model.complete(partial, 2000, (0,)).values[-1, 0] for model in (population, replace(population, copulas=None))
    ]


def test_copulas_follow_a_close_trend_better_than_classes_alone():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.normal(size=(300, 1)) + 0.05 * rng.normal(size=(300, 4)))
    mixed, classes = completed(cases, 1.0)
    assert np.abs(mixed - 1).mean() < 0.85 * np.abs(classes - 1).mean()


def test_a_close_trend_is_learned_from_few_rows():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.normal(size=(60, 1)) + 0.05 * rng.normal(size=(60, 4)))
    assert np.median(np.abs(completed(cases, 0.5)[0] - 0.5)) < 0.165  # 0.175 with two prior rows in every fit


@pytest.mark.parametrize(("noise", "digits", "share"), [(0.1, 3, 0.2), (10.0, 3, 0.5), (0.1, 0, 0.45)])
def test_classes_count_for_less_only_where_measurements_follow_each_other(noise, digits, share, tmp_path):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.normal(size=(300, 1)) + noise * rng.normal(size=(300, 3))).round(digits).add_prefix("x")

    def rule(rows):
        return rows.sum(axis=1) > 0

    us.keep(rule, cases).plan(stop_at=1).save(path := tmp_path / "plan.json")
    assert us.load_plan(path, rule=rule)._setting.problem.population.class_share == pytest.approx(share, abs=0.02)


def test_outcomes_keep_their_shares_where_the_commonest_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr("unswayed.kept.populations.mixture.MOST_ROWS", 400)
    cases = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)))
    problem = us.keep(lambda rows: rows.sum(axis=1) > 1.8, cases)._setting.problem
    assert problem.outcome_shares(0)[1] == pytest.approx((cases.sum(axis=1) > 1.8).mean(), abs=0.02)


def test_classes_follow_a_pattern_of_categories_that_has_no_trend():
    rng = np.random.default_rng(0)
    kinds = rng.integers(12, size=1200)
    noisy = [np.where(rng.random(1200) < 0.95, rng.permutation(12)[kinds], rng.integers(12, size=1200)) for _ in "abc"]
    cases = pd.DataFrame(np.column_stack(noisy)).astype({0: "category", 1: "category"})
    mixed, _ = completed(cases, 5)
    usual = cases[2][cases[0] == 5].mode()[0]
    assert (mixed == usual).mean() > 0.35  # copulas alone give 0.1


def log_loss(values, classes, kind, rows):
    scores = fit_model(values[:rows], classes[:rows], [0] * values.shape[1], kind, 0).scores(values[rows:])
    return np.logaddexp(0, (scores[:, 0] - scores[:, 1]) * (2 * classes[rows:] - 1)).mean()


def test_the_penalty_is_strong_on_noise_and_weak_on_a_sharp_rule():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1200, 40))
    assert log_loss(values, rng.integers(2, size=1200), "logistic", 100) < 0.72
    assert log_loss(values[:, :2], 1 * (values[:, 0] > values[:, 1]), "logistic", 200) < 0.04


def test_boosting_stops_early_on_noise_and_the_better_model_is_taken():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1400, 4))
    assert log_loss(values, rng.integers(2, size=1400), "boosted", 200) < 0.71
    assert log_loss(values, 1 * (values.sum(axis=1) > 0), "auto", 400) < 0.06
    assert log_loss(values, 1 * (np.abs(values[:, 0]) > 0.7), "auto", 400) < 0.1


def test_a_copy_of_a_chosen_test_is_not_counted_again():
    cases = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=list("ab"))
    problem = us.keep(lambda rows: rows.a + rows.b > 0, cases.assign(c=cases.a), features=list("abc"))._setting.problem
    alone, with_other, with_copy = ClassSample(problem, np.random.default_rng(0)).chances((0,), [1, 2])[1]
    assert (with_copy == alone).all() and with_other.std() > alone.std()
