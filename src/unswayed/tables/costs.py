"""The cost of each feature, and of groups whose cost is paid once."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from unswayed.core.errors import InputError, listed, unknown, warn
from unswayed.core.names import loose, matching
from unswayed.core.values import as_number, state_key, state_name
from unswayed.tables.columns import look_alikes
from unswayed.tables.layout import CURRENCIES
from unswayed.tables.records import Record, read_records

DEFAULT = "*"  # as a feature's name: every feature that has no cost of its own
_ADVICE = f"To give all the rest a default, add the feature {DEFAULT!r} with that cost."
_PRICE = re.compile(rf"([{CURRENCIES}]?)\s*(.*?)\s*([{CURRENCIES}]?)", re.DOTALL)


def read_costs(
    source: Any, features: Sequence[str], others: Collection[str] = (), *, left_out: Collection[str] = ()
) -> tuple[dict[str, float], dict[str, str], dict[str, float]]:
    """The cost of each feature, the group of each that has one, and the cost of each such group.

    `source` is a mapping, a Series, or a table with the columns feature, cost and perhaps group, group_cost. Names
    among `others` may have rows, which are checked and dropped; those among `left_out` too, with a warning.
    The name ``*`` prices all the rest.
    """
    known = [*features, *others, *left_out]
    costs: dict[str, float] = {}
    groups: dict[str, str] = {}
    group_costs: dict[str, float] = {}
    spellings: dict[str, str] = {}
    currencies: set[str] = set()
    for where, record in _records(source, known):
        name = _matched(record["feature"], known, where)
        if name in costs:
            raise InputError(f"{name!r} is given a cost twice, the second time in {where}.")
        costs[name] = _amount(record["cost"], f"The cost of {name!r} in {where}", currencies)
        group, shared = record.get("group"), record.get("group_cost")
        if group is not None:
            group = groups[name] = spellings.setdefault(state_key(group), state_name(group))
        if shared is None:
            continue
        amount = _amount(shared, f"The group cost of {name!r} in {where}", currencies)
        if group is None and amount:
            raise InputError(f"{name!r} in {where} has a group cost but no group.")
        if group is not None and group_costs.setdefault(group, amount) != amount:
            raise InputError(f"The group {group!r} costs {amount:g} in {where}, but {group_costs[group]:g} before.")
    lacking = [name for name in features if name not in costs]
    if lacking and (DEFAULT not in costs or DEFAULT in known):
        raise InputError(f"The costs leave out {listed(lacking)}. Every feature needs one; 0 is allowed. {_ADVICE}")
    for name in lacking:
        costs[name] = costs[DEFAULT]
        groups |= {name: groups[DEFAULT]} if DEFAULT in groups else {}
    if unpriced := [group for group in spellings.values() if group not in group_costs]:
        raise InputError(f"No row gives a group_cost for {listed(unpriced)}. Every group needs one; 0 is allowed.")
    if alike := look_alikes(group_costs):
        warn(f"The groups {alike[0]!r} and {alike[1]!r} count as different, so each is paid for.")
    if unused := [name for name in left_out if name in costs and name not in features]:
        warn(f"The costs of {listed(unused)} are not used: fitting left these columns out.")
    groups = {name: groups[name] for name in features if name in groups}
    return {name: costs[name] for name in features}, groups, {group: group_costs[group] for group in groups.values()}


def _records(source: Any, known: Sequence[str]) -> list[Record]:
    """The rows of a mapping, a Series or a table of costs."""
    is_series = "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].Series)
    is_columns = isinstance(source, Mapping) and "feature" in source and "feature" not in known and "cost" in source
    if is_series or (isinstance(source, Mapping) and not is_columns):
        return [("the costs", {"feature": str(name), "cost": cost}) for name, cost in source.items()]
    return read_records(source, "costs", ("feature", "cost"), ("group", "group_cost"))


def _matched(name: str, known: Sequence[str], where: str) -> str:
    """The one known name that `name` is, give or take spaces and capitals."""
    if (match := matching(name, [*known, DEFAULT])) is not None:
        return match
    error = unknown("feature", name, dict.fromkeys(known), where=f"in {where}")
    raise InputError(f"{error} {_ADVICE}") if loose(name) in ("default", "other", "others", "rest") else error


def _amount(cell: Any, what: str, currencies: set[str]) -> float:
    """A cost, perhaps with a currency sign; `currencies` gathers the signs, which must all be the same."""
    if cell is None:
        raise InputError(f"{what} is missing. Give a number; 0 is allowed.")
    parts = _PRICE.fullmatch(str(cell).strip())
    assert parts is not None
    amount = as_number(parts[2])
    if amount is None or amount < 0:
        raise InputError(f"{what} must be a number, at least 0, not {cell if amount is not None else repr(cell)}.")
    currencies.update(parts[1] + parts[3])
    if len(currencies) > 1:
        raise InputError(f"{what} is {cell!r}, but other costs are in another currency.")
    return amount + 0.0
