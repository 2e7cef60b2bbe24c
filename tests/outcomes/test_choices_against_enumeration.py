"""The likeliest state, zones and the best action, and the compiled planner, against the full joint table."""

from itertools import combinations

import numpy as np
import pytest
from choice_truth import ChoiceTruth
from enumeration import joint_table, names, networks
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.decider import STOP
from unswayed.networks import inference
from unswayed.networks.inference import parts
from unswayed.networks.inference.buckets import buckets_of, conditioned, drawn, full_logs, full_posteriors
from unswayed.networks.plans import compiled, pieces
from unswayed.networks.plans.request import Request
from unswayed.policies.planner import Planner

criteria = st.sampled_from(["robustness", "information", "utility"])
goals = st.sampled_from([{"stop_at": 0.7}, {"stop_at": 0.9}, {"stop_at": 1.0}, {"budget": 1}, {"budget": 2.5}])


@st.composite
def choices(draw, kinds=("likeliest", "zones", "actions")):
    network, kind = draw(networks(max_nodes=5)), draw(st.sampled_from(kinds))
    rng, size = np.random.default_rng(draw(st.integers(0, 999))), network.sizes[0]
    features = [variable for variable in range(1, len(network.nodes)) if variable == 1 or rng.random() < 0.9]
    costs = {test: (rng.choice([0.5, 1.0, 1.0, 2.0]), (None, 0.0)) for test in features}
    options = {"features": names(features), "costs": {f"v{test}": cost[0] for test, cost in costs.items()}}
    options["precision"] = 0.02
    if kind in ("zones", "threshold"):
        count = 1 if kind == "threshold" else rng.integers(2, 4)
        levels = sorted(rng.choice([1e-9, 0.1, 0.25, 1 / 3, 0.5, 2 / 3, 0.8, 1 - 1e-6], count, replace=False))
        decision = us.Decision(network, "v0", positive="s0", threshold=levels, **options)
        return decision, ChoiceTruth(network, features, costs, thresholds=levels), rng
    table = np.eye(size) if kind == "likeliest" else rng.integers(-3, 3, (rng.integers(2, 5), size)).astype(float)
    if kind == "actions":
        options["utilities"] = {f"a{at}": {f"s{j}": u for j, u in enumerate(row)} for at, row in enumerate(table)}
    return us.Decision(network, "v0", **options), ChoiceTruth(network, features, costs, utilities=table), rng


def spelled(case):
    return {f"v{test}": f"s{code}" for test, code in case.items()}


def some_case(truth, rng, share=0.3):
    case = {test: int(rng.integers(truth.network.sizes[test])) for test in truth.features if rng.random() < share}
    return case if truth.state(case)[0] else {}


@settings(max_examples=60)
@given(choices())
def test_assess(problem):
    decision, truth, rng = problem
    found = decision.assess(spelled(case := some_case(truth, rng)))
    mass, probability, outcome, sdp = truth.state(case)
    assert found.decision == decision.outcomes[outcome] and found.sdp.guarantee == "exact"
    assert [found.sdp, *found.chances.values()] == pytest.approx([sdp, *truth.masses(case)[1] / mass], abs=1e-9)
    assert found.probability == (pytest.approx(probability) if truth.thresholds else None)


@settings(max_examples=60)
@given(choices(), criteria, st.sampled_from([0, 1, 2.5, 4]))
def test_the_set_is_the_best(problem, criterion, budget):
    decision, truth, _ = problem
    sets = [part for size in range(len(truth.features) + 1) for part in combinations(truth.features, size)]
    best = decision.select(budget=budget, criterion=criterion)
    chosen = [int(name[1:]) for name in best.features]
    most = max(truth.score(criterion, part) for part in sets if truth.cost(part) <= budget)
    assert best.optimal and best.cost <= budget
    assert [best.score, truth.score(criterion, chosen)] == pytest.approx([most, most], abs=2e-9)
    assert best.expected_sdp == pytest.approx(truth.score("robustness", chosen), abs=1e-9)
    assert list(best.among.values()) == pytest.approx(truth.among(truth.results(chosen)), abs=1e-7)


