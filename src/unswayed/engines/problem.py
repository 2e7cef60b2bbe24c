"""`Problem`: what is decided once everything is known, and what the unseen tests might show."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self, cast

import numpy as np

from unswayed.core.batteries import BatteryRule
from unswayed.core.clock import Clock
from unswayed.core.decider import Codes, Decider, Sampling, Steps
from unswayed.core.diagrams import Question, Questionnaire, Total
from unswayed.core.errors import InputError, public
from unswayed.core.objective import Objective
from unswayed.core.odds import logistic, weights_of
from unswayed.core.outputs import SEVERAL, marks
from unswayed.core.results import Bounded, Result
from unswayed.core.schema import Cases, Evidence, Subset
from unswayed.core.words import joined

if TYPE_CHECKING:
    from unswayed.engines.set_engines import SetEngine

QUICK_CELLS = 2**15  # of a table or a lattice that is made for a single step
FEWEST_MODELS, MODELS = 40, 200  # that are drawn for the interval of an agreement
_SHARE_DRAWS = 8192
_SHIFTS = (12, 9, 7, 6, 5, 4.5, 4, 3.5, 3, 2.5, 2, 1.5, 1, 0.5)  # of a threshold, in log-odds

Recognition = Literal["surely", "perhaps", "no"]


@dataclass(frozen=True)
class Tags:
    """What a problem declares of itself. Callers read these, and never its class.

    Attributes:
        has_log_odds: It decides by one threshold on its own probability, in partial cases too. So its tests have
            weights of evidence, its threshold can be retuned, and its tables say True and False.
        has_error_bars: It knows how sure that probability is.
        is_learned: Its population only estimates what the unseen tests show. A case then stops on the estimate of its
            SDP, a blank is filled in, and no choice is proven best.
        is_sampled: Each of its steps calls the rule on drawn cases.
    """

    has_log_odds: bool = False
    has_error_bars: bool = False
    is_learned: bool = False
    is_sampled: bool = False


class TrainingCounts(NamedTuple):
    """How well training covered a test: the share of rows in which it was `blank`, and its number of results."""

    blank: float | None
    rows: float | None


class Bars(NamedTuple):
    """The error bars on the probabilities of some cases, and the chance that each is truly `below` the threshold."""

    probability: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    below: np.ndarray

    def straddling(self, threshold: float) -> np.ndarray:
        """Whether each interval leaves the decision open."""
        return (self.lower < threshold) & (threshold <= self.upper)


@public
@dataclass(frozen=True)
class Influence(Result):
    """One number of a table: `value` is the probability that `variable` is in `state`, `given` its parents' states.

    As it moves, the rest of its row is scaled in proportion. `slope` is how fast the case's probability then changes,
    and `turns_at` the nearest value that turns the decision, or None if none does. `share` is the row's part of the
    variance of the case's probability, or None for a model without counts.
    """

    variable: str
    state: str
    given: dict[str, str]
    value: float
    slope: float
    share: float | None
    turns_at: float | None


class PlanEngine(Protocol):
    """Works out a plan's moves, for batches of `batch` cases or so.

    `values` has a column for each feature, with NaN where it has not been run. `available` marks the tests that a case
    can still be given.
    """

    is_optimal: bool
    batch: int

    def covers(self, values: np.ndarray, available: np.ndarray) -> np.ndarray:
        """The cases that it can answer for. Each of the others gets an engine of its own, made from its evidence."""

    def steps(self, values: np.ndarray, available: np.ndarray, reported: bool) -> Steps:
        """Where each case stands, and its next test. Unless `reported`, only a case that stops needs its SDP."""


class Problem(Decider):
    """A rule with a population. It brings its own engines and its own words, and declares what it can do in `tags`.

    A subclass is a frozen dataclass. It needs the abstract members alone: each of the others has a plain default.
    """

    @property
    def tags(self) -> Tags:
        """What it can do."""
        return Tags()

    @abstractmethod
    def description(self) -> str:
        """The rule, in a sentence."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Cases:
        """Cases that hold the evidence and every feature."""

    @abstractmethod
    def set_engines(self) -> Sequence[Callable[[Sampling], "SetEngine"]]:
        """What makes each of its engines for fixed sets, the best first. All but the last may raise `TooLarge`."""

    @abstractmethod
    def plan_engine(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> PlanEngine:
        """Its best engine for a plan that lists no more than `most_cases`. One that `is_alone` serves a single step."""

    @abstractmethod
    def information(self, sampling: Sampling, bundles: Sequence[Subset] = ()) -> Sequence[Bounded]:
        """The bits that each feature would tell: by itself, or with its bundle if it is in one of the `bundles`."""

    # Cases

    def given(self, evidence: Evidence) -> Self:
        """The problem once this is known too."""
        unseen = tuple(feature for feature in self.features if feature not in evidence)
        return replace(cast(Any, self), features=unseen, evidence={**self.evidence, **evidence})

    def encode_evidence(self, evidence: Any) -> tuple[Self, Evidence]:
        """A user's evidence as codes, with the problem that has a variable for each: as a rule, this one."""
        return self, self.schema.encode(evidence)

    def is_same_case(self, other: Self) -> bool:
        """Whether another problem of the same decision has the same evidence."""
        return self.evidence == other.evidence

    def refusal(self) -> InputError:
        """The error for evidence that cannot occur."""
        return InputError("The evidence is impossible.")

    def named(self, frame: Any) -> Any:
        """The frame that an array has been turned into, with the names that its columns stand for."""
        return frame

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        """Each case's decision, and its probability of the second of two outcomes; NaN where the rule gives none."""
        return self.decide(partial), np.full(len(partial), np.nan)

    def log_odds_of(self, cases: Cases) -> np.ndarray:
        """The log-odds of that probability."""
        probability = self.decide_with_probability(cases)[1]
        return weights_of(probability, 1 - probability)

    @property
    def is_probability_exact(self) -> bool:
        """Whether the probability on the evidence alone is exact, and not sampled."""
        return True

    # The population

    def decide_drawn(self, cases: Cases) -> Codes:
        """The full decisions of made-up cases, in which a rule may give an outcome past those that have labels."""
        return self.decide(cases)

    def margins(self, cases: Cases) -> np.ndarray | None:
        """``[case, outcome]``: the rule's own scores in made-up cases, if any. The greatest is the decision."""
        return None

    def draw_ending_in(self, outcome: int, count: int, rng: np.random.Generator) -> tuple[Cases, np.ndarray]:
        """Up to `count` cases whose full decision is `outcome`, with their weights."""
        cases = self.draw(count, rng)
        full = self.yardstick(cases, self.decide_drawn(cases), np.full(count, SEVERAL))  # less what is only guessed
        cases = cases[marks(full, len(self.outcomes))[:, outcome]]
        return cases, np.ones(len(cases))

    def outcome_shares(self, seed: int) -> np.ndarray:
        """An estimate of each full decision's share of all cases."""
        ends = self.decide_drawn(self.draw(_SHARE_DRAWS, np.random.default_rng([seed, 12])))
        return marks(ends, len(self.outcomes)).mean(axis=0)

    def results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The codes that a test can give, and their exact probabilities in each case; None if they cannot be listed."""
        return None

    def likely_results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The codes that a test can give and their probabilities, which may be estimates: for drawing a plan."""
        return self.results(partial, feature)

    @property
    def training_rows(self) -> int | None:
        """The number of rows that a learned population rests on."""
        return None

    def training_counts(self) -> list[TrainingCounts]:
        """How well training covered each feature."""
        return [TrainingCounts(None, None)] * len(self.features)

    def recognises(self, values: np.ndarray, frame: Any) -> Recognition:
        """Whether a frame, whose features have these `values`, holds the rows that it was learned from."""
        return "no"

    def record(self) -> dict[str, Any]:
        """Its saved form, as plain data. The "format" names the `SavedPlan` that reads it back.

        A file gets the keys which that type declares, and a pickle gets them all.
        """
        raise InputError("This kind of decision has no saved form.")

    def check_private(self) -> None:
        """Refuse to be made into a file, if that would give a person away."""

    # Thresholds and error bars

    @property
    def decides_at(self) -> Any:
        """Its threshold on a probability, a tuple of several, or None."""
        return None

    @property
    def cut_off(self) -> float:
        """What `at_threshold` moves: the threshold on the second outcome's probability, or a score's cut-off."""
        return self.decides_at if isinstance(self.decides_at, float) else 0.5

    def at_threshold(self, level: float) -> Self:
        """The same problem with another `cut_off`."""
        raise InputError("A sensitivity moves the threshold, but this decision has none. Give it positive states.")

    def other_thresholds(self, cases: Cases, sign: int) -> Iterator[float]:
        """Cut-offs worth trying, far ones first, above its own or with a `sign` of -1 below. `cases` are typical."""
        for shift in _SHIFTS:
            log_odds = math.log(self.cut_off / (1 - self.cut_off)) + sign * shift
            distance = float(f"{logistic(-abs(log_odds)):.2g}")  # from 0 or 1, with two digits
            if 0 < (level := distance if log_odds < 0 else round(1 - distance, 15)) < 1:
                yield level

    def error_bars(self, cases: Cases, sampling: Sampling) -> Bars | None:
        """The error bars on each case's probability, if it has any."""
        return None

    def agreement_interval(
        self, subset: Subset, coverage: float, sampling: Sampling, clock: Clock, models: int = MODELS
    ) -> tuple[float, float] | None:
        """The error bars on a set's agreement, from so many drawn `models`; None without the time or the counts."""
        return None

    def influences(self, count: int, own: int) -> tuple[tuple[Influence, ...], Influence | None]:
        """The numbers of its first `own` variables that sway the case most, and the least change that turns it."""
        raise InputError("influences need a decision by a single threshold on a network.")

    # Freezing

    @cached_property
    def questions(self) -> Questionnaire:
        """The features as a protocol asks for them."""
        return Questionnaire(tuple(Question.of(self.schema.nodes[feature]) for feature in self.features))

    @property
    def battery(self) -> BatteryRule | None:
        """The rule as scales that can each be frozen alone, if it has any. The rule of each is then a problem."""
        return None

    @property
    def points(self) -> Total | None:
        """The points of a rule that was given as points."""
        return None

    def total(self, values: np.ndarray, outcomes: Codes) -> Total | None:
        """The rule as a sum, if it is one. Made-up cases have these `values` and `outcomes`."""
        return self.points

    # Words

    @property
    def positive_labels(self) -> tuple[Any, ...] | None:
        """What counts as positive, where anything does."""
        return self.outcomes[1:] if len(self.outcomes) == 2 else None

    @property
    def event(self) -> Any:
        """What a case's probability is of."""
        return self.outcomes[-1]

    @property
    def topic(self) -> str:
        """What the tests are for, to end a title."""
        return f"to decide {self.truth_name or joined(map(str, self.outcomes), 'or')}"

    def words_for(self, label: Any) -> str:
        """An outcome as a sentence names it."""
        return f"{self.truth_name} = {label}" if self.truth_name else str(label)

    def assumptions(self) -> Iterator[str]:
        """What its figures rest on, in sentences."""
        yield "Future cases are like those that the model describes."
