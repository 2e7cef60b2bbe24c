"""Planning a contraction: the order in which factors are multiplied, and what that costs."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, permutations
from string import ascii_letters

from unswayed.core.errors import TooLarge

Scope = tuple[int, ...]
Graph = dict[int, set[int]]

MEMORY_LIMIT = 2**30  # bytes

_CHUNK_CELLS = 2**21  # larger chunks fall out of the processor's cache and gain nothing
_FEWEST = 64  # cases a chunk, memory allowing: the innermost loops run over them
_WORTH_A_SECOND_TRY = 300_000  # multiplications


@dataclass(frozen=True)
class PathStep:
    """Multiply two factors, and sum out the variables of both that `scope` leaves out."""

    first: int
    second: int
    first_scope: Scope
    second_scope: Scope
    scope: Scope
    work: int

    @cached_property
    def subscripts(self) -> str:
        """The step for `numpy.einsum`, with the batch axis last."""
        letters = dict(zip(dict.fromkeys(self.first_scope + self.second_scope), ascii_letters, strict=False))
        scopes = (self.first_scope, self.second_scope, self.scope)
        return "{}Z,{}Z->{}Z".format(*("".join(letters[variable] for variable in scope) for scope in scopes))

    @cached_property
    def roles(self) -> tuple[Scope, Scope, Scope, Scope]:
        """The variables kept from both factors, from the first alone and from the second alone, and those summed."""
        return _roles(self.first_scope, self.second_scope, self.scope.__contains__)


@dataclass(frozen=True)
class Path:
    """Steps that reduce the factors to one. Each step's result is numbered after the factors and earlier results.

    For one case, `work` counts multiplications, `peak` the cells held at once, and `cells` those of all factors and
    results together.
    """

    steps: tuple[PathStep, ...]
    work: int
    peak: int
    cells: int

    @cached_property
    def backward(self) -> tuple[tuple[int, PathStep], ...]:
        """From the root down, each operand with the step that gives its derivative from its result's derivative."""
        steps = []
        for result, step in reversed(list(enumerate(self.steps, len(self.steps) + 1))):
            operands = (step.first, step.first_scope), (step.second, step.second_scope)
            for (own, own_scope), (other, other_scope) in permutations(operands):
                steps.append((own, PathStep(result, other, step.scope, other_scope, own_scope, step.work)))
        return tuple(steps)


def check_memory(cells: int, memory_limit: float) -> None:
    """Raise `TooLarge` if `cells` numbers do not fit."""
    if 8 * cells > memory_limit:
        size = f"about {cells / 2**17:,.4g} MB" if cells < 2**100 else "an astronomical amount"
        raise TooLarge(
            f"This query needs {size} of memory, and the limit is {memory_limit / 2**20:,.4g} MB. "
            "Raise memory_limit (in bytes), or ask about fewer variables."
        )


