"""Branch and bound under one budget, in rounds.

A round deals the most promising open subtrees into tasks, which all start from the best score so far. The tasks'
number and size follow from the work done and never from the number of workers or the time, so any workers give one
answer. Rounds grow with the search, to keep many workers busy on a long one.
"""

import math
from dataclasses import replace

from unswayed.core.clock import Clock
from unswayed.core.results import certified
from unswayed.core.schema import Subset
from unswayed.engines.candidates import TIED, Candidate, Found
from unswayed.networks.agreement.summed import FULL_WORK, MOST_WORK
from unswayed.networks.sets.tree import EFFORTS, Cutoff, Explorer, Subtree
from unswayed.networks.sets.workers import Workers

_LEAST_QUOTA, _MOST_QUOTA = 3e7, 3e8
_LEAST_TASKS, _MOST_TASKS = 8, 256
_NODES_A_TASK = 64
_SEEDING_WORK = 1e7  # what finding and scoring the first sets counts for
_WIDE = 0.003  # bounds on a first set's score that are wider make a weak cutoff, and are worth the full work


def _next_round(nodes: list[Subtree], work: float) -> tuple[list[list[Subtree]], float, list[Subtree]]:
    """Each task's subtrees, the work that a task may do, and the subtrees that wait.

    A round is about a quarter of the `work` done so far: first its tasks grow in number, and then in size.
    A task starts at its highest ceiling, except in rounds of few tasks, such as the first. There it starts at its
    lowest, where most picks are made, so that it soon meets whole sets that raise the cutoff.
    """
    quota = min(max(work / (4 * _MOST_TASKS), _LEAST_QUOTA), _MOST_QUOTA)
    tasks = min(2 * max(int(work / quota / 8), _LEAST_TASKS // 2), _MOST_TASKS, len(nodes))
    nodes = sorted(nodes, key=lambda node: node.ceiling)
    dealt, waiting = nodes[-tasks * _NODES_A_TASK :], nodes[: -tasks * _NODES_A_TASK]
    batches = [dealt[task::tasks] for task in range(tasks)][::-1]
    if tasks <= _LEAST_TASKS:
        batches = [batch[::-1] for batch in batches]
    return batches, quota, waiting


class Search:
    """The best set of an explorer's tree, for one budget after another."""

    has_proof = True

    def __init__(self, explorer: Explorer, workers: Workers, clock: Clock) -> None:
        self.explorer, self.workers, self.clock = explorer, workers, clock
        self.menu, self.upper_bound, self.greedy_order = explorer.menu, explorer.upper_bound, explorer.greedy_order
        self._known: dict[Subset, tuple[Candidate, float]] = {}  # first sets, with the work that their scores had

    def best(self, budget: float, goal: float = -math.inf, tolerance: float = TIED) -> Found:
        cutoff = Cutoff(budget, goal, tolerance, self.upper_bound)
        pool: dict[Subset, Candidate] = {}
        for subset in dict.fromkeys((*self.explorer.seeds(budget, self.clock), self.menu.required)):
            pool[subset] = self.candidate_for(subset, cutoff.floor)
            cutoff = cutoff.raised(pool[subset])
        self.clock.spend(_SEEDING_WORK)
        nodes, passed, work = [Subtree((), 0, self.upper_bound)], -math.inf, 0.0
        while nodes and not self.clock.stopped():
            if cutoff.incumbent is not None and cutoff.is_unbeatable:
                cutoff = replace(cutoff, budget=cutoff.incumbent.cost)  # only a cheaper set can still win
            batches, quota, nodes = _next_round(nodes, work)
            exploring = scoring = 0.0
            for batch, findings in zip(batches, self.workers(batches, cutoff, quota), strict=True):
                nodes += batch if findings is None else findings.nodes
                if findings is not None:
                    passed = max(passed, findings.passed)
                    exploring, scoring = exploring + findings.work, scoring + findings.scoring_work
                    for candidate in findings.candidates:
                        cutoff = cutoff.raised(pool.setdefault(candidate.subset, candidate))
            work += exploring + scoring
            self.clock.spend(exploring + scoring)
            if scoring > 2 * exploring and scoring > 2 * quota:  # the grid lets too many sets through
                cutoff = replace(cutoff, fineness=cutoff.fineness + 1)
            if cutoff.incumbent is not None and nodes:
                gap = max(node.ceiling for node in nodes) - cutoff.best
                self.clock.show(f"cost {cutoff.incumbent.cost:g}: best {cutoff.best:.4f}, gap {max(gap, 0):.2g}")
        best, others = self._settle(list(pool.values()), cutoff)
        ceiling = min(max(passed, others, *(node.ceiling for node in nodes)), self.upper_bound)
        if tolerance > TIED and best is not None and not nodes and abs(ceiling - best.score.lower) <= TIED:
            return self.best(budget, goal)  # optimal by luck: a tied set that is preferred may have been passed over
        return Found(best, ceiling)

    def candidate_for(self, subset: Subset, floor: float = -math.inf) -> Candidate:
        """A first set, scored until it is below `floor` or its bounds are narrow."""
        unscored = certified(0.0, self.upper_bound)
        candidate, spent = self._known.get(subset) or (self.explorer.candidate(subset, unscored), 0)
        for work in (*EFFORTS[1:], FULL_WORK):
            bounds = candidate.score
            if bounds.guarantee == "exact" or bounds.upper < floor:
                break
            if work > spent and (work < FULL_WORK or bounds.upper - bounds.lower > _WIDE):
                candidate = candidate._replace(score=self.explorer.score(subset, work))
                self._known[subset] = candidate, work
        return candidate

    def _settle(self, pool: list[Candidate], cutoff: Cutoff) -> tuple[Candidate | None, float]:
        """The winner, after sharper scores where bounds overlap, and the highest bound on the others."""
        for work in (FULL_WORK, MOST_WORK, None):
            cutoff = replace(cutoff, incumbent=None, best=-math.inf)
            pool.sort(key=lambda candidate: -candidate.score.lower)
            for candidate in pool:
                cutoff = cutoff.raised(candidate)
            others = [other for other in pool if other is not cutoff.incumbent]
            if work is None or all(cutoff.dismisses(other.score.upper, other.preference) for other in others):
                break
            for index, candidate in enumerate(pool):
                if not self.clock.stopped():
                    pool[index], _ = self.explorer.sharpened(candidate, cutoff, (work,))
                    cutoff = cutoff.raised(pool[index])
        return cutoff.incumbent, max((other.score.upper for other in others), default=-math.inf)
