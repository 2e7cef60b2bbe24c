"""Held-out rows with the floors that they are to show, for sets and plans alike; and setting such rows aside."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.errors import InputError, InputWarning, checked_number, checked_whole, warn
from unswayed.core.protocols import Codes
from unswayed.core.schema import Subset
from unswayed.core.spelling import as_typed, options_spelled
from unswayed.engines.setting import Setting
from unswayed.evaluation.checking import Check, Choice, DecidedRows, Floors, check_of, checked
from unswayed.evaluation.floors import checked_floors
from unswayed.evaluation.past_cases import PastCases, unseen_rows
from unswayed.evaluation.thresholds import moved_settings
from unswayed.evaluation.true_columns import categories_in, column_called, truths_in
from unswayed.evaluation.truth import weaknesses
from unswayed.policies.policy import Policy
from unswayed.tables.rows import Rows

_MOST_JUDGED, _MOST_REPLAYED, _MOST_SAMPLED = 20_000, 5000, 300  # training rows; the last where each step draws cases


class Asked(NamedTuple):
    """The arguments of `select` and `plan` that are about held-out rows, as they were given."""

    held_out: Any
    agreement: Any
    sensitivity: Any
    target: Any
    positive: Any

    def refuse_without_rows(self) -> None:
        given = [name for name in ("sensitivity", "target", "positive") if getattr(self, name) is not None]
        if given and self.held_out is None:
            raise InputError(f"{given[0]} is about the true outcomes of held-out rows. Give those in held_out.")


class HeldOut:
    """`rows` are under the setting as it was given. `truths` is None where they do not have the true outcome."""

    def __init__(self, setting: Setting, asked: Asked, floors: Floors) -> None:
        self._setting, self._floors, self.rows = setting, floors, unseen_rows(setting, asked.held_out)
        self.truths = truths_in(self.rows.frame, setting.outcomes, setting.truth, asked.target, asked.positive)
        if floors.sensitivity is not None and self.truths is None:
            raise InputError(
                "A sensitivity holds against the true outcome, which the held-out rows need a column for. Name it, as "
                f"in {as_typed('''target='disease', positive='yes' '''.strip(), '--target', 'disease=yes')}."
            )

    def moved_settings(self) -> Iterator[Setting]:
        """What a floor on the sensitivity puts at the head of a ladder."""
        if self._floors.sensitivity is not None and self.truths is not None:
            yield from moved_settings(self._setting, max(self.truths.positive, default=0))

    def last_passing(
        self, ladder: Iterable[tuple[Setting, Choice]], decide: Callable[[Choice, DecidedRows], Codes]
    ) -> tuple[Choice, Check]:
        """`checked`, where each choice is held to the full decision of its own setting. It warns if that is poor."""
        known: dict[Setting, DecidedRows] = {self._setting: self.rows}

        def check_on_rows(rung: tuple[Setting, Choice]) -> Check:
            setting, choice = rung
            if setting not in known:
                known[setting] = DecidedRows(setting.problem, self.rows.values)
            rows = known[setting]
            return check_of(decide(choice, rows), rows.reference, setting.outcomes, self._floors, self.truths)

        (setting, choice), check = checked(ladder, check_on_rows, self._floors.each)
        if self.truths is not None:  # A threshold that was moved gives up accuracy on purpose.
            for sentence in weaknesses(self.truths, known[setting].reference, by_accuracy=setting is self._setting):
                warn(sentence)
        return choice, check if self._floors.sensitivity is None else replace(check, threshold=setting.problem.cut_off)


def check_on_training(
    setting: Setting, policy: Policy | Subset, frame: Any, target: Any, positive: Any
) -> Check | None:
    """What the rows that were learned from say, if they have the true outcome. It warns if the full decision is poor.

    Of many rows, a seeded sample is replayed.
    """
    order = np.random.default_rng([setting.sampling.seed, 9]).permutation(len(frame))
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # fitting has warned of these cells
        if (truths := truths_in(frame, setting.outcomes, setting.truth, target, positive)) is None:
            return None
        order = order[truths.is_known[order]][:_MOST_JUDGED]
        rows = PastCases(setting, frame.iloc[order])
    truths = truths.take(order[rows.usable])
    for sentence in weaknesses(truths, rows.reference):
        warn(sentence)
    is_slow = setting.problem.tags.is_sampled or (not isinstance(policy, tuple) and policy.batch == 1)
    first = np.arange(min(len(rows.values), _MOST_SAMPLED if is_slow else _MOST_REPLAYED))
    if not len(first):
        return None
    decided, no_floors = (
        DecidedRows(setting.problem, rows.values[first]).decisions(policy),
        checked_floors(None, None, setting.outcomes),
    )
    return check_of(decided, rows.reference[first], setting.outcomes, no_floors, truths.take(first))


@options_spelled("reading")
def hold_out(
    cases: Any, share: float = 0.3, *, by: Any = None, seed: int = 0, reading: Mapping[str, Any] | None = None
) -> tuple[Any, Any]:
    """The rows to learn from and the `share` of rows to hold out, as two pandas frames in the table's order.

    Args:
        cases: A table or a path. Rows are drawn one by one, so it must have one row for each patient.
        by: A column, or an outcome for each row. Each of its values is then held out in the same proportion.
        reading: As in `fit`.

    >>> training, later = hold_out({"ill": [0] * 90 + [1] * 10}, 0.3, by="ill")
    >>> len(training), len(later), int(later.ill.sum())
    (70, 30, 3)
    """
    import pandas as pd

    share, frame = checked_number("The share to hold out", share, 0, 1, ends="()"), Rows(cases, reading).whole()
    if by is None or np.ndim(by) == 0:
        by = np.zeros(len(frame)) if by is None else frame[column_called(by, frame, "by")]
    if np.shape(by) != (len(frame),):
        raise InputError(f"by is a column's name, or has one value for each of the {len(frame):,} rows.")
    rng = np.random.default_rng([checked_whole("seed", seed), 8])
    places = np.argsort(np.lexsort((rng.random(len(frame)), categories_in(pd.Series(by))[1])))
    is_held = np.floor((places + 1) * share + 0.5) > np.floor(places * share + 0.5)
    if is_held.all() or not is_held.any():
        raise InputError(f"{len(frame):,} rows are too few to hold out {100 * share:g}% and learn from the rest.")
    return frame[~is_held], frame[is_held]
