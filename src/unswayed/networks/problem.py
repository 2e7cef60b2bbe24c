"""A network as both rule and population: a decision is made from the posterior of one of its variables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.diagrams import Total
from unswayed.core.errors import InputError
from unswayed.core.objective import Objective
from unswayed.core.odds import cut_of, decided, logistic, weights_of
from unswayed.core.percentages import percent
from unswayed.core.protocols import IMPOSSIBLE, Codes, Sampling, Steps, TruthColumn
from unswayed.core.results import Bounded
from unswayed.core.schema import Cases, Evidence, Subset
from unswayed.core.words import amount, chance, counted, joined
from unswayed.engines.influences import Influence
from unswayed.engines.problem import MODELS, QUICK_CELLS, Bars, Coverage, PlanEngine, Problem, Recognition, Tags
from unswayed.engines.set_engines import SetEngine
from unswayed.networks import Network, inference
from unswayed.networks.agreement.blocks import MAX_CELLS
from unswayed.networks.agreement.posterior import posterior_interval
from unswayed.networks.choices import Choice, Zones
from unswayed.networks.diagnosis.information import information
from unswayed.networks.errorbars import error_bars_of_cases
from unswayed.networks.findings import is_same_finding, with_findings
from unswayed.networks.inference.exact import impossible
from unswayed.networks.inference.parts import Parts
from unswayed.networks.influences import influences_on
from unswayed.networks.learning.recognition import coverage_of, matched_figures
from unswayed.networks.plans.engines import for_choice, for_threshold
from unswayed.networks.plans.lattice import MAX_PARTIAL_CASES
from unswayed.networks.plans.request import Request
from unswayed.networks.sets.engines import BlockEngine, OddsSampleEngine
from unswayed.networks.sets.many_outcomes import JointEngine, StateSampleEngine
from unswayed.networks.totals import total_of

_SHARE_DRAWS = 4096
_BEYOND_CHANCE, _FEWEST_RECOGNISED = 5, 20  # figures and rows; with fewer, another sample could match by chance
_MANY_CASES, _MANY_STATES = 256, 8  # from which inference by parts is the quicker


class NetworkProblem(Problem):
    """A decision on a network. Its `choice` is applied to whatever posterior a case has, so to partial cases too.

    Its classes are the target's `positive` states and the others or, where none is positive, the states themselves.
    """

    network: Network
    target: int
    positive: tuple[int, ...]
    choice: Choice
    memory_limit: float

    @cached_property
    def truth(self) -> TruthColumn:
        node = self.network.nodes[self.target]
        return TruthColumn(node, tuple(self.decide_on(np.eye(len(node.states))).tolist()))

    @property
    def positive_labels(self) -> tuple[Any, ...] | None:
        states = self.network.nodes[self.target].states
        return tuple(states[state] for state in self.positive) or super().positive_labels

    @property
    def topic(self) -> str:
        return f"for {self._event_words}" if self.positive else super().topic

    @property
    def _event_words(self) -> str:
        return f"{self.truth_name} = {joined(self.positive_labels or (), 'or')}"

    def assumptions(self) -> Iterator[str]:
        network, nodes = self.network, [self.network.nodes[feature] for feature in self.features]
        if all(parent == self.truth_name for parent, _ in network.edges):
            yield (
                f"The model takes the tests to be unrelated among cases with the same value of {self.truth_name} "
                "(“naive Bayes”). Where two tests measure much the same thing, it counts their evidence twice and is "
                "too sure of itself."
            )
        else:
            yield (
                f"The model is a Bayesian network of {counted(len(network.nodes), 'variable')} with "
                f"{counted(len(network.edges), 'link')}. It knows of no dependence but what these links carry."
            )
        yield from self._premises()
        if any(node.cutoffs for node in nodes):
            yield "Measurements are cut into ranges, and all values in a range count the same."
        if not all(node.states for node in nodes):
            yield "Measurements kept as numbers follow a bell curve. A low, a middle and a high one show their weight."
        yield "Every test that is asked for gives a result."

    def _premises(self) -> Iterator[str]:
        """What the decision itself takes for granted."""
        return super().assumptions()

    def holding(self, evidence: Any) -> tuple[Self, Evidence]:
        """Uncertain findings give a case a network of its own, with further nodes at the end."""
        network, codes = with_findings(self.network, evidence)
        if self.target in codes:
            raise InputError(f"The target {self.truth_name!r} cannot be part of the evidence.")
        return self if network is self.network else replace(cast(Any, self), network=network), codes

    def is_same_case(self, other: Self) -> bool:
        pairs = zip(self.network.nodes, other.network.nodes, strict=True)
        return self.evidence == other.evidence and all(own is its or is_same_finding(own, its) for own, its in pairs)

    def refusal(self) -> InputError:
        return impossible(self.network, self.evidence)

    @property
    def is_probability_exact(self) -> bool:
        return inference.has_closed_form(self.network, {*self.evidence})

    def information(self, sampling: Sampling) -> Sequence[Bounded]:
        classes = self.is_positive.astype(int).tolist() if self.positive else [*range(self.network.sizes[self.target])]
        options: dict[str, Any] = {"seed": sampling.seed, "memory_limit": self.memory_limit}
        return information(self.network, self.evidence, self.target, classes, self.features, **options)

    def coverage(self) -> list[Coverage]:
        return coverage_of(self.network.nodes, self.features)

    def recognises(self, values: np.ndarray, frame: Any) -> Recognition:
        matched = matched_figures(self.network, frame)
        return (
            "surely"
            if len(values) >= _FEWEST_RECOGNISED and matched >= _BEYOND_CHANCE
            else "perhaps"
            if matched
            else "no"
        )

    def _request(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> Request:
        cases = int(min(most_cases, MAX_PARTIAL_CASES))
        return Request(self, objective, sampling, max(cases, QUICK_CELLS) if is_alone else MAX_CELLS, cases)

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
    def decides_at(self) -> tuple[float, ...] | None:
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

    def description(self) -> str:
        target, labels = self.truth_name, ", ".join(self.labels)
        if self.positive:
            return f"The decision is the zone of the probability of {target} = {self.event}: {labels}."
        if self.utilities is None:
            return f"The decision is the likeliest state of {target}."
        return f"The decision is the action of most expected utility, given {target}: {labels}."

    @property
    def topic(self) -> str:
        return super().topic if self.utilities is None else f"to decide {joined(self.labels, 'or')}"

    def words_for(self, label: Any) -> str:
        if self.positive:
            return f"Pr({self.truth_name} = {self.event}) {label}"
        return super().words_for(label) if self.utilities is None else str(label)

    def _premises(self) -> Iterator[str]:
        yield from super()._premises()
        for action, payoffs in (self.utilities or {}).items():
            worths = joined(f"{amount(payoff)} if {self.truth_name} = {state}" for state, payoff in payoffs.items())
            yield f"The utility of {action} is {worths}."

    def set_engines(self) -> Sequence[Callable[[Sampling], SetEngine]]:
        return [partial(JointEngine, self), partial(StateSampleEngine, self)]

    def plan_engine(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> PlanEngine:
        return for_choice(self._request(objective, sampling, most_cases, is_alone))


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

    @property
    def tags(self) -> Tags:
        return Tags(has_log_odds=True, has_error_bars=self.network.has_counts)

    def description(self) -> str:
        return (
            f"The decision is positive when the probability of {self._event_words} is {chance(self.threshold)} or more."
        )

    def _premises(self) -> Iterator[str]:
        yield (
            f"Future cases are like those that the model describes, among which {percent(logistic(self.log_odds))} "
            f"have {self._event_words}. Where that share is different, so are the best tests."
        )

    def set_engines(self) -> Sequence[Callable[[Sampling], SetEngine]]:
        return [partial(BlockEngine, self), partial(OddsSampleEngine, self)]

    def plan_engine(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> PlanEngine:
        return for_threshold(self._request(objective, sampling, most_cases, is_alone))

    def total(self, values: np.ndarray, outcomes: Codes) -> Total | None:
        return total_of(self, values) if all(len(part) == 1 for part in self.partition) else None

    @property
    def decides_at(self) -> float:
        return self.threshold

    def at_threshold(self, level: float) -> Self:
        return replace(self, threshold=level)

    def error_bars(self, cases: Cases, sampling: Sampling) -> Bars | None:
        if not self.network.has_counts:
            return None
        options: dict[str, Any] = {"seed": sampling.seed, "n_jobs": sampling.n_jobs, "memory_limit": self.memory_limit}
        event = {self.target: self.is_positive}
        bars = error_bars_of_cases(self.network, event, cases, threshold=self.threshold, **options)
        return Bars(bars.probability, bars.lower, bars.upper, bars.below)

    def agreement_interval(
        self, subset: Subset, coverage: float, sampling: Sampling, clock: Clock, models: int = MODELS
    ) -> tuple[float, float] | None:
        return posterior_interval(self, subset, coverage, sampling, clock, models)

    def influences(self, count: int, own: int) -> tuple[tuple[Influence, ...], Influence | None]:
        return influences_on(self, count, own)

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
