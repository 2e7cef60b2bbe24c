"""Taking cases through stages. The page's script, exports/pages/templates/follow.js, does the same for one case.

A stage knows its own tests alone, so it stops no case that has a result outside them. Such a case goes on. A case with
a result that no past case had, or without one that a stage needs, goes straight to all tests, unless it has a budget.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.decider import NO_STAGE, SAMPLED, STOP, UNDECIDED, Decider, Steps
from unswayed.core.diagrams import ALMOST_CERTAIN, Diagram, Limits, Questionnaire
from unswayed.core.kernels import kernel, subkernel
from unswayed.core.outputs import SEVERAL
from unswayed.core.stages import ALL_TESTS, LEAVES, NO_MORE, SKIPPED, UNIT, Booster, Stage
from unswayed.core.trees import LEAF, Trees


def trees_of(*boosters: Booster) -> Trees:
    """Boosters as one ensemble. Each gets as many scores as the widest has, after those of the one before."""
    width, counts = max(len(own.intercepts) for own in boosters), [len(own.tests) for own in boosters]
    nodes = np.arange(2 * LEAVES - 1)
    roots = len(nodes) * np.arange(sum(counts))
    children = np.where((nodes < LEAVES - 1)[:, None], roots[:, None, None] + 2 * nodes[:, None] + [1, 2], LEAF)
    tests, cutoffs, rises = (
        np.pad(np.concatenate(parts), ((0, 0), (0, LEAVES))).ravel()
        for parts in zip(*((own.tests, own.cutoffs, own.blanks_rise) for own in boosters), strict=True)
    )
    leaves = [np.pad(own.leaves, ((0, 0), (LEAVES - 1, 0), (0, width - len(own.intercepts)))) for own in boosters]
    intercepts = np.concatenate([np.pad(own.intercepts, (0, width - len(own.intercepts))) for own in boosters])
    values, adds_to = UNIT * np.concatenate(leaves).reshape(-1, width), width * np.arange(len(counts)).repeat(counts)
    return Trees(roots, children.reshape(-1, 2), tests, cutoffs, rises, values, adds_to, UNIT * intercepts)


class Walker:
    """Takes cases of these `questions` through the `stages` of a `rule`, with or without a budget."""

    def __init__(self, stages: Sequence[Stage], questions: Questionnaire, rule: Decider, has_budget: bool) -> None:
        tests = range(len(questions.nodes))
        self._holds = np.array([np.isin(tests, own) for own in (*(stage.tests for stage in stages), tests)])
        self._scorers, self._rule = [trees_of(*stage.scorer) for stage in stages], rule
        self._routes = [(np.array(stage.route.ways), trees_of(stage.route.losses)) for stage in stages]
        self._is_foreign = Diagram(questions, (), None, None, Limits()).is_foreign
        blanks = np.array([np.isin(tests, stage.blanks) for stage in stages])
        limits = np.array([(stage.levels, stage.ceilings) for stage in stages], float)
        self._table = self._holds, blanks, limits, rule.starts, has_budget

    def steps(self, values: np.ndarray, available: np.ndarray, is_lost: np.ndarray | bool = False) -> Steps:
        """Each case's step. It is UNDECIDED unless its results are just those of a stage, and it is not lost."""
        steps, at, number = Steps.impossible(len(values), len(self._rule.outcomes)), np.zeros(len(values), int), 0
        steps.outcome[:], steps.guarantee[:], is_lost = UNDECIDED, SAMPLED, is_lost | self._is_foreign(values)
        values = np.where(self._rule.skipped(values), SKIPPED, values) if self._rule.gates else values
        values, available = np.ascontiguousarray(values), np.ascontiguousarray(available)
        found = steps.outcome, steps.sdp, steps.chances, steps.reached
        arguments: tuple[Any, ...] = (at, values, np.asarray(is_lost), *self._table, *found)
        while number < len(self._scorers):
            scores = self._scorers[number].scores(values if len(values) == 1 else values[at == number]).T
            (rows, read), (ways, losses) = _judge(number, scores, *arguments), self._routes[number]
            if rows.size:
                at[rows] = ways[losses.scores(read).argmin(axis=1) if len(ways) > 1 else 0]
            number = _go_on(at, available, self._holds, steps.outcome, steps.sdp, steps.test, steps.stage)
        return steps

    def orders(self, steps: Steps, available: np.ndarray) -> np.ndarray:
        """A mask of each case's next test, with the others of the stage that it waits for."""
        waits = (steps.test != STOP) & (steps.stage != NO_STAGE)
        return self._holds[steps.stage] & available & waits[:, None] | (
            np.arange(available.shape[1]) == steps.test[:, None]
        )


class Verdicts(NamedTuple):
    """What a stage makes of some cases. With several outputs, `leaning` is the likeliest outcome of the least sure."""

    leaning: np.ndarray
    sdp: np.ndarray
    is_sure: np.ndarray


