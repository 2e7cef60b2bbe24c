"""Which engine plans on a network: the first that does not find the request too large."""

from collections.abc import Callable
from contextlib import suppress

from unswayed.core.errors import TooLarge
from unswayed.engines.problem import PlanEngine
from unswayed.networks.plans.compiled import Compiled
from unswayed.networks.plans.discrete import DiscreteWeights
from unswayed.networks.plans.general import OneCase
from unswayed.networks.plans.lattice import Lattice
from unswayed.networks.plans.naive import Naive
from unswayed.networks.plans.pooled import PooledWeights
from unswayed.networks.plans.request import Request


def for_threshold(request: Request) -> PlanEngine:
    """The engine for one threshold, where tests that are independent given the class have fast paths of their own."""

    def discrete(request: Request) -> PlanEngine:
        return Naive(DiscreteWeights.of(request), request.objective)

    def pooled(request: Request) -> PlanEngine:
        return Naive(PooledWeights(request), request.objective)

    return _first(request, Lattice.of, discrete, pooled, Compiled)


def for_choice(request: Request) -> PlanEngine:
    """The engine for zones or for a best action."""
    return _first(request, Lattice.of_choice, Compiled)


def _first(request: Request, *makers: Callable[[Request], PlanEngine]) -> PlanEngine:
    for make in makers:
        with suppress(TooLarge):
            return make(request)
    return OneCase(request)
