"""What a policy did on rows, and every figure that follows from it. The public results are views of `Metrics`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.decider import UNDECIDED, UNSCORED, Codes
from unswayed.core.outputs import marks
from unswayed.core.results import Bounded
from unswayed.evaluation.accuracy import TAIL, Accuracy, accuracy_of, observed_share
from unswayed.evaluation.truth import TrueOutcomes

_MOST_UNCHECKED = 0.5  # of the rows; with more, they give no agreement


class Trial(NamedTuple):
    """What a policy did on some rows of a table. Each array has an entry for each row.

    Attributes:
        rows: Their places in the table.
        decided: The policy's decision, or UNDECIDED for a row that it hands over.
        reference: The rule's decision on all that the row holds, or UNDECIDED where the rule is not at hand.
        ran: A mask of the tests that the row had.
        cost: What those cost.
        sdp: The SDP at its stop.
        probability: That of the second of two outcomes, or NaN.
        is_unchecked: The row holds too little to show a change.
        is_unsettled: A blank kept the row from the policy's goal.
        is_far: 1 where its estimated total misses the policy's goal, and 0 where it meets it; NaN without a goal.
    """

    rows: np.ndarray
    decided: Codes
    reference: Codes
    ran: np.ndarray
    cost: np.ndarray
    sdp: np.ndarray
    probability: np.ndarray
    is_unchecked: np.ndarray
    is_unsettled: np.ndarray
    is_far: np.ndarray

    @classmethod
    def of_decisions(cls, rows: np.ndarray, decided: Codes, reference: Codes, ran: np.ndarray) -> "Trial":
        """A trial of which no more is known. Each test costs 1."""
        unknown, none = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
        return cls(rows, decided, reference, ran, ran.sum(axis=1), unknown, unknown, none.copy(), none, unknown)

    @classmethod
    def pooled(cls, trials: Sequence["Trial"]) -> "Trial":
        """The rows of several trials on one table."""
        return cls._make(map(np.concatenate, zip(*trials, strict=True)))

    def take(self, rows: np.ndarray) -> "Trial":
        return Trial._make(field[rows] for field in self)


class Metrics:
    """The measures of a trial. `truths` and `weights` have an entry for each row of its table.

    No figure leaves out a row that could count against it. An `unchecked` row counts as changed. One that is
    `handed_over` gets the rule's own decision; where the rule is not at hand, it counts only for tests and cost, and is
    not among the `judged` rows. Too few answers for a score are a decision like any other, but have no accuracy.
    """

    def __init__(
        self,
        trial: Trial,
        outcomes: tuple[Any, ...],
        truths: TrueOutcomes | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        is_handed_over = trial.decided == UNDECIDED
        decided = np.where(is_handed_over, trial.reference, trial.decided)
        self.trial, self.outcomes = trial, outcomes
        self.judged = trial._replace(decided=decided).take((decided >= 0) | (decided == UNSCORED))
        self.rows = len(self.judged.rows)
        self.handed_over, self.unchecked = int(is_handed_over.sum()), int(self.judged.is_unchecked.sum())
        self.truths = None if truths is None else truths.take(self.judged.rows)
        self._table_weights = np.ones(trial.rows.max(initial=0) + 1) if weights is None else weights
        self.weights = self._table_weights[self.judged.rows]

    def mean(self, values: np.ndarray) -> float:
        """The mean of a figure that each row of the trial has."""
        return float(np.average(values, weights=self._table_weights[self.trial.rows]))

    def has(self, decisions: Codes, outcome: int) -> np.ndarray:
        """Whether each of these decisions has the outcome."""
        return marks(decisions, len(self.outcomes))[:, outcome]

    @property
    def far(self) -> int | None:
        """The number of rows whose estimated total missed the policy's goal, if it has one."""
        return None if np.isnan(self.trial.is_far).all() else int(self.trial.is_far.sum())

    @property
    def has_agreement(self) -> bool:
        """Whether the rule is at hand, and most rows could have shown a change."""
        return bool((self.judged.reference >= 0).any()) and self.unchecked <= _MOST_UNCHECKED * self.rows

    def _agreeing(self, outcome: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the rows that the rule gives the outcome, or of all, and of those that are shown to keep it."""
        judged = self.judged
        among = np.ones(self.rows, bool) if outcome is None else self.has(judged.reference, outcome)
        is_same = judged.decided == judged.reference if outcome is None else self.has(judged.decided, outcome)
        return among, is_same & ~judged.is_unchecked

    def count(self, outcome: int | None = None) -> int:
        """The number of rows that `agreement` is taken among."""
        return int(self._agreeing(outcome)[0].sum())

    def changed(self, outcome: int | None = None) -> int:
        """How many of those count against it."""
        among, is_shown = self._agreeing(outcome)
        return int((among & ~is_shown).sum())

    def agreement(self, outcome: int | None = None, tail: float = TAIL) -> Bounded | None:
        """The share of rows that are shown to get the rule's decision: of all, or of those that it gives an `outcome`.

        At the upper end of the interval the unchecked rows agree too. At the lower end, each of them has that outcome.
        Of several outputs, only the outcome's own counts.
        """
        (among, is_shown), is_unchecked = self._agreeing(outcome), self.judged.is_unchecked
        share, least, most = (
            observed_share(hits[rows], self.weights[rows], tail)
            for hits, rows in ((is_shown, among), (is_shown, among | is_unchecked), (is_shown | is_unchecked, among))
        )
        if share is None or least is None or most is None:
            return None
        return Bounded(share.value, least.lower, most.upper, "sampled")

    def among(self) -> dict[Any, Bounded | None]:
        """The agreement of each outcome, by its label."""
        return {label: self.agreement(code) for code, label in enumerate(self.outcomes)}

    def accuracy(self, decided: Codes, probability: np.ndarray | None = None, totals: Any = None) -> Accuracy:
        """The measures against the truth of these decisions of the `judged` rows: their own, or the rule's."""
        if self.truths is None:
            return Accuracy()
        return accuracy_of(self.truths, decided, self.outcomes, probability, totals, self.weights)

    @property
    def positive(self) -> tuple[Any, ...] | None:
        """The outcomes that sensitivity is about."""
        return None if self.truths is None else tuple(self.outcomes[code] for code in self.truths.positive) or None

    def doubts(self) -> Iterator[str]:
        """In sentences, what the blanks of the rows keep them from showing."""
        rows = f"{self.unchecked:,} of {len(self.trial.rows):,} rows"
        if self.unchecked > _MOST_UNCHECKED * self.rows:
            yield (
                f"Agreement cannot be measured: {rows} hold few results or none beyond those that were asked for, or "
                "lack one that the rule needs. It takes cases that had every test."
            )
        elif self.unchecked:
            yield (
                f"Agreement counts {rows} as changed, since they hold too few results to show whether they are. The "
                "upper end of its interval counts them as agreeing."
            )
