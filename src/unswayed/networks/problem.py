"""A network as both rule and population: a decision is made from the posterior of one of its variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unswayed.core.odds import cut_of, logistic, weights_of
from unswayed.core.protocols import IMPOSSIBLE, Codes, Problem, Steps
from unswayed.core.schema import Cases, Evidence, Subset
from unswayed.networks import inference
from unswayed.networks import Network
from unswayed.networks.choices import Choice, Zones
from unswayed.networks.inference.parts import Parts

_SHARE_DRAWS = 4096
_MANY_CASES, _MANY_STATES = 256, 8  # from which inference by parts is the quicker


class NetworkProblem(Problem):
    """The `choice` is applied to whatever posterior a case has, so it decides partial cases too.

    Its classes are the target's `positive` states and the others or, where none is positive, the states themselves.
    """

    network: Network
    target: int
    positive: tuple[int, ...]
    choice: Choice
    memory_limit: float

    @cached_property
    def is_positive(self) -> np.ndarray:
        """For each state of the target."""
        return np.isin(range(self.network.sizes[self.target]), self.positive)

    @property
    def event(self) -> str:
        """The positive states, in words."""
        return " or ".join(self.network.nodes[self.target].states[state] for state in self.positive)

    def by_class(self, table: np.ndarray) -> np.ndarray:
        """Fold a table's first axis, the target's states, into the classes."""
        if not self.positive:
            return table
        if len(table) == 2:
            return table.take((self.positive[0], 1 - self.positive[0]), 0)
        return (self._folding @ table.reshape(len(table), -1)).reshape(2, *table.shape[1:])

    @cached_property
    def _folding(self) -> np.ndarray:
        return np.array([self.is_positive, ~self.is_positive], float)

    @cached_property
    def _sure_outcomes(self) -> Codes:
        """The outcome where each class is certain."""
        return self.choice.decide(np.eye(self.choice.payoffs.shape[1]))

    def joint(self, subset: Subset) -> np.ndarray:
        """Pr(class, subset | evidence), with the class first."""
        return self.by_class(self.marginal(subset))

    def decide_on(self, posteriors: np.ndarray) -> Codes:
        """The outcome for each row of probabilities of the target's states."""
        return self.choice.decide(self.by_class(posteriors.T))

    def standing(self, posteriors: np.ndarray) -> tuple[Steps, np.ndarray]:
        """The steps of cases that stop, and those that nothing can change: all classes still possible lead there."""
        classes, steps = self.by_class(posteriors.T), Steps.blank(len(posteriors), len(self.outcomes))
        steps.outcome[:], steps.probability[:] = self.choice.decide(classes), self.choice.probability(classes)
        is_settled = ~((classes > 0) & (self._sure_outcomes[:, None] != steps.outcome)).any(axis=0)
        sure = np.flatnonzero(is_settled & (steps.outcome != IMPOSSIBLE))
        steps.sdp[sure], steps.chances[sure] = 1.0, np.arange(len(self.outcomes)) == steps.outcome[sure, None]
        return steps, is_settled

    @property
    def schema(self) -> Network:
        return self.network

    def posteriors(self, cases: Cases) -> np.ndarray:
        if len(cases) >= _MANY_CASES and self.network.sizes[self.target] >= _MANY_STATES and self._is_alike(cases):
            seen = ([self.features[index] for index in part] for part in self.components)
            parts = (tuple(variable for variable in part if not np.isnan(cases[0, variable])) for part in seen)
            return self._parts.posteriors(cases, filter(None, parts))
        return inference.posteriors(self.network, self.target, cases, memory_limit=self.memory_limit)

    def _is_alike(self, cases: Cases) -> bool:
        """Whether the cases all hold the evidence, the same features that bear on the target, and nothing else."""
        is_seen, evidence = ~np.isnan(cases), self.evidence
        seen = {*np.flatnonzero(is_seen[0]).tolist()} - evidence.keys()
        return bool(
            all(self.network.sizes)
            and seen <= {self.features[index] for index in self.bearing}
            and (is_seen == is_seen[0]).all()
            and (cases[:, list(evidence)] == list(evidence.values())).all()
        )

    @cached_property
    def _parts(self) -> Parts:
        return Parts(self.network, self.target, self.evidence, self.memory_limit)

    def marginal(self, subset: Subset) -> np.ndarray:
        """Pr(target, subset | evidence), with the target first."""
        variables = [self.target, *(self.features[index] for index in subset)]
        return inference.marginal(self.network, variables, self.evidence, memory_limit=self.memory_limit)

    def decide(self, partial: Cases) -> Codes:
        return self.decide_on(self.posteriors(partial))

    def draw(self, count: int, rng: np.random.Generator) -> Cases:
        return inference.sample_cases(
            self.network, count, self.evidence, rng, variables=self.features, memory_limit=self.memory_limit
        )

    def _evenly_drawn(self, count: int, rng: np.random.Generator) -> tuple[Cases, Codes, np.ndarray]:
        """Cases in which every state of the target is as likely as any other, with their full decisions, and the
        weights that undo that: importance sampling."""
        prior = self.posteriors(self.untested())[0]
        states = np.flatnonzero(prior)
        each = count // len(states) + 1
        cases = np.concatenate([self.given({self.target: int(state)}).draw(each, rng) for state in states])
        cases[:, self.target] = np.nan
        posteriors = self.posteriors(cases)
        return cases, self.decide_on(posteriors), 1 / (posteriors[:, states] / prior[states]).sum(axis=1) / each

    def draw_ending_in(self, outcome: int, count: int, rng: np.random.Generator) -> tuple[Cases, np.ndarray]:
        cases, ends, weights = self._evenly_drawn(count, rng)
        return cases[ends == outcome], weights[ends == outcome]

    def outcome_shares(self, seed: int) -> np.ndarray:
        _, ends, weights = self._evenly_drawn(_SHARE_DRAWS, np.random.default_rng([seed, 12]))
        return np.bincount(ends, weights, len(self.outcomes)) / weights.sum()

    def results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        if not (size := self.network.sizes[feature]):
            return None
        return np.arange(size), inference.posteriors(self.network, feature, partial, memory_limit=self.memory_limit)

    def has_closed_form(self) -> bool:
        """Whether the posterior after any subset is a finite sum."""
        observed = set(self.evidence)
        return all(self.network.sizes[feature] for feature in self.features) and all(
            inference.has_closed_form(self.network, variables) for variables in (observed, observed | {*self.features})
        )

    @cached_property
    def components(self) -> tuple[Subset, ...]:
        """The features that bear on the target, in sets that are independent given its state and the evidence.

        These are the components of the moral graph of all that is asked about, once the target and the evidence are
        cut out.
        """
        network, fixed = self.network, {self.target, *self.evidence}
        leader = {variable: variable for variable in network.ancestors([*fixed, *self.features])}

        def find(variable: int) -> int:
            while leader[variable] != variable:
                leader[variable] = leader[leader[variable]]
                variable = leader[variable]
            return variable

        beside_target: list[int] = []
        for variable in leader:
            family = (variable, *network.parents[variable])
            free = [member for member in family if member not in fixed]
            for member in free[1:]:
                leader[find(member)] = find(free[0])
            if self.target in family:
                beside_target += free
        components: dict[int, list[int]] = {find(variable): [] for variable in beside_target}
        for index, feature in enumerate(self.features):
            components.get(find(feature), []).append(index)
        return tuple(sorted(tuple(part) for part in components.values() if part))

    @cached_property
    def bearing(self) -> Subset:
        """The features that bear on the target."""
        return tuple(sorted(index for part in self.components for index in part))

    @property
    def partition(self) -> tuple[Subset, ...]:
        """The `components` given a class. One with several states leaves the target open, which joins them all."""
        return (self.bearing,) if self.network.sizes[self.target] > 2 and self.bearing else self.components


