"""What a plan and a protocol share in serving cases. It imports no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unswayed.core.errors import listed, public, warn
from unswayed.core.results import Result
from unswayed.tables import as_frame
from unswayed.tables.frames import is_dask

_PREFIX = "unswayed_"


@public
@dataclass(frozen=True)
class Run(Result):
    """One case, taken to its stop. `tests` are those that were fetched, in order, and `cost` is theirs.

    `evidence` holds what was given and what was fetched. `sdp` is None where a protocol does not know it.
    `reached` is False where the case stopped unsettled, and None in a plan under a budget.
    """

    decision: Any
    sdp: Any
    tests: tuple[str, ...]
    cost: float
    evidence: dict[Any, Any] = field(hash=False)
    reached: bool | None = None


@dataclass(frozen=True)
class Standing(Result):
    """Where one case stands in a plan. `interval` is None for a model without counts, and `reached` under a budget.

    A protocol has no `probability`, and neither a `decision` nor an `sdp` until it stops.
    """

    evidence: dict[str, Any]
    unavailable: tuple[str, ...]
    is_positive: bool | None
    probability: float | None
    interval: tuple[float, float] | None
    sdp: Any
    cost: float
    next_test: str | None
    reached: bool | None
    decision: Any


def by_partition(method: Callable[[Any], Any], table: Any, work: Callable[[Any], Any]) -> Any:
    """`work` on a table. A Dask frame's partitions each get the plan's own `method` where they live, and are then
    joined."""
    if not is_dask(table):
        return work(table)
    import dask
    import pandas as pd

    parts = dask.compute(*(dask.delayed(method, pure=False)(part) for part in table.to_delayed()))
    return pd.concat([part for part in parts if len(part)] or parts)  # an empty one would change the dtypes


def labelled(labels: Sequence[Any], outcomes: np.ndarray) -> np.ndarray:
    """The labels of these outcomes, in their own type where they share one; None for the code -1."""
    is_plain = len({*map(type, labels)}) == 1 and isinstance(labels[0], int | float) and (outcomes >= 0).all()
    return (np.array(labels) if is_plain else np.fromiter([*labels, None], object))[outcomes]


def joined(table: Any, added: Any) -> Any:
    """`table` as it was given, with the `added` columns on its right under names that it does not use."""
    import pandas as pd

    frame = table if isinstance(table, pd.DataFrame) else as_frame(table)
    taken, names = {str(name).strip().casefold() for name in frame.columns}, []
    for name in added.columns:
        while name in taken:
            name = _PREFIX + name
        names.append(name)
    if renamed := [name for name in names if name not in added.columns]:
        warn(f"The table already has columns named like the results, so these are called {listed(renamed)}.")
    return frame.assign(**{name: added[column].array for name, column in zip(names, added.columns, strict=True)})
