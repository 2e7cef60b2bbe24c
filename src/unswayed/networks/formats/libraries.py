"""Converters to and from pgmpy and pyAgrum. Neither library is imported until one of its objects is asked for."""

from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed
from unswayed.networks import Network
from unswayed.networks.formats.draft import Draft
from unswayed.networks.formats.export import discrete_nodes, warn_of_losses


def from_pgmpy(model: Any) -> Network:
    """The network in a pgmpy `DiscreteBayesianNetwork`. Its names and states become texts."""
    if not _is_a(model, "pgmpy", "DiscreteBayesianNetwork", "BayesianNetwork"):
        raise InputError(f"from_pgmpy takes a DiscreteBayesianNetwork, not a {type(model).__name__}.")
    place, draft = "from_pgmpy", Draft("from_pgmpy")
    cpds = {cpd.variable: cpd for cpd in model.get_cpds()}
    if lacking := [name for name in model.nodes if not _is_a(cpds.get(name), "pgmpy", "TabularCPD")]:
        raise InputError(f"{place}: There is no TabularCPD for {listed(lacking)}.")
    for name in model.nodes:
        draft.declare(place, str(name), [str(state) for state in cpds[name].state_names[name]])
    for name in model.nodes:
        cpd = cpds[name]
        parents, table = cpd.variables[1:], np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
        if set(parents) != set(model.predecessors(name)):
            raise InputError(f"{place}: The CPD of {str(name)!r} does not have the parents that the graph gives it.")
        for axis, parent in enumerate(parents):  # Each CPD has its own order of its parents' states.
            codes = [draft.code(place, str(parent), str(state)) for state in cpd.state_names[parent]]
            table = table.take(np.argsort(codes), axis)
        draft.define(place, str(name), [str(parent) for parent in parents], table)
    return draft.network()


def to_pgmpy(network: Network) -> Any:
    """The network as a pgmpy `DiscreteBayesianNetwork`."""
    nodes = discrete_nodes(network, "A pgmpy network")
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model, states = DiscreteBayesianNetwork(), network.variables
    model.add_nodes_from(list(states))
    model.add_edges_from(network.edges)
    for node in nodes:
        *rows, size = node.table.shape
        names = {name: list(states[name]) for name in (node.name, *node.parents)}
        model.add_cpds(TabularCPD(node.name, size, node.table.reshape(-1, size).T, list(node.parents), rows, names))
    warn_of_losses(network, "A pgmpy network")
    return model


def from_pyagrum(model: Any) -> Network:
    """The network in a pyAgrum `BayesNet`. The ticks of a discretized variable become its cut-offs."""
    if not _is_a(model, "pyagrum", "BayesNet"):
        raise InputError(f"from_pyagrum takes a BayesNet, not a {type(model).__name__}.")
    import pyagrum

    place, draft = "from_pyagrum", Draft("from_pyagrum")
    variables = [model.variable(number) for number in sorted(model.nodes())]
    for variable in variables:
        is_binned = variable.varType() == pyagrum.VarType_DISCRETIZED
        draft.declare(place, variable.name(), variable.labels(), variable.ticks() if is_binned else ())
    for variable in variables:
        table = model.cpt(variable.name())
        name, *parents = table.names
        *rows, size = draft.shape(place, name, parents)
        # Entry by entry, first variable fastest: for a gate such as noisy-OR, `toarray` returns uninitialised memory.
        values = np.fromiter(map(table.get, table.loopIn()), float).reshape(size, *rows, order="F")
        draft.define(place, name, parents, np.moveaxis(values, 0, -1))
    return draft.network()


def to_pyagrum(network: Network) -> Any:
    """The network as a pyAgrum `BayesNet` of labelled variables."""
    nodes = discrete_nodes(network, "A pyAgrum network")
    import pyagrum

    model = pyagrum.BayesNet()
    for node in nodes:
        model.add(pyagrum.LabelizedVariable(node.name, node.name, list(node.states)))
    for parent, child in network.edges:
        model.addArc(parent, child)
    for node in nodes:
        model.cpt(node.name).fillWith(np.moveaxis(node.table, -1, 0).ravel(order="F").tolist())
    warn_of_losses(network, "A pyAgrum network")
    return model


def _is_a(value: object, library: str, *classes: str) -> bool:
    """Whether the value is of one of these classes of a library, which is not imported for that."""
    return any(kind.__module__.startswith(library) and kind.__name__ in classes for kind in type(value).__mro__)
