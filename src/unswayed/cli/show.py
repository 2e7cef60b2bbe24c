"""`unswayed show`."""

from typing import Any

import unswayed as us
from unswayed.cli.models import FitTarget, Model
from unswayed.cli.options import Json
from unswayed.cli.terminal import say, say_json, say_table
from unswayed.core.words import amount, counted
from unswayed.report.wording import NO_COUNTS


def run(*, target: FitTarget = None, model: Model, as_json: Json = False) -> None:
    """List a model's variables, states and default tests."""
    facts = summary(model.network(target))
    if as_json:
        say_json(facts)
        return
    roles = dict.fromkeys(facts["faults"] or (), "fault") | dict.fromkeys(facts["features"], "test")
    roles[facts["target"]] = "target"
    costs = facts["costs"] or {}
    rows = [
        (name, roles.get(name, ""), amount(costs[name]) if name in costs else "", " | ".join(states) or "(a number)")
        for name, states in facts["variables"].items()
    ]
    say(f"{counted(len(rows), 'variable')} and {counted(len(facts['edges']), 'edge')}.", "")
    table = [("variable", "role", "cost", "states"), *rows]
    say_table(table if costs else [(name, role, states) for name, role, _, states in table], "<<><" if costs else "<<<")
    say("", f"A decision uses the {counted(len(facts['features']), 'variable')} marked test, unless given --features.")
    say("The model has counts, so its answers have error bars." if facts["has_counts"] else NO_COUNTS)
    if facts["notes"]:
        say("", *facts["notes"])


def summary(network: "us.Network") -> dict[str, Any]:
    """A network's public fields, as values that JSON can hold."""
    return {
        "variables": network.variables,
        "edges": network.edges,
        "target": network.target,
        "features": network.default_features,
        "faults": None if network.faults is None else dict(network.faults),
        "costs": None if network.costs is None else dict(network.costs),
        "has_counts": network.has_counts,
        "notes": network.notes,
    }
