"""Which stage a case goes on to. Going back from the last round, trees learn what each way on would lose."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from unswayed.core.bins import round_between
from unswayed.core.gates import Gate
from unswayed.core.objective import Objective
from unswayed.core.schema import Subset
from unswayed.core.stages import ALL_TESTS, NO_MORE, Booster
from unswayed.policies.rounds.binning import Binned
from unswayed.policies.rounds.boosting import Growth, booster_of
from unswayed.policies.rounds.losses import SquareLoss

_ROWS = 100.0  # A leaf of a route's tree is drawn toward 0 as by so many rows.
_SPEED = 3.0  # the sum of the rates of a route's trees, none of which is above 1
_PRECISION = 64.0  # A route's scores are so many times its losses, which keeps those apart once they are rounded.
_WAIT = 0.002  # what a further stage must save, as a share of the price of all tests
_CARE = 2 / 3  # what a stop that just reaches the goal's level loses by its doubt: about the most that one saves
_THRIFT = 0.001  # under a budget, the doubt that the price of all tests is worth


class Judged(NamedTuple):
    """What a stage makes of each example. One that `is_void` lacks a result that the stage needs.

    `is_sure` is by the goal's own levels. The stage's route may read the `binned` columns that `columns` marks.
    """

    leaning: np.ndarray
    sdp: np.ndarray
    is_sure: np.ndarray
    is_void: np.ndarray
    binned: Binned
    columns: np.ndarray


class Place(NamedTuple):
    """A stage, and the rounds that are left after it."""

    tests: Subset
    rounds: float


Way = Place | int  # to a stage, or else ALL_TESTS or NO_MORE


class Routed(NamedTuple):
    """The `ways` on from a stage, their `booster`, and each outcome's `levels`, which are 0 where the goal's will do.

    An example `stops`, or else takes the way of its `picks`, which is negative for a void one. It has its `losses`.
    """

    ways: list[Way]
    booster: Booster
    levels: np.ndarray
    stops: np.ndarray
    picks: np.ndarray
    losses: np.ndarray


class Flow(NamedTuple):
    """Masks of the examples: each that `comes` to a stage, and each that `stops` there."""

    comes: np.ndarray
    stops: np.ndarray


def waits(gates: Sequence[Gate], had: Subset, wanted: Subset) -> int:
    """The rounds that it takes to have the `wanted` tests. That is one, unless some must wait for their gates."""
    turns = dict.fromkeys({*wanted} - {*had}, 1)
    for gate in (gate for gate in gates if gate.item in turns):
        turns |= {test: max(turns[test], turns[gate.item] + 1) for test in gate.skips if test in turns}
    return max(turns.values(), default=0)


class Router:
    """Routes examples of these `shares` through the `judged` stages.

    A case's loss is what it spends, as a share of the price of all tests, and the doubt that it stops in. Under a
    budget it is that doubt alone. In a tail, to need the rule loses `hand_over` more, and doubt nothing.
    Every case has the `base`, and a route has so many `trees`.
    """

    def __init__(
        self,
        judged: Mapping[Subset, Judged],
        shares: np.ndarray,
        objective: Objective,
        base: Subset,
        hand_over: float,
        gates: Sequence[Gate],
        trees: int,
    ) -> None:
        self._judged, self._shares, self._objective, self._base = judged, shares, objective, base
        self._allowed = tuple(np.flatnonzero(objective.allowed).tolist())
        self._has_budget = objective.stop_at is None
        self._scale = (_THRIFT if self._has_budget else 1.0) / (objective.costs.total(self._allowed) or 1.0)
        self._last = self._price(self._allowed) + hand_over
        self._count = 1 + max(int(own.leaning.max()) for own in judged.values())
        self._gates, self._care = gates, 0.0 if hand_over else _CARE
        self._trees, self.routed = trees, cache(self._routed)

    def _price(self, tests: Subset) -> float:
        return self._scale * self._objective.costs.total(tests)

    def _ways(self, place: Place) -> list[Way]:
        """Where a case may go from a stage. The last round must leave no test that it could still have."""
        objective, (tests, rounds) = self._objective, place
        if tests != self._base and not tests and objective.costs.total(self._base) == 0 and self._base in self._judged:
            return [Place(self._base, rounds)]  # What is free takes no round.
        may_end = {*self._base} <= {*tests} and (self._has_budget or tests == self._allowed)
        ways: list[Way] = [NO_MORE] * may_end
        has_all = bool(objective.allowed.all()) and objective.costs.total(self._allowed) <= objective.budget
        ways += [ALL_TESTS] * (has_all and rounds >= waits(self._gates, tests, self._allowed))
        for other in (other for other in self._judged if {*tests} < {*other}):
            left = rounds - waits(self._gates, tests, other)
            if left >= (0 if self._has_budget else waits(self._gates, other, self._allowed)):
                ways.append(Place(other, left))
        return ways

    def _routed(self, place: Place) -> Routed:
        judged, ways, price = self._judged[place.tests], self._ways(place), self._price(place.tests)
        leaning, sdp, is_sure, is_void, *_ = judged
        ends = {ALL_TESTS: np.full(len(sdp), self._last), NO_MORE: price + self._has_budget * (1 - sdp)}
        wait = _WAIT * (_THRIFT if self._has_budget else 1.0)
        options = np.array([self.routed(way).losses + wait if isinstance(way, Place) else ends[way] for way in ways]).T
        stopping = price + self._care * (1 - sdp) / (1 - self._objective.goal_for(leaning))
        least = min(self._price(way.tests) if isinstance(way, Place) else ends[way].min() for way in ways)
        is_lost, may_wait = is_void & (not self._has_budget), not self._has_budget and self._objective.allowed.all()
        is_done = is_sure & ((stopping <= least) | (not may_wait))  # No way on could lose less than to stop.
        rows, picks = np.flatnonzero(~is_done & ~is_lost), np.full(len(sdp), -1)
        kept, booster, picks[rows] = self._fitted(judged, rows, options[rows])
        going = np.where(picks < 0, np.where(is_done, least, self._last), options[np.arange(len(sdp)), kept[picks]])
        levels = np.zeros(self._count)
        for outcome in range(self._count * may_wait):
            own = np.flatnonzero(is_sure & (leaning == outcome))
            levels[outcome] = _level(sdp[own], (self._shares * (going - stopping))[own])
        stops = is_sure & (sdp >= levels[leaning])
        return Routed([ways[at] for at in kept], booster, levels, stops, picks, np.where(stops, stopping, going))

    def _fitted(self, judged: Judged, rows: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, Booster, np.ndarray]:
        """The ways that some of these `rows` take, a booster of their ``losses[row, way]``, and each row's pick."""
        if losses.shape[1] == 1 or not rows.size:
            return np.zeros(1, int), Booster.zero(1), np.zeros(len(rows), int)
        weights = self._shares[rows] / self._shares.mean()
        losses = losses - losses.mean(axis=1, keepdims=True)
        usual, binned = np.average(losses, axis=0, weights=weights), judged.binned
        own, rate = binned._replace(bins=np.ascontiguousarray(binned.bins[:, rows])), min(_SPEED / self._trees, 1.0)
        growth = Growth(own, judged.columns, SquareLoss(losses), np.tile(usual, (len(rows), 1)), rate, _ROWS, 0)
        trees, scores = growth.grown(weights, self._trees)
        kept, picks = np.unique(scores.argmin(axis=1), return_inverse=True)
        if len(kept) == 1:
            return kept, Booster.zero(1), picks
        turn = _PRECISION * np.eye(len(usual))[:, kept]
        return kept, booster_of(trees, binned, turn, usual @ turn), picks

    def flows(self, root: Place) -> dict[Place, Flow]:
        """The examples at each stage that has a way to it, with the smaller stages first."""
        coming, flows = {root: np.ones(len(self._shares), bool)}, {}
        while coming:
            rows = coming.pop(place := min(coming, key=lambda place: (len(place.tests), place)))
            routed = self.routed(place)
            flows[place] = Flow(rows, rows & routed.stops)
            for at, way in enumerate(routed.ways):
                if isinstance(way, Place):
                    coming[way] = coming.get(way, False) | (rows & ~routed.stops & (routed.picks == at))
        return flows


def _level(sdps: np.ndarray, gains: np.ndarray) -> float:
    """The SDP from which cases gain most by stopping. It is 0 where all should stop, and 1 where none should."""
    order = np.argsort(-sdps, kind="stable")
    ordered, totals = np.concatenate([[1.0], sdps[order], [0.0]]), np.append(0.0, gains[order].cumsum())
    count = len(sdps) - np.where(np.diff(ordered) < 0, totals, -np.inf)[::-1].argmax()
    return 0.0 if count == len(sdps) else round_between(ordered[count + 1], ordered[count])
