"""A user's table of past cases, under one setting."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed, warn
from unswayed.core.percentages import percent
from unswayed.core.schema import Subset
from unswayed.engines.setting import Setting
from unswayed.evaluation.checking import DecidedRows
from unswayed.tables import encode_cases
from unswayed.tables.cases import match_columns
from unswayed.tables.plain import frame_for
from unswayed.tables.sources import is_path

_OTHER_ROWS = (
    "Give rows that it has not seen, set some aside with `hold_out`, or let `evaluate` split the table of past cases."
)
_MOST_EXTRA_BLANKS = 0.25  # of all results, beyond the share in training


class PastCases(DecidedRows):
    """`frame` holds the usable rows."""

    def __init__(self, setting: Setting, frame: Any) -> None:
        problem = setting.problem
        super().__init__(problem, encode_cases(problem.schema, frame, problem.features)[:, list(problem.features)])
        self._setting, self.frame = setting, frame.loc[self.usable]

    def subset(self, features: Iterable[str]) -> Subset:
        return self._setting.subset(self.problem, features)


def rows_given(setting: Setting, frame: Any, argument: str) -> PastCases:
    """The table must hold every feature; `argument` is what the user called it."""
    frame = frame_for(setting.problem.schema, frame) if is_path(frame) else setting.frame_of(frame)
    columns = match_columns(setting.problem.schema, frame.columns)
    if lacking := [name for name in setting.features if name not in columns]:
        raise InputError(f"The table in {argument} needs a column for every feature, but lacks {listed(lacking)}.")
    rows = PastCases(setting, frame)
    if not len(rows.reference):
        raise InputError(f"The table in {argument} has no rows{' that the model allows' if len(frame) else ''}.")
    if rows.values.size and np.isnan(rows.values).all():
        raise InputError(f"The table in {argument} holds no result of any test that the model can read.")
    if ruled_out := len(frame) - len(rows.reference):
        warn(f"The model rules out {ruled_out:,} of the {len(frame):,} rows in {argument}, so they are left out.")
    return rows


def unseen_rows(setting: Setting, frame: Any) -> PastCases:
    """`rows_given` for held-out rows, which must not be those that the model was learned from."""
    rows = rows_given(setting, frame, "held_out")
    if (verdict := setting.problem.recognises(rows.values, rows.frame)) == "surely":
        raise InputError(
            f"The held-out rows are those that the model was learned from, so they cannot check it. {_OTHER_ROWS}"
        )
    blanks = np.isnan(rows.values).sum() / max(rows.values.size, 1)
    usual = float(np.mean([one.blank or 0 for one in setting.problem.coverage()] or [0]))
    if blanks > usual + _MOST_EXTRA_BLANKS:
        raise InputError(
            f"{percent(blanks)} of the results in held_out are blank, against {percent(usual)} in training. Rows that "
            "hold only what was asked for agree with themselves, so they check nothing. Give cases that had every test."
        )
    if verdict == "perhaps":
        warn("The held-out rows reproduce the model's own counts. If it was learned from them, the check is void.")
    return rows
