"""The two kinds of decision on a network, each with its engines: by one threshold, and by any other choice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from unswayed.core.clock import Clock
from unswayed.core.decider import Codes, Sampling
from unswayed.core.diagrams import Total
from unswayed.core.documents import CHOICE_PLAN_FORMAT, PLAN_FORMAT
from unswayed.core.objective import Objective
from unswayed.core.odds import cut_of, decided, logistic, weights_of
from unswayed.core.schema import Cases, Evidence, Subset
from unswayed.engines.problem import MODELS, QUICK_CELLS, Bars, Influence, PlanEngine, Recognition, Tags, TrainingCounts
from unswayed.engines.set_engines import SetEngine
from unswayed.networks import Network, inference
from unswayed.networks.agreement.blocks import blocks_within
from unswayed.networks.agreement.interval import posterior_interval
from unswayed.networks.choices import Choice, Zones
from unswayed.networks.errorbars import error_bars_of_cases
from unswayed.networks.errorbars.sensitivity import sensitivity
from unswayed.networks.learning.recognition import matched_figures, training_counts_of
from unswayed.networks.plans.discrete import DiscreteWeights
from unswayed.networks.plans.engines import first_engine
from unswayed.networks.plans.pooled import PooledWeights
from unswayed.networks.plans.request import Request
from unswayed.networks.posterior import NetworkProblem
from unswayed.networks.sets.engines import BlockEngine, JointEngine, SampleEngine
from unswayed.networks.totals import total_of
from unswayed.networks.words import ChoiceWords, ThresholdWords

_BEYOND_CHANCE, _FEWEST_RECOGNISED = 5, 20  # figures and rows; with fewer, another sample could match by chance


class _LearnedProblem(NetworkProblem):
    """What the two kinds know of the rows that their network was fitted to."""

    def training_counts(self) -> list[TrainingCounts]:
        return training_counts_of(self.network.nodes, self.features)

    def recognises(self, values: np.ndarray, frame: Any) -> Recognition:
        matched = matched_figures(self.network, frame)
        if len(values) >= _FEWEST_RECOGNISED and matched >= _BEYOND_CHANCE:
            return "surely"
        return "perhaps" if matched else "no"


@dataclass(frozen=True, eq=False)
class ChoiceProblem(ChoiceWords, _LearnedProblem):
    """A decision among any number of outcomes, with these `labels`: a zone, the likeliest state or the best action."""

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

    def record(self) -> dict[str, Any]:
        choice: dict[str, Any] = {"positive": None, "thresholds": None, "utilities": self.utilities}
        if self.decides_at:
            choice |= {"positive": list(self.positive_labels or ()), "thresholds": list(self.decides_at)}
        model = {"target": self.truth_name, "network": self.network, "memory_limit": self.memory_limit}
        return {"format": CHOICE_PLAN_FORMAT, **choice, **model}

    def set_engines(self) -> Sequence[Callable[[Sampling], SetEngine]]:
        return [partial(JointEngine, self), partial(SampleEngine, self)]

    def plan_engine(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> PlanEngine:
        return first_engine(Request(self, objective, sampling, most_cases))


@dataclass(frozen=True, eq=False)
class ThresholdProblem(ThresholdWords, _LearnedProblem):
    """A decision that is positive when `target` is in a `positive` state with a probability of `threshold` or more."""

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

    def record(self) -> dict[str, Any]:
        choice = {"positive": list(self.positive_labels or ()), "threshold": self.threshold}
        model = {"target": self.truth_name, "network": self.network, "memory_limit": self.memory_limit}
        return {"format": PLAN_FORMAT, **choice, **model}

    def set_engines(self) -> Sequence[Callable[[Sampling], SetEngine]]:
        return [partial(BlockEngine, self), partial(SampleEngine, self)]

    def plan_engine(self, objective: Objective, sampling: Sampling, most_cases: float, is_alone: bool) -> PlanEngine:
        blocks = blocks_within(self, max(most_cases, QUICK_CELLS) if is_alone else math.inf)
        request = Request(self, objective, sampling, most_cases, blocks)
        return first_engine(request, partial(DiscreteWeights.of, request), partial(PooledWeights, self, sampling))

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
        network, event = self.network, {self.target: self.is_positive}
        findings = range(own, len(network.nodes))  # uncertain ones, which are no numbers of the model
        rows, least = sensitivity(
            network, event, self.evidence, self.threshold, count=count, fixed=findings, memory_limit=self.memory_limit
        )
        return tuple(entry.named(network) for entry in rows), None if least is None else least.named(network)

    @cached_property
    def cut(self) -> float:
        """The least log-odds that are positive."""
        return cut_of(self.threshold)

    @cached_property
    def log_odds(self) -> float:
        """The log-odds of the positive class on the evidence alone."""
        return float(weights_of(*self.by_class(self.prior)))

    def log_odds_of(self, cases: Cases) -> np.ndarray:
        """The log-odds of the positive class in each case; NaN where it is impossible."""
        return weights_of(*self.by_class(self.posteriors(cases).T))

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        log_odds = self.log_odds_of(partial)
        return decided(log_odds, self.cut), logistic(log_odds)
