"""The codes and records that every layer shares: outcomes, steps, and the rule that a policy is held to.

Outcomes are the codes 0..K-1. Where there are a negative and a positive one, they are 0 and 1. A decision with
several outputs has several outcomes at once; see core/outputs.py.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np

from unswayed.core.estimates import Estimators
from unswayed.core.gates import Gate, skipped_by
from unswayed.core.outputs import Outputs, parts_of, starts_of, without
from unswayed.core.results import Bounded, Guarantee
from unswayed.core.schema import Cases, Evidence, Schema, Subset, Variable

Codes = np.ndarray
NEGATIVE, POSITIVE = 0, 1
IMPOSSIBLE = -1  # the outcome of a case that the population rules out
UNDECIDED = -2  # the outcome of a case that is still open, or is handed over for the rule to decide
UNSCORED = -3  # that of a case with too few answers for its score, which gives it no result
STOP = -1  # the next test of a case that needs none
NO_STAGE = -1  # of a case whose next test says all that it orders
BLANK = np.inf  # in a case: the test was asked for and had no result, and the rule decides on that
GUARANTEES = get_args(Guarantee)  # strongest first
EXACT, CERTIFIED, SAMPLED = range(3)


@dataclass(frozen=True)
class Sampling:
    """The precision, the seed and the threads of sampled figures. `n_jobs` serves the search too."""

    precision: float = 0.005
    seed: int = 0
    n_jobs: int | None = None


class TruthColumn(NamedTuple):
    """The column that says what is so, and for each of its states the outcome that is then right, or -1 for none."""

    variable: Variable
    outcomes: tuple[int, ...]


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

    @property
    def outputs(self) -> Outputs:
        """The parts of a decision, where it has several. core/outputs.py says what its outcomes and codes then are."""
        return {}

    @cached_property
    def starts(self) -> np.ndarray:
        """Where the outcomes of each output begin, and where the last one's end. A plain decision is one output."""
        return starts_of(self.outputs or {"": self.outcomes})

    def decision_for(self, code: int) -> Any:
        """A decision as a user gets it: its label, or that of each output by its name. None stands for no decision."""
        if code < 0 or not self.outputs:
            return None if code < 0 else self.outcomes[code]
        parts = parts_of(np.array(code), self.outputs)
        return {name: (*labels, None)[part] for (name, labels), part in zip(self.outputs.items(), parts, strict=True)}

    @property
    def truth(self) -> TruthColumn | None:
        """The column of true outcomes, where the rule has one."""
        return None

    @property
    def truth_name(self) -> str | None:
        """The name of that column."""
        return None if self.truth is None else self.truth.variable.name

    @cached_property
    def forces(self) -> np.ndarray:
        """``[feature, outcome]``: whether some answer gives that outcome whatever the other tests show."""
        return np.zeros((len(self.features), len(self.outcomes)), bool)

    @cached_property
    def forcing(self) -> Subset:
        """The features that have such an answer. Every policy asks for them."""
        return tuple(np.flatnonzero(self.forces.any(axis=1)).tolist())

    @property
    def gates(self) -> tuple[Gate, ...]:
        """The answers that skip other tests, by places in a case, the outer gates first."""
        return ()

    @cached_property
    def gating(self) -> Subset:
        """The features that have such an answer. Each is asked before the tests that it may skip."""
        items = {gate.item for gate in self.gates}
        return tuple(index for index, feature in enumerate(self.features) if feature in items)

    @property
    def estimators(self) -> Estimators:
        """What estimates the total of a score, or that of each of its scales."""
        return {}

    def skipped(self, cases: Cases) -> np.ndarray:
        """A mask over the features, of those that each case is never asked."""
        return skipped_by(self.gates, cases)[:, self.features]

    @abstractmethod
    def decide(self, partial: Cases) -> Codes:
        """The decision on what each case holds so far."""

    def settled(self, partial: Cases) -> Codes:
        """The decision of each case that no further result can change, as far as that is known; otherwise UNDECIDED."""
        outcomes = np.full(len(partial), UNDECIDED)
        if (is_complete := ~np.isnan(partial[:, list(self.features)]).any(axis=1)).any():
            outcomes[is_complete] = self.decide(partial[is_complete])
        return outcomes

    def open_outputs(self, partial: Cases) -> np.ndarray:
        """``[case, output]``: whether further results could still change that part of the decision."""
        return (self.settled(partial) == UNDECIDED)[:, None].repeat(len(self.starts) - 1, axis=1)

    def yardstick(self, whole: Cases, full: Codes, decided: Codes) -> Codes:
        """What a policy's decisions are compared with: the `full` ones, on cases with all that they can have.

        Of several outputs, one that blanks leave open is only guessed there. So giving it no outcome changes nothing.
        """
        if not self.outputs:
            return full
        is_none = (parts_of(decided, self.outputs) < 0) & (decided >= 0)[:, None]
        return without(full, is_none & self.open_outputs(whole), self.outputs)

    def as_results(self, values: np.ndarray) -> np.ndarray:
        """Rows of the features' values in which NaN was unavailable, with BLANK wherever the rule decides on that."""
        return values

    @cached_property
    def blanks(self) -> np.ndarray:
        """What a case holds for each feature that found nothing: BLANK where the rule decides on that, or else NaN."""
        return self.as_results(np.full((1, len(self.features)), np.nan))[0]

    def cases(self, subset: Subset, values: np.ndarray) -> Cases:
        """Cases with the evidence in every row, and a column of `values` for each feature of `subset`."""
        cases = np.full((len(values), len(self.schema.nodes)), np.nan)
        cases[:, list(self.evidence)] = list(self.evidence.values())
        cases[:, [self.features[index] for index in subset]] = values
        return cases

    def cases_from(self, values: np.ndarray) -> Cases:
        """The cases whose features have these `values`."""
        return self.cases(tuple(range(values.shape[1])), values)

    def only(self, subset: Subset, cases: Cases) -> Cases:
        """The cases as they stand once just these features are known."""
        return self.cases(subset, cases[:, [self.features[index] for index in subset]])

    def untested(self) -> Cases:
        """One case that holds the evidence alone."""
        return self.cases((), np.empty((1, 0)))


class Steps(NamedTuple):
    """Where each case of a batch stands, and its next `test`. What a policy does not work out is NaN.

    `sdp` has the columns value, lower and upper. `probability` is that of the positive class, where there is one.
    `chances` has a column for each outcome: that of its being the full decision. With two, the SDP says as much.
    A case has `reached` its goal once it is sure enough to stop. Its `stage` is the one whose tests it waits for.
    """

    outcome: Codes
    probability: np.ndarray
    sdp: np.ndarray
    guarantee: np.ndarray
    test: np.ndarray
    chances: np.ndarray
    reached: np.ndarray
    stage: np.ndarray

    @classmethod
    def impossible(cls, count: int, outcomes: int = 2) -> "Steps":
        """The steps of impossible cases, to be filled in for the others."""
        outcome, guarantee, test, stage = (np.full(count, code) for code in (IMPOSSIBLE, EXACT, STOP, NO_STAGE))
        probability, sdp, chances = (np.full(shape, np.nan) for shape in (count, (count, 3), (count, outcomes)))
        return cls(outcome, probability, sdp, guarantee, test, chances, np.zeros(count, bool), stage)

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
