"""Held-out rows with the floors that they are to show, for sets and plans alike; and setting such rows aside."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.decider import POSITIVE
from unswayed.core.errors import InputError, InputWarning, checked_number, checked_whole, listed, warn
from unswayed.core.schema import Subset
from unswayed.core.spelling import as_typed, options_spelled
from unswayed.engines.setting import Setting
from unswayed.evaluation.checking import Check, Choice, Floors, check_of, checked
from unswayed.evaluation.floors import checked_floors, estimated_shares, typical_cases
from unswayed.evaluation.metrics import Metrics, Trial
from unswayed.evaluation.past_cases import PastCases, unseen_rows
from unswayed.evaluation.true_columns import categories_in, column_called, truths_in
from unswayed.evaluation.truth import weaknesses
from unswayed.policies.policy import Policy
from unswayed.tables.plain import rows_to_split

_LEAST_CLEARED = 0.05  # of the model's cases; a rule that clears fewer is not worth testing for
_MOST_JUDGED, _MOST_REPLAYED, _MOST_SAMPLED = 20_000, 5000, 300  # training rows; the last where each step draws cases


class HeldOutArguments(NamedTuple):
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
    """Held-out `rows`, their `truths` if they have the true outcome, and the floors that they are to show."""

    def __init__(self, setting: Setting, asked: HeldOutArguments, floors: Floors) -> None:
        self._setting, self._floors, self.rows = setting, floors, unseen_rows(setting, asked.held_out)
        self.truths = truths_in(self.rows.frame, setting.outcomes, setting.problem.truth, asked.target, asked.positive)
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
        self,
        ladder: Iterable[tuple[Setting, Choice]],
        trial_of: Callable[[Choice, PastCases], Trial],
        is_promised: Callable[[Choice], bool] = lambda _: True,
    ) -> tuple[Choice, Check]:
        """The loosest choice that passes, each against the full decision of its own setting; see `checked`.

        It warns if that full decision is poor.
        """
        rows_under = cache(lambda setting: self.rows if setting is self._setting else self.rows.under(setting.problem))

        def check_on_rows(rung: tuple[Setting, Choice]) -> Check:
            setting, choice = rung
            return check_of(Metrics(trial_of(choice, rows_under(setting)), setting.outcomes, self.truths), self._floors)

        (setting, choice), check = checked(ladder, check_on_rows, self._floors.each, lambda rung: is_promised(rung[1]))
        if self.truths is not None:  # A threshold that was moved gives up accuracy on purpose.
            for sentence in weaknesses(
                self.truths, rows_under(setting).reference, by_accuracy=setting is self._setting
            ):
                warn(sentence)
        return choice, check if self._floors.sensitivity is None else replace(check, threshold=setting.problem.cut_off)


def moved_settings(setting: Setting, positive: int) -> Iterator[Setting]:
    """The settings that decide for the outcome `positive` more readily than `setting` does, the readiest first."""
    if len(setting.outcomes) != 2:
        raise InputError(
            f"A sensitivity moves one threshold, so it needs two outcomes, not {listed(setting.outcomes)}. Say which "
            "are positive when you make the decision."
        )
    problem, sign = setting.problem, -1 if positive == POSITIVE else 1
    for level in dict.fromkeys(problem.other_thresholds(typical_cases(problem, setting.sampling.seed), sign)):
        if sign * (level - problem.cut_off) > 0:
            moved = setting.at_threshold(level)
            if 1 - estimated_shares(moved)[positive] >= _LEAST_CLEARED:
                yield moved


def check_on_training(
    setting: Setting, policy: Policy | Subset, frame: Any, target: Any, positive: Any
) -> Check | None:
    """What the rows that were learned from say, if they have the true outcome. It warns if the full decision is poor.

    Of many rows, a seeded sample is replayed.
    """
    order = np.random.default_rng([setting.sampling.seed, 9]).permutation(len(frame))
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # fitting has warned of these cells
        if (truths := truths_in(frame, setting.outcomes, setting.problem.truth, target, positive)) is None:
            return None
        judged = PastCases.read(setting.problem, frame, order[truths.is_known[order]][:_MOST_JUDGED])
        is_slow = setting.problem.tags.is_sampled or (not isinstance(policy, tuple) and policy.batch == 1)
        past = PastCases.read(setting.problem, frame, judged.rows[: _MOST_SAMPLED if is_slow else _MOST_REPLAYED])
    for sentence in weaknesses(truths.take(judged.rows), judged.reference):
        warn(sentence)
    if not len(past.rows):
        return None
    past = past.like_training()
    trial = past.trial_of_set(policy) if isinstance(policy, tuple) else past.trial(policy)
    return check_of(Metrics(trial, setting.outcomes, truths), checked_floors(None, None, setting.outcomes))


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

    share, frame = checked_number("The share to hold out", share, 0, 1, ends="()"), rows_to_split(cases, reading)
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
