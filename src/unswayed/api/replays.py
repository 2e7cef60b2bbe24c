"""Each kind of policy on a table, for `validate`: what it decided, and how the table differs from its training."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.floors import typical_cases
from unswayed.api.past_cases import PastCases, recognised, usual_in
from unswayed.api.plan import Plan, plan_for, planner_of
from unswayed.api.protocol import Protocol, frozen_of
from unswayed.api.score import Score, laid_over
from unswayed.api.setting import Setting, Truth, setting_of
from unswayed.core.diagrams import QUANTILES, Frozen
from unswayed.core.errors import InputError, listed
from unswayed.engines.following import follow, full_outcomes
from unswayed.engines.replay import replay
from unswayed.tables import encode_cases
from unswayed.validation import shifts
from unswayed.validation.replayed import Played
from unswayed.validation.shifts import Usual


class Replay(NamedTuple):
    """`truth` is the policy's own column of true outcomes, if it has one. `undecided` says why rows are left out."""

    played: Played
    truth: Truth | None
    notes: list[str]
    undecided: str = ""


def _spread(values: np.ndarray, rows: np.ndarray, filler: float) -> np.ndarray:
    """Entries for the rows that the mask marks, as entries for all rows."""
    whole = np.full((len(rows), *values.shape[1:]), filler, values.dtype)
    whole[rows] = values
    return whole


def _refuse_if_blank(is_blank: np.ndarray, names: tuple[str, ...], frame: Any) -> None:
    if is_blank.size and is_blank.all():
        raise InputError(f"The table holds no result of any test ({listed(names)}). It has {listed(frame.columns)}.")


def of_plan(plan: Plan, frame: Any) -> Replay:
    setting, wider = setting_of(plan), plan_for(plan, frame)
    rows = PastCases(setting_of(wider), frame)
    _refuse_if_blank(np.isnan(rows.values), plan.features, frame)
    last, turns = replay(planner_of(wider), rows.values)
    ran, has_probability = _spread(turns > 0, rows.usable, False), not np.isnan(last.probability).all()
    played = Played(
        _described(plan),
        plan.outcomes,
        plan.features,
        _spread(last.outcome, rows.usable, -1),
        ran,
        setting.costs.spent(ran),
        _spread(rows.reference, rows.usable, -1),
        _spread(last.probability, rows.usable, np.nan) if has_probability and len(plan.outcomes) == 2 else None,
    )
    notes = [*_differences(setting, rows.values)] if len(rows.values) else []
    if (np.isnan(rows.values).sum(axis=0) > shifts.MORE_BLANK * len(rows.values)).any():
        notes.append("Agreement is with the decision on all that a row holds, so a blank test cannot lower it.")
    if recognised(setting, rows) == "surely":
        notes.insert(0, "These are the rows that the model was learned from, so the figures are likely too good.")
    return Replay(played, setting.truth, notes, "the model holds them to be impossible")


def _described(plan: Plan) -> str:
    if plan.stop_at is None:
        goal = f"spends at most {plan.budget:g} on a case"
    else:
        levels = plan.stop_at.items() if isinstance(plan.stop_at, dict) else [("its decision", plan.stop_at)]
        goal = "stops a case once it is " + " or ".join(f"{100 * level:g}% sure of {what}" for what, level in levels)
    if (setting := setting_of(plan)).is_threshold:
        rule = f"The decision is positive from a probability of {plan.threshold:.4g} on."
    else:
        rule = setting.problem.description(setting.target)
    return f"A plan over {len(plan.features)} tests that {goal}. {rule}"


