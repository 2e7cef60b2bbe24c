"""Each planner that has no proof stays near the optimum that dynamic programming finds on the same small model."""

import numpy as np
import pandas as pd
import pytest
from enumeration import naive_network
from scipy.stats import norm

import unswayed as us
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.plans import compiled
from unswayed.policies.planner import Planner

STATES = ("s0", "s1")


def heuristic(decision, **goal):
    """The plan that this decision would get if it were too large for dynamic programming."""
    plan = decision.plan(**goal)
    planner = plan._planner
    plan.__dict__["_planner"] = Planner(planner.problem, planner.objective, planner.sampling, most_cases=0)
    assert not plan.optimal
    return plan


def decide(network, costs=None, **options):
    features = [node.name for node in network.nodes[1:]]
    costs = None if costs is None else dict(zip(features, costs, strict=True))
    return us.Decision(network, "v0", positive="s0", features=features, costs=costs, **options)


def binary(hit, alarm):
    return [[hit, 1 - hit], [alarm, 1 - alarm]]


def independent(seed, is_priced):
    """More tests than the lookahead tries, of all strengths."""
    rng = np.random.default_rng(seed)
    tables = map(binary, rng.uniform(0.5, 0.92, 13), rng.uniform(0.08, 0.5, 13))
    return decide(naive_network(0.4, tables), rng.integers(1, 7, 13) if is_priced else None)


def dependent(seed, is_priced):
    """A chain of tests, each of which leans on the one before it."""
    rng, nodes = np.random.default_rng(seed), list(naive_network(0.4, [binary(0.6, 0.45)]).nodes)
    for position, strength in enumerate(rng.permutation(np.linspace(0.2, 2, 6)), start=2):
        chance = 1 / (1 + np.exp(-np.add.outer([strength, -strength], rng.normal(0, 0.5, 2))))
        nodes.append(Discrete(f"v{position}", STATES, ("v0", f"v{position - 1}"), np.stack([chance, 1 - chance], -1)))
    return decide(Network(tuple(nodes)), rng.integers(1, 7, 7) if is_priced else None)


def excess_cost(decision, stop_at):
    return heuristic(decision, stop_at=stop_at).expected_cost / decision.plan(stop_at=stop_at).expected_cost - 1


def lost_agreement(decision, budget):
    return decision.plan(budget=budget).expected_sdp - heuristic(decision, budget=budget).expected_sdp


@pytest.mark.parametrize("is_priced", [False, True])
def test_lookahead_costs_little_more_than_the_optimum(is_priced):
    excess = [excess_cost(independent(seed, is_priced), 0.95) for seed in range(4)]
    assert min(excess) > -1e-9 and np.mean(excess) < 0.025


@pytest.mark.parametrize(("is_priced", "budget"), [(False, 4), (True, 12)])
def test_lookahead_agrees_nearly_as_often_as_the_optimum(is_priced, budget):
    lost = [lost_agreement(independent(seed, is_priced), budget) for seed in range(4)]
    assert min(lost) > -1e-9 and max(lost) < 0.003


def test_lookahead_tries_the_strongest_test_however_dear():
    decision = decide(naive_network(0.5, [binary(0.7, 0.3)] * 11 + [binary(0.999, 0.001)]), [0.1] * 11 + [5])
    assert heuristic(decision, budget=5).first_test == decision.plan(budget=5).first_test == "v12"


def test_lookahead_counts_shared_costs_when_it_picks_its_candidates():
    network = naive_network(0.5, [binary(0.8, 0.2)] * 11 + [binary(0.79, 0.21)])
    names = [f"v{at}" for at in range(1, 13)]
    costs = pd.DataFrame({"feature": names, "cost": 1, "group": names, "group_cost": [50] * 11 + [0]})
    decision = us.Decision(network, "v0", positive="s0", costs=costs)
    assert heuristic(decision, stop_at=0.9).first_test == "v12"


def test_lookahead_spends_no_more_than_the_agreement_needs():
    decision = decide(naive_network(0.5, [binary(0.95, 0.05), binary(0.8, 0.2), binary(0.85, 0.15)]), [3, 5, 1])
    plan, best = heuristic(decision, budget=9), decision.plan(budget=9)
    assert (plan.expected_sdp, plan.expected_cost) == pytest.approx((best.expected_sdp, best.expected_cost))


