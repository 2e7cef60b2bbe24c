"""What `validate` returns, and how a policy's decisions on a table add up to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.costs import tidy
from unswayed.core.errors import public
from unswayed.core.percentages import percent
from unswayed.core.protocols import IMPOSSIBLE, Codes
from unswayed.core.results import Bounded, Result
from unswayed.evaluation.accuracy import Accuracy, Curve, accuracy_of, observed_share
from unswayed.evaluation.measures import aligned
from unswayed.evaluation.truth import TrueOutcomes

MOST_UNCHECKED = 0.5  # of the rows; with more, the table gives no agreement


class Played(NamedTuple):
    """A policy's work on a table. The arrays have an entry for each row; `decided` is below 0 where it got no decision.

    `ran` has a column for each of the `features`. `full` is the decision on all that the row holds, and a row
    `is_unchecked` if that is too little to show a change. One `is_unsettled` if a blank kept it from its goal.
    `probability` is that of the second of two outcomes, and `ranking` rises with it. What a policy does not give is
    None.
    """

    description: str
    outcomes: tuple[Any, ...]
    features: tuple[str, ...]
    decided: Codes
    ran: np.ndarray
    cost: np.ndarray
    is_unchecked: np.ndarray
    is_unsettled: np.ndarray
    full: Codes | None = None
    probability: np.ndarray | None = None
    ranking: np.ndarray | None = None


@public
@dataclass(frozen=True, repr=False)
class Validation(Result):
    """A frozen `policy` on the `rows` of a table that it could decide; `left_out` are the others. It prints as a table.

    Each `Bounded` has its 95% interval, and a figure that the rows do not define is None. `decisions` counts the rows
    of each outcome, and `tests` has the share that ran each test. `agreement` is with the decision on all that a row
    holds, also `among` the rows of each such decision. The `unchecked` rows hold too little to show a change, so they
    count as changed, but for the upper end; where most are, there is no agreement. A row that a protocol hands over is
    left out, but its tests and its cost count. The other measures are against the column `target`, on the rows
    that have it: `counts` goes from truth to decision to rows, and those that begin with `full_` are of all tests.
    `groups` has a validation for each value of the column `by`.
    """

    policy: str
    rows: int
    left_out: int
    mean_cost: float | None
    mean_tests: float | None
    decisions: dict[Any, int] = field(hash=False)
    tests: dict[str, float] = field(hash=False)
    agreement: Bounded | None
    among: dict[Any, Bounded | None] | None = field(hash=False)
    target: str | None
    positive: tuple[Any, ...] | None
    counts: dict[Any, dict[Any, int]] | None = field(hash=False)
    accuracy: Bounded | None
    sensitivity: Bounded | None
    specificity: Bounded | None
    ppv: Bounded | None
    npv: Bounded | None
    auc: Bounded | None
    brier: float | None
    calibration_intercept: Bounded | None = field(default=None, kw_only=True)
    calibration_slope: Bounded | None
    calibration: Curve | None = field(hash=False)
    net_benefit: Curve | None = field(hash=False)
    full_accuracy: Bounded | None
    full_sensitivity: Bounded | None
    full_specificity: Bounded | None
    by: str | None = None
    groups: "dict[Any, Validation]" = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = ()
    unchecked: int = 0

    def __repr__(self) -> str:
        return "\n".join([self.policy, *aligned(table_of(self)), *self.notes])


def validation_of(played: Played, truths: TrueOutcomes | None, among: np.ndarray) -> Validation:
    """Of the rows that the mask `among` marks."""
    rows, labels = np.flatnonzero(among & (played.decided >= 0)), played.outcomes
    decided, is_unchecked, tested = (
        played.decided[rows],
        played.is_unchecked[rows],
        among & (played.decided != IMPOSSIBLE),
    )
    ran = played.ran[tested]
    full, probability, ranking = (None if part is None else part[rows] for part in played[-3:])
    full = None if is_unchecked.sum() > MOST_UNCHECKED * len(rows) else full
    own, of_all = Accuracy(), Accuracy()
    if truths is not None:
        own = accuracy_of(truths.take(rows), decided, labels, probability, ranking)
        of_all = of_all if full is None else accuracy_of(truths.take(rows), full, labels)
    return Validation(
        policy=played.description,
        rows=len(rows),
        left_out=int(among.sum()) - len(rows),
        mean_cost=tidy(played.cost[tested].mean()) if len(ran) else None,
        mean_tests=float(ran.sum(axis=1).mean()) if len(ran) else None,
        decisions=dict(zip(labels, np.bincount(decided, minlength=len(labels)).tolist(), strict=True)),
        tests=dict(zip(played.features, (ran.sum(axis=0) / max(len(ran), 1)).tolist(), strict=True)),
        agreement=None if full is None else _agreement(decided == full, is_unchecked, np.ones(len(rows), bool)),
        among=None
        if full is None
        else {label: _agreement(decided == code, is_unchecked, full == code) for code, label in enumerate(labels)},
        unchecked=int(is_unchecked.sum()),
        target=None if truths is None else truths.column,
        positive=None if truths is None else truths.positive_among(labels),
        **own._asdict(),
        full_accuracy=of_all.accuracy,
        full_sensitivity=of_all.sensitivity,
        full_specificity=of_all.specificity,
    )


def _agreement(agrees: np.ndarray, is_unchecked: np.ndarray, among: np.ndarray) -> Bounded | None:
    """The share of the rows `among` that are shown to agree.

    At the upper end the unchecked ones do too. At the lower end, every unchecked row of the table is one of them.
    """
    is_shown = agrees & ~is_unchecked
    share, lower, upper = map(
        observed_share, (is_shown[among], is_shown[among | is_unchecked], (agrees | is_unchecked)[among])
    )
    if share is None or lower is None or upper is None:
        return None
    return Bounded(share.value, lower.lower, upper.upper, "sampled")


def with_interval(figure: Bounded | None, *, is_share: bool = True) -> str:
    """
    >>> with_interval(Bounded(0.9, 0.8123, 1.0, "sampled")), with_interval(None)
    ('90.0% (81.2-100%)', '-')
    """
    if figure is None:
        return "-"
    if is_share:
        return f"{percent(figure)} ({percent(figure.lower)[:-1]}-{percent(figure.upper)})"
    return f"{figure.value:.2f} ({figure.lower:.2f} to {figure.upper:.2f})"


def figures_of(result: Validation) -> Iterator[tuple[str, str]]:
    """Each figure's name and its text, which is a dash where it is None."""
    yield "rows", f"{result.rows:,}"
    for name, mean in (("mean cost", result.mean_cost), ("mean tests", result.mean_tests)):
        yield name, "-" if mean is None else f"{mean:,.2f}"
    yield "agreement", with_interval(result.agreement)
    for label, share in (result.among or {}).items():
        yield f"  among {label}", with_interval(share)
    for name in ("accuracy", "sensitivity", "specificity"):
        yield name, with_interval(getattr(result, name))
        yield "  with all tests", with_interval(getattr(result, f"full_{name}"))
    yield "PPV", with_interval(result.ppv)
    yield "NPV", with_interval(result.npv)
    yield "AUC", with_interval(result.auc, is_share=False)
    yield "calibration intercept", with_interval(result.calibration_intercept, is_share=False)
    yield "calibration slope", with_interval(result.calibration_slope, is_share=False)


def table_of(result: Validation) -> list[list[str]]:
    """As text, with a header: a line for each figure that is defined, and a column for all rows and for each group."""
    parts = {"all rows": result} | {f"{result.by}={value}": group for value, group in result.groups.items()}
    lines = [[line[0][0], *(text for _, text in line)] for line in zip(*map(figures_of, parts.values()), strict=True)]
    return [["(95% intervals)", *parts], *(line for line in lines if line[1] != "-")]
