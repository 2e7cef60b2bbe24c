"""What a plan and a protocol both offer for serving cases. It imports no model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.decider import TruthColumn
from unswayed.core.errors import listed, warn
from unswayed.policies.runner import GivenEvidence, Run, Runner
from unswayed.tables import as_frame
from unswayed.tables.frames import is_dask

_PREFIX = "unswayed_"


class Background(NamedTuple):
    """What a validation says of a policy: what it is, its own column of true outcomes, and `notes` on the rows."""

    description: str
    truth: TruthColumn | None
    notes: list[str]


class Served(ABC):
    """A policy as a user runs it: on one case, or on a table."""

    @property
    @abstractmethod
    def _runner(self) -> Runner: ...

    def _background(self, frame: Any, values: np.ndarray) -> Background:
        """Its background for a table, whose features have these `values`."""
        return Background(self._runner.policy.description(), self._runner.policy.problem.truth, [])

    def next(self, evidence: GivenEvidence = None, *, unavailable: Iterable[Any] = ()) -> str | None:
        """The test to run next, or None to stop.

        All of the `evidence` counts, whether it was asked for or not. `unavailable` tests are not asked for, though the
        decision to agree with is still the one with all of them.
        """
        return self._runner.next_test(self._runner.step(evidence, unavailable)[2])

    def run(self, fetch: Callable[[str], Any], evidence: GivenEvidence = None) -> Run:
        """Take one case to its stop.

        ``fetch(feature)`` is called once for each test that the case needs, and gives None for one that is unavailable.
        """
        return self._runner.run(fetch, evidence)

    def apply(self, frame: Any) -> Any:
        """Replay past cases: each row reveals only the tests that are asked for, and a blank is unavailable.

        Returns a pandas frame with the rows' index and the columns `decision` (True for positive under a threshold on
        a network, and otherwise the outcome's label), `sdp`, `tests` (a tuple, in the order run), `cost` and `reached`.
        A plan also gives `probability`, `sdp_lower`, `sdp_upper` and `sdp_guarantee`.
        """
        return by_partition(self.apply, frame, self._runner.applied)

    def predict(self, frame: Any) -> Any:
        """Advise on open cases: each row's cells are its evidence, and a blank is a test not yet run.

        Returns the table with the columns of `apply` added, but `next_test` (a feature or "stop") in place of `tests`.
        A plan also gives `probability_lower` and `probability_upper`, and a protocol no decision until a case stops. A
        name that the table has already gets the prefix `unswayed_`.
        """
        return by_partition(self.predict, frame, lambda table: with_columns(table, self._runner.advice(table)))


def runner_of(served: Served) -> Runner:
    """The runner of a plan or a protocol, for the package's own use."""
    return served._runner  # noqa: SLF001 (its own module)


def background_of(served: Served, frame: Any, values: np.ndarray) -> Background:
    """A policy's background for a table, for the package's own use."""
    return served._background(frame, values)  # noqa: SLF001 (its own module)


def by_partition(method: Callable[[Any], Any], table: Any, work: Callable[[Any], Any]) -> Any:
    """The result of `work` on a table. Each partition of a Dask frame gets the public `method`, where it lives."""
    if not is_dask(table):
        return work(table)
    import dask
    import pandas as pd

    parts = dask.compute(*(dask.delayed(method, pure=False)(part) for part in table.to_delayed()))
    return pd.concat([part for part in parts if len(part)] or parts)  # an empty one would change the dtypes


def with_columns(table: Any, added: Any) -> Any:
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
