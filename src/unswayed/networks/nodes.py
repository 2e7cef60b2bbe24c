"""The two kinds of variable, each with its distribution given its parents."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, listed
from unswayed.core.schema import ColumnFacts, Variable

ROW_TOLERANCE = 0.011  # 0.33 three times is a rounded row; 0.3 three times is a mistake
_ROUNDING = 1e-13  # of the sum of a row that is right


def _frozen(values: Any) -> np.ndarray:
    array = np.array(values, dtype=float, order="C")
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Discrete(Variable):
    """A variable with named states.

    `table` has one axis for each parent, in order, and the variable's own axis last. Rows are rescaled to sum to 1.
    `counts` has one entry a row: the total of its Dirichlet posterior, infinite where the row is fixed. It is None
    when every row is.
    """

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: np.ndarray
    counts: np.ndarray | None = None
    cutoffs: tuple[float, ...] | None = None
    missing: tuple[str, ...] = ()
    facts: ColumnFacts = ColumnFacts()

    def __post_init__(self) -> None:
        if not self.states or len(set(self.states)) < len(self.states):
            raise InputError(f"{self.name!r} needs one or more states, all different; it has [{listed(self.states)}].")
        table = np.asarray(self.table, dtype=float)
        if table.ndim != len(self.parents) + 1 or table.shape[-1] != len(self.states):
            raise InputError(f"The table of {self.name!r} needs an axis for each parent and one for its own states.")
        if not (table >= 0).all():
            raise InputError(f"The table of {self.name!r} holds {table[~(table >= 0)][0]:g}: not a probability.")
        sums = table.sum(axis=-1, keepdims=True)
        off = np.abs(sums - 1)
        if (off > ROW_TOLERANCE).any():
            raise InputError(f"A row in the table of {self.name!r} sums to {sums.flat[off.argmax()]:g}, not to 1.")
        # Rows that are right already keep their bits, so that saving and loading changes nothing.
        object.__setattr__(self, "table", _frozen(table / np.where(off > _ROUNDING, sums, 1.0)))
        if self.counts is not None:
            counts = _frozen(self.counts)
            if counts.shape != table.shape[:-1] or not (counts >= 0).all():
                raise InputError(f"{self.name!r} needs one count, not negative, for each row of its table.")
            object.__setattr__(self, "counts", counts if np.isfinite(counts).any() else None)
        if self.cutoffs is not None and (
            len(self.cutoffs) != len(self.states) - 1
            or not np.isfinite(self.cutoffs).all()
            or (np.diff(self.cutoffs) <= 0).any()
        ):
            raise InputError(f"{self.name!r} needs rising cut-offs, one fewer than its states.")


@dataclass(frozen=True, eq=False)
class Gaussian(Variable):
    """A number that is normal around a linear function of its continuous parents, the `regressors`.

    Each array leads with one axis for each discrete parent. With x = (1, regressors), the normal-inverse-χ² posterior
    of a row is: variance σ² with `dof` degrees of freedom and scale `variance`; coefficients normal with mean
    `coefficients` and covariance σ² `spread`. A fixed row has infinite `dof` and zero `spread`.
    """

    name: str
    parents: tuple[str, ...]
    regressors: tuple[str, ...]
    coefficients: np.ndarray
    spread: np.ndarray
    variance: np.ndarray
    dof: np.ndarray
    missing: tuple[str, ...] = ()
    facts: ColumnFacts = ColumnFacts()
    states = ()

    def __post_init__(self) -> None:
        for field in ("coefficients", "spread", "variance", "dof"):
            object.__setattr__(self, field, _frozen(getattr(self, field)))
        rows, width = self.variance.shape, len(self.regressors) + 1
        shapes = (len(rows), self.dof.shape, self.coefficients.shape, self.spread.shape)
        if shapes != (len(self.parents), rows, (*rows, width), (*rows, width, width)):
            raise InputError(f"The parameters of {self.name!r} do not match its parents.")
        finite = all(np.isfinite(array).all() for array in (self.coefficients, self.spread, self.variance))
        if not (finite and (self.variance > 0).all() and (self.dof > 0).all()):
            raise InputError(f"{self.name!r} needs finite coefficients, and positive variances and degrees of freedom.")


Node = Discrete | Gaussian


def without_counts(node: Node) -> Node:
    """The node with its parameters fixed, so that it gives no error bars."""
    if isinstance(node, Discrete):
        return replace(node, counts=None)
    return replace(node, spread=np.zeros_like(node.spread), dof=np.full_like(node.dof, np.inf))
