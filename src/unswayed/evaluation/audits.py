"""Whether a policy still keeps its promise, as the audited rows of its log show."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.floors import allowed_loss
from unswayed.core.outputs import marks
from unswayed.core.percentages import percent
from unswayed.core.promises import Promise
from unswayed.core.results import Bounded
from unswayed.core.spelling import as_typed
from unswayed.evaluation.accuracy import RISK, lower_bound
from unswayed.evaluation.checking import Check, floors_of, rows_needed
from unswayed.evaluation.metrics import Metrics

HOLDS, BROKEN, OPEN = "holds", "broken", "open"


def promise_of(stop_at: Any, check: Check | None, outcomes: int, expected: Callable[[], Bounded]) -> Promise:
    """The agreement that held-out rows were to show, or else what `stop_at` means, or else the `expected` one."""
    if (floors := floors_of(check, outcomes)).overall is not None or floors.by_outcome:
        return Promise(floors.overall, tuple((floors.each or None) if own is None else own for own in floors.among))
    if stop_at is None:
        return Promise(expected().lower)
    if isinstance(stop_at, Mapping):
        return Promise(given=tuple(stop_at.values()))
    return Promise(stop_at, (1 - allowed_loss(stop_at),) * outcomes)


class _Claim(NamedTuple):
    """That a share of `level` or more stays the same, in some `cases`. Of their `rows`, so many `changed` or `stayed`.

    The `unchecked` rows may be such cases that changed. The `unplaced` ones stayed, and may be such cases.
    """

    cases: str
    level: float
    rows: int
    changed: int
    stayed: int
    unchecked: int
    unplaced: int = 0

    @property
    def tried(self) -> int:
        """The rows that may count against it, with those that stayed."""
        return self.changed + self.stayed + self.unchecked

    def is_refuted(self, risk: float) -> bool:
        return lower_bound(self.changed, self.tried + self.unplaced, risk) > 1 - self.level

    @property
    def is_shown(self) -> bool:
        """Whether the rows bear it out. No number of them shows certainty, which holds unless one is in doubt."""
        return self.stayed == self.tried if self.level >= 1 else lower_bound(self.stayed, self.tried) >= self.level

    def __str__(self) -> str:
        allowed = "none may" if self.level >= 1 else f"up to {percent(1 - self.level)} may"
        share = f" ({percent(self.changed / self.rows)})" if self.changed else ""
        doubt = f", and {self.unchecked:,} unchecked could hide a change" if self.unchecked else ""
        return f"{self.changed:,} of {self.rows:,} audited {self.cases} changed{share}, where {allowed}{doubt}"


def _claims(audited: Metrics, promise: Promise) -> Iterator[_Claim]:
    """The parts of a promise. A row that is handed over stays, though only the rule could tell with which outcome."""
    judged, trial = audited.judged, audited.trial
    is_unchecked, unplaced = judged.is_unchecked, len(trial.rows) - audited.rows

    def counts(among: np.ndarray, is_same: np.ndarray, in_doubt: np.ndarray) -> tuple[int, int, int, int]:
        stayed, changed = (int((among & ~is_unchecked & rows).sum()) for rows in (is_same, ~is_same))
        return int(among.sum()), changed, stayed, int(in_doubt.sum())

    if promise.overall:
        changed = int(((judged.decided != judged.reference) & ~is_unchecked).sum())
        rows, unchecked = len(trial.rows), int(trial.is_unchecked.sum())
        yield _Claim("decisions", promise.overall, rows, changed, rows - changed - unchecked, unchecked)
    for levels, words, own, other, is_own_known in (
        (promise.among, "cases that all tests decide", judged.reference, judged.decided, False),
        (promise.given, "decisions for", judged.decided, judged.reference, True),
    ):
        for code, level in enumerate(levels):
            if level:
                among, cases = audited.has(own, code), f"{words} {str(audited.outcomes[code])!r}"
                in_doubt = is_unchecked & among if is_own_known else is_unchecked
                yield _Claim(cases, level, *counts(among, audited.has(other, code), in_doubt), unplaced)


def verdict_on(audited: Metrics, promise: Promise, rows: int, remedies: Iterable[str] = ()) -> tuple[str, str]:
    """Whether the promise HOLDS, is BROKEN or is OPEN in a log of so many `rows`, and why in a sentence or two.

    It holds once each of its claims is shown at the usual risk. It is broken once any is refuted, for which they share
    that risk, so a policy that keeps its promise is called broken in at most one check of twenty. The `remedies` are
    for the rows that are unchecked.
    """
    lead = "The promise cannot be checked:"
    if not len(audited.trial.rows):
        none = "the one row of the log was not" if rows == 1 else f"none of the {rows:,} rows of the log was"
        return OPEN, (
            f"{lead} {none} audited, and a case that stopped early cannot show what the other tests would have said. "
            "To audit a share of cases, export a form with --audit 0.05, or serve in Python with audit=0.05. With a "
            "page or a sheet, give every test to some cases picked at random, and validate a plain table of those."
        )
    if not (audited.judged.reference >= 0).any():
        return OPEN, (
            f"{lead} no audited row has both a decision at its stop and one by the rule. Give a protocol its plan as "
            f"the rule: {as_typed('load_protocol(path, rule=plan)', '--rule', 'plan.json')}."
        )
    if not (claims := [*_claims(audited, promise)]):
        return OPEN, f"{lead} there is none."
    if refuted := [claim for claim in claims if claim.is_refuted(RISK / len(claims))]:
        return BROKEN, (
            f"The promise is broken: {'; and '.join(map(str, refuted))}. That is beyond chance. Keep the rule again "
            "with recent cases that had every test, such as the audited ones."
        )
    if not (unshown := [claim for claim in claims if not claim.is_shown]):
        return HOLDS, f"The promise holds: {claims[0]}{', and each outcome keeps its own level' * (len(claims) > 1)}."
    first = unshown[0]
    needed = first.tried and rows_needed(first.stayed / first.tried, first.level)
    advice = [f"At this rate, {needed:,} would show that it holds."] if needed else []
    advice += remedies if first.unchecked else ()
    return OPEN, f"The promise is neither broken nor shown to hold: {first}. {' '.join(advice) or 'Audit more cases.'}"


def changes_in(audited: Metrics, starts: np.ndarray) -> dict[Any, dict[Any, int]]:
    """The rows that could be checked, by full decision and then by decision at the stop, within each output.

    `starts` is as in `Decider`.
    """
    judged, labels = audited.judged.take(~audited.judged.is_unchecked), audited.outcomes
    counts = marks(judged.reference, len(labels)).T.astype(int) @ marks(judged.decided, len(labels))
    return {
        labels[full]: {labels[given]: int(counts[full, given]) for given in range(start, end)}
        for start, end in pairwise(starts)
        for full in range(start, end)
    }
