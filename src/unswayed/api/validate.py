"""`validate`: a frozen policy on another table, with nothing refitted."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.api.battery import Battery, scored
from unswayed.api.score import Score, check_gates, laid_over
from unswayed.core.decider import UNDECIDED, UNSCORED
from unswayed.core.errors import InputError, listed, warn
from unswayed.core.promises import Promise
from unswayed.core.spelling import options_spelled
from unswayed.core.words import counted
from unswayed.evaluation import logs, shifts
from unswayed.evaluation.audits import changes_in, verdict_on
from unswayed.evaluation.groups import groups_in
from unswayed.evaluation.metrics import Metrics, Trial
from unswayed.evaluation.past_cases import PastCases, held_by
from unswayed.evaluation.true_columns import truths_in
from unswayed.evaluation.truth import POOR, POOR_PROTOCOL, weaknesses
from unswayed.evaluation.validation import Held, Validation, validation_of
from unswayed.exports.forms.records import as_log
from unswayed.policies.runner import Runner
from unswayed.policies.serving import Background, Served, background_of, runner_of, terms_of, usual_blanks_of
from unswayed.tables.logs import flattened, is_nested, records_in
from unswayed.tables.plain import frame_for
from unswayed.tables.rows import Rows
from unswayed.tables.sources import is_path


@options_spelled("reading")
def validate(
    policy: Any,
    cases: Any,
    target: Any = None,
    *,
    positive: Any = None,
    by: Any = None,
    missing: Any = None,
    reading: Mapping[str, Any] | None = None,
) -> Validation:
    """Replay a plan, a protocol, a score or a battery on `cases`, and measure it against all tests and the truth.

    A blank cell, or a test without a column, was unavailable. It warns where the full decision is itself poor.

    A log is not replayed: it has the columns `decision` and `audited`, or is made of runs as `Run.to_dict` gives them,
    in a list, a table or a .jsonl file. Agreement then comes from its audited rows, with a verdict on the promise.
    So it does from the export of a protocol's form: a table, or FHIR's QuestionnaireResponses as JSON or as dicts.

    Args:
        target: The column of true outcomes. By default the one that the policy was learned for, if `cases` have it.
        positive: Its values that count as positive, unless they are the outcomes themselves, 0 and 1, or no and yes.
        by: A column, such as sex or site, each of whose values is also measured alone. A mapping gives the cut-offs of
            bands, as in {"age": [40, 65]}. With a list of these, each combination is a group.
        missing: For a score, what else stands for no answer, as in `keep`. A plan or a protocol knows its own.
        reading: As in `fit`.

    >>> rows = {"sleep": [0, 1, 3, 3, 2], "mood": [0, 3, 3, 0, 2], "ill": ["no", "yes", "yes", "yes", "no"]}
    >>> validate(Score(["sleep", "mood"], cutoffs=[4]), rows, "ill").counts
    {'no': {'<4': 1, '>=4': 1}, 'yes': {'<4': 1, '>=4': 2}}
    """
    is_score = isinstance(policy, Score | Battery)
    if not is_score and not isinstance(policy, Served):
        raise InputError(f"validate takes a plan, a protocol or a score, not a {type(policy).__name__}.")
    if not is_score and missing is not None:
        raise InputError("missing is for a score. A plan or a protocol takes the markers that it was made with.")
    frame = Rows(cases, reading).whole() if is_score else _frame_for(runner_of(policy), cases, reading)
    if not len(frame):
        raise InputError("The table has no rows to validate on.")
    is_logged = not is_score and logs.is_log(frame, runner_of(policy).features)
    promise, fingerprint = terms_of(policy) if is_logged else (Promise(), None)
    frame, notes = logs.own_rows(frame, runner_of(policy).features, fingerprint) if is_logged else (frame, [])
    column, groups = groups_in(frame, by)
    everyone = np.ones(len(frame), bool)
    if is_logged:
        log = logs.read_log(runner_of(policy), frame, usual_blanks_of(policy))
        trial, background, held = _logged(policy, frame, log)
    else:
        trial, background, held = _totalled(policy, frame, missing) if is_score else _followed(policy, frame)
    outcomes = _outcomes_of(policy) if is_score else runner_of(policy).policy.problem.outcomes
    features = policy.features if is_score else runner_of(policy).features
    truths = truths_in(frame, outcomes, background.truth, target, positive)

    def metrics_of(is_among: np.ndarray) -> Metrics:
        return Metrics(trial.take(is_among[trial.rows]), outcomes, truths)

    def validation(is_among: np.ndarray) -> Validation:
        rows, audited = int(is_among.sum()), metrics_of(is_among & log.is_audited) if is_logged else None
        found = validation_of(metrics_of(is_among), background.description, features, rows, held, audited)
        if audited is None:
            return found
        verdict, reason = verdict_on(audited, promise, rows, logs.remedies(log, runner_of(policy), is_among))
        changes = changes_in(audited, runner_of(policy).policy.problem.starts) if audited.has_agreement else None
        return replace(found, audited=len(audited.trial.rows), changes=changes, verdict=verdict, reason=reason)

    return replace(
        validation(everyone),
        by=column,
        groups={value: validation(is_among) for value, is_among in groups.items()},
        notes=(*_notes(metrics_of(everyone), is_score, is_logged), *notes, *background.notes),
        _source=os.path.basename(cases) if is_path(cases) else None,
    )


def _frame_for(runner: Runner, cases: Any, reading: Mapping[str, Any] | None) -> Any:
    if isinstance(cases, np.ndarray):
        return runner.frame_of(cases)
    frame = frame_for(schema := runner.policy.problem.schema, records := records_in(cases), reading)
    if (log := as_log(frame, runner.policy.problem, is_sparse=isinstance(records, list | tuple))) is not None:
        return frame_for(schema, log)
    return frame_for(schema, flattened(frame, runner.features)) if is_nested(frame, runner.features) else frame


def _left_out(values: np.ndarray, kept: int, names: tuple[str, ...], frame: Any, reason: str) -> list[str]:
    """The note on the rows that are not `kept`. A table without any, or without any result, is refused."""
    if values.size and np.isnan(values).all():
        raise InputError(f"The table holds no result of any test ({listed(names)}). It has {listed(frame.columns)}.")
    if not kept:
        raise InputError(f"None of the {len(frame):,} rows gets a decision: {reason}.")
    return [f"{len(frame) - kept:,} of {len(frame):,} rows are left out: {reason}."] if kept < len(frame) else []


def _followed(served: Served, frame: Any) -> tuple[Trial, Background, Held]:
    """The trial of any policy. A row that it hands over is not judged: a protocol's sum may only be near its rule."""
    runner = runner_of(served)
    past = PastCases.read(runner.policy.problem, frame)
    notes = _left_out(past.values, len(past.rows), runner.features, frame, "the model holds them to be impossible")
    usual = usual_blanks_of(served)
    sample = past.as_sample(usual.sum() / max(len(usual), 1))
    trial, values = sample.trial(runner.policy), past.values
    if logs.holds_only_what_was_asked(trial, values, usual):
        trial = past.trial(runner.policy) if sample.has_usual_blanks else trial
        values = shifts.comparable(values, ~np.isnan(values) | trial.ran, np.zeros(len(values), bool))
    background = background_of(served, past.frame, values)
    trial = trial._replace(reference=np.where(trial.decided == UNDECIDED, UNDECIDED, trial.reference))
    is_held = np.zeros((len(frame), len(runner.features)), bool)
    is_held[past.rows] = held_by(runner.policy.problem, past.values)
    held = Held(is_held.sum(axis=1), runner.policy.objective.costs.spent(is_held))
    return trial, background._replace(notes=notes + background.notes), held


