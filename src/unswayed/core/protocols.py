"""The three things that are kept apart: the rule, the population and the policy.

A *rule* says what is decided once everything is known, and a *population* what the unseen tests might show. Together
they are a `Problem`, which is what every engine takes. A `Policy` says what is run next, and when it is enough.
Outcomes are the codes 0..K-1. Where there are a negative and a positive one, they are 0 and 1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, cast, get_args

import numpy as np

from unswayed.core.results import Bounded, Guarantee
from unswayed.core.schema import Cases, Evidence, Schema, Subset

Codes = np.ndarray
NEGATIVE, POSITIVE = 0, 1
IMPOSSIBLE = -1  # the outcome of a case that the population rules out
UNDECIDED = -2  # the outcome of a case that is still open, or is handed over for the rule to decide
STOP = -1  # the next test of a case that needs none
BLANK = np.inf  # in a case: the test was asked for and had no result, and the rule decides on that
GUARANTEES = get_args(Guarantee)  # strongest first
EXACT, CERTIFIED, SAMPLED = range(3)


@dataclass(frozen=True)
class Sampling:
    """How to sample, should it come to that. `n_jobs` serves the search too."""

    precision: float = 0.005
    seed: int = 0
    n_jobs: int | None = None


class Verdicts(NamedTuple):
    """Each case's outcome and, where the rule gives them, its probability of each."""

    outcomes: Codes
    probabilities: np.ndarray | None


class Rule(Protocol):
    """One that gives the probabilities of two outcomes also has a `threshold`, which is None for the likelier."""

    @property
    def labels(self) -> tuple[Any, ...]:
        """The outcomes as the user knows them."""

    def decide(self, complete: Cases, *, is_real: bool = False) -> Verdicts:
        """Unless the cases are real ones, the code len(labels) may stand for an outcome that has no label."""

    def description(self, target: str | None) -> str:
        """In a sentence. `target` is the column that it was fitted to, if any."""


class Completions(NamedTuple):
    """``values[feature, case, draw]``, and small `ranks` that put like values side by side. A case's `weights` sum to
    1."""

    values: np.ndarray
    ranks: np.ndarray
    weights: np.ndarray


class Population(Protocol):
    """Its `support` and `classes` are those of `models.populations`, which this layer cannot name."""

    @property
    def support(self) -> Any:
        """The values that each column can hold, and how common each is."""

    @property
    def classes(self) -> Any:
        """Latent classes that come near the population. Sets of tests are compared under them."""

    def complete(
        self, partial: Cases, count: int, seed: tuple[int, ...], favour: np.ndarray | None = None
    ) -> Completions:
        """`count` completions of each case, which depend on the seed and on that case alone.

        Each outcome is drawn `favour` times as often as it occurs, and the weights undo that.
        """

    def results(self, partial: Cases, column: int) -> tuple[np.ndarray, np.ndarray] | None:
        """As `Problem.results`."""


class Decider(ABC):
    """The tests, the outcomes and the rule's decision, given some `evidence`: all that a policy is held to.

    `features` are the positions of the tests not yet run.
    """

    features: tuple[int, ...]
    evidence: Evidence

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The variables of a case."""

    @property
    @abstractmethod
    def outcomes(self) -> tuple[Any, ...]:
        """The outcomes' labels."""

    @cached_property
    def forces(self) -> np.ndarray:
        """``[feature, outcome]``: whether some answer gives that outcome whatever the other tests show."""
        return np.zeros((len(self.features), len(self.outcomes)), bool)

    @cached_property
    def forcing(self) -> Subset:
        """The features that have such an answer. Every policy asks for them."""
        return tuple(np.flatnonzero(self.forces.any(axis=1)).tolist())

    @abstractmethod
    def decide(self, partial: Cases) -> Codes:
        """The decision on what each case holds so far."""

    def settled(self, partial: Cases) -> Codes:
        """The decision of each case that no further result can change, as far as that is known; otherwise UNDECIDED."""
        outcomes = np.full(len(partial), UNDECIDED)
        if (is_complete := ~np.isnan(partial[:, list(self.features)]).any(axis=1)).any():
            outcomes[is_complete] = self.decide(partial[is_complete])
        return outcomes

    def as_results(self, values: np.ndarray) -> np.ndarray:
        """Rows of the features' values in which NaN was unavailable, with BLANK wherever the rule decides on that."""
        return values

    def cases(self, subset: Subset, values: np.ndarray) -> Cases:
        """Cases with the evidence in every row, and a column of `values` for each feature of `subset`."""
        cases = np.full((len(values), len(self.schema.nodes)), np.nan)
        cases[:, list(self.evidence)] = list(self.evidence.values())
        cases[:, [self.features[index] for index in subset]] = values
        return cases

    def untested(self) -> Cases:
        """One case that holds the evidence alone."""
        return self.cases((), np.empty((1, 0)))


