import pytest
from enumeration import naive_networks, networks, thresholds
from hypothesis import given, settings
from selection_cases import Case, criteria, seeds

from unswayed.networks.sets import engines, naive, naive_bounds


@pytest.mark.parametrize("check", [Case.check_budget, Case.check_frontier, Case.check_agreement])
class TestEveryGoal:
    @settings(max_examples=120)
    @given(naive_networks(), thresholds, criteria, seeds)
    def test_naive_bayes(self, check, network, threshold, criterion, seed):
        check(Case(network, threshold, criterion, seed, is_naive=True))

    @given(naive_networks(), thresholds, criteria, seeds)
    def test_naive_bayes_from_no_first_set_with_sparse_tables(self, check, network, threshold, criterion, seed):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(naive.NaiveExplorer, "seeds", lambda *_: [])
            patch.setattr(naive_bounds, "_MAX_ENTRIES", 4000)
            patch.setattr(naive, "_STEP", 0.1)
            check(Case(network, threshold, criterion, seed, is_naive=True))

    @given(naive_networks(), thresholds, seeds)
    def test_published_algorithm(self, check, network, threshold, seed):
        check(Case(network, threshold, "robustness", seed, is_naive=True), method="paper")

    @settings(max_examples=120)
    @given(networks(max_nodes=8), thresholds, criteria, seeds)
    def test_any_network(self, check, network, threshold, criterion, seed):
        check(Case(network, threshold, criterion, seed, is_naive=False))

    @given(networks(max_nodes=8), thresholds, criteria, seeds)
    def test_any_network_without_one_joint_table(self, check, network, threshold, criterion, seed):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(engines, "MAX_CELLS", 0)
            check(Case(network, threshold, criterion, seed, is_naive=False))
