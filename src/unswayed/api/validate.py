"""`validate`: a frozen policy on another table, with nothing refitted."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.api import replays
from unswayed.api.plan import Plan
from unswayed.api.protocol import Protocol
from unswayed.api.score import Score
from unswayed.core.errors import InputError, warn
from unswayed.core.spelling import options_spelled
from unswayed.evaluation.replayed import MOST_UNCHECKED, Played, Validation, validation_of
from unswayed.evaluation.true_columns import categories_in, column_called, truths_in
from unswayed.evaluation.truth import POOR_PROTOCOL, UNKNOWN, weaknesses
from unswayed.policies.serving import Served, runner_of
from unswayed.tables.plain import frame_for
from unswayed.tables.rows import Rows

_KINDS: dict[type, Any] = {Plan: replays.of_plan, Protocol: replays.of_protocol, Score: replays.of_score}
_KINDS[Served] = replays.of_policy
_MOST_GROUPS = 50
_BLANK_GROUP = "(blank)"


@options_spelled("reading")
def validate(
    policy: Any,
    cases: Any,
    target: Any = None,
    *,
    positive: Any = None,
    by: Any = None,
    reading: Mapping[str, Any] | None = None,
) -> Validation:
    """Replay a plan, a protocol or a score on `cases`, and measure it against all tests and against the truth.

    A blank cell, or a test without a column, was unavailable. It warns where the full decision is itself poor.

    Args:
        target: The column of true outcomes. By default the one that the policy was learned for, if `cases` have it.
        positive: Its values that count as positive, unless they are the outcomes themselves, 0 and 1, or no and yes.
        by: A column, such as sex or site. Each of its values is also measured alone.
        reading: As in `fit`.

    >>> rows = {"sleep": [0, 1, 3, 3, 2], "mood": [0, 3, 3, 0, 2], "ill": ["no", "yes", "yes", "yes", "no"]}
    >>> validate(Score(["sleep", "mood"], cutoffs=[4]), rows, "ill").counts
    {'no': {'<4': 1, '>=4': 1}, 'yes': {'<4': 1, '>=4': 2}}
    """
    if (play := next((play for kind, play in _KINDS.items() if isinstance(policy, kind)), None)) is None:
        raise InputError(f"validate takes a plan, a protocol or a score, not a {type(policy).__name__}.")
    if isinstance(policy, Score):
        frame = Rows(cases, reading).whole()
    elif isinstance(cases, np.ndarray):
        frame = runner_of(policy).frame_of(cases)
    else:
        frame = frame_for(runner_of(policy).policy.problem.schema, cases, reading)
    if not len(frame):
        raise InputError("The table has no rows to validate on.")
    column = None if by is None else column_called(by, frame, "by")
    groups = {} if column is None else _groups(frame, column)
    replay = play(policy, frame)
    played, notes = replay.played, []
    truths = truths_in(frame, played.outcomes, replay.truth, target, positive)
    if not (is_decided := played.decided >= 0).any():
        raise InputError(f"None of the {len(frame):,} rows gets a decision: {replay.undecided}.")
    if not is_decided.all():
        notes.append(f"{(~is_decided).sum():,} of {len(frame):,} rows are left out: {replay.undecided}.")
    notes += _doubts(played, len(frame))
    if truths is not None:
        known, full = truths.take(is_decided), played.decided if isinstance(policy, Score) else played.full
        if full is None:
            weak = [*weaknesses(known, played.decided[is_decided], lead=POOR_PROTOCOL)]
        else:
            weak = [*weaknesses(known, full[is_decided])]
        for sentence in weak:
            warn(sentence)
        notes[:0] = weak
        if unknown := int((~known.is_known).sum()):
            notes.append(
                f"{unknown:,} rows have no true outcome in {truths.column!r}, so they do not count for accuracy."
            )
    return replace(
        validation_of(played, truths, np.ones(len(frame), bool)),
        by=column,
        groups={value: validation_of(played, truths, rows) for value, rows in groups.items()},
        notes=(*notes, *replay.notes),
    )


def _doubts(played: Played, rows: int) -> Iterator[str]:
    """What the blanks of a table keep it from showing."""
    if unsettled := int(played.is_unsettled.sum()):
        yield f"{unsettled:,} of {rows:,} rows end unsettled for a blank, and count with their likeliest outcome."
    if (unchecked := int(played.is_unchecked.sum())) > MOST_UNCHECKED * (played.decided >= 0).sum():
        yield (
            f"Agreement cannot be measured: {unchecked:,} of {rows:,} rows hold few results or none beyond those that "
            "were asked for, as a log does. It takes cases that had every test."
        )
    elif unchecked:
        yield (
            f"Agreement counts {unchecked:,} of {rows:,} rows as changed, since they hold too few results to show "
            "whether they are. The upper end of its interval counts them as agreeing."
        )


def _groups(frame: Any, column: str) -> dict[Any, np.ndarray]:
    values, codes = categories_in(frame[column])
    if len(values) > _MOST_GROUPS:
        raise InputError(
            f"Column {column!r} has {len(values):,} different values, and by takes up to {_MOST_GROUPS} groups. Add a "
            "column of bands, and give that."
        )
    groups = {value: codes == code for code, value in enumerate(values)}
    return groups | ({_BLANK_GROUP: codes == UNKNOWN} if (codes == UNKNOWN).any() else {})
