"""The time limit, and Ctrl-C that keeps what was found."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unswayed.core.progress import progress

Deadline = Callable[[], object]  # says whether the work at hand should make haste
OUT_OF_WORK = "work_limit"
_GRACE = 2.0  # seconds past the limit, or past Ctrl-C, for putting figures to what was found
_QUICK_PIECE = 0.2  # seconds


def no_deadline() -> bool:
    """The `Deadline` of work that has all the time it needs."""
    return False


class Clock:
    """The time and the work that a search has left.

    Work is counted in steps of the search's kernels, of which a core does about a billion a second. A search that
    stops for having done `most_work` does so at the same place on any machine.
    """

    def __init__(
        self, time_limit: float = math.inf, update: Callable[..., None] | None = None, most_work: float = math.inf
    ) -> None:
        self._start, self._limit, self._update, self._work_left = time.monotonic(), time_limit, update, most_work
        self.cut_short: str | None = None  # "interrupt"; or "time_limit" or OUT_OF_WORK once some work is given up

    def spend(self, work: float) -> None:
        """Count some work as done."""
        self._work_left -= work

    def stopped(self, share: float = 1.0) -> bool:
        """Whether work that may take this `share` of the time must be given up."""
        is_late, is_spent = time.monotonic() - self._start >= share * self._limit, self._work_left < 0
        if self.cut_short != "interrupt" and (is_late or (is_spent and self.cut_short is None)):
            self.cut_short = "time_limit" if is_late else OUT_OF_WORK
        return is_late or is_spent or self.cut_short == "interrupt"

    def overdue(self) -> bool:
        """Whether even the figures of what was found must be cut short."""
        return time.monotonic() - self._start >= self._limit + _GRACE and self.stopped()

    def interrupt(self) -> None:
        """End the search now, as Ctrl-C does."""
        self.cut_short, self._limit = "interrupt", min(self._limit, time.monotonic() - self._start)

    def show(self, note: str) -> None:
        """Move the progress bar, with a note beside it."""
        if self._update is not None:
            self._update((time.monotonic() - self._start) / self._limit if self._limit else 1.0, note)


def pieces(count: int, first: int, most: int, late: Deadline = no_deadline) -> Iterator[slice]:
    """Slices of `count` rows, until it is `late` but one at least. They double in size for as long as each is quick."""
    start, size = 0, first
    while start < count and not (start and late()):
        began = time.monotonic()
        yield slice(start, start := min(start + size, count))
        size = min(2 * size, most) if time.monotonic() - began < _QUICK_PIECE else size


@contextmanager
def running_clock(time_limit: float, most_work: float = math.inf) -> Iterator[Clock]:
    """A clock with a progress bar. The first Ctrl-C stops the clock, and the second interrupts as usual."""
    with progress("Searching (Ctrl-C keeps the best so far)") as update:
        clock = Clock(time_limit, update, most_work)
        is_main = threading.current_thread() is threading.main_thread()
        if not (is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
            yield clock
            return

        def interrupt(*_: object) -> None:
            clock.interrupt()
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, interrupt)
        try:
            yield clock
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
