"""Where the cases of a battery stand: each scale's chances on all answers, and the chance that the decision stays.

Within a type of person, groups of scales are independent, so that chance is exact for scales without common items. In
a group it is bounded by Fréchet's inequalities, and a case is held to the lower end. That is exact too once no two
scales of the group are open.
"""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unswayed.core.batteries import DECISIVE, decision_from
from unswayed.core.decider import CERTIFIED, EXACT, SAMPLED, UNDECIDED, Codes, Steps
from unswayed.core.outputs import marks, starts_of
from unswayed.core.schema import Cases
from unswayed.engines.shares import wilson
from unswayed.kept.looks import DRAWS
from unswayed.kept.scores.problem import SUREST_OPEN

if TYPE_CHECKING:
    from unswayed.kept.batteries.problem import BatteryProblem

AT_ONCE = 256  # cases, each of which has a chance for every class and outcome
_DRAWS = 8 * DRAWS  # for a scale that is too fine for a convolution
_REMEMBERED_CELLS = 2**22
_ROUNDING = 1e-13


def groups_of(columns: Sequence[np.ndarray]) -> list[int]:
    """The group of each scale, from the columns of each. Those that share an item, even by way of a third, have one.

    >>> groups_of([np.array(own) for own in ([0, 1], [2, 3], [4], [1, 4])])
    [0, 1, 0, 0]
    """
    from scipy.sparse.csgraph import connected_components

    shares = [[np.isin(own, other).any() for other in columns] for own in columns]
    return connected_components(np.array(shares), directed=False)[1].tolist()


class _GroupCase(NamedTuple):
    """A group on its own answers.

    Attributes:
        posterior: The chance of each latent class.
        alone: The chance of each type.
        settled: The outcome of each of its scales, or UNDECIDED.
        chances: Those of each scale's outcomes, by ``[outcome, type]``.
        bounds: In a combination, the least and the most chance that none of its scales has the outcome that decides,
            and then that all have the other. Those differ where a scale may be left without a result.
    """

    posterior: np.ndarray
    alone: np.ndarray
    settled: np.ndarray
    chances: np.ndarray
    bounds: np.ndarray


class Outlook(NamedTuple):
    """The `steps` of some cases, with no next test yet, and the chance of each of the `types`.

    `chances` are those of all scales' outcomes, end to end, and ``is_open[case, scale]`` marks what is not settled.
    """

    steps: Steps
    types: np.ndarray
    chances: np.ndarray
    is_open: np.ndarray


