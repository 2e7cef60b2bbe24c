"""Decisions with any number of outcomes, worked out cell by cell on the full joint table."""

import math

import numpy as np
from enumeration import joint_table
from plan_truth import PlanTruth


def zone(masses, thresholds):
    return sum(masses[0] * (1 - level) >= masses[1:].sum() * level * math.exp(-1e-9) for level in thresholds)


def best_action(masses, utilities):
    regrets = [(utilities.max(axis=0) - row) @ masses for row in utilities]
    return max(action for action, regret in enumerate(regrets) if regret <= min(regrets) * (1 + 1e-9))


class ChoiceTruth(PlanTruth):
    """A decision on v0: by `thresholds` on its first state, or by `utilities`. Costs are as in `PlanTruth`."""

    def __init__(self, network, features, costs, thresholds=None, utilities=None):
        self.network, self.features, self.costs = network, sorted(features), costs
        self.thresholds, self.utilities = thresholds, utilities
        table = joint_table(network)
        self.table = np.einsum(table, range(table.ndim), [0, *self.features])
        self.count = len(utilities) if thresholds is None else len(thresholds) + 1
        self.full = np.apply_along_axis(self.decide, 0, self.table)

    def decide(self, masses):
        return best_action(masses, self.utilities) if self.thresholds is None else zone(masses, self.thresholds)

    def masses(self, case):
        """Under each state of the target, and of each full decision."""
        index = tuple(case.get(feature, slice(None)) for feature in self.features)
        cells = self.table[(slice(None), *index)].reshape(len(self.table), -1)
        return cells.sum(axis=1), np.bincount(np.ravel(self.full[index]), cells.sum(axis=0), self.count)

    def state(self, case):
        states, ends = self.masses(case)
        if not (mass := states.sum()):
            return 0.0, None, None, None
        return mass, states[0] / mass, (outcome := self.decide(states)), ends[outcome] / mass

    def chances(self, case):
        ends = self.masses(case)[1]
        return ends / ends.sum()

    def results(self, subset):
        cells = np.ndindex(*(self.network.sizes[test] for test in subset))
        return [dict(zip(subset, codes, strict=True)) for codes in cells]

    def confusion(self, cases):
        """The mass by the decision in these cases, and by the full one."""
        table = np.zeros((self.count, self.count))
        for states, ends in map(self.masses, cases):
            table[self.decide(states)] += ends
        return table

    def among(self, cases):
        table = self.confusion(cases)
        return [hits / total if total else None for hits, total in zip(np.diag(table), table.sum(axis=0), strict=True)]

    def score(self, criterion, subset):
        if criterion == "robustness":
            return np.trace(self.confusion(self.results(subset)))
        seen = np.array([self.masses(case)[0] for case in self.results(subset)]).T
        if self.thresholds is not None:
            seen = np.array([seen[0], seen[1:].sum(axis=0)])
        if criterion == "information":
            independent = np.outer(seen.sum(axis=1), seen.sum(axis=0))
            return (seen[seen > 0] * np.log2(seen[seen > 0] / independent[seen > 0])).sum()
        if self.thresholds is not None:
            return np.mean([np.maximum(seen[0], seen[1] * level / (1 - level)).sum() for level in self.thresholds])
        return ((self.utilities @ seen).max(axis=0).sum() - self.utilities.min()) / (np.ptp(self.utilities) or 1)
