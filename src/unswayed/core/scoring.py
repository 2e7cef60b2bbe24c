"""`Scoring`: how a manual makes a total of the items' points. A score's rule, its protocol and their files share it.

Totals and cut-offs are sums of points throughout. Only a user sees a mean. The page's script,
exports/pages/templates/follow.js, does the same for one case.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, to_builtins

from unswayed.core.decider import BLANK, UNDECIDED, UNSCORED, Codes
from unswayed.core.documents import FrozenRecord, Place, require
from unswayed.core.gates import Gate, behind, skipped_by
from unswayed.core.schema import Cases


class Prospect(NamedTuple):
    """What may yet become of some cases: the `lowest` and the `highest` points that they can be scored with.

    A case `may_fail` to have enough answers in the end, or `has_failed` already. An item `is_open` if its answer is
    still to come, and `is_pending` if a gate may yet skip it.
    """

    lowest: np.ndarray
    highest: np.ndarray
    may_fail: np.ndarray
    has_failed: np.ndarray
    is_open: np.ndarray
    is_pending: np.ndarray
    is_skipped: np.ndarray

    def settled(self, cases: Cases, forces: np.ndarray, can_force: np.ndarray, edges: np.ndarray) -> Codes:
        """The decision of each case that nothing to come can change, and otherwise UNDECIDED.

        `forces` has the outcome that each answer forces, or a negative code, and ``can_force[item, outcome]`` those
        that any might. `edges` are the least points of each band but the first.
        """
        low, high = (edges.searchsorted(points, side="right") for points in (self.lowest, self.highest))
        outcomes = np.where(self.has_failed, UNSCORED, np.where((low == high) & ~self.may_fail, low, UNDECIDED))
        if not can_force.any():
            return outcomes
        codes, forced = (
            np.arange(can_force.shape[1]),
            np.where(self.is_pending | self.is_skipped, -1, forces).max(axis=1),
        )
        lacking = np.where(self.has_failed[:, None] & (forced < 0)[:, None], self.is_open, ~np.isfinite(cases))
        threats = (lacking & ~self.is_skipped) @ can_force
        if self.is_pending.any():
            threats |= (np.where(self.is_pending, forces, -1)[..., None] == codes).any(axis=1)
        overturning = np.where((forced < 0)[:, None], codes != outcomes[:, None], codes > forced[:, None])
        return np.where((threats & overturning).any(axis=1), UNDECIDED, np.where(forced < 0, outcomes, forced))


class Scoring(FrozenRecord, frozen=True):
    """What a manual says beyond each answer's points. The default is a plain sum, in which a blank is unknown.

    Attributes:
        counted: The items that a mean or a prorated total is taken over: those that have points.
        is_mean: A user's totals and cut-offs are the mean of those items.
        min_answered: A blank is a result. The points are prorated over the answered items, and fewer give no result.
        gates: A skipped item is never asked. It adds nothing, forces nothing, and counts as answered. A gate
            that is BLANK skips nothing, though its own points may be unknown.
    """

    counted: tuple[Place, ...] = ()
    is_mean: bool = False
    min_answered: Annotated[int, Meta(ge=1)] | None = None
    gates: tuple[Gate, ...] = ()

    def check(self, items: int) -> None:
        """Refuse a saved scoring that does not fit a score of so many items."""
        places = [*self.counted, *(place for gate in self.gates for place in (gate.item, *gate.skips))]
        is_enough = len({*self.counted}) == len(self.counted) >= max(self.min_answered or 0, self.is_mean)
        require(max(places, default=-1) < items and is_enough, "the scoring does not fit the items")
        pairs = [(outer, inner) for outer in self.gates for inner in self.gates if inner.item in outer.skips]
        is_whole = all(outer.item != inner.item and {*inner.skips} <= {*outer.skips} for outer, inner in pairs)
        require(is_whole, "a gate must skip all that the gates behind it do, and never itself")

    def to_record(self) -> dict[str, Any]:
        """Its key in a saved record. A plain sum has none."""
        return {} if self == Scoring() else {"scoring": to_builtins(self)}

    @property
    def divisor(self) -> int:
        """What a sum of points is divided by for the user."""
        return len(self.counted) if self.is_mean else 1

    @property
    def gated(self) -> list[int]:
        """The items that some gate may skip."""
        return sorted({item for gate in self.gates for item in gate.skips})

    @property
    def telling_blanks(self) -> list[int]:
        """The items in which a blank changes what the others count for: gates, and those that are prorated for."""
        return sorted({*self.counted * bool(self.min_answered), *(gate.item for gate in self.gates)})

    @property
    def most_blanks(self) -> int:
        """How many of the counted items may be blank in a case that is scored."""
        return len(self.counted) - self.min_answered if self.min_answered else 0

    def order(self, items: int) -> list[int]:
        """The items in an order in which each follows its gates, and as soon as it can."""
        gates = [{gate.item for gate in self.gates if item in gate.skips} for item in range(items)]
        paths: dict[int, list[int]] = {}
        for item in sorted(range(items), key=lambda item: len(gates[item])):
            paths[item] = [*max((paths[gate] for gate in gates[item]), default=[]), item]
        return sorted(paths, key=paths.__getitem__)

    def as_results(self, rows: Cases) -> Cases:
        """Rows that hold all that they ever will, with BLANK for each blank that is skipped, prorated for or a gate."""
        is_gate = np.isin(range(rows.shape[1]), [gate.item for gate in self.gates])
        is_result = bool(self.min_answered) | is_gate | skipped_by(self.gates, rows)
        return np.where(np.isnan(rows) & is_result, BLANK, rows)

    def unknown(self, cases: Cases) -> np.ndarray:
        """A mask of the items that apply, and whose points are neither known nor prorated for."""
        return (np.isnan(cases) if self.min_answered else ~np.isfinite(cases)) & ~skipped_by(self.gates, cases)

    def blanks(self, cases: Cases) -> np.ndarray:
        """The number of items that each case is prorated for."""
        if not self.min_answered:
            return np.zeros(len(cases), np.intp)
        return ((cases == BLANK) & ~skipped_by(self.gates, cases))[:, self.counted].sum(axis=1)

    def prorated(self, points: Any, blanks: Any) -> Any:
        """What a sum of points counts for, where so many items are blank; NaN where those are too many."""
        if not self.min_answered:
            return points
        count = len(self.counted)
        return np.where(blanks > self.most_blanks, np.nan, points * (count / np.maximum(count - blanks, 1)))

    def prospect(self, cases: Cases, points: np.ndarray, reach: np.ndarray) -> Prospect:
        """The prospect of cases whose answers have these `points`. `reach[item]` is the least and the most it can add.

        Any item that is still to come may turn out blank. The range is exact once the gates are answered.
        """
        is_answered, is_open = np.isfinite(cases), self.unknown(cases)
        ends = np.where(is_answered, points, np.where(is_open, reach.T[:, None], 0.0))
        is_pending = skipped = np.zeros(cases.shape, bool)
        if self.gates:
            skipped = skipped_by(self.gates, cases)
            is_pending = behind(self.gates, np.isnan(cases) & ~skipped) & ~skipped
            ends = np.where(is_pending, [ends[0].clip(max=0), ends[1].clip(min=0)], np.where(skipped, 0.0, ends))
        if not self.min_answered:
            never = np.zeros(len(cases), bool)
            lowest, highest = ends.sum(axis=2)
            return Prospect(lowest, highest, never, never, is_open, is_pending, skipped)
        is_blank = (cases == BLANK) & ~skipped
        may_go = (is_open | is_blank & is_pending)[:, self.counted]
        blanks = (is_blank & ~is_pending)[:, self.counted].sum(axis=1)
        most = blanks + may_go.sum(axis=1)
        lows, highs = ends[:, :, self.counted]
        lowest, highest = -self._most(-lows, may_go, most), self._most(highs, may_go, most)
        return Prospect(
            lowest, highest, most > self.most_blanks, blanks > self.most_blanks, is_open, is_pending, skipped
        )

    def _most(self, points: np.ndarray, may_go: np.ndarray, blanks: np.ndarray) -> np.ndarray:
        """The highest prorated sum of `points`, which has so many `blanks` if all those that `may_go` are blank.

        Of those, the ones with the most points are answered: none, or the best, or the two best, and so on.
        """
        best = -np.sort(np.where(may_go, -points, np.inf), axis=1)
        counts = np.arange(points.shape[1] + 1)
        is_possible = counts <= may_go.sum(axis=1, keepdims=True)
        added = np.column_stack([np.zeros(len(points)), np.where(is_possible[:, 1:], best, 0.0)]).cumsum(axis=1)
        sums = np.where(may_go, 0.0, points).sum(axis=1, keepdims=True) + added
        return np.fmax.reduce(np.where(is_possible, self.prorated(sums, blanks[:, None] - counts), np.nan), axis=1)