@dataclass(frozen=True, eq=False)
class ChoiceProblem(NetworkProblem):
    """Any number of outcomes, with these `labels`."""

    network: Network
    target: int
    positive: tuple[int, ...]
    choice: Choice
    labels: tuple[str, ...]
    features: tuple[int, ...]
    evidence: Evidence
    memory_limit: float = inference.MEMORY_LIMIT

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.labels

    @property
    def threshold(self) -> tuple[float, ...] | None:
        return self.choice.thresholds if isinstance(self.choice, Zones) else None

    @property
    def utilities(self) -> dict[str, dict[str, float]] | None:
        """None for zones, and for the likeliest state."""
        states = self.network.nodes[self.target].states
        if isinstance(self.choice, Zones) or (
            self.labels == states and (self.choice.utilities == np.eye(len(states))).all()
        ):
            return None
        rows = zip(self.labels, self.choice.utilities.tolist(), strict=True)
        return {action: dict(zip(states, row, strict=True)) for action, row in rows}

    def description(self, target: str) -> str:
        """The rule, in a sentence."""
        if self.threshold is not None:
            return f"The decision is the zone of the probability of {target} = {self.event}: {', '.join(self.labels)}."
        if self.utilities is None:
            return f"The decision is the likeliest state of {target}."
        return f"The decision is the action of most expected utility, given {target}: {', '.join(self.labels)}."


@dataclass(frozen=True, eq=False)
class ThresholdProblem(NetworkProblem):
    """Positive when `target` is in one of its `positive` states with a probability of `threshold` or more."""

    network: Network
    target: int
    positive: tuple[int, ...]
    threshold: float
    features: tuple[int, ...]
    evidence: Evidence
    memory_limit: float = inference.MEMORY_LIMIT

    @cached_property
    def choice(self) -> Choice:  # type: ignore[override]
        return Zones((self.threshold,))

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        states = np.array(self.network.nodes[self.target].states, object)
        return " or ".join(states[~self.is_positive]), self.event

    @cached_property
    def cut(self) -> float:
        return cut_of(self.threshold)

    def log_odds_of(self, cases: Cases) -> np.ndarray:
        """The log-odds of the positive class in each case; NaN where it is impossible."""
        return weights_of(*self.by_class(self.posteriors(cases).T))

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        log_odds = self.log_odds_of(partial)
        return decided(log_odds, self.cut), logistic(log_odds)

    @cached_property
    def log_odds(self) -> float:
        """Given the evidence alone."""
        if inference.has_closed_form(self.network, set(self.evidence)):
            return float(weights_of(*self.joint(())))
        return float(self.log_odds_of(self.untested())[0])


def decided(log_odds: np.ndarray, cut: float) -> Codes:
    """The outcomes at these log-odds."""
    return np.where(np.isnan(log_odds), IMPOSSIBLE, log_odds >= cut)
