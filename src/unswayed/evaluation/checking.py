"""`Check`, and the search along a ladder of choices for the loosest that held-out rows bear out."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unswayed.core.errors import public, warn
from unswayed.core.floors import allowed_loss
from unswayed.core.percentages import ROUNDING
from unswayed.core.results import Bounded, Result
from unswayed.evaluation.accuracy import RISK, lower_bound, observed_share, value_of
from unswayed.evaluation.metrics import Metrics

Choice = TypeVar("Choice")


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

    Of the rows, a protocol has `handed_over` so many with no decision. They count with the rule's own, and so as
    agreeing. The `unchecked` ones hold too few results to show a change, and count as changed.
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
    handed_over: int = 0
    unchecked: int = 0

    @property
    def passed(self) -> bool:
        """Whether every bound reaches what was asked."""
        return not any(_falls_short(part) for _, _, part in floors_in(self))


class Floors(NamedTuple):
    """What held-out rows must show: the agreement, that `among` each outcome, and the sensitivity, or None for each.

    One level for all also has a floor under each outcome, but not `by_paper`.
    """

    overall: float | None
    among: tuple[float | None, ...]
    sensitivity: float | None = None
    by_paper: bool = False

    @property
    def each(self) -> float:
        """The share of its cases that every outcome keeps under the level for all."""
        return 0.0 if self.overall is None or self.by_paper else 1 - allowed_loss(self.overall)

    @property
    def by_outcome(self) -> dict[int, float]:
        return {outcome: floor for outcome, floor in enumerate(self.among) if floor is not None}


def rows_needed(observed: float, asked: float) -> int | None:
    """The rows at which a share of `observed` would show `asked`; None if no number would.

    >>> rows_needed(1.0, 0.95), rows_needed(1.0, 0.99), rows_needed(0.9, 0.95)
    (59, 299, None)
    """
    counts = range(10**9)
    count = bisect_left(counts, True, key=lambda rows: lower_bound(observed * rows, rows) >= asked)
    return count if count < len(counts) else None


def _falls_short(check: Check) -> bool:
    return check.asked is not None and check.lower < check.asked


def _check(share: Bounded | None, rows: int, asked: float | None) -> Check:
    """The check of one share of so many rows."""
    observed, lower = (math.nan, 0.0) if share is None else (share.value, share.lower)
    needed = None if asked is None or lower >= asked else rows_needed(observed if rows else 1.0, asked)
    return Check(observed, lower, rows, asked, needed)


def share_check(hits: np.ndarray, asked: float | None) -> Check:
    """The check of one share, from a mask with an entry for each of its rows."""
    return _check(observed_share(hits, np.ones(len(hits)), RISK), len(hits), asked)


def check_of(metrics: Metrics, floors: Floors) -> Check:
    """The check of a trial against these floors."""
    judged, truths = metrics.judged, metrics.truths
    own, full = metrics.accuracy(judged.decided), metrics.accuracy(judged.reference)
    among = {
        label: _check(metrics.agreement(code, RISK), metrics.count(code), floors.among[code])
        for code, label in enumerate(metrics.outcomes)
    }
    check = replace(
        _check(metrics.agreement(tail=RISK), metrics.rows, floors.overall),
        among=among,
        handed_over=metrics.handed_over,
        unchecked=metrics.unchecked,
        accuracy=value_of(own.accuracy),
        specificity=value_of(own.specificity),
        full_accuracy=value_of(full.accuracy),
        full_sensitivity=value_of(full.sensitivity),
    )
    if truths is None or not truths.positive:
        return check
    is_found = truths.is_positive(judged.decided[truths.is_positive(truths.codes)])
    positive = " or ".join(str(truths.names[code]) for code in truths.positive)
    return replace(check, sensitivity=share_check(is_found, floors.sensitivity), positive=positive)


def floors_in(check: Check) -> Iterator[tuple[str, str, Check]]:
    """Each share that was asked for: what it is, the kind of row that it is a share of, and its own check."""
    among = (check.among or {}).items()
    parts = [
        ("an agreement", "", check),
        *(("an agreement", f" that all tests decide {str(label)!r}", part) for label, part in among),
        ("a sensitivity", f" that are truly {check.positive!r}", check.sensitivity),
    ]
    return ((noun, kind, part) for noun, kind, part in parts if part is not None and part.asked is not None)


def floors_of(check: Check | None, outcomes: int) -> Floors:
    """What a check was asked to show."""
    if check is None or check.among is None:
        return Floors(None if check is None else check.asked, (None,) * outcomes)
    sensitivity = None if check.sensitivity is None else check.sensitivity.asked
    return Floors(check.asked, tuple(part.asked for part in check.among.values()), sensitivity)


def record_of(check: Check) -> dict[str, Any]:
    """A check as JSON can hold it, with `among` as a list, since a label need not be a text."""
    among = None if check.among is None else [*map(record_of, check.among.values())]
    record = check.to_dict() | {"among": among, "sensitivity": check.sensitivity and record_of(check.sensitivity)}
    record |= {"handed_over": check.handed_over or None, "unchecked": check.unchecked or None}
    return {name: value for name, value in record.items() if value is not None}


def check_in(record: Mapping[str, Any], labels: Sequence[Any] = ()) -> Check:
    """The check that `record_of` gave."""
    parts = {name: value for name, value in record.items() if value is not None}
    if "among" in parts:
        parts["among"] = dict(zip(labels, map(check_in, parts["among"]), strict=True))
    if "sensitivity" in parts:
        parts["sensitivity"] = check_in(parts["sensitivity"])
    return Check(**{"observed": math.nan, "asked": None, **parts})


def losing(check: Check, each: float, is_promised: bool = True) -> dict[Any, Check]:
    """The outcomes that may keep less than the share `each` of their cases.

    Where the model has promised that share, the rows need only be seen to keep it, and an outcome with none loses none:
    a bound on the few rows of a rare outcome could not reach it, even with all tests. Otherwise their bound must.
    """
    among = (check.among or {}).items()
    return {label: part for label, part in among if (part.observed if is_promised else part.lower) < each - ROUNDING}


def checked(
    ladder: Iterable[Choice],
    check_on_rows: Callable[[Choice], Check],
    each: float = 0.0,
    is_promised: Callable[[Choice], bool] = lambda _: True,
) -> tuple[Choice, Check]:
    """The last choice of `ladder`, strictest first, before the first that misses a floor or is `losing` an outcome.

    This is fixed-sequence testing. The ladder's order owes nothing to the rows. So to return a choice that truly
    misses some floor, the first such choice must pass the test of that floor, which has probability at most RISK,
    however long the ladder and however many the floors. If even the strictest fails, it comes back with a warning.
    """
    passed = None
    for choice in ladder:
        check = check_on_rows(choice)
        if (lost := losing(check, each, is_promised(choice))) or not check.passed:
            break
        passed = choice, check
    if passed is not None:
        return passed
    for noun, kind, part in floors_in(check):
        if _falls_short(part):
            warn(_shortfall(noun, kind, part))
    for label, part in lost.items():
        warn(
            f"The strictest choice keeps {_hits(part)} held-out rows that all tests decide {str(label)!r}, which does "
            f"not show the {100 * each:g}% of every outcome that this agreement needs."
        )
    return choice, check


def _hits(part: Check) -> str:
    return f"{round(part.observed * part.rows) if part.rows else 0:,} of {part.rows:,}"


def _shortfall(noun: str, kind: str, part: Check) -> str:
    lead = f"The held-out rows cannot show {noun} of {100 * (part.asked or 0):g}%{kind and ' among the cases'}{kind}."
    if not part.rows:
        return f"{lead} They have no such case, and it takes at least {part.rows_needed:,}."
    remedy = (
        "More such rows would not help."
        if part.rows_needed is None
        else f"At this rate it takes {part.rows_needed:,} rows{kind}."
    )
    hits = f"{'agrees on' if noun == 'an agreement' else 'finds'} {_hits(part)}"
    return f"{lead} The strictest choice {hits}, which has the lower bound {part.lower:.2%}. {remedy}"