class Problem(Decider):
    """A rule with a population, which says what the unseen tests might show.

    A subclass is a frozen dataclass. It offers a fast path by being of a kind that an engine in `engines.table` knows.
    """

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        """Each case's decision, and its probability of the second of two outcomes; NaN where the rule gives none."""
        return self.decide(partial), np.full(len(partial), np.nan)

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Cases:
        """Cases that hold the evidence and every feature."""

    @abstractmethod
    def draw_ending_in(self, outcome: int, count: int, rng: np.random.Generator) -> tuple[Cases, np.ndarray]:
        """Up to `count` cases whose full decision is `outcome`, however rare that is, with their weights."""

    @abstractmethod
    def outcome_shares(self, seed: int) -> np.ndarray:
        """An estimate of each full decision's share of all cases, which holds for a rare one too."""

    @abstractmethod
    def results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The codes that a test can give, and their exact probabilities in each case; None if they cannot be listed."""

    def likely_results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The same as `results`, for a drawing: the probabilities may be estimates."""
        return self.results(partial, feature)

    def given(self, evidence: Evidence) -> Self:
        """The problem once this is known too."""
        unseen = tuple(feature for feature in self.features if feature not in evidence)
        return replace(cast(Any, self), features=unseen, evidence={**self.evidence, **evidence})


class Steps(NamedTuple):
    """Where each case of a batch stands, and its next `test`. What a policy does not work out is NaN.

    `sdp` has the columns value, lower and upper. `probability` is that of the positive class, where there is one.
    `chances` has a column for each outcome: that of its being the full decision. With two, the SDP says as much.
    A case has `reached` its goal once it is sure enough to stop.
    """

    outcome: Codes
    probability: np.ndarray
    sdp: np.ndarray
    guarantee: np.ndarray
    test: np.ndarray
    chances: np.ndarray
    reached: np.ndarray

    @classmethod
    def blank(cls, count: int, outcomes: int = 2) -> "Steps":
        """The steps of impossible cases."""
        outcome, guarantee, test = (np.full(count, code) for code in (IMPOSSIBLE, EXACT, STOP))
        probability, sdp, chances = (np.full(shape, np.nan) for shape in (count, (count, 3), (count, outcomes)))
        return cls(outcome, probability, sdp, guarantee, test, chances, np.zeros(count, bool))

    def take(self, rows: np.ndarray) -> "Steps":
        return Steps._make(field[rows] for field in self)

    def put(self, rows: Any, steps: "Steps") -> None:
        for field, values in zip(self, steps, strict=True):
            field[rows] = values

    def set_sdp(self, row: int, sdp: Bounded) -> None:
        self.sdp[row], self.guarantee[row] = (sdp.value, sdp.lower, sdp.upper), GUARANTEES.index(sdp.guarantee)

    def bounded(self, row: int) -> Bounded:
        value, lower, upper = self.sdp[row].tolist()
        return Bounded(value, lower, upper, GUARANTEES[self.guarantee[row]])
