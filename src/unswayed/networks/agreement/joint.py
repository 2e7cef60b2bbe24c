"""Exact answers for any choice on a network, from the joint table of all the features that bear on it."""

from typing import NamedTuple

import numpy as np

from unswayed.core.entropy import mutual_information
from unswayed.core.errors import TooLarge
from unswayed.core.results import Bounded, exact
from unswayed.core.schema import Subset
from unswayed.engines.shares import NO_MASS, Agreement
from unswayed.networks.agreement.blocks import MAX_CELLS
from unswayed.networks.choices import Choice
from unswayed.networks.posterior import NetworkProblem

_MAX_MASSES = 4 * MAX_CELLS


class Joint(NamedTuple):
    """The joint table of some `features`, with an axis for each.

    Its first axis holds the mass under each class, and then the mass whose full decision is each outcome but the first.
    Summing axes out gives the same for any subset.
    """

    features: Subset
    table: np.ndarray
    choice: Choice

    @classmethod
    def of(cls, features: Subset, classes: np.ndarray, choice: Choice) -> "Joint":
        full, masses = choice.decide(classes), classes.sum(axis=0)
        ends = (masses * (full == outcome) for outcome in range(1, len(choice.payoffs)))
        return cls(features, np.stack([*classes, *ends]), choice)

    def seen(self, subset: Subset) -> np.ndarray:
        """The table of a subset, with one column for each of its results."""
        kept = [axis for axis, feature in enumerate(self.features, start=1) if feature in subset]
        return np.einsum(self.table, range(self.table.ndim), [0, *kept]).reshape(len(self.table), -1)


def joint_of(problem: NetworkProblem) -> Joint:
    """The joint table of all features that bear on a problem. Raises `TooLarge` where sampling must serve."""
    outcomes, count = problem.choice.payoffs.shape
    rows = max(outcomes + count - 1, problem.network.sizes[problem.target])
    if not problem.has_closed_form() or problem.cells(problem.bearing) * rows > _MAX_MASSES:
        raise TooLarge("These features have no joint table that fits in memory.")
    return Joint.of(problem.bearing, problem.joint(problem.bearing), problem.choice)


def split(masses: np.ndarray, choice: Choice) -> tuple[np.ndarray, np.ndarray]:
    """Columns of a joint table, as the mass under each class and the mass that ends in each outcome."""
    classes, later = np.split(masses, [choice.payoffs.shape[1]])
    return classes, np.concatenate([np.maximum(classes.sum(axis=0) - later.sum(axis=0), 0)[None], later])


def agreement_of(seen: np.ndarray, choice: Choice) -> Agreement:
    """The agreement of a subset, from its table."""
    classes, ends = split(seen, choice)
    same, totals = (ends * (choice.decide(classes) == np.arange(len(ends))[:, None])).sum(axis=1), ends.sum(axis=1)
    totals[0] *= totals[0] > NO_MASS
    among = (exact(min(hits / total, 1)) if total else None for hits, total in zip(same, totals, strict=True))
    return Agreement(exact(min(same.sum() / ends.sum(), 1)), tuple(among))


def best_payoffs(classes: np.ndarray, choice: Choice) -> np.ndarray:
    """The expected payoff of the best outcome, for each column of masses by class."""
    return (choice.payoffs @ classes).max(axis=0)


def table_score(criterion: str, seen: np.ndarray, choice: Choice) -> Bounded:
    """The score of a subset, from its table. A monotone criterion reads only the rows of the classes."""
    if criterion == "robustness":
        return agreement_of(seen, choice).overall
    classes = seen[: choice.payoffs.shape[1]]
    return exact(mutual_information(classes) if criterion == "information" else best_payoffs(classes, choice).sum())
