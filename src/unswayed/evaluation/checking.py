"""Agreement on real rows, and a search over settings whose answer holds on rows to come."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unswayed.core.errors import public, warn
from unswayed.core.percentages import ROUNDING
from unswayed.core.protocols import IMPOSSIBLE, UNDECIDED, Codes
from unswayed.core.results import Result
from unswayed.core.schema import Subset
from unswayed.engines.problem import Problem
from unswayed.evaluation.truth import TrueOutcomes
from unswayed.policies.policy import Policy
from unswayed.policies.replay import FixedSet, replay

Choice = TypeVar("Choice")
RISK = 0.05  # that a checked floor does not hold


@public
@dataclass(frozen=True)
class Check(Result):
    """Agreement with all tests on held-out `rows`: the share `observed`, and its one-sided 95% `lower` bound.

    `asked` is the agreement that the bound had to reach, if any. Where it falls short, `rows_needed` is the number of
    rows at which the observed share would do, or None if no number would. `among` has a check like this one for the
    rows of each full decision, where `observed` is NaN if there are none.

    Where the rows have the true outcome, `accuracy` is the share of right decisions, `sensitivity` is a check on the
    rows that are truly `positive`, and `specificity` is the share of the others that are cleared. `full_accuracy` and
    `full_sensitivity` are those of all tests. `threshold` is the threshold or cut-off that a sensitivity led to.
    """

    observed: float
    lower: float
    rows: int
    asked: float | None
    rows_needed: int | None = None
    accuracy: float | None = field(default=None, repr=False)
    among: "dict[Any, Check] | None" = field(default=None, repr=False, hash=False)
    sensitivity: "Check | None" = field(default=None, repr=False)
    positive: str | None = field(default=None, repr=False)
    specificity: float | None = field(default=None, repr=False)
    full_accuracy: float | None = field(default=None, repr=False)
    full_sensitivity: float | None = field(default=None, repr=False)
    threshold: float | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        """Whether every bound reaches what was asked."""
        return not any(_falls_short(part) for _, _, part in floors_in(self))


class Floors(NamedTuple):
    """What must hold, or None: the agreement in all cases, that `among` each outcome's, and the sensitivity.

    `each` is the share of its cases that every outcome keeps under one level for all. Rows need only be seen to keep
    it: a confidence bound on the few rows of a rare outcome could not reach it, even with all tests.
    """

    overall: float | None
    among: tuple[float | None, ...]
    sensitivity: float | None = None
    each: float = 0.0

    @property
    def by_outcome(self) -> dict[int, float]:
        return {outcome: floor for outcome, floor in enumerate(self.among) if floor is not None}


def lower_bound(hits: float, trials: float, risk: float = RISK) -> float:
    """Clopper and Pearson's: the share p at which Pr(Binomial(trials, p) >= hits) is `risk`."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, trials - hits + 1, risk)) if hits > 0 else 0.0


def rows_needed(observed: float, asked: float) -> int | None:
    """The rows at which a share of `observed` would show `asked`; None if no number would.

    >>> rows_needed(1.0, 0.95), rows_needed(1.0, 0.99), rows_needed(0.9, 0.95)
    (59, 299, None)
    """
    counts = range(10**9)
    count = bisect_left(counts, True, key=lambda rows: lower_bound(observed * rows, rows) >= asked)
    return count if count < len(counts) else None


class DecidedRows:
    """Past cases, with a column of `values` for each feature. A blank is a test that was unavailable: not paid for.

    `reference` is the decision on all that a row holds. Rows that the model rules out have none: they are not `usable`,
    and are left out of the other arrays.
    """

    def __init__(self, problem: Problem, values: np.ndarray) -> None:
        reference = problem.decide(problem.cases(tuple(range(values.shape[1])), problem.as_results(values)))
        self.problem, self.usable = problem, reference != IMPOSSIBLE
        self.values, self.reference = values[self.usable], reference[self.usable]

    def decisions(self, policy: Policy | Subset) -> Codes:
        """The decisions of a policy, or of a fixed set. A case that is handed over gets the rule's own."""
        last = replay(FixedSet(self.problem, policy) if isinstance(policy, tuple) else policy, self.values).last
        return np.where(last.outcome == UNDECIDED, self.reference, last.outcome)


def _falls_short(check: Check) -> bool:
    return check.asked is not None and check.lower < check.asked


def share_check(hits: np.ndarray, asked: float | None) -> Check:
    """Of one share, from a mask with an entry for each of its rows."""
    rows, count = len(hits), int(hits.sum())
    check = Check(count / rows if rows else math.nan, lower_bound(count, rows), rows, asked)
    if asked is None or check.lower >= asked:
        return check
    return replace(check, rows_needed=rows_needed(check.observed if rows else 1.0, asked))


