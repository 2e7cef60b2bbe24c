"""Each way to choose a set without proof stays near the proven optimum of the same small model."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from enumeration import naive_network

import unswayed as us
from unswayed.core.clock import Clock
from unswayed.core.costs import Costs, Menu
from unswayed.core.results import exact
from unswayed.engines.local import filled
from unswayed.engines.sampled import SampledSearch, ScoredLosses
from unswayed.networks import Discrete, Network

SEEDS = range(5)
BUDGETS = pytest.mark.parametrize(("is_priced", "budget"), [(False, 4), (True, 10)])


def decide(network, costs=None, **options):
    features = [node.name for node in network.nodes[1:]]
    costs = None if costs is None else dict(zip(features, costs, strict=True))
    return us.Decision(network, "v0", positive="s0", features=features, costs=costs, precision=0.01, **options)


def binary(hit, alarm):
    return [[hit, 1 - hit], [alarm, 1 - alarm]]


def independent(seed, is_priced):
    rng = np.random.default_rng(seed)
    tables = map(binary, rng.uniform(0.5, 0.92, 12), rng.uniform(0.08, 0.5, 12))
    return decide(naive_network(0.4, tables), rng.integers(1, 9, 12) if is_priced else None)


def lost_agreement(decision, budget, **options):
    best, found = decision.select(budget=budget), decision.select(budget=budget, **options)
    assert best.optimal and not found.optimal and found.cost <= budget
    return best.expected_sdp - decision.expected_sdp(found.features)


@BUDGETS
def test_sampled_selection_is_near_the_optimum(is_priced, budget):
    lost = [lost_agreement(independent(seed, is_priced), budget, method="sampling") for seed in SEEDS]
    assert np.mean(lost) < (0.01 if is_priced else 0.001)


@BUDGETS
@pytest.mark.parametrize("method", ["auto", "sampling"])
def test_the_greedy_set_that_needs_no_time_is_near_the_optimum(is_priced, budget, method):
    lost = [lost_agreement(independent(seed, is_priced), budget, method=method, time_limit=0) for seed in SEEDS]
    assert np.mean(lost) < 0.02


def test_so_is_that_of_dependent_tests():
    lost = []
    for seed in SEEDS:
        network = independent(seed, is_priced=False).network
        leaning = Discrete("v13", ("s0", "s1"), ("v0", "v1"), np.array([binary(0.7, 0.5), binary(0.5, 0.3)]))
        lost.append(lost_agreement(decide(Network((*network.nodes, leaning))), 4, time_limit=0))
    assert np.mean(lost) < 0.02


@pytest.mark.parametrize("criterion", ["robustness", "information"])
def test_an_exchange_finds_the_dear_test_that_greedy_choice_has_no_money_left_for(criterion):
    tables = [binary(0.75, 0.25), binary(0.55, 0.45), binary(0.95, 0.05), binary(0.6, 0.4)]
    decision = decide(naive_network(0.5, tables), [1, 10, 10, 10])
    assert decision.select(budget=10, criterion=criterion, method="sampling", time_limit=0).features == ("v1",)
    assert decision.select(budget=10, criterion=criterion, method="sampling").features == ("v3",)


def test_what_is_left_of_a_budget_goes_to_the_best_tests():
    gains = np.array([0.1, 0.4, 0.2, 0.3])
    losses = SimpleNamespace(after_adding=lambda subset, options: 1 - gains[list(subset)].sum() - gains[options])
    menu = Menu(Costs(np.ones(4), np.zeros(4, int), np.zeros(1)), (), (0, 1, 2, 3))
    assert filled(losses, menu, [0], 3, bool) == [0, 1, 3]


def test_sampled_selection_drops_the_tests_that_add_nothing():
    decision = decide(naive_network(0.5, [binary(0.55, 0.45), binary(0.95, 0.05), binary(0.6, 0.4), binary(0.6, 0.45)]))
    assert decision.select(budget=3, method="sampling").features == decision.select(budget=3).features == ("v2",)


@pytest.mark.parametrize("seed", range(3))
def test_tuning_nears_the_best_set_for_rows_that_the_model_does_not_describe(seed):
    """In the rows, the model's three strongest tests are noise, and two of them cancel."""
    rng, rates = np.random.default_rng(seed), np.array([0.86, 0.85, 0.84, 0.82, 0.8, 0.79, 0.78, 0.77, 0.6, 0.55])
    decision = decide(naive_network(0.5, map(binary, rates, 1 - rates)))
    is_positive = (rng.random((600, 10)) < rates) == (rng.random((600, 1)) < 0.5)
    is_positive[:, :3] = rng.random((600, 1)) < 0.5
    is_positive[:, 1] ^= True
    rows = pd.DataFrame(np.where(is_positive, "s0", "s1"), columns=decision.features)
    weights = pd.DataFrame(np.where(is_positive, 1, -1) * np.log(rates / (1 - rates)), columns=decision.features)

    def agreement(features):
        return ((weights[list(features)].sum(axis=1) >= 0) == (weights.sum(axis=1) >= 0)).mean()

    best = max(map(agreement, combinations(decision.features, 3)))
    plain, tuned = decision.select(budget=3), decision.select(budget=3, tune_on=rows)
    assert agreement(plain.features) + 0.1 < best < agreement(tuned.features) + 0.02


def test_a_dear_test_that_fits_the_budget_beats_all_the_cheap_ones(shared):
    decision = us.keep("diabetes", shared / "data/tables/pima.csv", costs=shared / "data/costs/pima.csv")
    best = decision.select(budget=20)
    assert "glucose" in best.features and best.cost <= 20 and best.expected_sdp > 0.93


@pytest.mark.parametrize("count", [7, 13])
def test_under_uneven_costs_the_search_is_near_the_best_of_all_sets(count):
    """Tests tell about as much as they cost, which misleads greedy choice. Among seven, every set is tried."""
    lost = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        prices = np.exp(rng.uniform(0, 3, count))
        told, budget = prices * rng.uniform(0.8, 1.2, count), prices.sum() * rng.uniform(0.3, 0.5)
        menu = Menu(Costs(prices, np.zeros(count, int), np.zeros(1)), (), tuple(range(count)))

        def score(subset, told=told):
            return exact(told[list(subset)].sum() ** 1.5 / told.sum() ** 1.5)

        losses = ScoredLosses(score, 1.0, Clock())
        found = SampledSearch(losses, losses, score, 1.0, menu, Clock()).best(budget).best
        every = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
        assert found.cost <= budget
        lost.append(((every @ told)[every @ prices <= budget].max() / told.sum()) ** 1.5 - found.score)
    assert max(lost) < (1e-9 if count == 7 else 0.01)
