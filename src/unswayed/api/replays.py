"""Each kind of policy on a table, for `validate`: what it decided, and how the table differs from its training."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.described import setting_of
from unswayed.api.plan import Plan
from unswayed.api.protocol import Protocol, frozen_of
from unswayed.api.score import Score, laid_over
from unswayed.core.diagrams import QUANTILES, Frozen
from unswayed.core.errors import InputError, listed
from unswayed.core.protocols import IMPOSSIBLE, UNDECIDED, Codes, TruthColumn
from unswayed.engines.problem import Coverage
from unswayed.engines.setting import Setting
from unswayed.evaluation import shifts
from unswayed.evaluation.floors import typical_cases
from unswayed.evaluation.replayed import Played
from unswayed.policies.policy import Policy
from unswayed.policies.replay import replay
from unswayed.policies.serving import Served, runner_of
from unswayed.tables import encode_cases


class Replay(NamedTuple):
    """`truth` is the policy's own column of true outcomes, if it has one. `undecided` says why rows are left out."""

    played: Played
    truth: TruthColumn | None
    notes: list[str]
    undecided: str = ""


def _refuse_if_blank(is_blank: np.ndarray, names: tuple[str, ...], frame: Any) -> None:
    if is_blank.size and is_blank.all():
        raise InputError(f"The table holds no result of any test ({listed(names)}). It has {listed(frame.columns)}.")


def _played(policy: Policy, names: tuple[str, ...], description: str, values: np.ndarray, full: Codes) -> Played:
    """The policy's work on rows whose decisions on all that they hold are `full`.

    A row with blanks is unchecked unless they leave its decision certain, or it holds at least half of the tests that
    were not run. One that holds only what was asked agrees with itself, whatever the other tests would have shown.
    """
    problem, (last, turns) = policy.problem, replay(policy, values)
    ran, blanks = turns > 0, np.isnan(values).sum(axis=1)
    is_unchecked = (2 * blanks > (~ran).sum(axis=1)) & ~(last.sdp[:, 1] >= 1) & (full >= 0)
    cases = problem.cases(tuple(range(len(names))), problem.as_results(values[is_unchecked]))
    is_unchecked[is_unchecked] = problem.settled(cases) == UNDECIDED
    has_probability = len(problem.outcomes) == 2 and not np.isnan(last.probability).all()
    return Played(
        description,
        problem.outcomes,
        names,
        np.where(full == IMPOSSIBLE, IMPOSSIBLE, last.outcome),
        ran,
        policy.objective.costs.spent(ran),
        is_unchecked,
        ~last.reached & (last.outcome >= 0) & (policy.objective.stop_at is not None),
        None if (full == UNDECIDED).all() else full,
        last.probability if has_probability else None,
    )


def of_plan(plan: Plan, frame: Any) -> Replay:
    setting, runner = setting_of(plan), runner_of(plan)
    problem = setting.problem
    values = encode_cases(problem.schema, frame, problem.features)[:, runner.policy.columns]
    _refuse_if_blank(np.isnan(values), plan.features, frame)
    full = problem.decide(problem.cases(tuple(range(values.shape[1])), problem.as_results(values)))
    usable = values[full != IMPOSSIBLE]
    notes = [*_differences(setting, usable)] if len(usable) else []
    if problem.recognises(usable, frame.loc[full != IMPOSSIBLE]) == "surely":
        notes.insert(0, "These are the rows that the model was learned from, so the figures are likely too good.")
    played = _played(runner.policy, plan.features, _described(plan), values, full)
    return Replay(played, setting.truth, notes, "the model holds them to be impossible")


def _described(plan: Plan) -> str:
    if plan.stop_at is None:
        goal = f"spends at most {plan.budget:g} on a case"
    else:
        levels = plan.stop_at.items() if isinstance(plan.stop_at, dict) else [("its decision", plan.stop_at)]
        goal = "stops a case once it is " + " or ".join(f"{100 * level:g}% sure of {what}" for what, level in levels)
    return f"A plan over {len(plan.features)} tests that {goal}. {setting_of(plan).problem.description()}"


def _differences(setting: Setting, values: np.ndarray) -> Iterator[str]:
    """Cases drawn from the model stand for its training rows, which it does not hold."""
    problem, usuals = setting.problem, setting.problem.coverage()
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
            yield from (shifts.numbers_note if problem.tags.is_learned else shifts.mean_note)(
                node.name, here, there, usual
            )


def of_protocol(protocol: Protocol, frame: Any) -> Replay:
    """It holds the full rule only where that is a sum, and no model to fill in a row's blanks."""
    frozen, policy = frozen_of(protocol), runner_of(protocol).policy
    values, total = encode_cases(frozen.diagram.questions, frame), frozen.diagram.total
    _refuse_if_blank(np.isnan(values), protocol.features, frame)
    description = f"The protocol {protocol.fingerprint}, over {len(protocol.features)} tests."
    played = _played(policy, protocol.features, description, values, policy.problem.decide(values))
    notes = [*_differences_from_profiles(frozen, values)]
    if total is None:
        notes.append("The protocol does not hold its full rule, so there is no agreement. Validate its plan for that.")
    elif not total.is_exact:
        notes.append("Agreement is with the protocol's own sum of points, which only comes near the full rule.")
    truth = None if frozen.truth is None else TruthColumn(frozen.truth, frozen.right)
    return Replay(played, truth, notes, "the protocol hands them over, after every test")


def _differences_from_profiles(frozen: Frozen, values: np.ndarray) -> Iterator[str]:
    tests = list(zip(frozen.diagram.questions.nodes, frozen.profiles, values.T, strict=True))
    for question, profile, column in tests:
        yield from shifts.blank_note(question.name, np.isnan(column), Coverage(profile.blanks, None))
    for question, profile, column in tests:
        name, here, results = question.name, column[np.isfinite(column)], [*map(repr, question.states)]
        if profile.shares:
            counts = np.bincount(here.astype(np.intp), minlength=len(results))
            yield from shifts.shares_note(name, results, counts, np.array(profile.shares), Coverage(None, None))
        else:
            yield from shifts.quantiles_note(name, here, profile.quantiles, QUANTILES)


def of_policy(served: Served, frame: Any) -> Replay:
    """The replay of any other policy."""
    runner = runner_of(served)
    policy, problem = runner.policy, runner.policy.problem
    values = encode_cases(problem.schema, frame, problem.features)[:, policy.columns]
    _refuse_if_blank(np.isnan(values), runner.features, frame)
    full = problem.decide(problem.cases(tuple(range(values.shape[1])), problem.as_results(values)))
    return Replay(_played(policy, runner.features, policy.description(), values, full), problem.truth, [])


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
        np.zeros(len(values), bool),
        np.zeros(len(values), bool),
        ranking=np.where(is_blank.any(axis=1), np.nan, totals),
    )
    blanks = zip(score.features, is_blank.T, strict=True)
    notes = [note for name, column in blanks for note in shifts.blank_note(name, column, Coverage(None, None))]
    if (is_blank.any(axis=1) & (played.decided >= 0)).any():
        notes.append("The AUC is of the rows with every answer, since the others have no total.")
    return Replay(played, None, notes, "blank answers leave their outcome open")
