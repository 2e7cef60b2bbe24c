"""The SDP of many partial cases of a naive Bayes model with continuous tests, from one pool of sampled weights."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from unswayed.core.decider import POSITIVE, Sampling, Steps
from unswayed.core.errors import TooLarge
from unswayed.core.kernels import kernel
from unswayed.engines.shares import cases_for, sampled_sdp
from unswayed.networks import Discrete, Network, inference
from unswayed.networks.agreement.atoms import AtomLists, atoms_of
from unswayed.networks.plans.request import steps_at

if TYPE_CHECKING:
    from unswayed.networks.problem import ThresholdProblem

_MAX_POOL_CELLS = 2**24
_FIRST_LOOK = 4096
_BINS = 12
_SURE = 700.0  # log-odds past which a probability underflows


class PooledWeights:
    """The weights of tests that may be continuous, as a pool of draws.

    `pool[class, test, draw]` is a weight of evidence. A case takes draws of each class in proportion to its odds.
    """

    def __init__(self, problem: "ThresholdProblem", sampling: Sampling) -> None:
        """Raises `TooLarge` unless each test hangs on a two-state target alone, and the pool fits in memory."""
        self._problem, self.cut, self._precision = problem, problem.cut, sampling.precision
        network, features, count = problem.network, problem.features, cases_for(sampling.precision)
        is_naive = all(network.parents[variable] == (problem.target,) for variable in (*features, *problem.evidence))
        if not is_naive or network.sizes[problem.target] != 2 or count * len(features) > _MAX_POOL_CELLS:
            raise TooLarge
        self.bears = np.ones(len(features), bool)
        self._pool = np.empty((2, len(features), count), np.float32)
        self.ranges = np.repeat([[-np.inf], [np.inf]], len(features), axis=1)
        rng, lists = np.random.default_rng([sampling.seed, 0]), []
        for test, feature in enumerate(features):
            if isinstance(node := network.nodes[feature], Discrete):
                atoms = atoms_of(problem.by_class(node.table))
                self._pool[:, test] = [rng.choice(atoms[:, 0], count, p=atoms[:, column]) for column in (1, 2)]
                self.ranges[:, test], self.bears[test] = atoms[[0, -1], 0], atoms[:, 0].any()
            else:
                self._pool[:, test] = _drawn_weights(problem, feature, count, rng)
                atoms = _binned(self._pool[:, test, :_FIRST_LOOK])
            lists.append(atoms)
        self.factors = AtomLists(lists)

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        problem = self._problem
        return problem.log_odds_of(problem.cases_from(values))

    def sdp(self, log_odds: np.ndarray, unseen: np.ndarray, goals: np.ndarray | None, reported: bool) -> Steps:
        steps = steps_at(log_odds, self.cut)
        steps.sdp[~np.isnan(log_odds)] = 1.0

        def look(row: int, count: int) -> tuple[int, int]:
            hits = _ends_positive(self._pool, unseen[row], self.cut - log_odds[row], steps.probability[row], count)
            return hits if steps.outcome[row] == POSITIVE else count - hits, count

        for row in np.flatnonzero(np.isfinite(log_odds) & unseen.any(axis=1)).tolist():
            goal = None if goals is None else float(goals[steps.outcome[row]])
            steps.set_sdp(row, sampled_sdp(partial(look, row), _FIRST_LOOK, goal, self._precision, reported))
        return steps


def _drawn_weights(problem: "ThresholdProblem", feature: int, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """`count` weights of a continuous test under each class: its log-odds under an even prior."""
    target, weights = problem.network.nodes[problem.target], []
    pair = Network((Discrete(target.name, target.states, (), np.full(2, 0.5)), problem.network.nodes[feature]))
    alone = replace(problem, network=pair, target=0, features=(1,), evidence={})
    for state in (problem.positive[0], 1 - problem.positive[0]):
        values = inference.sample_cases(pair, count, {0: state}, rng)[:, 1:]
        weights.append(np.clip(alone.log_odds_of(alone.cases((0,), values)), -_SURE, _SURE))
    return weights


def _binned(weights: np.ndarray) -> np.ndarray:
    """A few atoms that stand for a continuous test in the lookahead."""
    edges = np.unique(np.quantile(weights, np.linspace(0, 1, _BINS + 1)[1:-1]))
    counts = np.array([np.bincount(np.searchsorted(edges, row), minlength=len(edges) + 1) for row in weights]) + 0.1
    return atoms_of(counts / counts.sum(axis=1, keepdims=True))


@kernel
def _ends_positive(pool: np.ndarray, unseen: np.ndarray, needed: float, share: float, count: int) -> int:
    """Of `count` draws, a `share` of them positive in class, those whose unseen weights sum to `needed` or more."""
    positives, hits = int(share * count + 0.5), 0
    for side in range(2):
        totals = np.zeros(count - positives if side else positives, np.float32)
        for test in range(len(unseen)):
            if unseen[test]:
                weights = pool[side, test]
                for draw in range(len(totals)):
                    totals[draw] += weights[draw]
        for draw in range(len(totals)):
            hits += totals[draw] >= needed
    return hits
