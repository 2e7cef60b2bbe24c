"""Gates: answers at which other items of a questionnaire do not apply."""

from collections.abc import Collection, Sequence

import numpy as np

from unswayed.core.documents import Finite, FrozenRecord, Place
from unswayed.core.schema import Cases


class Gate(FrozenRecord, frozen=True):
    """At any of these `answers` to an `item`, which are its codes, other items are skipped.

    Those that it `skips` include all that a gate among them could skip, so a skipped gate's own answer never matters.
    """

    item: Place
    answers: tuple[Finite, ...]
    skips: tuple[Place, ...]


def outer_first(gates: Collection[Gate]) -> tuple[Gate, ...]:
    """The gates, each after all those that can skip its item."""
    return tuple(sorted(gates, key=lambda gate: len({outer.item for outer in gates if gate.item in outer.skips})))


def skipped_by(gates: Sequence[Gate], cases: Cases) -> np.ndarray:
    """A mask of the cells that a gate's answer skips."""
    skipped = np.zeros(cases.shape, bool)
    for gate in gates:
        skipped[:, gate.skips] |= (cases[:, gate.item, None] == gate.answers).any(axis=1, keepdims=True)
    return skipped


def behind(gates: Sequence[Gate], is_marked: np.ndarray) -> np.ndarray:
    """A mask of the cells that have a gate among the marked ones of their row."""
    found = np.zeros(is_marked.shape, bool)
    for gate in gates:
        found[:, gate.skips] |= is_marked[:, gate.item, None]
    return found


def gates_first(gates: Sequence[Gate], tests: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Each case's test, or else the outermost of that test's gates which is still `available`."""
    for gate in gates:
        tests = np.where(available[:, gate.item] & np.isin(tests, gate.skips), gate.item, tests)
    return tests