def _differences(setting: Setting, values: np.ndarray) -> Iterator[str]:
    """Cases drawn from the model stand for its training rows, which it does not hold."""
    problem, origin, usuals = setting.problem, setting.origin, usual_in(setting)
    for name, column, usual in zip(setting.features, values.T, usuals, strict=True):
        yield from shifts.blank_note(name, np.isnan(column), usual)
    typical = typical_cases(problem, setting.sampling.seed)
    for feature, column, usual in zip(problem.features, values.T, usuals, strict=True):
        node = problem.schema.nodes[feature]
        here, there = (part[np.isfinite(part)] for part in (column, typical[:, feature]))
        if node.states and len(there):
            size = len(node.states)  # past which are the values that no past case had
            counts, drawn = (np.bincount(part.astype(np.intp), minlength=size)[:size] for part in (here, there))
            yield from shifts.shares_note(node.name, [*map(repr, node.states)], counts, drawn / len(there), usual)
        else:
            yield from (shifts.mean_note if origin is None else shifts.numbers_note)(node.name, here, there, usual)


def of_protocol(protocol: Protocol, frame: Any) -> Replay:
    """It holds the full rule only where that is a sum, and no model to fill in a row's blanks."""
    frozen = frozen_of(protocol)
    values, total = encode_cases(frozen.diagram.questions, frame), frozen.diagram.total
    _refuse_if_blank(np.isnan(values), protocol.features, frame)
    ends = follow(frozen.diagram, values)
    ran, full = (ends.turns > 0) & np.isfinite(values), None if total is None else full_outcomes(total, values)
    description = f"The protocol {protocol.fingerprint}, over {len(protocol.features)} tests."
    played = Played(description, protocol.outcomes, protocol.features, ends.outcome, ran, frozen.costs.spent(ran), full)
    notes = [*_differences_from_profiles(frozen, values)]
    if unsettled := int((~ends.reached).sum()):
        notes.append(f"{unsettled:,} of {len(frame):,} rows end unsettled, and count with their best decision.")
    if full is None or total is None:
        notes.append("The protocol does not hold its full rule, so there is no agreement. Validate its plan for that.")
    elif not total.is_exact:
        notes.append("Agreement is with the protocol's own sum of points, which only comes near the full rule.")
    if full is not None and (full < 0).any():
        notes.append(f"Agreement leaves out {(full < 0).sum():,} rows whose blanks leave the full decision open.")
    return Replay(played, None if frozen.truth is None else Truth(frozen.truth, frozen.right), notes)


def _differences_from_profiles(frozen: Frozen, values: np.ndarray) -> Iterator[str]:
    tests = list(zip(frozen.diagram.questions.nodes, frozen.profiles, values.T, strict=True))
    for question, profile, column in tests:
        yield from shifts.blank_note(question.name, np.isnan(column), Usual(profile.blanks, None))
    for question, profile, column in tests:
        name, here, results = question.name, column[np.isfinite(column)], [*map(repr, question.states)]
        if profile.shares:
            counts = np.bincount(here.astype(np.intp), minlength=len(results))
            yield from shifts.shares_note(name, results, counts, np.array(profile.shares), Usual(None, None))
        else:
            yield from shifts.quantiles_note(name, here, profile.quantiles, QUANTILES)


def of_score(score: Score, frame: Any) -> Replay:
    """It asks for every answer, at a cost of 1 each. It is its own full decision, so there is no agreement to give."""
    rule, values = laid_over(score, frame)
    _refuse_if_blank(is_blank := np.isnan(values), score.features, frame)
    totals, forced = rule.running(values)
    cutoffs = ", ".join(f"{cutoff:g}" for cutoff in score.cutoffs)
    played = Played(
        f"A score of {len(score.features)} items, cut at {cutoffs}.",
        score.labels,
        score.features,
        rule.certain(totals, forced, is_blank),
        ~is_blank,
        (~is_blank).sum(axis=1),
        ranking=np.where(is_blank.any(axis=1), np.nan, totals),
    )
    blanks = zip(score.features, is_blank.T, strict=True)
    notes = [note for name, column in blanks for note in shifts.blank_note(name, column, Usual(None, None))]
    if (is_blank.any(axis=1) & (played.decided >= 0)).any():
        notes.append("The AUC is of the rows with every answer, since the others have no total.")
    return Replay(played, None, notes, "blank answers leave their outcome open")