def _logged(served: Served, frame: Any, log: logs.Log) -> tuple[Trial, Background, Held]:
    """The trial that a log tells of."""
    runner = runner_of(served)
    trial, values, asked, is_audited, _ = log
    _left_out(np.where(asked, 0.0, np.nan), len(frame), runner.features, frame, "")
    background = background_of(served, frame, shifts.comparable(values, asked, is_audited & ~trial.is_unchecked))
    is_held = asked | held_by(runner.policy.problem, values)
    return trial, background, Held(is_held.sum(axis=1), runner.policy.objective.costs.spent(is_held))


def _outcomes_of(score: Score | Battery) -> tuple[Any, ...]:
    return score.labels if isinstance(score, Score) else score.outcomes


def _totalled(score: Score | Battery, frame: Any, missing: Any) -> tuple[Trial, Background, Held]:
    """The trial of a score, with each row's total. It asks for every answer, and so has no agreement."""
    for own in score.scores.values() if isinstance(score, Battery) else [score]:
        check_gates(own, frame, missing)
    if isinstance(score, Battery):  # which has no one total
        (decided, *_, values), totals = scored(score, frame, missing), None
        description = f"A battery of {counted(len(score.scores), 'scale')}: {listed(score.scores)}."
    else:
        rule, values = laid_over(score, frame, missing)
        totals, decided = rule.totals(results := rule.scoring.as_results(values)), rule.settled(results)
        items = f"{counted(len(score.features), 'item')}: {listed(score.features)}"
        description = f"A score of {items}. {rule.description(None)}"
    rows, is_blank = np.flatnonzero(decided >= 0), np.isnan(values)
    notes = _left_out(values, len(rows), score.features, frame, "blank answers leave their outcome open")
    notes += shifts.blank_notes(score.features, values, [None] * len(score.features))
    if totals is not None and np.isnan(totals[rows]).any():
        notes.append("The AUC is of the rows that have a total, which blanks deny to the others.")
    answered = (~is_blank).sum(axis=1)
    return (
        Trial.of_decisions(rows, decided[rows], np.full(len(rows), UNDECIDED), ~is_blank[rows]),
        Background(description, None, notes),
        Held(answered, answered, totals),
    )


def _notes(metrics: Metrics, is_score: bool, is_logged: bool) -> Iterator[str]:
    """Sentences on a poor decision, which is also warned of, and on the rows that a figure does not count in full."""
    judged, truths, rows = metrics.judged, metrics.truths, len(metrics.trial.rows)
    if truths is not None:
        has_rule = (judged.reference != UNDECIDED).all()
        lead = POOR if has_rule or is_score else POOR_PROTOCOL
        for sentence in weaknesses(truths, judged.reference if has_rule else judged.decided, lead=lead):
            warn(sentence)
            yield sentence
    if metrics.handed_over:
        yield (
            f"{metrics.handed_over:,} of {rows:,} rows have no decision, and count for tests and cost alone."
            if is_logged
            else f"The protocol hands over {metrics.handed_over:,} of {rows:,} rows, which have every test and get no "
            "decision. They count for tests and cost alone."
        )
    if unsettled := int(judged.is_unsettled.sum()):
        yield f"{unsettled:,} of {rows:,} rows end unsettled for a blank, and count with their likeliest outcome."
    if unscored := int((judged.decided == UNSCORED).sum()):
        yield f"{unscored:,} rows get no result for too few answers, as with all items. They do not count for accuracy."
    if metrics.far is not None:
        yield f"In {metrics.far:,} of {rows:,} rows the estimated total is further off than the plan's within."
    yield from metrics.doubts()
    if truths is not None and (unknown := int((~truths.is_known).sum())):
        yield f"{unknown:,} rows have no true outcome in {truths.column!r}, so they do not count for accuracy."