@pytest.fixture(scope="module")
def measured():
    """Gaussian tests, and the same in 15 bins, on which the optimum can be found."""
    gaps, costs, edges = [0.4, 2.4, 0.9, 2.0, 1.5], [2, 9, 3, 2, 1], np.r_[-np.inf, np.linspace(-2.6, 2.6, 14), np.inf]
    binned = naive_network(0.4, [np.diff(norm.cdf(edges, [[gap / 2], [-gap / 2]])) for gap in gaps])
    fixed = np.zeros((2, 1, 1)), np.ones(2), np.full(2, np.inf)
    tests = [Gaussian(f"v{at}", ("v0",), (), np.array([[gap], [-gap]]) / 2, *fixed) for at, gap in enumerate(gaps, 1)]
    return decide(Network((binned.nodes[0], *tests)), costs, precision=0.02), decide(binned, costs)


def test_lookahead_on_measurements_costs_about_as_much_as_the_optimum_on_fine_bins(measured):
    plan, best = (decision.plan(stop_at=0.95) for decision in measured)
    assert best.optimal and plan.expected_cost == pytest.approx(best.expected_cost, rel=0.1)


def test_lookahead_on_measurements_agrees_about_as_often_as_the_optimum_on_fine_bins(measured):
    plan, best = (decision.plan(budget=5) for decision in measured)
    assert best.optimal and plan.expected_sdp == pytest.approx(best.expected_sdp, abs=0.015)


@pytest.mark.parametrize("is_priced", [False, True])
def test_planning_by_information_costs_little_more_than_the_optimum(is_priced):
    excess = [excess_cost(dependent(seed, is_priced), 0.95) for seed in range(4)]
    assert min(excess) > -1e-9 and np.mean(excess) < 0.1


@pytest.mark.parametrize(("is_priced", "budget"), [(False, 3), (True, 10)])
def test_planning_by_information_agrees_nearly_as_often_as_the_optimum(is_priced, budget):
    lost = [lost_agreement(dependent(seed, is_priced), budget) for seed in range(4)]
    assert min(lost) > -1e-9 and np.mean(lost) < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_the_last_test_that_a_budget_buys_is_the_best_one(seed):
    assert lost_agreement(dependent(seed, is_priced=False), budget=1) == pytest.approx(0, abs=1e-9)


def copied(costs):
    """v2 repeats v1, and v3 is too weak to turn a decision."""
    target, first, _, weak = naive_network(0.4, [binary(0.9, 0.1)] * 2 + [binary(0.55, 0.45)]).nodes
    copy = Discrete("v2", STATES, ("v1",), np.eye(2))
    return decide(Network((target, first, copy, weak)), costs)


@pytest.mark.parametrize("goal", [{"budget": 3}, {"budget": 9}, {"stop_at": 0.95}])
def test_of_two_equal_tests_the_cheaper_is_run(goal):
    assert [heuristic(copied(costs), **goal).first_test for costs in ([2, 3, 3], [3, 2, 3])] == ["v1", "v2"]


def test_a_last_test_that_turns_no_decision_is_not_run():
    assert heuristic(copied([5, 5, 1]), budget=1).first_test is None


@pytest.fixture
def compiled_only(monkeypatch):
    """Small models get the planner of large ones."""
    monkeypatch.setattr(compiled, "has_small_tables", lambda problem: False)


def test_the_compiled_planner_is_near_the_optimum(compiled_only):
    assert isinstance(heuristic(dependent(0, True), stop_at=0.95)._planner._engine, compiled.Compiled)
    assert np.mean([excess_cost(dependent(seed, True), 0.95) for seed in range(4)]) < 0.1
    assert np.mean([lost_agreement(dependent(seed, True), 10) for seed in range(4)]) < 0.01


def test_where_no_sampled_case_turns_the_test_that_says_most_about_the_class_is_run():
    target, weak, strong, _ = naive_network(1e-7, [binary(0.6, 0.4), binary(0.9, 0.1), binary(0.5, 0.5)]).nodes
    proof = Discrete("v3", STATES, ("v0", "v1"), np.array([[[0.5, 0.5]] * 2, [[0, 1]] * 2]))
    assert heuristic(decide(Network((target, weak, strong, proof))), stop_at=1).first_test == "v2"