def check_of(
    decided: Codes, reference: Codes, labels: Sequence[Any], floors: Floors, truths: TrueOutcomes | None
) -> Check:
    agrees = decided == reference
    among = {label: share_check(agrees[reference == code], floors.among[code]) for code, label in enumerate(labels)}
    check = replace(share_check(agrees, floors.overall), among=among)
    if truths is None:
        return check

    def share(hits: np.ndarray) -> float | None:
        return float(hits.mean()) if len(hits) else None

    accuracy, full = (share((outcomes == truths.codes)[truths.is_known]) for outcomes in (decided, reference))
    check = replace(check, accuracy=accuracy, full_accuracy=full)
    if not truths.positive:
        return check
    has_it = truths.is_positive(truths.codes)
    return replace(
        check,
        sensitivity=share_check(truths.is_positive(decided[has_it]), floors.sensitivity),
        positive=" or ".join(str(truths.names[code]) for code in truths.positive),
        specificity=share(~truths.is_positive(decided[truths.is_known & ~has_it])),
        full_sensitivity=share(truths.is_positive(reference[has_it])),
    )


def floors_in(check: Check) -> Iterator[tuple[str, str, Check]]:
    """Each share that was asked for: what it is, the kind of row that it is a share of, and its own check."""
    parts = [("an agreement", "", check), ("a sensitivity", f" that are truly {check.positive!r}", check.sensitivity)]
    parts[1:1] = [
        ("an agreement", f" that all tests decide {str(label)!r}", part) for label, part in (check.among or {}).items()
    ]
    return ((noun, kind, part) for noun, kind, part in parts if part is not None and part.asked is not None)


def floors_of(check: Check | None, outcomes: int) -> Floors:
    """What a check was asked to show."""
    if check is None or check.among is None:
        return Floors(None if check is None else check.asked, (None,) * outcomes)
    return Floors(
        check.asked,
        tuple(part.asked for part in check.among.values()),
        None if check.sensitivity is None else check.sensitivity.asked,
    )


def record_of(check: Check) -> dict[str, Any]:
    """As JSON can hold it, with `among` as a list, since a label need not be a text."""
    among = None if check.among is None else [*map(record_of, check.among.values())]
    return {
        name: value
        for name, value in (
            check.to_dict() | {"among": among, "sensitivity": check.sensitivity and record_of(check.sensitivity)}
        ).items()
        if value is not None
    }


def check_in(record: Mapping[str, Any], labels: Sequence[Any] = ()) -> Check:
    """The check that `record_of` gave."""
    parts = {name: value for name, value in record.items() if value is not None}
    if "among" in parts:
        parts["among"] = dict(zip(labels, map(check_in, parts["among"]), strict=True))
    if "sensitivity" in parts:
        parts["sensitivity"] = check_in(parts["sensitivity"])
    return Check(**{"observed": math.nan, "asked": None, **parts})


def losing(check: Check, each: float) -> dict[Any, Check]:
    """The outcomes that keep less than the share `each` of their rows. One with no rows loses none."""
    return {label: part for label, part in (check.among or {}).items() if part.observed < each - ROUNDING}


def checked(
    ladder: Iterable[Choice], check_on_rows: Callable[[Choice], Check], each: float = 0.0
) -> tuple[Choice, Check]:
    """The last choice of `ladder`, strictest first, before the first that has a lower bound below its floor, or an
    outcome that keeps less than the share `each` of its rows.

    This is fixed-sequence testing. The ladder's order owes nothing to the rows. So to return a choice that truly
    misses some floor, the first such choice must pass the test of that floor, which has probability at most RISK,
    however long the ladder and however many the floors. If even the strictest fails, it comes back with a warning.
    """
    passed = None
    for choice in ladder:
        if not (check := check_on_rows(choice)).passed or losing(check, each):
            break
        passed = choice, check
    if passed is not None:
        return passed
    for noun, kind, part in floors_in(check):
        if _falls_short(part):
            warn(_shortfall(noun, kind, part))
    for label, part in losing(check, each).items():
        warn(
            f"The strictest choice keeps {round(part.observed * part.rows):,} of the {part.rows:,} held-out rows that "
            f"all tests decide {str(label)!r}, and this agreement needs {100 * each:g}% of every outcome."
        )
    return choice, check


def _shortfall(noun: str, kind: str, part: Check) -> str:
    lead = f"The held-out rows cannot show {noun} of {100 * (part.asked or 0):g}%{kind and ' among the cases'}{kind}."
    if not part.rows:
        return f"{lead} They have no such case, and it takes at least {part.rows_needed:,}."
    remedy = (
        "More such rows would not help."
        if part.rows_needed is None
        else f"At this rate it takes {part.rows_needed:,} rows{kind}."
    )
    hits = f"{'agrees on' if noun == 'an agreement' else 'finds'} {round(part.observed * part.rows):,} of {part.rows:,}"
    return f"{lead} The strictest choice {hits}, which has the lower bound {part.lower:.2%}. {remedy}"