class Outlooks:
    """Works out the outlooks of a battery. A step changes the answers of one group, so the others' are remembered.

    `groups` has each scale's group, and `starts` the place at which its outcomes begin among those of all.
    """

    def __init__(self, problem: "BatteryProblem") -> None:
        self._problem, self._members, self._link = problem, problem.members, problem.link
        self.groups = groups_of([member.columns for member in problem.members])
        self._scales = [np.flatnonzero(np.equal(self.groups, group)).tolist() for group in range(max(self.groups) + 1)]
        self._columns = [reduce(np.union1d, (self._members[at].columns for at in own)) for own in self._scales]
        self._known: list[dict[bytes, _GroupCase]] = [{} for _ in self._scales]
        *starts, self._count = starts_of({member.name: member.rule.outcomes for member in problem.members}).tolist()
        self.starts, sizes = np.array(starts), np.diff([*starts, self._count])
        cells = self._link.types[0].shape[1] * (self._count + 5 * len(self._scales)) + sum(map(len, self._link.weights))
        self._most_known = _REMEMBERED_CELLS // cells
        # The scales and the outcomes come group by group, and these put them back in order.
        self._by_scale = np.argsort(np.concatenate(self._scales))
        self._by_outcome = np.argsort(np.argsort(np.repeat(self.groups, sizes), kind="stable"))
        self._padded = self.starts[:, None] + np.minimum(np.arange(sizes.max())[::-1], sizes[:, None] - 1)
        self._is_in = marks(self.groups, len(self._scales)).T
        self._is_sampled = np.array([member.rule.tags.is_sampled for member in problem.members])

    def posterior(self, group: int, partial: Cases) -> np.ndarray:
        """The chance of each class of a group on its own answers. An item that scales share counts once."""
        first, *others = (self._members[scale] for scale in self._scales[group])
        posterior, counted = first.rule.posterior(first.cases(partial)), first.columns
        for member in others:
            if (is_new := ~np.isin(member.columns, counted)).any():
                more = member.rule.posterior(np.where(is_new, member.cases(partial), np.nan))
                posterior *= more / self._link.weights[group]
                posterior /= posterior.sum(axis=1, keepdims=True)
                counted = np.union1d(counted, member.columns)
        return posterior

    def types(self, partial: Cases) -> np.ndarray:
        """The chance of each type in each case."""
        alone = [self.posterior(group, partial) @ types for group, types in enumerate(self._link.types)]
        return self._link.together(np.stack(alone, axis=1))

    def informed(self, scale: int, partial: Cases, types: np.ndarray) -> np.ndarray:
        """The chance of each class of a scale on all answers, which give the `types` these chances."""
        posterior = np.array([case.posterior for case in self._of_group(self.groups[scale], partial)])
        return self._link.informed(self.groups[scale], posterior, types)

    def _of_scale(self, scale: int, partial: Cases) -> tuple[Codes, np.ndarray]:
        """A scale's settled outcomes, and its ``chances[case, outcome, class]``."""
        rule, cases = self._members[scale].rule, self._members[scale].cases(partial)
        settled, classes = rule.settled(cases), len(rule.population.classes.weights)
        chances = marks(settled, len(rule.outcomes))[..., None].repeat(classes, axis=2).astype(float)
        if (is_open := settled == UNDECIDED).any() and self._is_sampled[scale]:
            chances[is_open] = rule.look(cases[is_open], count=_DRAWS).chances.clip(0, 1 - 0.5 / _DRAWS)[..., None]
        elif is_open.any():
            chances[is_open] = rule.class_chances(cases[is_open]).transpose(0, 2, 1)
        return settled, chances

    def _of_group(self, group: int, partial: Cases) -> list[_GroupCase]:
        known, keys = self._known[group], [case.tobytes() for case in partial[:, self._columns[group]]]
        found = {key: case for key in keys if (case := known.get(key))}
        if new := {key: row for row, key in enumerate(keys) if key not in found}:
            cases, types = partial[[*new.values()]], self._link.types[group]
            settled, chances = zip(*(self._of_scale(scale, cases) for scale in self._scales[group]), strict=True)
            posterior, events = self.posterior(group, cases)[:, None], [*chances]
            if combine := self._problem.combine:  # The bounds are closer within a class than within a type.
                sides = np.array(chances)[:, :, :, None]
                for fails in (sides[:, :, DECISIVE[combine]], 1 - sides[:, :, 1 - DECISIVE[combine]]):
                    events += [(1 - fails.sum(axis=0)).clip(0), 1 - fails.max(axis=0)]
            alone, count = posterior @ types, sum(own.shape[1] for own in chances)
            by_type = (posterior * np.concatenate(events, axis=1)) @ types / alone
            parts = posterior[:, 0], alone[:, 0], np.transpose(settled), by_type[:, :count], by_type[:, count:]
            found |= zip(new, map(_GroupCase, *parts), strict=True)
            if len(known) > self._most_known:
                known.clear()
            known |= found
        return [found[key] for key in keys]

    def steps(self, partial: Cases) -> Steps:
        """Where each of any number of cases stands."""
        steps = Steps.impossible(len(partial), len(self._problem.outcomes))
        for start in range(0, len(partial), AT_ONCE):
            steps.put(rows := slice(start, start + AT_ONCE), self.of(partial[rows]).steps)
        return steps

    def of(self, partial: Cases) -> Outlook:
        """The outlook of up to AT_ONCE cases."""
        problem, count = self._problem, len(partial)
        found = zip(*(self._of_group(group, partial) for group in range(len(self._scales))), strict=True)
        alone, settled, by_type, bounds = (
            np.concatenate(field) for field in zip(*(case[1:] for cases in found for case in cases), strict=True)
        )
        types = self._link.together(alone.reshape(count, len(self._scales), -1))
        settled, by_type = settled.reshape(count, -1)[:, self._by_scale], by_type.reshape(count, self._count, -1)
        chances, is_open = (by_type @ types[..., None])[:, self._by_outcome, 0], settled == UNDECIDED
        steps = Steps.impossible(count, len(problem.outcomes))
        if problem.combine is None:
            parts, ends = self._side_by_side(chances, by_type, types, is_open)
            steps.chances[:] = chances
        else:
            parts, ends = _combined(DECISIVE[problem.combine], bounds.reshape(count, len(self._scales), 4, -1), types)
            steps.chances[:] = np.where(parts == np.arange(2), ends[0, :, None], 1 - ends[0, :, None])
        steps.outcome[:] = decision_from(np.where(is_open, parts, settled), problem.outputs, problem.combine)
        steps.sdp[:] = ends[[0, 0, 1]].T.clip(0, SUREST_OPEN)
        steps.guarantee[:] = np.where(ends[1] - ends[0] > _ROUNDING, CERTIFIED, EXACT)
        if (is_drawn := is_open @ self._is_sampled).any():
            lower, upper = wilson(steps.sdp[is_drawn, 1:].T * _DRAWS, _DRAWS)
            steps.sdp[is_drawn, 1:], steps.guarantee[is_drawn] = np.transpose([lower[:, 1], upper[:, 2]]), SAMPLED
        if problem.combine is None and is_open.any(axis=1).all():
            return Outlook(steps, types, chances, is_open)
        if (is_over := (codes := decision_from(settled, problem.outputs, problem.combine)) != UNDECIDED).any():
            steps.outcome[is_over], steps.sdp[is_over], steps.guarantee[is_over] = codes[is_over], 1.0, EXACT
            steps.chances[is_over] = marks(codes[is_over], len(problem.outcomes))
        return Outlook(steps, types, chances, is_open)

    def _side_by_side(
        self, chances: np.ndarray, by_type: np.ndarray, types: np.ndarray, is_open: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each scale's likeliest outcome, and in two rows the least and the most chance that all of those stay."""
        likeliest = self._padded[np.arange(len(self.starts)), chances[:, self._padded].argmax(axis=2)]
        doubts = (1 - by_type[np.arange(len(types))[:, None], self._by_outcome[likeliest]]) * is_open[..., None]
        by_group = [doubts, doubts]
        if len(self._scales) < len(self.groups):
            by_group = [(self._is_in @ doubts).clip(0, 1), (self._is_in[..., None] * doubts[:, None]).max(axis=2)]
        return likeliest - self.starts, ((1 - np.array(by_group)).prod(axis=2) * types).sum(axis=2)


def _combined(decisive: int, bounds: np.ndarray, types: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A combination's likeliest outcome as a column, and in two rows the least and the most chance that it stays.

    ``bounds[case, group]`` are those of a `_GroupCase`.
    """
    ends = (bounds.prod(axis=1) * types[:, None]).sum(axis=2).T
    is_decided = ends[:2].mean(axis=0) < 0.5
    return np.where(is_decided, decisive, 1 - decisive)[:, None], np.where(is_decided, 1 - ends[1::-1], ends[2:])