@settings(max_examples=15)
@given(choices(), criteria)
def test_sampled_sets_hold_the_truth(problem, criterion):
    decision, truth, _ = problem
    best = decision.select(budget=2, criterion=criterion, method="sampling")
    chosen = [int(name[1:]) for name in best.features]
    assume(criterion != "utility" or max(truth.thresholds or [0]) < 0.9)
    assert best.expected_sdp.lower - 0.01 <= truth.score("robustness", chosen) <= best.expected_sdp.upper + 0.01
    assert best.score == pytest.approx(truth.score(criterion, chosen), abs=0.03)
    singles = [truth.score(criterion, [test]) for test in truth.features]
    assert truth.score(criterion, chosen) >= max(singles) - 0.05


@settings(max_examples=60)
@given(choices(), goals)
def test_the_plan_is_the_optimum(problem, goal):
    decision, truth, rng = problem
    exclude = [test for test in truth.features if rng.random() < 0.2]
    plan = decision.plan(**goal, exclude=names(exclude))
    leaves = truth.leaves(lambda case: (test := plan.next(spelled(case))) and int(test[1:]))
    cost, agreement = truth.best(**goal, exclude=exclude)
    assert plan.optimal and plan.expected_cost == pytest.approx(cost, abs=1e-9)
    assert (plan.expected_cost, plan.expected_sdp) == pytest.approx(truth.worth_of(leaves), abs=1e-9)
    assert list(plan.among.values()) == pytest.approx(truth.among(leaves), abs=1e-7)
    assert "stop_at" in goal or plan.expected_sdp == pytest.approx(agreement, abs=1e-9)


@settings(max_examples=100)
@given(choices(("likeliest", "zones", "actions", "threshold")), st.sampled_from([0, 4, 100]), st.booleans())
def test_steps_without_a_lattice_hold_the_truth(problem, most_cases, is_compiled):
    decision, truth, rng = problem
    own = decision.plan(stop_at=0.9)._planner
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "has_small_tables", lambda problem: not is_compiled)
        planner = Planner(own.problem, own.objective, own.sampling, most_cases)
    cases = [some_case(truth, rng, share) for share in (0, 0.3, 0.6, 1)]
    rows = np.array([[case.get(variable, np.nan) for variable in range(len(truth.network.nodes))] for case in cases])
    steps = planner.steps(rows)
    assert planner.steps(rows[::-1], reported=False).test.tolist() == steps.test[::-1].tolist()
    for row, case in enumerate(cases):
        (mass, _, outcome, sdp), found = truth.state(case), steps.bounded(row)
        slack = 0.02 if found.guarantee == "sampled" else 1e-9
        assert steps.outcome[row] == outcome and found.lower - slack <= sdp <= found.upper + slack
        assert found.upper - found.lower <= 0.04
        assert found.lower >= 0.9 - 1e-12 or steps.test[row] != STOP
        assert found.guarantee == "sampled" or (steps.test[row] == STOP) == truth.is_reached(case, 0.9)
        if truth.count > 2:
            assert steps.chances[row] == pytest.approx(truth.masses(case)[1] / mass, abs=2 * slack)


@settings(max_examples=80)
@given(networks(max_nodes=6), st.sampled_from([1e-9, 0.25, 0.5, 2 / 3]), st.integers(0, 999), st.booleans())
def test_the_sdp_of_small_pieces_is_that_of_the_joint_table(network, threshold, seed, is_summed_whole):
    features = list(range(1, len(network.nodes)))
    truth = ChoiceTruth(network, features, dict.fromkeys(features, (1.0, (None, 0.0))), thresholds=[threshold])
    own = (
        us.Decision(network, "v0", positive="s0", threshold=threshold, features=names(features))
        .plan(stop_at={"negative": 0.9, "positive": 0.9})
        ._planner
    )
    cases = [some_case(truth, np.random.default_rng([seed, turn])) for turn in range(4)]
    rows = np.array([[case.get(variable, np.nan) for variable in range(len(network.nodes))] for case in cases])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "has_small_tables", lambda problem: False)
        patch.setattr(pieces, "STEP_WORK", np.inf if is_summed_whole else 0)
        patch.setattr(pieces, "_THIRD_CELLS", seed % 5)
        engine = compiled.Compiled(Request(own.problem, own.objective, own.sampling, 0))
        steps = engine.steps(rows[:, 1:], np.isnan(rows[:, 1:]), True)
    assert steps.sdp[:, 0] == pytest.approx([truth.state(case)[3] for case in cases], abs=1e-9)


