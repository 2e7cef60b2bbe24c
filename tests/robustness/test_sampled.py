import numpy as np
import pytest
from enumeration import Truth, like_features, names, networks
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import unswayed as us
from unswayed.core.decider import Sampling
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.agreement import blocks, sampled
from unswayed.networks.agreement.joint import table_score


@pytest.fixture
def sampling_only(monkeypatch):
    monkeypatch.setattr(blocks, "MAX_CELLS", 0)


@settings(max_examples=30)
@given(networks(max_nodes=7))
def test_sampled_agreement_is_near_the_truth(network):
    features = range(1, len(network.nodes))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "MAX_CELLS", 0)
        decision = us.Decision(network, "v0", positive="s0", threshold=0.4, features=names(features), precision=0.02)
        result = decision.expected_sdp(["v1"])
    assert result.upper - result.lower <= 0.04
    assert result == pytest.approx(Truth(network, 0, [0], 0.4, features).agreement([1]), abs=0.03)


RULES = [{}, {"positive": "s0", "threshold": 0.4}, {"positive": "s1", "threshold": [0.2, 0.6]}]


@settings(max_examples=60)
@given(networks(), st.sampled_from(RULES), st.sampled_from([0, np.inf]), st.sampled_from([0, 2**14]))
def test_a_sample_adds_up_to_plain_inference_under_any_rule(network, rule, most_unfolded, table_cells):
    problem = us.Decision(network, "v0", features=names(range(1, len(network.nodes))), **rule)._setting.problem
    subset = tuple(range(len(problem.features)))[:3]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampled, "_MOST_UNFOLDED", most_unfolded)
        patch.setattr(sampled, "_TABLE_CELLS", table_cells)
        sample = sampled.Sample(problem, 4000, Sampling())
        masses, cases = sample.classes(subset), problem.cases(subset, sample._values[list(subset)].T)
        assert np.allclose(masses / masses.sum(axis=0), problem.by_class(problem.posteriors(cases).T))
        assert (sample.decisions(subset) == problem.decide(cases)).all()
        for criterion in ("information", "utility"):
            truth = table_score(criterion, problem.joint(subset).reshape(len(masses), -1), problem.choice)
            assert sample.score(criterion, subset, bool, may_be_exact=False) == pytest.approx(truth, abs=0.04)


def test_a_seed_gives_one_answer_on_any_number_of_threads(sampling_only):
    def sdp(**options):
        return us.Decision(like_features(6), "v0", positive="s0", precision=0.008, **options).assess().sdp

    assert sdp().guarantee == "sampled"
    assert sdp().to_dict() == sdp(n_jobs=2).to_dict() != sdp(seed=1).to_dict()


def test_unlikely_evidence_is_no_obstacle(sampling_only):
    rare = Discrete("rare", ("yes", "no"), ("v0",), np.array([[3e-15, 1], [1e-15, 1]]))
    network = Network((*like_features(5).nodes, rare))
    sdp = us.Decision(network, "v0", positive="s0").assess({"rare": "yes"}).sdp
    assert sdp.lower < Truth(network, 0, [0], 0.5, range(1, 6), {6: 0}).agreement([]) < sdp.upper


def gaussian_features(*gaps):
    nodes = [Discrete("ill", ("yes", "no"), (), np.array([0.5, 0.5]))]
    for index, gap in enumerate(gaps):
        fixed = np.zeros((2, 1, 1)), np.ones(2), np.full(2, np.inf)
        nodes.append(Gaussian(f"x{index}", ("ill",), (), np.array([[gap], [0.0]]), *fixed))
    return us.Decision(Network(tuple(nodes)), "ill", positive="yes", precision=0.01)


def test_a_gaussian_feature_has_the_normal_tail_as_its_sdp():
    sdp = gaussian_features(1.0, 2.0).assess({"x0": 1.5}).sdp  # log-odds 1, which x1 must take below 0
    prior = 1 / (1 + np.exp(-1))
    assert sdp.guarantee == "sampled"
    assert sdp.lower < prior * norm.sf(0.5, loc=2) + (1 - prior) * norm.sf(0.5) < sdp.upper


@pytest.mark.parametrize("criterion", ["robustness", "information", "utility"])
def test_a_sampled_selection_finds_the_strong_tests_and_claims_no_proof(criterion):
    selection = gaussian_features(0.3, 2.0, 0.5, 1.5).select(budget=2, criterion=criterion)
    assert selection.features == ("x1", "x3")
    assert (selection.optimal, selection.gap, selection.score.guarantee) == (False, None, "sampled")


def test_sampled_agreement_and_frontier():
    decision = gaussian_features(0.3, 2.0, 0.5, 1.5)
    assert decision.select(agreement=0.93).features == ("x1", "x3")
    assert decision.select(agreement=1).features == decision.features
    assert not decision.select(agreement=0.99, exclude=["x1"]).reached
    assert [selection.cost for selection in decision.frontier()] == [0, 1, 2, 3, 4]
    assert decision.best_threshold(["x1"]).threshold == pytest.approx(0.5, abs=0.08)


def test_too_fine_a_precision_is_refused_at_once(sampling_only):
    with pytest.raises(us.TooLarge, match="precision"):
        us.Decision(like_features(6), "v0", positive="s0", precision=1e-6).assess()


def test_gaussian_and_discrete_features_mix():
    swab = Discrete("swab", ("yes", "no"), ("ill",), np.array([[0.95, 0.05], [0.05, 0.95]]))
    network = Network((*gaussian_features(0.5).network.nodes, swab))
    assert us.Decision(network, "ill", positive="yes", precision=0.02).select(budget=1).features == ("swab",)


def test_without_time_a_sampled_frontier_goes_straight_to_its_end():
    frontier = gaussian_features(0.3, 2.0, 0.5, 1.5).frontier(time_limit=0)
    assert [(point.cost, point.stopped) for point in frontier] == [(0, "time_limit"), (4, "time_limit")]


def test_a_hidden_gaussian_parent_is_integrated_out_in_a_search():
    rng = np.random.default_rng(0)
    ill = rng.random(200) < 0.5
    level = rng.normal(2.0 * ill)
    cases = {"ill": ill, "level": level, "echo": level + rng.normal(size=200, scale=2)}
    network = us.fit(cases, "ill", structure=[("ill", "level"), ("level", "echo")], numeric="gaussian")
    decision = us.Decision(network, "ill", positive=True, precision=0.03)
    assert decision.select(budget=1).features == ("level",)
    assert 0.6 < decision.select(budget=1, exclude="level").expected_sdp < 0.8
