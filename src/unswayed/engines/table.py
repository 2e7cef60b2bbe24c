"""Which engine serves a problem: the first one here that knows its kind and does not find it too large."""

from collections.abc import Callable
from typing import Any, TypeVar

from unswayed.core.errors import InputError, TooLarge
from unswayed.core.protocols import Problem, Sampling
from unswayed.networks.plans import general
from unswayed.networks.plans.compiled import Compiled
from unswayed.networks.plans.discrete import DiscreteWeights
from unswayed.networks.plans.lattice import Lattice
from unswayed.kept.engines.plans import Likeliest
from unswayed.networks.plans.naive import Naive
from unswayed.networks.plans.pooled import PooledWeights
from unswayed.networks.plans.request import PlanEngine, Request
from unswayed.networks.sets.engines import BlockEngine, OddsSampleEngine, SetEngine
from unswayed.kept.engines.sets import KeptEngine
from unswayed.networks.sets.many_outcomes import JointEngine, StateSampleEngine
from unswayed.kept.problem import KeptProblem
from unswayed.networks.problem import ChoiceProblem, NetworkProblem, ThresholdProblem

Answer = TypeVar("Answer")
METHODS = ("auto", "paper", "sampling")

SET_ENGINES: tuple[tuple[type, Callable[[Any, Sampling], SetEngine]], ...] = (
    (ThresholdProblem, BlockEngine),
    (ThresholdProblem, OddsSampleEngine),
    (KeptProblem, KeptEngine),
    (ChoiceProblem, JointEngine),
    (ChoiceProblem, StateSampleEngine),
)
PLAN_ENGINES: tuple[tuple[type, Callable[[Request], PlanEngine]], ...] = (
    (ThresholdProblem, Lattice.of),
    (ThresholdProblem, lambda request: Naive(DiscreteWeights.of(request), request.objective)),
    (ThresholdProblem, lambda request: Naive(PooledWeights(request), request.objective)),
    (ChoiceProblem, Lattice.of_choice),
    (NetworkProblem, Compiled),
    (NetworkProblem, general.OneCase),
    (KeptProblem, Likeliest),
)


def plan_engine(request: Request) -> PlanEngine:
    *fast, last = (make for kind, make in PLAN_ENGINES if isinstance(request.problem, kind))
    for make in fast:
        try:
            return make(request)
        except TooLarge:
            continue
    return last(request)


class SetEngines:
    """The engines of one problem, each made when first needed."""

    def __init__(self, problem: Problem, sampling: Sampling) -> None:
        self.problem, self._sampling = problem, sampling
        self._makers = [make for kind, make in SET_ENGINES if isinstance(problem, kind)]
        self._made: dict[Any, SetEngine | None] = {}

    def _engine(self, make: Any) -> SetEngine | None:
        """Raises `TooLarge` the first time, and gives None from then on."""
        if make not in self._made:
            self._made[make] = None
            self._made[make] = make(self.problem, self._sampling)
        return self._made[make]

    def run(self, job: Callable[[Any], Answer], method: str = "auto") -> Answer:
        """`job` on the first engine that can do it. The method "sampling" goes straight to the last."""
        *exact, last = self._makers
        for make in exact if method != "sampling" else ():
            try:
                if (engine := self._engine(make)) is not None and (method != "paper" or _is_naive(engine)):
                    return job(engine)
            except TooLarge:
                continue
        if method == "paper":
            raise InputError("The method 'paper' needs a discrete naive Bayes model with a two-state target.")
        self._made[last] = self._made.get(last) or last(self.problem, self._sampling)
        return job(self._made[last])


def outcome_shares(problem: Problem, sampling: Sampling) -> list[float]:
    """Each full decision's share of all cases: by an exact engine where one serves, and otherwise an estimate."""

    def shares(engine: Any) -> list[float]:
        return [*map(float, problem.outcome_shares(sampling.seed) if engine.is_sampled else engine.chances())]

    return SetEngines(problem, sampling).run(shares)


def _is_naive(engine: SetEngine) -> bool:
    return isinstance(engine, BlockEngine) and engine.blocks.is_naive
