"""Which engine plans on a network: the first that does not find the request too large."""

from collections.abc import Callable
from contextlib import suppress

from unswayed.core.errors import TooLarge
from unswayed.engines.problem import PlanEngine
from unswayed.networks.plans.compiled import Compiled
from unswayed.networks.plans.general import OneCase
from unswayed.networks.plans.lattice import Lattice
from unswayed.networks.plans.naive import Naive, Weights
from unswayed.networks.plans.request import Request


def first_engine(request: Request, *weighings: Callable[[], Weights]) -> PlanEngine:
    """The best engine that can serve. `weighings` are the ways to take the tests as independent weights of evidence."""
    with suppress(TooLarge):
        return Lattice.of(request)
    for weights in weighings:
        with suppress(TooLarge):
            return Naive(weights(), request.objective)
    with suppress(TooLarge):
        return Compiled(request)
    return OneCase(request)
