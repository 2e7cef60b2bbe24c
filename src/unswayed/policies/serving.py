"""What a plan and a protocol both offer for serving cases. It imports no model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.decider import TruthColumn
from unswayed.core.errors import listed, warn
from unswayed.core.later import Passing
from unswayed.core.promises import Promise
from unswayed.policies.runner import GivenEvidence, Run, Runner, Step
from unswayed.policies.running import Fetch, Running
from unswayed.tables import as_frame
from unswayed.tables.frames import is_dask
from unswayed.tables.logs import PREFIX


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

    @property
    def _usual_blanks(self) -> list[float | None]:
        """Each test's share of blanks in the past cases, where that is known."""
        return [None] * len(self._runner.features)

    @property
    def _promise(self) -> Promise:
        return Promise()

    @property
    def _fingerprint(self) -> str | None:
        return self._runner.fingerprint

    def next(self, evidence: GivenEvidence = None, *, unavailable: Iterable[Any] = ()) -> str | None:
        """The test to run next, or None to stop.

        All of the `evidence` counts, whether it was asked for or not. `unavailable` tests are not asked for, though the
        decision to agree with is still the one with all of them.
        """
        with Passing():
            return self._runner.next_test(self._runner.position(evidence, unavailable).steps)

    def step(self, evidence: GivenEvidence = None, *, unavailable: Iterable[Any] = ()) -> Step:
        """The decision so far, and all tests to order now. It holds no state, and takes the arguments of `next`.

        In the `evidence`, "(no result)" marks a test that was asked for in vain. None is a test not yet run.
        """
        with Passing():
            return self._runner.step(evidence, unavailable)

    def run(
        self, fetch: Fetch, evidence: GivenEvidence | Run = None, *, audit: float = 0.0, case_id: Any = None
    ) -> Run:
        """Take one case to its stop.

        Args:
            fetch: Is called with each test that the case needs and does not have yet. It gives the value, None for no
                result, or a mapping from tests to results, such as a whole bundle. An error that it raises comes
                through with a `partial_run`, which holds all that was paid for.
            evidence: What is known at the start, or a `Run` to go on with.
            audit: The share of cases that go on to every test after their stop, for `validate`.
            case_id: Settles whether this case is audited, in any process and on any retry. Without one, the draw goes
                by the case's results and by how many draws came before it.
        """
        return replace(Running(self._runner, fetch, evidence, audit, case_id).run(), fingerprint=self._fingerprint)

    async def run_async(
        self, fetch: Fetch, evidence: GivenEvidence | Run = None, *, audit: float = 0.0, case_id: Any = None
    ) -> Run:
        """As `run`, with a `fetch` to await. The purchases of a round are made at the same time."""
        run = await Running(self._runner, fetch, evidence, audit, case_id).run_async()
        return replace(run, fingerprint=self._fingerprint)

    def apply(self, frame: Any) -> Any:
        """Replay past cases: each row reveals only the tests that are asked for, and a blank is unavailable.

        Returns a pandas frame with the rows' index and the columns `decision` (True for positive under a threshold on
        a network, and otherwise the outcome's label), `sdp`, `tests` (a tuple, in the order run), `cost`, `reached` and
        `rounds`. A plan also gives `probability`, `sdp_lower`, `sdp_upper` and `sdp_guarantee`.
        """
        return by_partition(self.apply, frame, self._runner.applied)

    def predict(self, frame: Any) -> Any:
        """Advise on open cases: each row's cells are its evidence, and a blank is a test not yet run.

        A cell that holds "(no result)" was asked for in vain. Returns the table with the columns of `apply` added, but
        in place of `tests` and `rounds` with `next_test` (a feature or "stop") and `next_tests` (a tuple of all to
        order now). A plan also gives `probability_lower` and `probability_upper`, and a protocol no decision until a
        case stops. A name that the table has already gets the prefix `unswayed_`.
        """
        return by_partition(self.predict, frame, lambda table: with_columns(table, self._runner.advice(table)))


def runner_of(served: Served) -> Runner:
    """The runner of a plan or a protocol, for the package's own use."""
    return served._runner  # noqa: SLF001 (its own module)


def background_of(served: Served, frame: Any, values: np.ndarray) -> Background:
    """A policy's background for a table, for the package's own use."""
    return served._background(frame, values)  # noqa: SLF001 (its own module)


def usual_blanks_of(served: Served) -> np.ndarray:
    """Each test's share of blanks in a policy's past cases, or else 0, for the package's own use."""
    return np.array([share or 0.0 for share in served._usual_blanks])  # noqa: SLF001 (its own module)


def terms_of(served: Served) -> tuple[Promise, str | None]:
    """What a policy has promised, and the fingerprint that its log may have, for the package's own use."""
    return served._promise, served._fingerprint  # noqa: SLF001 (its own module)


def by_partition(method: Callable[[Any], Any], table: Any, work: Callable[[Any], Any]) -> Any:
    """The result of `work` on a table. Each partition of a Dask frame gets the public `method`, where it lives."""
    if not is_dask(table):
        with Passing():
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
            name = PREFIX + name
        names.append(name)
    if renamed := [name for name in names if name not in added.columns]:
        warn(f"The table already has columns named like the results, so these are called {listed(renamed)}.")
    return frame.assign(**{name: added[column].array for name, column in zip(names, added.columns, strict=True)})
