"""`Keeper`: what all kinds of rule share, from the table to the setting."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.copies import originals
from unswayed.core.costs import Costs
from unswayed.core.decider import BLANK, Sampling, TruthColumn
from unswayed.core.errors import InputError, warn
from unswayed.core.outputs import marks
from unswayed.core.schema import Cases, PlainVariable
from unswayed.engines.past import PastRows
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting, priced
from unswayed.kept.problem import Origin, digest_of
from unswayed.kept.rules.bands import Bands

MOST_DECIDED = 250_000  # rows that the rule is called on, to find those of a rare outcome


class Table(NamedTuple):
    """The features of the cases, the names of the other columns, and each row's class where a column has it."""

    variables: list[PlainVariable]
    values: Cases
    others: list[str]
    classes: np.ndarray | None = None
    free: tuple[str, ...] = ()

    def priced(self, costs: Any) -> Costs:
        """The features' costs. Unless the user gives any, each costs 1, but for the `free` ones."""
        return priced([variable.name for variable in self.variables], costs, self.others, free=self.free)

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(range(len(self.variables)))

    @property
    def is_nominal(self) -> list[bool]:
        return [bool(variable.states) for variable in self.variables]


class Learner(NamedTuple):
    """The `values` of the rows as a population may hold them, and what learns a problem from some and their weights."""

    values: Cases
    problem_of: Callable[[Any, np.ndarray | None], Any]


@dataclass(frozen=True)
class Keeper(ABC):
    """A rule with its table read and its options checked, so that it can be kept on all the rows or on a fold's.

    A function is known to have the `outcomes`, though a fold's rows may lack one.
    """

    table: Table
    rule: Any
    bands: Bands | None = None
    positive: Any = None
    truth: TruthColumn | None = None
    outcomes: tuple[Any, ...] = ()

    @abstractmethod
    def decided(self, rows: Any, filled: Cases, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """The rule for these rows, the columns in which it takes a blank, and its outcome in each row.

        In `filled`, each blank has a value from another row. That serves to sort the rows by outcome, and no more.
        """

    @abstractmethod
    def learner(self, rule: Any, takes_blank: np.ndarray, values: Cases, outcomes: np.ndarray, seed: int) -> Learner:
        """What gives the rule a population from rows with these `values`, in which it has these `outcomes`."""

    def kept(self, rows: Any, costs: Costs, sampling: Sampling, amounts: np.ndarray | None = None) -> Setting:
        """The decision that is learned from these rows of the table, each of whose rows may have one of the `amounts`.

        Copies of a row are one case, with the weight of them all.
        """
        seed = sampling.seed
        rng, everything = np.random.default_rng([seed, 4]), self.table.values[rows]
        rows = np.arange(len(self.table.values))[rows]
        if np.isnan(everything).all():
            raise InputError("The cases hold no result of any feature.")
        rows = rows if len(rows) <= MOST_DECIDED else np.sort(rng.choice(rows, MOST_DECIDED, replace=False))
        values = self.table.values[rows]
        rule, takes_blank, outcomes = self.decided(rows, without_blanks(values, rng), seed)
        if not takes_blank.all():  # Otherwise a row without any result is a case like another, which the rule decides.
            has_result = ~np.isnan(values).all(axis=1)
            rows, values, outcomes = rows[has_result], values[has_result], outcomes[has_result]
        single, places = np.unique(originals(values), return_inverse=True)
        totals = np.bincount(places, None if amounts is None else amounts[rows]) * 1.0
        count, weights = len(everything) - len(rows) + len(single), None if np.ptp(totals) == 0 else totals
        rows, values, outcomes = rows[single], values[single], outcomes[single]
        for outcome in np.flatnonzero(marks(outcomes, len(rule.labels)).all(axis=0)):
            warn(
                f"The rule gives {rule.labels[outcome]!r} in every one of the cases. They show nothing of those "
                "that it decides otherwise, so fewer tests may miss these, whatever the figures promise. Add such "
                "cases, or plan with stop_at=1."
            )
        blanks = np.isnan(values)
        values, problem_of = self.learner(
            rule, takes_blank, np.where(blanks & takes_blank, BLANK, values), outcomes, seed
        )
        problem = problem_of(slice(None), weights)
        digest, shares = digest_of(everything, problem.schema), tuple(blanks.mean(axis=0).tolist())
        origin = Origin(self.truth, count, digest, shares)

        def learned(some: np.ndarray) -> Problem:
            own = None if weights is None else weights[some]
            return replace(problem_of(some, own), origin=origin._replace(rows=len(some)))

        past = PastRows(values, rows, lambda: outcomes, learned, weights)
        return Setting(replace(problem, origin=origin), costs, sampling, self.with_truth(past, seed))

    def with_truth(self, past: PastRows, seed: int) -> PastRows:
        """The past rows with what the table says of their true outcomes."""
        return past


def without_blanks(values: Cases, rng: np.random.Generator) -> Cases:
    """The values, with one from another row in each blank."""
    filled = values.copy()
    for column in filled.T:
        if (blank := np.isnan(column)).any():
            column[blank] = 0.0 if blank.all() else rng.choice(column[~blank], blank.sum())
    return filled
