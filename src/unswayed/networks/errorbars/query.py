"""The question that every method of error bars is asked, and the form of its answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from unswayed.networks import Network
from unswayed.networks.inference.circuits import Batch, Circuit, circuit_for
from unswayed.networks.inference.contraction import contract
from unswayed.networks.inference.factors import Event, mean_factors
from unswayed.networks.inference.paths import MEMORY_LIMIT

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass
class Query:
    """The probability of `event`, in each of `rows` cases. `draws` is None where the sampler is to choose."""

    network: Network
    event: Event
    rows: int
    coverage: float = 0.95
    threshold: float = 0.5
    seed: int = 0
    draws: int | None = None
    memory_limit: float = MEMORY_LIMIT
    n_jobs: int | None = None

    def circuit(self, batch: Batch, method: str) -> Circuit:
        """The circuit whose output's last state is the event. Only q4 and v4 depend on all the evidence."""
        return circuit_for(self.network, batch, event=tuple(self.event), whole=method == "doubling")

    def plug_in(self, circuit: Circuit, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pr(event | e), Pr(no event | e) and log Pr(e) under the predictive distribution."""
        table, log_total = contract(circuit.path, mean_factors(self.network, circuit, batch, self.event, self.seed))
        return table[-1], table[0] if len(table) == 2 else table[:-1].sum(axis=0), log_total


class Spread(NamedTuple):
    """The posterior of a probability: its moments, a central interval, and its mass `below` the threshold."""

    mean: np.ndarray
    variance: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    below: np.ndarray


class MethodResult(NamedTuple):
    """A method's result for a batch. `method` is one name, or an array with one for each case."""

    probability: np.ndarray
    spread: Spread
    method: Any


def remembered(function: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """Keep the result for as long as the argument, a node or a network, lives."""
    results: WeakKeyDictionary[Key, Value] = WeakKeyDictionary()

    @wraps(function)
    def lookup(key: Key) -> Value:
        found = results.get(key)
        return results.setdefault(key, function(key)) if found is None else found

    return lookup
