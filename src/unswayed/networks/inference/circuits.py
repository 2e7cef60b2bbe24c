"""Which factors a query needs. A circuit depends on what is observed, but not on the values, so it is cached."""

import math
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from unswayed.core.schema import Evidence
from unswayed.networks import Discrete, Gaussian, Network
from unswayed.networks.graph import connected
from unswayed.networks.inference.paths import Path, Scope, find_path

# The variable that an event adds. With k gates, state j < k is "gate j is the first that fails", and k is the event.
EVENT = -1

PREDICTIVE_DRAWS = 512  # of the parameters of a cluster

_CIRCUITS_KEPT = 128  # for each network


class Batch(NamedTuple):
    """Cases that share a circuit.

    `columns` holds the values of each observed variable: an array, or one number for a single case. Some cases lack
    those in `gaps`: a discrete value is then one past the last state, and a Gaussian's is NaN.
    """

    columns: Mapping[int, Any]
    gaps: frozenset[int] = frozenset()
    size: int = 1


class Family(NamedTuple):
    """A node's factor. `axes` puts the table's `free` variables first, then those whose values are `read`."""

    node: int
    free: Scope
    read: Scope
    axes: tuple[int, ...] = ()
    table: np.ndarray = np.empty(0)  # a Gaussian has none


class Cluster(NamedTuple):
    """Unobserved Gaussians that must be integrated out together, with the `members` whose densities hold them.

    `hidden` ends with those in the event. `free` are the members' unobserved discrete parents.
    """

    hidden: Scope
    members: Scope
    free: Scope
    in_event: int


@dataclass(frozen=True, eq=False)
class Circuit:
    """The factors that a query needs, and the path that multiplies them.

    Their order is: tables, densities, clusters, indicators, gates, and ones to make up two. A gate tests one variable
    of the event. A cluster that holds some of the event is a gate too, after the others.
    """

    tables: tuple[Family, ...]
    densities: tuple[Family, ...]
    clusters: tuple[Cluster, ...]
    indicators: Scope
    gates: Scope
    scopes: tuple[Scope, ...]
    sizes: tuple[int, ...]
    path: Path

    @cached_property
    def cluster_cells(self) -> int:
        """The numbers held at once while the largest cluster is averaged over its draws, for one case."""
        cells = [
            math.prod(self.sizes[variable] for variable in cluster.free)
            * (4 * self.sizes[EVENT] + 8 + len(cluster.members) * (2 + len(cluster.hidden)))
            for cluster in self.clusters
        ]
        return PREDICTIVE_DRAWS * max(cells, default=0)

    @cached_property
    def factor_cells(self) -> int:
        """The cells of all the factors, for one case."""
        return sum(math.prod(self.sizes[variable] for variable in scope) for scope in self.scopes)

    @cached_property
    def peak(self) -> int:
        """The numbers held at once in a forward pass, for one case."""
        return self.path.peak + self.cluster_cells

    @property
    def is_exact(self) -> bool:
        """Whether no factor is a mean over draws. A lone Gaussian in the event has the t distribution function."""
        return all(len(cluster.members) == 1 for cluster in self.clusters)

    def is_product(self, target: int) -> bool:
        """Whether the joint probability with `target` is a plain product, as in naive Bayes."""
        free = {variable for family in (*self.tables, *self.densities) for variable in family.free}
        return free == {target} and not self.indicators and not self.clusters


_cache: WeakKeyDictionary[Network, OrderedDict[tuple, Circuit]] = WeakKeyDictionary()
_cache_lock = threading.Lock()


def circuit_for(
    network: Network, batch: Batch, output: Scope = (), event: Scope = (), *, whole: bool = False
) -> Circuit:
    """The circuit that sums down to the discrete variables `output`, or to `EVENT` over the variables `event`.

    Its total is the probability of the evidence if `whole`, and otherwise is zero only where that is.
    """
    key = (frozenset(batch.columns), batch.gaps, output, event, whole)
    with _cache_lock:
        kept = _cache.get(network) or _cache.setdefault(network, OrderedDict())
        if key in kept:
            kept.move_to_end(key)
            return kept[key]
    circuit = _build(network, batch, output, event, whole)
    with _cache_lock:
        kept[key] = circuit
        if len(kept) > _CIRCUITS_KEPT:
            kept.popitem(last=False)
    return circuit


def one_case(network: Network, evidence: Evidence) -> Batch:
    """The batch of a single case."""
    sizes = network.sizes
    return Batch({variable: int(value) if sizes[variable] else value for variable, value in evidence.items()})


def batches(network: Network, cases: np.ndarray, event: Collection[int] = ()) -> Iterator[tuple[np.ndarray, Batch]]:
    """The rows of a case array, in groups that must integrate out the same Gaussians."""
    seen = ~np.isnan(cases)
    needed = {variable: np.ones(len(cases), bool) for variable in event if not network.sizes[variable]}
    for variable in reversed(network.order):
        node = network.nodes[variable]
        if isinstance(node, Gaussian):
            for regressor in network.parents[variable][len(node.parents) :]:
                needed[regressor] = needed.get(regressor, False) | needed.get(variable, False) | seen[:, variable]
    groups = [np.arange(len(cases))] if len(cases) else []
    if groups and needed:
        hidden = np.column_stack([rows & ~seen[:, variable] for variable, rows in needed.items()])
        _, labels, counts = np.unique(np.packbits(hidden, axis=1), axis=0, return_inverse=True, return_counts=True)
        groups = np.split(np.argsort(labels.ravel(), kind="stable"), np.cumsum(counts)[:-1])
    for rows in groups:
        whole = len(rows) == len(cases)
        values, known = (cases, seen) if whole else (cases[rows], seen[rows])
        ever, always = known.any(axis=0), known.all(axis=0)
        columns = {}
        for variable in np.flatnonzero(ever).tolist():
            column, size = values[:, variable], network.sizes[variable]
            columns[variable] = np.fmin(column, size).astype(np.int32) if size else column.copy()
        yield rows, Batch(columns, frozenset(np.flatnonzero(ever & ~always).tolist()), len(rows))


