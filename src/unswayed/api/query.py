"""`query`: a probability with its error bars. Names become codes here."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, overload

import numpy as np

from unswayed.core.errors import InputError, checked_number, checked_whole, listed, public, unknown, warn
from unswayed.core.names import matching
from unswayed.core.parallel import worker_count
from unswayed.core.results import Guarantee, Result
from unswayed.core.values import state_key
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.errorbars import METHODS, Posterior, error_bars, error_bars_of_cases
from unswayed.networks.findings import (
    is_uncertain,
    is_value,
    refuse_listed_likelihoods,
    state_code,
    with_findings,
)
from unswayed.networks.inference import MEMORY_LIMIT

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


@public
@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """A probability, and how far the true one may lie from it given the cases that the model was learned from.

    `probability` is the model's own answer, the plug-in value, and `guarantee` says whether it is ``"exact"`` or
    ``"sampled"``. `mean`, `variance` and `interval` describe the posterior of the true probability as `method`
    approximates it, and are None if the model has no counts. The interval is a (lower, upper) pair that holds
    `coverage` of the posterior, with equal tails. For a table of cases each number is an array with an entry a row.
    """

    probability: Any
    mean: Any
    variance: Any
    interval: tuple[Any, Any] | None
    method: str
    coverage: float
    guarantee: Guarantee

    def __repr__(self) -> str:
        head = f"{len(self.probability):,} cases" if np.ndim(self.probability) else f"{self.probability:.4g}"
        head += " (sampled)" if self.guarantee == "sampled" else ""
        if self.interval is None:
            return f"Estimate({head}, no error bars: the model has no counts)"
        span = "s" if np.ndim(self.probability) else f" {self.interval[0]:.3g} to {self.interval[1]:.3g}"
        return f"Estimate({head}, {100 * self.coverage:g}% interval{span} by {self.method})"


@overload
def query(network: Network, event: Mapping[Any, Any], **options: Any) -> Estimate: ...
@overload
def query(network: Network, event: str, **options: Any) -> dict[str, Estimate]: ...
def query(  # type: ignore[misc]
    network: Network,
    event: Mapping[Any, Any] | str,
    *,
    evidence: Any = None,
    method: str = "auto",
    coverage: float = 0.95,
    seed: int = 0,
    draws: int | None = None,
    memory_limit: float = MEMORY_LIMIT,
    n_jobs: int | None = None,
) -> Estimate | dict[str, Estimate]:
    """The probability of `event` given `evidence`, with error bars where the network has counts.

    `event` maps each variable to a state, a list of states, or for a Gaussian a ``(low, high)`` pair with None for an
    open end; all must hold together. A variable's bare name gives a dict with an `Estimate` for each of its states.

    `evidence` maps variables to values, or is a table of cases (a frame or a path). In one case, a value may be a set
    of states of which one holds, or a mapping from each state to its likelihood.

    `method` is ``"auto"``, ``"delta"``, ``"doubling-raw"``, ``"doubling-simple"``, ``"doubling"``, ``"log-odds"`` or
    ``"sampling"``. Sampling takes `draws` draws (by default 2,000 to 20,000, by their cost) on `n_jobs` threads, and
    one `seed` gives one answer. `memory_limit` is in bytes.

    >>> coin = Network((Discrete("toss", ("heads", "tails"), (), [0.8, 0.2], counts=np.array(10)),))
    >>> query(coin, {"toss": "heads"}, method="doubling")
    Estimate(0.8, 95% interval 0.518 to 0.972 by doubling)
    """
    if not isinstance(network, Network):
        raise InputError(f"query needs a Network, from `fit` or `load`, not a {type(network).__name__}.")
    if not isinstance(method, str) or (method != "auto" and method not in METHODS):
        raise unknown("method", method, ["auto", *METHODS])
    options: dict[str, Any] = {
        "method": method,
        "coverage": checked_number("coverage", coverage, 0, 1, ends="()"),
        "seed": checked_whole("seed", seed),
        "draws": None if draws is None else checked_whole("draws", draws, 2),
        "memory_limit": checked_number("memory_limit", memory_limit, ends="(]"),
        "n_jobs": worker_count(n_jobs),
    }
    events = _each_state(network, event) if isinstance(event, str) else {"": _encode_event(network, event)}
    if _is_table(network, evidence):
        cases = _cases(network, next(iter(events.values())), evidence)
        found = [_summarised(error_bars_of_cases(network, codes, cases, **options)) for codes in events.values()]
    else:
        extended, case = with_findings(network, evidence)
        found = [error_bars(extended, codes, case, **options) for codes in events.values()]
    estimates = [_estimate(network, bars, options["coverage"]) for bars in found]
    return dict(zip(events, estimates, strict=True)) if isinstance(event, str) else estimates[0]


def _estimate(network: Network, bars: Posterior, coverage: float) -> Estimate:
    guarantee: Guarantee = "exact" if bars.exact else "sampled"
    if not network.has_counts:
        return Estimate(bars.probability, None, None, None, bars.method, coverage, guarantee)
    interval = (bars.lower, bars.upper)
    return Estimate(bars.probability, bars.mean, bars.variance, interval, bars.method, coverage, guarantee)


def _each_state(network: Network, name: str) -> dict[str, dict[int, Any]]:
    node = network.nodes[position := network.index(name)]
    if not node.states:
        raise InputError(f"{node.name!r} is continuous, so it has no states to list. Ask about a range of it.")
    return {state: {position: np.arange(len(node.states)) == code} for code, state in enumerate(node.states)}


def _encode_event(network: Network, event: Any) -> dict[int, Any]:
    if not hasattr(event, "items") or not len(event):
        raise InputError(f"The event maps one or more variables to states, as in {{'outcome': 'die'}}; not {event!r}.")
    codes = {}
    for position, value in network.by_position(event).items():
        node = network.nodes[position]
        codes[position] = _states(node, value) if isinstance(node, Discrete) else _interval(node, value)
    return dict(sorted(codes.items()))


def _states(node: Discrete, value: Any) -> np.ndarray:
    values = list(value) if isinstance(value, _SEVERAL) else [value]
    if not values:
        raise InputError(f"The event lists no state of {node.name!r}. The choices are {listed(node.states)}.")
    if node.cutoffs is not None and len(values) > 1 and any(str(one) not in node.states for one in values):
        raise InputError(f"{node.name!r} is binned, so a range is a list of its bins: {listed(node.states)}.")
    inside = np.zeros(len(node.states), bool)
    inside[[state_code(node, one) for one in values]] = True
    return inside


def _interval(node: Gaussian, value: Any) -> tuple[float, float]:
    if isinstance(value, list | tuple | np.ndarray) and len(value) == 2:
        low, high = -math.inf if value[0] is None else value[0], math.inf if value[1] is None else value[1]
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise InputError(
        f"{node.name!r} is continuous, so its event is a pair of numbers (low, high), with low below high and None "
        f"for an open end; not {value!r}."
    )


def _is_table(network: Network, evidence: Any) -> bool:
    """Whether the evidence is a table of cases, and not one case.

    A mapping of single values or uncertain findings, or a pandas row, is one case. Anything else must be a table.
    """
    if isinstance(evidence, dict | Mapping):
        several = {
            name: value
            for name, value in evidence.items()
            if not isinstance(value, str | int | float) and np.iterable(value)
        }
        columns = [name for name, value in several.items() if _is_column(network, name, value)]
        findings = [name for name in several if name not in columns]
        is_one_case = len(several) < len(evidence) or any(matching(name, network.variables) for name in findings)
        if columns and all(_weighs_each_state(network, name, several[name]) for name in columns):
            if is_one_case:
                return False
            warn(
                f"The mapping for {str(columns[0])!r} is taken as a column of cases, with its keys as row labels. To "
                "give likelihoods, write the states as text."
            )
        if columns and is_one_case:
            raise InputError(
                f"In the evidence {str(columns[0])!r} has several values. One case has one value a variable, and a "
                "table has a list for every variable."
            )
        return bool(columns)
    return evidence is not None and not (hasattr(evidence, "items") and getattr(evidence, "ndim", 1) == 1)


def _is_column(network: Network, name: Any, values: Any) -> bool:
    """Whether a variable's several values are a column of cases, and no uncertain finding.

    A mapping is a column where its keys label rows, as in a frame's `to_dict()`, and not states.
    """
    if (match := matching(name, network.variables)) is None:
        return not is_uncertain(values)
    node = network.nodes[network.index(match)]
    if not is_uncertain(values):
        refuse_listed_likelihoods(node, values)
        return True
    states = {*map(state_key, node.states)}
    if not isinstance(values, Mapping) or any(isinstance(key, str) and state_key(key) in states for key in values):
        return False
    cells = values.values()
    return bool(cells) and (all(is_value(node, cell) for cell in cells) or any(isinstance(cell, str) for cell in cells))


def _weighs_each_state(network: Network, name: Any, values: Any) -> bool:
    """Whether a column could as well be likelihoods: where states are numbers, they look like row labels."""
    states = network.variables.get(matching(name, network.variables) or "", ())
    return (
        isinstance(values, Mapping)
        and {*map(state_key, values)} == {*map(state_key, states)}
        and all(isinstance(cell, Real) for cell in values.values())
    )


def _cases(network: Network, event: Mapping[int, Any], table: Any) -> np.ndarray:
    from unswayed.tables import encode_cases

    cases = encode_cases(network, table)
    if given := [network.nodes[variable].name for variable in event if not np.isnan(cases[:, variable]).all()]:
        warn(f"The table's values of {listed(given)} are left out of the evidence, since the event asks about them.")
        cases[:, list(event)] = np.nan
    if len(cases) and np.isnan(cases).all():
        warn(f"The table holds no evidence. Its columns should be among {listed(network.variables)}.")
    return cases


def _summarised(bars: Posterior) -> Posterior:
    """The bars of a table, with one method and one guarantee for all its rows, none of which may be impossible."""
    if (rows := np.flatnonzero(np.isnan(bars.probability))).size:
        raise InputError(
            f"The evidence is impossible under the model in {len(rows):,} of the table's {len(bars.probability):,} "
            f"cases: it has probability zero. The first is case {rows[0] + 1}, counting from 1."
        )
    uses = Counter(bars.method.tolist()).most_common()
    method = uses[0][0] if len(uses) == 1 else ", ".join(f"{name} for {count:,}" for name, count in uses)
    return bars._replace(method=method or "plug-in", exact=bars.exact.all())
