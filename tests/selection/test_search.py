import os
import signal

import numpy as np
import pytest
from enumeration import Truth, like_features, naive_network, naive_networks, thresholds
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.clock import Clock
from unswayed.core.results import exact
from unswayed.engines.candidates import Candidate
from unswayed.networks.agreement.blocks import decompose
from unswayed.networks.sets import search
from unswayed.networks.sets.naive import NaiveExplorer
from unswayed.networks.sets.tree import Cutoff, Subtree


def decide(network, **options):
    return us.Decision(network, "v0", positive="s0", **options)


@settings(max_examples=150)
@given(naive_networks(), thresholds, st.sampled_from(["robustness", "information", "utility"]), st.data())
def test_every_ceiling_of_the_walk_is_above_the_sets_beneath_it(network, threshold, criterion, data):
    decision, budget = decide(network, threshold=threshold), data.draw(st.integers(1, 6))
    question = decision._setting.question(None)
    problem, truth = decompose(question), Truth(network, 0, [0], threshold, question.features)
    assume(problem.blocks)
    explorer = NaiveExplorer(problem, criterion, decision._setting.menu(question, (), ()))
    scores = {tuple(member - 1 for member in subset): truth.score(criterion, subset) for subset in truth.subsets()}
    goal = data.draw(st.sampled_from(sorted(scores.values()))) - 1e-9
    nodes, noise = [Subtree((), 0, explorer.upper_bound)], 1e-11 * max(*scores.values(), 1)
    while nodes:
        findings = explorer.explore(nodes.pop(), Cutoff(budget, goal, 1e-9), quota=1)
        nodes += findings.nodes
        for candidate in findings.candidates:
            assert scores[candidate.subset] <= candidate.score.upper + noise
        for node in findings.nodes:
            picked, open_to = {*explorer.subset(node.picks)}, {*explorer.order[node.depth :]}
            below = [
                score
                for subset, score in scores.items()
                if picked < {*subset} <= picked | open_to and len(subset) <= budget
            ]
            assert max(below, default=0) <= node.ceiling + noise


@pytest.mark.parametrize("threshold", [0.5, 0.47, 0.1, 0.8, 0.99])
def test_the_search_and_the_published_algorithm_agree_on_like_features(threshold):
    decision = decide(like_features(14, seed=3), threshold=threshold)
    assert decision.select(budget=6).features == decision.select(budget=6, method="paper").features


def test_identical_features_are_not_told_apart():
    best = decide(naive_network(0.5, [[[0.7, 0.3], [0.3, 0.7]]] * 60)).select(budget=20)
    assert best.optimal and best.expected_sdp.guarantee == "exact"
    assert best.features == tuple(f"v{position}" for position in range(1, len(best.features) + 1))


def test_tests_that_cannot_flip_the_decision_are_not_tried():
    weak = [[[0.5 + step / 2000, 0.5 - step / 2000], [0.5, 0.5]] for step in range(1, 60)]
    best = decide(naive_network(0.5, [*weak, [[0.85, 0.15], [0.15, 0.85]]])).select(budget=10)
    assert (best.features, best.optimal, best.stopped) == (("v60",), True, None)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_without_time_the_gap_is_still_true(method):
    decision = decide(like_features(14), threshold=0.2)
    hasty, best = decision.select(budget=5, time_limit=0, method=method), decision.select(budget=5)
    assert (hasty.stopped, hasty.optimal, len(hasty.features)) == ("time_limit", False, 5)
    assert hasty.score <= best.score <= hasty.score + hasty.gap


def test_without_time_an_agreement_is_met_with_a_true_gap_in_cost():
    decision = decide(like_features(14), threshold=0.2)
    hasty, best = decision.select(agreement=0.9, time_limit=0), decision.select(agreement=0.9)
    assert hasty.reached and hasty.expected_sdp >= 0.9 and not hasty.optimal
    assert hasty.cost - hasty.gap <= best.cost <= hasty.cost


def test_a_tolerance_bounds_the_gap():
    decision = decide(like_features(24), threshold=0.2)
    loose, best = decision.select(budget=8, tolerance=0.01), decision.select(budget=8)
    assert 1e-9 < loose.gap <= 0.01 and not loose.optimal and loose.stopped is None
    assert best.score <= loose.score + loose.gap


def test_ctrl_c_keeps_the_best_set_so_far(monkeypatch):
    monkeypatch.setattr(Clock, "show", lambda *_: os.kill(os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        best = decide(like_features(80)).select(budget=25, time_limit=None)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (best.stopped, best.optimal) == ("interrupt", False)
    assert 0 < best.gap < 0.05 and best.cost <= 25 and best.expected_sdp > 0.95


@pytest.mark.parametrize("tolerance", [1e-9, 1e-3])
def test_threads_change_nothing(monkeypatch, tolerance):
    monkeypatch.setattr(search, "_LEAST_QUOTA", 1e6)
    one, three = (
        decide(like_features(26), threshold=0.2, n_jobs=jobs).select(budget=9, tolerance=tolerance) for jobs in (1, 3)
    )
    assert one.to_dict() == three.to_dict()


@pytest.mark.filterwarnings("ignore:Naive Bayes is a poor model")
def test_the_first_rounds_soon_better_a_poor_first_set(monkeypatch, shared):
    """The work is 1.4e9, and 3.0e9 when each task starts at its highest ceiling."""
    spent = []
    monkeypatch.setattr(Clock, "spend", lambda _, work: spent.append(work))
    decision = us.Decision(us.fit(shared / "data/tables/chess.csv", "result"), "result", positive="won")
    assert all(decision.select(budget=budget, time_limit=None).optimal for budget in (9, 14))
    assert sum(spent) < 2e9


def weak_features(count):
    rates = np.random.default_rng(0).uniform(0.45, 0.55, (count, 2))
    return decide(naive_network(0.3, [[[hit, 1 - hit], [alarm, 1 - alarm]] for hit, alarm in rates]))


def test_without_time_hundreds_of_weak_features_still_give_good_sets():
    decision = weak_features(400)
    half = decision.select(budget=200, time_limit=0)
    assert len(half.features) == 200 and half.expected_sdp > 0.9
    assert half.gap <= 1 - half.score.lower
    enough = decision.select(agreement=0.9, time_limit=0)
    assert enough.reached and enough.expected_sdp >= 0.9 and enough.cost < 200
    assert [point.cost for point in decision.frontier(time_limit=0)] == [0, 50, 100, 200, 400]


@pytest.mark.parametrize("criterion", ["information", "utility"])
def test_an_agreement_is_reached_past_the_top_of_another_criterion(criterion):
    best = decide(naive_network(0.5, [[[0.8, 0.2], [0.2, 0.8]]] * 2)).select(agreement=0.95, criterion=criterion)
    assert (best.features, best.expected_sdp, best.reached) == (("v1", "v2"), 1, True)


def test_the_frontier_ends_when_costs_have_many_digits():
    frontier = decide(like_features(3), costs={"v1": 1500000.123457, "v2": 2e6, "v3": 1}).frontier()
    assert frontier[-1].expected_sdp == 1 and all(point.optimal for point in frontier)


def test_a_set_that_only_nearly_ties_does_not_hide_a_better_one():
    leader = Candidate((0,), 1.0, exact(0.9))
    bar, dearer = Cutoff(5, 0, 1e-9, upper_bound=1.0).raised(leader), (2.0, 2, (0, 1))
    assert bar.dismisses(0.9, dearer) and not bar.dismisses(0.9 + 8e-10, dearer)
    assert bar.raised(leader._replace(score=exact(1 - 8e-10))).dismisses(1.0, dearer)