def chunks(count: int, cells: int, memory_limit: float) -> list[slice]:
    """`count` cases of `cells` numbers each, in runs that fit in memory."""
    check_memory(cells, memory_limit)
    step = int(max(min(_CHUNK_CELLS, memory_limit / 8) // cells, min(_FEWEST, memory_limit / 8 // cells)))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


@lru_cache(maxsize=256)
def find_path(scopes: tuple[Scope, ...], sizes: tuple[int, ...], output: Scope) -> Path:
    """A cheap path that sums the product of two or more factors down to `output`.

    Every variable must be in two of the scopes, or in one and in `output`.
    """
    path = _follow(_order(scopes, sizes, output, _weight), scopes, sizes, output)
    if path.work < _WORTH_A_SECOND_TRY:
        return path
    return min(path, _follow(_order(scopes, sizes, output, _fill), scopes, sizes, output), key=lambda found: found.work)


def elimination_orders(scopes: tuple[Scope, ...], sizes: tuple[int, ...], output: Scope) -> list[list[int]]:
    """The orders that `find_path` chooses among."""
    return [_order(scopes, sizes, output, score) for score in (_weight, _fill)]


def _weight(variable: int, graph: Graph, sizes: tuple[int, ...]) -> float:
    """The size of the factor that eliminating `variable` leaves."""
    near = graph[variable]
    return 2.0**900 if len(near) > 64 else math.prod([sizes[other] for other in near])


def _fill(variable: int, graph: Graph, sizes: tuple[int, ...]) -> float:
    """The edges that eliminating `variable` adds, each weighted by the sizes of its ends."""
    near = graph[variable]
    if len(near) > 40:
        return 2.0**900
    return sum(sizes[one] * sizes[other] for one, other in combinations(near, 2) if other not in graph[one])


def _order(
    scopes: tuple[Scope, ...],
    sizes: tuple[int, ...],
    output: Scope,
    score: Callable[[int, Graph, tuple[int, ...]], float],
) -> list[int]:
    """Greedy elimination: the variable with the lowest score goes next."""
    graph: Graph = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            graph[variable].update(scope)
    for variable, near in graph.items():
        near.discard(variable)
    scores = {variable: score(variable, graph, sizes) for variable in graph if variable not in output}
    queue = sorted((value, variable) for variable, value in scores.items())
    order = []
    while queue:
        value, variable = heapq.heappop(queue)
        if scores.get(variable) != value:
            continue
        del scores[variable]
        order.append(variable)
        near = graph.pop(variable)
        for other in near:
            graph[other] |= near
            graph[other] -= {other, variable}
        for other in near & scores.keys():
            scores[other] = score(other, graph, sizes)
            heapq.heappush(queue, (scores[other], other))
    return order


def _roles(first: Scope, second: Scope, is_kept: Callable[[int], bool]) -> tuple[Scope, Scope, Scope, Scope]:
    both = [variable for variable in first if variable in second]
    return (
        tuple([variable for variable in both if is_kept(variable)]),
        tuple([variable for variable in first if variable not in second]),
        tuple([variable for variable in second if variable not in first]),
        tuple([variable for variable in both if not is_kept(variable)]),
    )


def _follow(order: list[int], factors: tuple[Scope, ...], sizes: tuple[int, ...], output: Scope) -> Path:
    """Eliminate in `order`. Among the factors that hold a variable, the two smallest are always multiplied first."""
    scopes = list(factors)
    cells = [math.prod([sizes[variable] for variable in scope]) for scope in scopes]
    holders: Mapping[int, set[int]] = defaultdict(set)
    for number, scope in enumerate(scopes):
        for variable in scope:
            holders[variable].add(number)
    alive, steps = set(range(len(scopes))), []
    held = peak = sum(cells)

    def is_kept(variable: int) -> bool:
        return len(holders[variable]) > 2 or variable in output

    for bucket in [*(holders[variable] for variable in order), alive]:
        queue = sorted((cells[number], number) for number in bucket)
        while len(queue) > 1:
            first, second = heapq.heappop(queue)[1], heapq.heappop(queue)[1]
            shared, left, right, summed = _roles(scopes[first], scopes[second], is_kept)
            scope, result = output if len(alive) == 2 else shared + left + right, len(scopes)
            size = math.prod([sizes[variable] for variable in scope])
            work = size * math.prod([sizes[variable] for variable in summed])
            steps.append(PathStep(first, second, scopes[first], scopes[second], scope, work))
            for members in [alive, *(holders[variable] for variable in scope + summed)]:
                members -= {first, second}
            for members in [alive, *(holders[variable] for variable in scope)]:
                members.add(result)
            scopes.append(scope)
            cells.append(size)
            heapq.heappush(queue, (size, result))
            peak = max(peak, held + cells[first] + cells[second] + 2 * size)  # with the copies that a step makes
            held += size - sum(cells[number] for number in (first, second) if number >= len(factors))
    return Path(tuple(steps), sum(step.work for step in steps), peak, sum(cells))