@kernel
def verdicts(scores: np.ndarray, starts: np.ndarray, limits: np.ndarray) -> Verdicts:
    """The verdicts from ``scores[outcome, case]``. The rows of `limits` are a stage's levels and its ceilings."""
    count, chances = scores.shape[1], np.empty(len(scores))
    found = Verdicts(np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_))
    for case in range(count):
        _, found.leaning[case], found.sdp[case], found.is_sure[case] = _verdict(scores, case, starts, limits, chances)
    return found


@subkernel
def _verdict(
    scores: np.ndarray, case: int, starts: np.ndarray, limits: np.ndarray, chances: np.ndarray
) -> tuple[int, int, float, bool]:
    """One case's decision and its `Verdicts`, after its `chances` are filled in. A tie goes to the later outcome."""
    code, leaning, sdp, level, keeps_floors = SEVERAL, 0, 1.0, 0.0, True
    for output in range(len(starts) - 1):
        top, total = starts[output], 0.0
        for at in range(starts[output], starts[output + 1]):
            top = at if scores[at, case] >= scores[top, case] else top
        for at in range(starts[output], starts[output + 1]):
            chances[at] = np.exp(scores[at, case] - scores[top, case])
            total += chances[at]
        for at in range(starts[output], starts[output + 1]):
            chances[at] /= total
            keeps_floors &= at == top or chances[at] <= limits[1, at]
        leaning = top if output == 0 or chances[top] < chances[leaning] else leaning
        code, sdp, level = code + (1 << top), sdp * chances[top], max(level, limits[0, top])
    sdp = min(sdp, ALMOST_CERTAIN)
    return code if len(starts) > 2 else leaning, leaning, sdp, keeps_floors and sdp >= level


@kernel
def _judge(
    number: int,
    parts: np.ndarray,
    at: np.ndarray,
    values: np.ndarray,
    is_lost: np.ndarray,
    holds: np.ndarray,
    blanks: np.ndarray,
    limits: np.ndarray,
    starts: np.ndarray,
    has_budget: bool,
    outcomes: np.ndarray,
    sdps: np.ndarray,
    all_chances: np.ndarray,
    reached: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Judge the cases that are `at` stage `number`, whose scorer has these ``parts[score, case]``.

    Gives the rows that are to take the stage's route, and what that reads of them. The others are put at their way.
    """
    size, count, width = all_chances.shape[1], parts.shape[1], values.shape[1]
    scores, chances, case, routed = np.empty((size, 1)), np.empty(size), 0, 0
    rows, read = np.empty(count, np.int64), np.empty((count, width + size + 1))
    for row in range(len(at)):
        if at[row] != number:
            continue
        for kind in range(size):
            scores[kind, 0] = parts[kind, case] * np.exp(parts[size, case]) + parts[2 * size + kind, case]
        outcome, _, sdp, is_sure = _verdict(scores, 0, starts, limits[number], chances)
        is_void, has_unread, case = is_lost[row], False, case + 1
        for test in range(width):
            is_known = values[row, test] < np.inf or (values[row, test] == np.inf and blanks[number, test])
            is_void |= holds[number, test] and not is_known
            has_unread |= not holds[number, test] and values[row, test] > SKIPPED
        outcomes[row] = UNDECIDED if is_void or has_unread else outcome
        for end in range(3):
            sdps[row, end] = np.nan if is_void or has_unread else sdp
        if not (is_void or has_unread):
            reached[row] = is_sure
            for kind in range(size):
                all_chances[row, kind] = chances[kind]
        if reached[row] or (is_void and not has_budget):
            at[row] = NO_MORE if reached[row] else ALL_TESTS
            continue
        for column in range(width + size):
            read[routed, column] = values[row, column] if column < width else chances[column - width]
        rows[routed], read[routed, width + size], routed = row, sdp, routed + 1
    return rows[:routed], read[:routed]


@kernel
def _go_on(
    at: np.ndarray,
    available: np.ndarray,
    holds: np.ndarray,
    outcomes: np.ndarray,
    sdps: np.ndarray,
    tests: np.ndarray,
    stages: np.ndarray,
) -> int:
    """Let each case wait for any test that its way lacks, and give the first stage that still has a case.

    A case that stops, or that waits for tests, is put past the last stage.
    """
    last = following = len(holds) - 1
    for row in range(len(at)):
        if at[row] == last:
            continue
        way, at[row] = at[row], last if at[row] < 0 else at[row]
        for test in range(available.shape[1] if way != NO_MORE else 0):
            if available[row, test] and holds[at[row], test]:
                tests[row], stages[row], at[row] = test, at[row], last
                break
        if tests[row] == STOP and way != NO_MORE:
            outcomes[row] = UNDECIDED
            for end in range(3):
                sdps[row, end] = np.nan
        following = min(following, at[row])
    return following
