"""What a policy did in service, as its log tells it. Only an audited row shows what all tests would have decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.answers import binary_number
from unswayed.core.decider import UNDECIDED, Codes, Decider
from unswayed.core.errors import InputError, listed, located
from unswayed.core.outputs import code_of
from unswayed.core.values import TRUTH_VALUES, as_number, is_missing, outcome_code, state_key
from unswayed.core.words import counted
from unswayed.evaluation.metrics import Trial
from unswayed.evaluation.past_cases import PastCases, extra_blanks
from unswayed.policies.policy import Policy
from unswayed.policies.runner import PLAN_MARK, Runner
from unswayed.tables import encode_cases
from unswayed.tables.cases import marked_cells
from unswayed.tables.logs import own_column, unpacked

_MOSTLY = 0.75
_NO_TESTS = ("", "[]", "()")


class Log(NamedTuple):
    """The `trial` of a log, and for each row its `values`, the tests that it `asked` for, and if it `is_audited`.

    An unchecked row `lacks` some results that could matter, or else has tests that are pending.
    """

    trial: Trial
    values: np.ndarray
    asked: np.ndarray
    is_audited: np.ndarray
    lacks: np.ndarray


def is_log(frame: Any, tests: Sequence[str]) -> bool:
    """Whether a table says what was decided, and which rows were audited."""
    is_spread = any(str(name).startswith("decision.") for name in frame.columns)  # over the outputs, by pandas
    return bool(own_column(frame, "audited", tests) and (is_spread or own_column(frame, "decision", tests)))


def holds_only_what_was_asked(trial: Trial, values: np.ndarray, usual: np.ndarray) -> bool:
    """Whether a table that does not say so is a log: the policy finds what it wants there, and little else.

    That is, little of what the tests' `usual` shares of blanks would leave.
    """
    is_spare = ~trial.ran
    is_bare = np.sum(~np.isnan(values[is_spare])) < (1 - _MOSTLY) * (is_spare @ (1 - usual)).sum()
    return bool(is_bare and (~trial.is_unsettled).mean() > _MOSTLY)


def own_rows(frame: Any, tests: Sequence[str], fingerprint: str | None) -> tuple[Any, list[str]]:
    """The rows of a log that are to count, with notes on the others: each case once, and none of another policy.

    A plan's fingerprint says nothing of its protocols, nor theirs of it, so only those of one kind are compared.
    """
    notes = []
    if fingerprint is not None and (column := own_column(frame, "fingerprint", tests)):
        kind = _kind_of(fingerprint)
        is_other = frame[column].map(
            lambda cell: not is_missing(cell) and _kind_of(cell) == kind and state_key(cell) != state_key(fingerprint)
        )
        others = listed(frame.loc[is_other, column].unique())
        if is_other.all():
            raise InputError(f"This is the log of the {kind} {others}, not of {fingerprint!r}.")
        if is_other.any():
            notes.append(f"{is_other.sum():,} of {len(frame):,} rows are left out: they are of the {kind} {others}.")
        frame = frame[~is_other]
    if column := own_column(frame, "case_id", tests):
        if (is_old := frame[column].duplicated(keep="last") & ~frame[column].map(is_missing)).any():
            notes.append(f"{is_old.sum():,} rows are left out: a later row has the same case_id.")
        frame = frame[~is_old]
    return frame, notes


def _kind_of(fingerprint: Any) -> str:
    return "plan" if str(fingerprint).startswith(PLAN_MARK) else "protocol"


def read_log(runner: Runner, frame: Any, usual: np.ndarray) -> Log:
    """The log in a flat table, of a policy whose past cases had these `usual` shares of blanks.

    An audited row's `decision` rests on all of its tests. So the decision at its stop comes from `decision_at_stop`,
    or else from a replay. It is unchecked if tests are `pending`, or if the rule lacks a result that could matter, of a
    test that is excluded or finds nothing more often than usual. All tests would be without the usual blanks too.

    A row that was handed over gets the rule's decision, if that is at hand. Though it has every test, it is audited
    only if it was drawn, since the others would tilt the sample.
    """
    policy, tests = runner.policy, runner.features
    column = partial(_column, frame, tests)
    cases = encode_cases(policy.problem.schema, frame, policy.problem.features)
    values, marked = cases[:, policy.columns], marked_cells(policy.problem.schema, frame)[:, policy.columns]
    asked, is_audited = ~np.isnan(values) | marked, _flags(column("audited"))
    given, unknown = _decisions(runner, frame, "decision"), np.full(len(frame), UNDECIDED)
    trial = Trial.of_decisions(np.arange(len(frame)), given, unknown, asked.copy())
    trial = trial._replace(cost=policy.objective.costs.spent(asked))
    is_pending = np.zeros(len(frame), bool) if column("pending") is None else column("pending").map(_names_tests)
    is_handed_over = (given == UNDECIDED) & ~policy.available(cases, marked).any(axis=1)
    is_handed_over[is_handed_over] = ~_lacking(policy, values[is_handed_over]).any(axis=1)  # Others have no result.
    lacks = np.zeros(values.shape, bool)
    if len(rows := np.flatnonzero(is_audited | is_handed_over)):
        past = PastCases.of(policy.problem, frame.iloc[rows], rows, values[rows])
        again, rows = replace(past, has_usual_blanks=True).trial(policy), past.rows
        at_stop = np.where((given[rows] == again.reference) | (given[rows] == UNDECIDED), again.decided, given[rows])
        if any(own_column(frame, name, tests) for name in _columns_of(policy.problem, "decision_at_stop")):
            at_stop = _decisions(runner, frame, "decision_at_stop")[rows]
        reference = np.where((at_stop == UNDECIDED) & (again.decided == UNDECIDED), UNDECIDED, again.reference)
        trial.decided[rows] = np.where(is_audited[rows] & (at_stop != UNDECIDED), at_stop, reference)
        drawn, own = rows[is_audited[rows]], is_audited[rows]
        trial.ran[drawn], trial.cost[drawn], trial.reference[drawn] = again.ran[own], again.cost[own], reference[own]
        is_open, is_broken_off = ~(again.sdp[own] >= 1), np.asarray(is_pending, bool)[drawn]
        ended = drawn[~is_broken_off]
        lacks[ended] = _lacking(policy, values[ended]) & _is_unusual(policy, values[ended], usual)
        lacks[drawn] &= is_open[:, None]
        trial.is_unchecked[drawn] = is_open & is_broken_off | lacks[drawn].any(axis=1)
    if column("audit_cost") is not None and (costs := column("cost")) is not None:  # as a run wrote them
        logged = np.array([*map(as_number, costs)], float)
        trial = trial._replace(cost=np.where(np.isnan(logged), trial.cost, logged))
    return Log(trial, values, asked, is_audited, lacks)


def remedies(log: Log, runner: Runner, among: np.ndarray) -> Iterator[str]:
    """Why rows `among` those of a log are unchecked, and what to do about it, in sentences."""
    lacks, names, is_allowed = log.lacks[among], np.array(runner.features), runner.policy.objective.allowed
    if excluded := names[lacks.any(axis=0) & ~is_allowed].tolist():
        yield (
            f"No audit buys a test that is excluded, and the full decision needs {listed(excluded)}. Add such results "
            "to the audited rows of the log, or keep a rule that does without them."
        )
    if lost := names[lacks.any(axis=0) & is_allowed].tolist():
        yield (
            f"The audited rows have no result of {listed(lost)} more often than the past cases. Get those results and "
            "add them to the log or, if that is how cases now come, keep the rule again with recent ones."
        )
    if broken_off := int(np.sum(log.trial.is_unchecked[among] & ~lacks.any(axis=1))):
        yield (
            f"The audit of {counted(broken_off, 'case')} broke off with tests pending. Give each such run back to "
            "run, and log it again under its case_id."
        )


def _is_unusual(policy: Policy, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Whether each test is excluded, or lacks a result in more of these rows than its `usual` share."""
    most = len(values) * (usual + extra_blanks(usual, len(values)))
    is_skipped = policy.problem.skipped(policy.problem.cases_from(values))
    return (np.sum(np.isnan(values) & ~is_skipped, axis=0) > most) | ~policy.objective.allowed


