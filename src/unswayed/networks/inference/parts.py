"""Posteriors of a target with many states, for many cases that have seen the same discrete variables.

Parts that are independent given the target multiply their likelihoods. A small part's are looked up in one table. A
large part's are worked out once for each distinct result, and only under the states that the others leave possible.
"""

import math
from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np

from unswayed.core.batches import distinct
from unswayed.core.schema import Cases, Evidence
from unswayed.networks import Network
from unswayed.networks.inference.circuits import batches
from unswayed.networks.inference.contraction import SAFE_TOTAL, log, normalised
from unswayed.networks.inference.exact import marginal, posteriors, sparse_joint
from unswayed.networks.inference.paths import Scope

_TABLE_CELLS, _KEPT_TABLES = 2**14, 512


class PartwiseInference:
    """Inference for one target and evidence, by independent parts."""

    def __init__(self, network: Network, target: int, evidence: Evidence, memory_limit: float) -> None:
        self._network, self._target, self._evidence, self._limit = network, target, evidence, memory_limit
        self._table = lru_cache(_KEPT_TABLES)(partial(_log_table, network, target, evidence, memory_limit))

    def posteriors(self, cases: Cases, parts: Iterable[Scope]) -> np.ndarray:
        """The posterior of each case. All hold the evidence and these `parts`, and nothing else that bears on it."""
        sizes, prior = self._network.sizes, self._table(())
        logs, own = np.tile(prior, (len(cases), 1)), np.where(prior > -np.inf, prior, 0.0)
        is_unsafe = np.zeros(len(cases), bool)
        for cells, part in sorted((math.prod(sizes[variable] for variable in part), part) for part in parts):
            if cells * len(prior) <= _TABLE_CELLS:
                logs += (self._table(part) - own)[tuple(cases[:, part].T.astype(np.intp))]
            else:
                joint = self._joint(cases, part, logs > -np.inf)
                logs += log(joint) - own
                is_unsafe |= joint.max(axis=1) < SAFE_TOTAL
        found = normalised(logs, 1)
        found[is_unsafe] = posteriors(self._network, self._target, cases[is_unsafe], memory_limit=self._limit)
        return found

    def _joint(self, cases: Cases, part: Scope, possible: np.ndarray) -> np.ndarray:
        """Pr(evidence, part, state) for each case, wherever the state is `possible`."""
        firsts, kinds = distinct(cases[:, part].astype(np.int32))
        rows, states = np.nonzero(possible)
        wanted = np.zeros((possible.shape[1], len(firsts)), bool)
        wanted[states, kinds[rows]] = True
        results, columns = np.full((len(firsts), cases.shape[1]), np.nan), [*part, *self._evidence]
        results[:, columns] = cases[firsts][:, columns]
        ((_, batch),) = batches(self._network, results)
        return sparse_joint(self._network, self._target, wanted, batch, self._limit).T[kinds]


def _log_table(network: Network, target: int, evidence: Evidence, memory_limit: float, part: Scope) -> np.ndarray:
    return log(marginal(network, [*part, target], evidence, memory_limit=memory_limit))
