"""A user's table of past cases, and the trial of a policy on it."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from unswayed.core.clock import Deadline, no_deadline
from unswayed.core.decider import IMPOSSIBLE, Codes, Decider
from unswayed.core.errors import InputError, listed, warn
from unswayed.core.outputs import parts_of
from unswayed.core.percentages import percent
from unswayed.core.schema import Cases, Subset
from unswayed.engines.problem import Problem
from unswayed.engines.setting import Setting
from unswayed.evaluation.metrics import Trial
from unswayed.policies.policy import Policy
from unswayed.policies.replay import FixedSet, replay
from unswayed.tables import encode_cases
from unswayed.tables.cases import match_columns
from unswayed.tables.plain import frame_for
from unswayed.tables.sources import is_path

# Shares of all results that are blank.
_MOST_USUAL_BLANKS = 0.25  # a training table with more may itself be a log of what was asked
_FEW_EXTRA_BLANKS, _MOST_EXTRA_BLANKS = 0.05, 0.25  # beyond the share in training
_ROUNDING = 1e-8  # of a step between totals
_ERRORS = 3  # standard errors of such a share


def _cases(problem: Decider, values: np.ndarray) -> Cases:
    return problem.cases_from(problem.as_results(values))


def extra_blanks(usual: Any, count: int) -> Any:
    """By how much the share of blanks among so many results may pass the `usual` one, and still be like it."""
    return _FEW_EXTRA_BLANKS + _ERRORS * np.sqrt(usual / max(count, 1))


def held_by(problem: Decider, values: np.ndarray) -> np.ndarray:
    """A mask of what each row has when it is given all tests: those with a result, less any that a gate skips."""
    cases = _cases(problem, values)
    return ~np.isnan(cases[:, list(problem.features)]) & ~problem.skipped(cases)


def _is_far(policy: Policy, values: np.ndarray, ran: np.ndarray, is_unchecked: np.ndarray) -> np.ndarray:
    """`Trial.is_far`. A row that is unchecked counts as far, and so does an estimate of one that has no total."""
    if (within := policy.objective.within) is None:
        return np.full(len(values), np.nan)
    problem, is_far = policy.problem, is_unchecked.copy()
    whole = _cases(problem, values)
    shown = problem.cases_from(np.where(ran, whole[:, policy.columns], np.nan))
    for estimator in problem.estimators.values():
        estimates, totals = estimator.of(shown, within).total, estimator.of(whole).total
        is_far |= ~np.isnan(estimates) & ~(
            np.abs(estimates - totals) <= within.distance + _ROUNDING * estimator.classes.step
        )
    return is_far.astype(float)


@dataclass(frozen=True, eq=False)
class PastCases:
    """The rows of a table that the model allows. A blank is a test that was unavailable, and so is not paid for.

    Attributes:
        rows: Their places in the table, of which `frame` holds just these.
        values: A column for each feature.
        reference: The rule's decision on all that each row holds.
        has_usual_blanks: They are no more than cases to come will have, so all tests would be without them too.
    """

    problem: Decider
    frame: Any
    rows: np.ndarray
    values: np.ndarray
    reference: Codes
    has_usual_blanks: bool = False

    @classmethod
    def read(cls, problem: Decider, table: Any, rows: np.ndarray | None = None) -> "PastCases":
        """From a pandas frame, or from these `rows` of it."""
        frame, rows = (table, np.arange(len(table))) if rows is None else (table.iloc[rows], rows)
        values = encode_cases(problem.schema, frame, problem.features)[:, list(problem.features)]
        return cls.of(problem, frame, rows, values)

    @classmethod
    def of(cls, problem: Decider, frame: Any, rows: np.ndarray, values: np.ndarray) -> "PastCases":
        """From a frame that has been read already."""
        reference = problem.decide(_cases(problem, values))
        is_allowed = reference != IMPOSSIBLE
        return cls(problem, frame.loc[is_allowed], rows[is_allowed], values[is_allowed], reference[is_allowed])

    def blank_shares(self) -> tuple[float, float]:
        """The share of all results that are blank here, and that in training."""
        usual = [coverage.blank or 0 for coverage in cast(Problem, self.problem).training_counts()]
        return float(np.isnan(self.values).sum() / max(self.values.size, 1)), sum(usual) / max(len(usual), 1)

    def like_training(self) -> "PastCases":
        """The rows as a sample of the cases to come, whose blanks are usual if training had as many."""
        return self.as_sample(self.blank_shares()[1])

    def as_sample(self, usual: float) -> "PastCases":
        """The rows as a sample of cases in which the share `usual` of all results is blank."""
        most = min(usual, _MOST_USUAL_BLANKS) + extra_blanks(usual, self.values.size)
        return replace(self, has_usual_blanks=bool(np.isnan(self.values).sum() <= most * self.values.size))

    def under(self, problem: Decider) -> "PastCases":
        """The same rows under another threshold."""
        return replace(self, problem=problem, reference=problem.decide(_cases(problem, self.values)))

    def trial(self, policy: Policy, is_late: Deadline = no_deadline) -> Trial:
        """What the policy does on these rows. Once `is_late`, the rest are left off.

        A row that holds only what was asked agrees with itself, whatever the other tests would have shown. So one with
        unusual blanks is unchecked, unless its decision is certain or it holds half of the tests that were not run.
        """
        last, turns = replay(policy, self.values, is_late)
        ran, (rows, values, reference) = turns > 0, (a[: len(turns)] for a in (self.rows, self.values, self.reference))
        reference = self.problem.yardstick(whole := _cases(self.problem, values), reference, last.outcome)
        is_unchecked = np.zeros(len(rows), bool)
        if not self.has_usual_blanks:
            is_sparse = 2 * np.isnan(values).sum(axis=1) > (~ran).sum(axis=1)
            is_unchecked = is_sparse & ~(last.sdp[:, 1] >= 1) & (reference >= 0)
            is_open = self.problem.open_outputs(whole[is_unchecked])
            if outputs := self.problem.outputs:
                is_open &= parts_of(last.outcome[is_unchecked], outputs) >= 0
            is_unchecked[is_unchecked] = is_open.any(axis=1)
        return Trial(
            rows=rows,
            decided=last.outcome,
            reference=reference,
            ran=ran,
            cost=policy.objective.costs.spent(ran),
            sdp=last.sdp[:, 0],
            probability=last.probability if len(self.problem.outcomes) == 2 else np.full(len(rows), np.nan),
            is_unchecked=is_unchecked,
            is_unsettled=~last.reached & (last.outcome >= 0) & (policy.objective.stop_at is not None),
            is_far=_is_far(policy, values, ran, is_unchecked),
        )

    def trial_of_set(self, tests: Subset, has_probability: bool = False) -> Trial:
        """The trial of a fixed set."""
        return self.trial(FixedSet(cast(Problem, self.problem), tests, has_probability))


def rows_given(setting: Setting, table: Any, argument: str) -> PastCases:
    """The past cases that a user gave as `argument`. They must have a column for every feature."""
    frame = frame_for(setting.problem.schema, table) if is_path(table) else setting.frame_of(table)
    columns = match_columns(setting.problem.schema, frame.columns)
    if lacking := [name for name in setting.features if name not in columns]:
        raise InputError(f"The table in {argument} needs a column for every feature, but lacks {listed(lacking)}.")
    past = PastCases.read(setting.problem, frame)
    if not len(past.rows):
        raise InputError(f"The table in {argument} has no rows{' that the model allows' if len(frame) else ''}.")
    if past.values.size and np.isnan(past.values).all():
        raise InputError(f"The table in {argument} holds no result of any test that the model can read.")
    if ruled_out := len(frame) - len(past.rows):
        warn(f"The model rules out {ruled_out:,} of the {len(frame):,} rows in {argument}, so they are left out.")
    return replace(past, rows=np.arange(len(past.rows))).like_training()


def unseen_rows(setting: Setting, table: Any) -> PastCases:
    """Held-out rows, which must be neither those that the model was learned from nor a log of what was asked."""
    past = rows_given(setting, table, "held_out")
    if (verdict := setting.problem.recognises(past.values, past.frame)) == "surely":
        raise InputError(
            "The held-out rows are those that the model was learned from, so they cannot check it. Give rows that it "
            "has not seen, set some aside with `hold_out`, or let `evaluate` split the table of past cases."
        )
    blanks, usual = past.blank_shares()
    share = f"{percent(blanks)} of the results in held_out are blank, against {percent(usual)} in training."
    if blanks > usual + _MOST_EXTRA_BLANKS:
        raise InputError(
            f"{share} Rows that hold only what was asked for agree with themselves, so they check nothing. Give cases "
            "that had every test."
        )
    if not past.has_usual_blanks:
        warn(f"{share} A row that holds too few results to show a change counts as changed.")
    if verdict == "perhaps":
        warn("The held-out rows reproduce the model's own counts. If it was learned from them, the check is void.")
    return past