def _lacking(policy: Policy, values: np.ndarray) -> np.ndarray:
    """A mask of the results for want of which a row's full decision is only the likeliest."""
    problem = policy.problem
    cases = problem.cases_from(problem.as_results(values))
    lacking = np.isnan(cases[:, policy.columns]) & ~problem.skipped(cases)
    rows = lacking.any(axis=1)
    lacking[rows] &= (problem.settled(cases[rows]) == UNDECIDED)[:, None]
    return lacking


def _column(frame: Any, tests: Sequence[str], name: str) -> Any:
    """The cells of the log's own column of this name, if it has one."""
    return None if (found := own_column(frame, name, tests)) is None else frame[found]


def _names_tests(cell: Any) -> bool:
    return str(cell) not in _NO_TESTS and not is_missing(cell)


def _flags(cells: Any) -> np.ndarray:
    """A column of true and false, however that is written. A blank is false."""
    places, texts = cells.astype(str).factorize()
    flags = [0 if is_missing(text) else _flag(text) for text in texts]
    if None in flags:
        raise InputError(f"Column {cells.name!r} of a log holds true or false, not {texts[flags.index(None)]!r}.")
    return np.array([*flags, 0], bool)[places]


def _flag(text: str) -> float | None:
    number = as_number(text)
    return number if number in (0, 1) else TRUTH_VALUES.get(state_key(text), binary_number(text))


def _columns_of(problem: Decider, name: str) -> Iterator[str]:
    """The columns that may hold decisions: one, or after pandas has spread a mapping, one for each output."""
    yield name
    yield from (f"{name}.{output}" for output in problem.outputs)


def _decisions(runner: Runner, frame: Any, name: str) -> Codes:
    """The codes of the decisions in the log's column of this `name`."""
    problem, cells = runner.policy.problem, partial(_column, frame, runner.features)
    with located(f"Column {name!r} of the log"):
        if not problem.outputs:
            return _codes(cells(name), problem.outcomes, runner.as_booleans)
        parts = []
        for output, labels in problem.outputs.items():
            own = cells(f"{name}.{output}")
            own = cells(output) if own is None and name == "decision" else own
            if own is None:
                own = cells(name).map(lambda cell, output=output: _parts(cell).get(output))
            parts.append(_codes(own, labels, False))
        return np.where(np.max(parts, axis=0) < 0, UNDECIDED, code_of(np.column_stack(parts), problem.outputs))


def _parts(cell: Any) -> Mapping[Any, Any]:
    return {} if is_missing(cell) else unpacked(cell)


def _codes(cells: Any, labels: Sequence[Any], as_booleans: bool) -> Codes:
    """Each cell's place among the labels, or UNDECIDED for a blank. A threshold on a network may say True and False."""

    def code(text: str) -> int:
        if state_key(text) not in map(state_key, labels):
            if is_missing(text):
                return UNDECIDED
            if (as_booleans or {*labels} == {0, 1}) and (flag := _flag(text)) is not None:
                return int(flag) if as_booleans else labels.index(flag)
        return outcome_code(text, labels)

    places, texts = cells.where(cells.notna(), "").astype(str).factorize()
    return np.array([*map(code, texts), UNDECIDED])[places]
