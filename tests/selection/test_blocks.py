"""Proofs where tests depend on each other in small blocks."""

import numpy as np
import pytest
from enumeration import Truth, names, networks, random_table, thresholds
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from selection_cases import Case, criteria, seeds

import unswayed as us
from unswayed.core.odds import cut_of
from unswayed.core.results import certified
from unswayed.networks import Discrete, Network
from unswayed.networks.agreement import partial, summed
from unswayed.networks.agreement.blocks import decompose
from unswayed.networks.agreement.summed import agreement
from unswayed.networks.sets import engines, naive, naive_bounds
from unswayed.networks.sets.tree import Cutoff, Subtree


def block_network(rng, blocks, styles=("smooth",), most_states=2, prior=0.5):
    """A target v0, and features v1, v2, ... that depend on it and on the earlier ones with their label in `blocks`."""
    nodes = [Discrete("v0", ("s0", "s1"), (), np.array([prior, 1 - prior]))]
    for index, label in enumerate(blocks):
        parents = [0, *(1 + earlier for earlier in range(index) if blocks[earlier] == label)]
        sizes, style = [len(nodes[parent].states) for parent in parents], rng.choice(styles)
        if style == "repeat" and len(parents) > 1:
            table = np.broadcast_to(np.eye(sizes[-1]), (*sizes, sizes[-1])).copy()
        elif style in ("like", "symmetric"):
            hit, alarm = rng.uniform(0.6, 0.75, sizes[1:]), rng.uniform(0.25, 0.4, sizes[1:])
            rates = np.array([hit, alarm] if style == "like" else [hit.round(1), 1 - hit.round(1)])
            table = np.stack([rates, 1 - rates], axis=-1)
        else:
            table = random_table(rng, (*sizes, rng.integers(2, most_states + 1)), style)
        states = tuple(f"s{state}" for state in range(table.shape[-1]))
        nodes.append(Discrete(f"v{index + 1}", states, names(parents), table))
    return Network(tuple(nodes))


@st.composite
def block_networks(draw):
    """Interleaved blocks of one to four features, with zeros, ties, repeated tests and three-valued ones."""
    rng = np.random.default_rng(draw(seeds))
    mixed = ["smooth", "smooth", "coarse", "deterministic", "repeat"]
    styles = draw(st.sampled_from([["smooth"], ["like"], ["coarse"], ["symmetric", "symmetric", "repeat"], mixed]))
    blocks = rng.permutation(np.repeat(range(8), rng.choice([1, 2, 2, 3, 4], 8))[: rng.integers(3, 9)])
    return block_network(rng, blocks, styles, rng.integers(2, 4), rng.choice([0.5, 0.5, 0.3, 0.02, 0.81]))


def decide(network, **options):
    return us.Decision(network, "v0", positive="s0", features=[node.name for node in network.nodes[1:]], **options)