@settings(max_examples=80)
@given(networks(max_nodes=6, max_states=4) | networks(max_nodes=3, max_states=7), st.integers(0, 999))
def test_compiled_draws_follow_the_joint_table(network, seed):
    rng, count, table = np.random.default_rng(seed), 20_000, joint_table(network)
    target = int(rng.integers(table.ndim))
    buckets = buckets_of(network, target, range(table.ndim), 2**30)
    case = np.where(rng.random(table.ndim) < 0.3, rng.integers(buckets.sizes), -1)
    case[-1], table = -1, table.transpose(buckets.variables)
    table = table[tuple(slice(None) if code < 0 else code for code in case)]
    posterior, cumulative = conditioned(buckets, case)
    if not table.any():
        assert np.isnan(posterior).all()
        return
    assert posterior == pytest.approx(table.reshape(-1, len(posterior)).sum(axis=0) / table.sum())
    levels = 1 - rng.random((len(case), count), np.float32)
    levels[:, 0], levels[:, 1] = 1, 2.0**-24
    states = drawn(buckets, case, cumulative, levels)
    cells = tuple(states[case < 0])
    shares = np.bincount(np.ravel_multi_index(cells, table.shape), minlength=table.size) / count
    assert table[cells].all() and shares == pytest.approx(table.ravel() / table.sum(), abs=0.018)
    rows = np.broadcast_to(table[cells[:-1]], (count, len(posterior)))
    assert np.allclose(
        full_posteriors(full_logs(buckets, case, states)).T, rows / rows.sum(axis=1, keepdims=True), atol=1e-12
    )


@given(choices(), st.sampled_from([0, 8, 2**14]))
def test_posteriors_by_parts(problem, table_cells):
    decision, truth, rng = problem
    own = decision._setting.question(spelled(some_case(truth, rng)))
    subset = tuple(index for index in own.bearing if rng.random() < 0.8)
    sizes = [truth.network.sizes[own.features[index]] for index in subset]
    cases = own.cases(subset, rng.integers(sizes or 1, size=(12, len(sizes))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_TABLE_CELLS", table_cells)
        patch.setattr("unswayed.networks.posterior._MANY_CASES", 0)
        patch.setattr("unswayed.networks.posterior._MANY_STATES", 0)
        found = own.posteriors(cases)
    assert "_parts" in vars(own) and np.allclose(found, inference.posteriors(truth.network, 0, cases), equal_nan=True)


@pytest.mark.parametrize("positive", ["s0", "s1"])
def test_either_state_of_a_compiled_target_may_be_the_positive_one(positive, monkeypatch):
    monkeypatch.setattr(compiled, "has_small_tables", lambda problem: False)
    monkeypatch.setattr(pieces, "QUICK_CELLS", 0)
    tests = {f"v{at} | v0": {"s0": {"a": 0.7, "b": 0.3}, "s1": {"a": at / 10, "b": 1 - at / 10}} for at in range(1, 5)}
    network = us.from_tables({"v0": {"s0": 0.4, "s1": 0.6}, **tests})
    decision = us.Decision(network, "v0", positive=positive, threshold=0.2)
    own = decision.plan(stop_at=0.9)._planner
    engine = compiled.Compiled(Request(own.problem, own.objective, own.sampling, 0))
    sdp = engine.steps(np.full((1, 4), np.nan), np.ones((1, 4), bool), True).bounded(0)
    assert sdp.guarantee == "sampled" and sdp == pytest.approx(decision.assess().sdp, abs=0.01)