def part(batch: Batch, cases: slice | np.ndarray) -> Batch:
    """Some cases of a batch: a slice with both ends, or their positions. A single case stays as it is."""
    if _is_single(batch):
        return batch
    size = cases.stop - cases.start if isinstance(cases, slice) else len(cases)
    return Batch({variable: column[cases] for variable, column in batch.columns.items()}, batch.gaps, size)


def case_of(batch: Batch, position: int) -> Batch:
    """One case of a batch, as numbers. It keeps the batch's gaps, so that the batch's circuit serves it."""
    if _is_single(batch):
        return batch
    return Batch({variable: column.item(position) for variable, column in batch.columns.items()}, batch.gaps)


def _is_single(batch: Batch) -> bool:
    """Whether the batch holds numbers, not arrays."""
    return batch.size == 1 and not isinstance(next(iter(batch.columns.values()), None), np.ndarray)


def hidden_gaussians(network: Network, observed: Collection[int], wanted: Iterable[int] = ()) -> set[int]:
    """The unobserved Gaussians that are `wanted`, or have a descendant that is wanted or observed."""
    gaussians = [variable for variable in (*observed, *wanted) if not network.sizes[variable]]
    return {variable for variable in network.ancestors(gaussians) if not network.sizes[variable]} - set(observed)


def has_closed_form(network: Network, observed: Collection[int]) -> bool:
    """Whether queries given `observed` are exact: no unobserved Gaussian has an observed descendant."""
    return not hidden_gaussians(network, observed)


def discrete_parents(network: Network, variable: int) -> Scope:
    """The parents that index the node's rows."""
    return network.parents[variable][: len(network.nodes[variable].parents)]


def _build(network: Network, batch: Batch, output: Scope, event: Scope, whole: bool) -> Circuit:
    sizes, observed, asked = network.sizes, batch.columns.keys(), {*output, *event}
    needed = network.ancestors([*observed, *asked])
    with_children = {parent for variable in needed for parent in network.parents[variable]}
    indicators = sorted(variable for variable in observed & (asked | (batch.gaps & with_children)) if sizes[variable])
    read = observed - set(indicators)
    if not whole:
        needed = _bearing(network, needed, read, asked, observed)
        indicators = [variable for variable in indicators if variable in needed]

    def family(node: int, variables: Scope) -> Family:
        free = tuple([variable for variable in variables if variable not in read])
        fixed = tuple([variable for variable in variables if variable in read])
        if not isinstance(own := network.nodes[node], Discrete):
            return Family(node, free, fixed)
        return Family(node, free, fixed, tuple([variables.index(variable) for variable in free + fixed]), own.table)

    clusters = _clusters(network, hidden_gaussians(network, observed, event) & needed, needed, read, event)
    clustered = {member for cluster in clusters for member in cluster.members}
    nodes = sorted(needed - clustered)
    tables = [family(node, (*network.parents[node], node)) for node in nodes if sizes[node]]
    densities = [family(node, discrete_parents(network, node)) for node in nodes if not sizes[node]]
    gates = tuple(variable for variable in event if sizes[variable] or variable in observed)
    scopes = (
        *(member.free for member in (*tables, *densities)),
        *((*cluster.free, EVENT) if cluster.in_event else cluster.free for cluster in clusters),
        *((variable,) for variable in indicators),
        *((variable, EVENT) if sizes[variable] else (EVENT,) for variable in gates),
        *[()] * max(0, 2 - len(nodes) - len(clusters) - len(gates) - len(indicators)),
    )
    sizes = (*sizes, 1 + len(gates) + sum(cluster.in_event > 0 for cluster in clusters))
    path = find_path(scopes, sizes, (EVENT,) if event else output)
    return Circuit(tuple(tables), tuple(densities), tuple(clusters), tuple(indicators), gates, scopes, sizes, path)


def _bearing(network: Network, needed: set[int], read: set[int], asked: set[int], observed: Iterable[int]) -> set[int]:
    """The nodes joined through unread variables to one that is asked about, or that could make the case impossible."""
    holders = defaultdict(list)
    for node in needed:
        for variable in (node, *network.parents[node]):
            holders[variable].append(node)
    nodes = network.nodes
    pending = [*asked, *(one for one in observed if isinstance(own := nodes[one], Discrete) and not own.table.all())]
    found: set[int] = set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            for variable in (node, *network.parents[node]):
                if variable not in read:
                    pending += holders.pop(variable, ())
    return found


def _clusters(network: Network, hidden: set[int], needed: set[int], read: set[int], event: Scope) -> list[Cluster]:
    """The `hidden` Gaussians, in groups that share a density."""
    if not hidden:
        return []
    clusters = []
    for variables in map(set, connected(hidden, network.moral_graph(needed))):
        members = [node for node in sorted(needed) if variables & {node, *network.parents[node]}]
        free = {parent for member in members for parent in discrete_parents(network, member)} - read
        children_first = [variable for variable in reversed(network.order) if variable in variables]
        ordered = tuple(sorted(children_first, key=event.__contains__))
        clusters.append(Cluster(ordered, tuple(members), tuple(sorted(free)), len(variables & set(event))))
    return clusters
