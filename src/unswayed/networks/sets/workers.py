"""Where a round's tasks run: on threads, or on a Dask cluster. A task that did not run gives None."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from unswayed.core.clock import Clock
from unswayed.core.errors import InputError
from unswayed.core.parallel import mapped
from unswayed.networks.sets.tree import Cutoff, Explored, Explorer, Subtree, explore_batch

Workers = Callable[[list[list[Subtree]], Cutoff, float], list[Explored | None]]
_PARCELS_A_THREAD = 2
_CONNECTING, _BETWEEN_LOOKS = 10, 0.1  # seconds: to reach a scheduler, and between looks at the clock


def workers_for(explorer: Explorer, clock: Clock, n_jobs: int | None, client: Any) -> AbstractContextManager[Workers]:
    """The workers of one search: a cluster's if there is a `client`, and otherwise threads."""
    return nullcontext(_threads(explorer, clock, n_jobs)) if client is None else _cluster(explorer, clock, client)


def _threads(explorer: Explorer, clock: Clock, n_jobs: int | None) -> Workers:
    def run(batches: list[list[Subtree]], cutoff: Cutoff, quota: float) -> list[Explored | None]:
        def task(nodes: list[Subtree]) -> Explored | None:
            return None if clock.stopped() else explore_batch(nodes, explorer, cutoff, quota)

        return list(mapped(task, batches, n_jobs if len(batches) > 1 else 1))

    return run


@contextmanager
def _cluster(explorer: Explorer, clock: Clock, client: Any) -> Iterator[Workers]:
    """Workers on a Dask `client`, or at a scheduler's address. Dask runs a lost worker's tasks again elsewhere."""
    try:
        import distributed
    except ImportError:
        raise InputError('A cluster needs Dask: install unswayed with its "dask" extra.') from None
    with ExitStack() as stack:
        if isinstance(client, str):
            try:
                client = stack.enter_context(distributed.Client(client, set_as_default=False, timeout=_CONNECTING))
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {client!r}: {error}") from None
        elif not isinstance(client, distributed.Client):
            raise InputError(f"client must be a Dask client or a scheduler's address, not {client!r}.")
        # A task, not scattered data, so that it outlives the worker that holds it.
        shared = client.submit(lambda: explorer, pure=False)

        def run(batches: list[list[Subtree]], cutoff: Cutoff, quota: float) -> list[Explored | None]:
            count = min(max(_PARCELS_A_THREAD * sum(client.nthreads().values()), 1), len(batches))
            parcels = [_Parcel(batches[first::count], cutoff, quota) for first in range(count)]
            futures = client.map(_Parcel.explored, parcels, explorer=shared, pure=False)
            for future in futures:
                while not (future.done() or clock.stopped()):
                    with suppress(TimeoutError):
                        future.exception(timeout=_BETWEEN_LOOKS)
            findings: list[Explored | None] = [None] * len(batches)
            for first, future in enumerate(futures):
                if future.done():
                    findings[first::count] = future.result()
            return findings

        yield run


@dataclass(frozen=True)
class _Parcel:
    """Several tasks in one message, since a round trip through the scheduler takes about as long as a task."""

    batches: list[list[Subtree]]
    cutoff: Cutoff
    quota: float

    def explored(self, explorer: Explorer) -> list[Explored]:
        return [explore_batch(nodes, explorer, self.cutoff, self.quota) for nodes in self.batches]