def pairs_among(count, pairs):
    return [index // 2 if index < 2 * pairs else index for index in range(count)]


@pytest.fixture
def always_walk(monkeypatch):
    monkeypatch.setattr(engines, "_FEW_CELLS", 0)


@pytest.mark.usefixtures("always_walk")
@pytest.mark.parametrize("check", [Case.check_budget, Case.check_frontier, Case.check_agreement])
class TestEveryGoal:
    @given(block_networks(), thresholds, criteria, seeds)
    def test_blocks(self, check, network, threshold, criterion, seed):
        check(Case(network, threshold, criterion, seed, is_naive=True))

    @given(block_networks(), thresholds, criteria, seeds)
    def test_blocks_from_no_first_set_with_sparse_tables(self, check, network, threshold, criterion, seed):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(naive.NaiveExplorer, "seeds", lambda *_: [])
            patch.setattr(naive_bounds, "_MAX_ENTRIES", 4000)
            patch.setattr(naive, "_STEP", 0.1)
            check(Case(network, threshold, criterion, seed, is_naive=True, constrained=0.25, groups=3))

    @given(networks(max_nodes=8), thresholds, criteria, seeds)
    def test_any_network(self, check, network, threshold, criterion, seed):
        check(Case(network, threshold, criterion, seed, is_naive=False))


@settings(max_examples=120)
@given(block_networks(), thresholds, criteria, seeds)
def test_every_ceiling_is_above_the_sets_beneath_it(network, threshold, criterion, seed):
    rng, decision = np.random.default_rng(seed), decide(network, threshold=threshold)
    question = decision._setting.question(None)
    problem, truth = decompose(question), Truth(network, 0, [0], threshold, question.features)
    roles = rng.choice(3, len(question.features), p=[0.15, 0.1, 0.75])
    menu = decision._setting.menu(question, *(names(1 + np.flatnonzero(roles == role)) for role in range(2)))
    assume({*menu.optional} & {*problem.block_of})
    explorer, budget = naive.NaiveExplorer(problem, criterion, menu), len(menu.required) + rng.integers(1, 6)
    scores = {tuple(member - 1 for member in subset): truth.score(criterion, subset) for subset in truth.subsets()}
    ranks, noise = explorer.choices.ranks, 1e-11 * max(*scores.values(), 1)

    def beneath(picks, depth):
        for rank in range(depth, len(ranks.parts)):
            if len(explorer.subset(more := (*picks, rank))) <= budget:
                if sum(pick < ranks.forced for pick in more) == ranks.turns[ranks.forced]:
                    yield scores[explorer.subset(more)]
                yield from beneath(more, ranks.parts["end"][rank])

    goal, nodes = rng.choice([*beneath((), 0), 0]) - 1e-9, [Subtree((), 0, explorer.upper_bound)]
    while nodes:
        findings = explorer.explore(nodes.pop(), Cutoff(budget, goal, 1e-9), quota=1)
        nodes += findings.nodes
        for candidate in findings.candidates:
            assert scores[candidate.subset] <= candidate.score.upper + noise
        for node in findings.nodes:
            assert max(beneath(node.picks, node.depth), default=0) <= node.ceiling + noise


@settings(max_examples=120)
@given(block_networks(), thresholds, seeds)
def test_a_set_that_sees_blocks_in_part_is_scored_truly(network, threshold, seed):
    rng, question = np.random.default_rng(seed), decide(network, threshold=threshold)._setting.question(None)
    problem, truth = decompose(question), Truth(network, 0, [0], threshold, question.features)
    chosen = tuple(np.flatnonzero(rng.random(len(question.features)) < rng.choice([0.3, 0.7])).tolist())
    assume(problem.split(chosen)[1])
    own = rng.choice([threshold, 0.4])
    expected = truth.agreement([1 + feature for feature in chosen], threshold=own)
    assert agreement(problem, chosen, own_cut=cut_of(own)).overall == pytest.approx(expected, abs=1e-12)

    seen = truth.seen([1 + feature for feature in chosen])
    is_positive = seen[0] * (1 - own) >= seen[1] * own * np.exp(-1e-9)
    sides = [[(is_positive == row) & (truth.full_decision == column) for column in (1, 0)] for row in (1, 0)]
    table = np.array([[truth.table.sum(axis=0)[side].sum() for side in row] for row in sides])
    with pytest.MonkeyPatch.context() as patch:
        if rng.random() < 0.5:  # the whole blocks go on the grid too
            patch.setattr(type(problem.factors), "size", lambda *_: np.inf)
        least, most = partial.confusion(problem, chosen, rng.choice([1, 1e6]), cut_of(own))
    assert (least <= table + 1e-12).all() and (table <= most + 1e-12).all()


@pytest.mark.parametrize(("style", "threshold"), [("smooth", 0.5), ("smooth", 0.1), ("like", 0.3)])
def test_the_walk_and_the_joint_table_agree_on_fourteen_tests(monkeypatch, style, threshold):
    network = block_network(np.random.default_rng(1), [0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6], [style])
    walked = decide(network, threshold=threshold).select(budget=6)
    monkeypatch.setattr(engines, "_FEW_CELLS", np.inf)
    tabled = decide(network, threshold=threshold).select(budget=6)
    assert walked.features == tabled.features and walked.score == pytest.approx(tabled.score, abs=1e-12)


@pytest.mark.parametrize("criterion", ["robustness", "information", "utility"])
@pytest.mark.parametrize("pairs", [1, 10])
def test_dependent_pairs_among_forty_tests_leave_no_gap(criterion, pairs):
    decision = decide(block_network(np.random.default_rng(0), pairs_among(40, pairs)), threshold=0.3)
    best = decision.select(budget=13, criterion=criterion)
    assert best.optimal and best.gap == 0 and best.stopped is None


def test_the_grid_closes_in_on_the_exact_agreement():
    problem = decompose(decide(block_network(np.random.default_rng(0), pairs_among(36, 10)))._setting.question(None))
    chosen = (0, 3, 4, 7, 8, 9, *range(20, 29))
    rough, sharp, truth = (agreement(problem, chosen, work).overall for work in (1e6, 1e7, None))
    assert (sharp.guarantee, truth.guarantee) == ("certified", "exact")
    assert rough.lower < sharp.lower <= truth <= sharp.upper < rough.upper
    assert sharp.upper - sharp.lower < 0.05 * (1 - truth)


@given(block_networks(), thresholds, seeds)
def test_the_class_stands_for_the_full_decision_within_its_bound(network, threshold, seed):
    question = decide(network, threshold=threshold)._setting.question(None)
    problem, truth = decompose(question), Truth(network, 0, [0], threshold, question.features)
    chosen = tuple(np.flatnonzero(np.random.default_rng(seed).random(len(question.features)) < 0.5).tolist())
    seen, full = truth.seen([1 + feature for feature in chosen]), truth.full_decision
    assert truth.table[0][~full].sum() + truth.table[1][full].sum() <= problem.most_mistakes + 1e-12
    is_positive = seen[0] * (1 - threshold) >= seen[1] * threshold * np.exp(-1e-9)
    revealed = agreement(partial.with_class_revealed(problem, chosen), chosen).overall
    assert revealed == pytest.approx(np.where(is_positive, *seen).sum(), abs=1e-12)


def test_halves_of_many_pairs_are_certified_where_the_full_decision_is_all_but_the_class():
    problem = decompose(decide(block_network(np.random.default_rng(0), pairs_among(300, 150)))._setting.question(None))
    halves = tuple(range(0, 20, 2))
    by_class, on_grid = (agreement(problem, halves, work).overall for work in (1e5, 1e8))
    assert max(by_class.lower, on_grid.lower) <= min(by_class.upper, on_grid.upper)
    assert by_class.upper - by_class.lower < 1e-6
    result = agreement(problem, tuple(range(0, 60, 2))).overall
    assert result.guarantee == "certified" and result.upper - result.lower < 1e-4


def test_a_set_that_cannot_be_scored_keeps_its_ceiling():
    decision = decide(block_network(np.random.default_rng(0), pairs_among(40, 20), ["like"]))
    question = decision._setting.question(None)
    explorer = naive.NaiveExplorer(decompose(question), "robustness", decision._setting.menu(question, (), ()))
    halves = explorer.candidate(tuple(range(0, 40, 2)), certified(0, 0.99))
    assert explorer.sharpened(halves, Cutoff(20, 0, 1e-9), (summed.MOST_WORK,)) == (halves, 0)


def test_a_large_set_with_half_a_pair_is_certified():
    decision = decide(block_network(np.random.default_rng(0), pairs_among(60, 1), ["like"]))
    result = decision.expected_sdp(names(range(2, 32)))
    assert result.guarantee == "certified" and result.upper - result.lower < 1e-4


def test_the_first_sets_do_not_buy_a_test_that_repeats_another():
    network = block_network(np.random.default_rng(0), pairs_among(24, 12), ["repeat"])
    question = (decision := decide(network))._setting.question(None)
    explorer = naive.NaiveExplorer(decompose(question), "robustness", decision._setting.menu(question, (), ()))
    assert len({feature // 2 for feature in explorer.greedy_order(6)[:6]}) == 6
    assert sorted(explorer.choices.bought) == [(feature,) for feature in range(0, 24, 2)]


def test_two_tests_that_tell_nothing_apart_are_bought_together():
    nodes = block_network(np.random.default_rng(0), range(26), ["like"]).nodes
    parity = 0.01 + 0.98 * np.array([np.eye(2), 1 - np.eye(2)])
    coin = Discrete("coin", ("s0", "s1"), (), np.array([0.5, 0.5]))
    best = decide(Network((*nodes, coin, Discrete("parity", ("s0", "s1"), ("v0", "coin"), parity)))).select(budget=2)
    assert best.features == ("coin", "parity") and best.optimal
