import math

import numpy as np
import pytest
from enumeration import Truth, like_features, naive_network, naive_networks, names, networks, thresholds
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import unswayed as us
from unswayed.core.odds import cut_of
from unswayed.networks.agreement import outcomes
from unswayed.networks.agreement.blocks import decompose
from unswayed.networks.agreement.summed import agreement, agreement_of
from unswayed.networks.problem import ThresholdProblem
from unswayed.networks.sets.criteria import CRITERIA, score

models = st.one_of(naive_networks(), networks(max_nodes=8))


def drawn(data, network, threshold):
    """A question about v0 with some evidence, its truth, and a subset as indices and as positions."""
    others = range(1, len(network.nodes))
    observed = data.draw(st.sets(st.sampled_from(others), max_size=2))
    evidence = {position: data.draw(st.integers(0, network.sizes[position] - 1)) for position in observed}
    features = tuple(position for position in others if position not in evidence)
    truth = Truth(network, 0, [0], threshold, features, evidence)
    assume(truth.is_possible)
    chosen = tuple(index for index in range(len(features)) if data.draw(st.booleans()))
    question = ThresholdProblem(network, 0, (0,), threshold, features, evidence)
    return question, truth, chosen, [features[index] for index in chosen]


def holds(bounds, truth):
    return bounds.lower - 1e-11 <= truth <= bounds.upper + 1e-11


@settings(max_examples=200)
@given(st.data(), models, thresholds)
def test_exact_agreement_overall_and_by_decision(data, network, threshold):
    question, truth, chosen, positions = drawn(data, network, threshold)
    result = agreement(decompose(question), chosen)
    assert result.overall.guarantee == "exact"
    assert result.overall == pytest.approx(truth.agreement(positions), abs=1e-12)
    assert result.among_positives == pytest.approx(truth.agreement(positions, among=True), abs=1e-9)
    assert result.among_negatives == pytest.approx(truth.agreement(positions, among=False), abs=1e-9)


@settings(max_examples=300)
@given(st.data(), models, thresholds, st.sampled_from([0, 4096]))
def test_bounds_on_the_coarsest_grid_hold_the_truth(data, network, threshold, always_exact):
    question, truth, chosen, positions = drawn(data, network, threshold)
    problem = decompose(question)
    assume(problem.blocks)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outcomes, "FEW_ATOMS", always_exact)
        result, ceiling = agreement(problem, chosen, work=1), outcomes.outcomes(problem, chosen, work=1).ceiling()
    assert holds(result.overall, truth.agreement(positions))
    for bounds, among in ((result.among_positives, True), (result.among_negatives, False)):
        assert (share := truth.agreement(positions, among)) is None or holds(bounds, share)
    assert all(truth.agreement(subset) <= ceiling + 1e-11 for subset in truth.subsets() if {*subset} <= {*positions})
    for criterion in ("information", "utility"):
        bounds, true_score = score(problem, CRITERIA[criterion], chosen, work=1), truth.score(criterion, positions)
        assert bounds.lower - 1e-11 <= true_score * (1 + 1e-12) and true_score * (1 - 1e-12) <= bounds.upper + 1e-11


@given(st.data(), models, thresholds)
def test_best_threshold_beats_every_other(data, network, threshold):
    question, truth, _, positions = drawn(data, network, threshold)
    decision = us.Decision(network, "v0", positive="s0", threshold=threshold, features=names(question.features))
    evidence = {f"v{position}": f"s{code}" for position, code in question.evidence.items()}
    retuned = decision.best_threshold(names(positions), evidence=evidence)
    positive, negative = truth.seen(positions).reshape(2, -1)
    rivals = (positive / (positive + negative + 1e-300))[positive > 0]
    assert retuned.expected_sdp == pytest.approx(truth.agreement(positions, threshold=retuned.threshold), abs=1e-12)
    assert retuned.gain == pytest.approx(retuned.expected_sdp - truth.agreement(positions), abs=1e-12)
    for rival in (*rivals, 1e-9, 1 - 1e-9):
        assert truth.agreement(positions, threshold=min(rival, 1 - 1e-9)) <= retuned.expected_sdp + 1e-11


def test_a_tie_on_the_threshold_is_positive_in_any_order_of_the_sum():
    network = naive_network(0.5, [[[0.7, 0.3], [0.3, 0.7]]] * 4)
    assessment = us.Decision(network, "v0", positive="s0").assess({"v1": "s1", "v2": "s0"})
    assert assessment.is_positive
    assert assessment.sdp == pytest.approx(1 - 0.5 * (0.3**2 + 0.7**2))


def test_many_copies_of_one_test_stay_exact():
    sdp = us.Decision(naive_network(0.5, [[[0.6, 0.4], [0.4, 0.6]]] * 300), "v0", positive="s0").assess().sdp
    tie = math.comb(300, 150) * 0.24**150
    assert sdp.guarantee == "exact"
    assert sdp == pytest.approx(0.5 + tie / 2, abs=1e-12)


def test_the_grid_closes_in_on_the_exact_value():
    problem = decompose(ThresholdProblem(like_features(30), 0, (0,), 0.3, tuple(range(1, 31)), {}))
    truth = agreement(problem, (0, 4, 9)).overall
    coarse, fine = (agreement(problem, (0, 4, 9), work).overall for work in (1e5, 2e6))
    assert (truth.guarantee, coarse.guarantee, fine.guarantee) == ("exact", "certified", "certified")
    assert coarse.lower < fine.lower < truth < fine.upper < coarse.upper


def test_past_the_exact_reach_the_bounds_are_narrow():
    rng = np.random.default_rng(0)
    weak = [[[hit, 1 - hit], [0.5, 0.5]] for hit in rng.uniform(0.45, 0.55, 200)]
    decision = us.Decision(naive_network(0.5, weak), "v0", positive="s0")
    sdp = decision.assess().sdp
    assert sdp.guarantee == "certified" and sdp.upper - sdp.lower < 1e-3
    assert decision.expected_sdp(decision.features) == 1


def test_the_cut_is_just_below_the_threshold():
    assert cut_of(0.5) < 0 < cut_of(0.5 + 1e-9)


@pytest.mark.parametrize("threshold", [0.5, 0.2])
def test_bounds_on_hundreds_of_rounding_errors_hold_the_truth(threshold):
    tables = [[[0.53, 0.47], [0.48, 0.52]], [[0.2, 0.3, 0.5], [0.22, 0.31, 0.47]]] * 150
    problem = decompose(ThresholdProblem(naive_network(0.4, tables), 0, (0,), threshold, tuple(range(1, 301)), {}))
    for chosen in ((), tuple(range(0, 200, 2))):
        truth = agreement(problem, chosen).overall
        assert truth.guarantee == "exact"
        for work in (1e6, 1e7):
            assert holds(
                agreement_of(outcomes._on_grid(problem, *problem.split(chosen)[::2], work), problem.cut).overall, truth
            )
