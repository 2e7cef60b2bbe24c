"""The declared shape of a protocol's file, and the checks that its parts fit each other."""

import math
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import astuple

from unswayed.core.batteries import Combine, check_scales
from unswayed.core.bins import is_rising
from unswayed.core.costs import Costs
from unswayed.core.diagrams import (
    HAND_OVER,
    QUANTILES,
    Ask,
    Band,
    Diagram,
    Frozen,
    Ladder,
    Limits,
    Node,
    Profile,
    Question,
    Questionnaire,
    Scale,
    Stop,
    Term,
    Total,
)
from unswayed.core.documents import Finite, Label, Place, PlaceOrNone, Record, Share, require
from unswayed.core.errors import located
from unswayed.core.estimates import Classes, Within
from unswayed.core.promises import Promise
from unswayed.core.saved_figures import SavedCheck, SavedFigure, SavedObserved, SavedShare, check_among
from unswayed.core.saved_stages import SavedStage, stages_in
from unswayed.core.schema import SavedVariable
from unswayed.core.scoring import Scoring

_Numbers = tuple[Finite, ...]
_Places = tuple[Place, ...]
_Prices = tuple[Annotated[float, Meta(ge=0, le=sys.float_info.max)], ...]


def _check_rising(cuts: Iterable[float]) -> None:
    require(is_rising(cuts), "cuts must rise")


def _check_places(places: Iterable[int], count: int, noun: str) -> None:
    require((last := max(places, default=-1)) < count, f"there is no {noun} {last}")


def _range(low: float | None, high: float | None) -> tuple[float, float]:
    """The ends of a range, of which null is no limit."""
    return -math.inf if low is None else low, math.inf if high is None else high


class _Question(SavedVariable, kw_only=True):
    cutoffs: _Numbers | None
    choices: _Numbers
    scale: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_rising(self.choices)

    def question(self) -> Question:
        facts = self.variable().facts
        return Question(self.name, self.states, self.cutoffs, self.missing, facts, self.choices, self.scale)


class _Term(Record):
    cuts: _Numbers
    points: tuple[Finite | None, ...]
    slopes: _Numbers
    forces: tuple[PlaceOrNone, ...]
    least: Finite | None
    most: Finite | None
    guess: Finite
    pull: Finite

    def __post_init__(self) -> None:
        _check_rising(self.cuts)
        lengths = {*map(len, (self.points, self.slopes, self.forces))}
        require(lengths == {len(self.cuts) + 1}, "points do not fit their ranges")

    def term(self) -> Term:
        points = tuple(math.nan if value is None else value for value in self.points)
        return Term(self.cuts, points, self.slopes, self.forces, *_range(self.least, self.most), self.guess, self.pull)


class _Total(Record):
    terms: tuple[_Term, ...]
    intercept: Finite
    cutoffs: _Numbers
    slack: Finite
    is_exact: bool
    scoring: Scoring = Scoring()
    classes: Classes | None = None

    def total(self, tests: int, outcomes: int) -> Total:
        fits = len(self.terms) == tests and len(self.cutoffs) + 1 == outcomes
        require(fits, "the total does not fit the tests and outcomes")
        _check_rising(self.cutoffs)
        self.scoring.check(tests)
        _check_places((max(term.forces) for term in self.terms), outcomes, "outcome")
        total = Total(tuple(term.term() for term in self.terms), *astuple(self)[1:])
        if self.classes is not None:
            self.classes.check(total)
        return total


class _HandOver(Record, array_like=True, tag="hand over"):
    def node(self, before: list[Node], tests: int, outcomes: int) -> Node:
        return HAND_OVER


class _Stop(Record, array_like=True, tag="stop"):
    outcome: Place
    sdp: Share | None
    reached: bool

    def node(self, before: list[Node], tests: int, outcomes: int) -> Node:
        _check_places([self.outcome], outcomes, "outcome")
        return Stop(*astuple(self))


class _Ask(Record, array_like=True, tag="ask"):
    test: Place
    cuts: _Numbers
    then: _Places
    blank: Place

    def node(self, before: list[Node], tests: int, outcomes: int) -> Node:
        require(len(self.cuts) + 1 == len(self.then), "each range needs a node to go to")
        require(max(*self.then, self.blank) < len(before), "it must lead to earlier nodes only, or there is a cycle")
        _check_places([self.test], tests, "test")
        _check_rising(self.cuts)
        return Ask(*astuple(self))


class _Ladder(Record, array_like=True, tag="ladder"):
    tests: _Places
    bands: tuple[tuple[tuple[Finite | None, Finite | None, Place], ...], ...]
    least: Place

    def node(self, before: list[Node], tests: int, outcomes: int) -> Node:
        steps = tuple(tuple(Band(*_range(low, high), stop) for low, high, stop in bands) for bands in self.bands)
        fits = len({*self.tests}) == len(self.tests) == len(steps) >= max(self.least, 1)
        require(fits, "a ladder needs different tests, each with its bands, and no fewer than it must ask")
        _check_places(self.tests, tests, "test")
        stops = {band.stop for bands in steps for band in bands}
        are_stops = all(stop < len(before) and isinstance(before[stop], Stop) for stop in stops)
        require(are_stops, "a band must lead to an earlier stop, or there may be a cycle")
        covered = -math.inf
        for band in sorted(steps[-1]):
            covered = max(covered, band.high) if band.low <= covered else covered
        require(covered == math.inf, "a ladder's last step leaves some totals without a decision")
        return Ladder(self.tests, steps, self.least)


class _Limits(Record):
    required: _Places
    excluded: _Places
    has_budget: bool
    within: Within | None = None


class _Costs(Record):
    own: _Prices
    groups: _Places
    shared: _Prices


class _Profile(Record):
    blanks: Share | None
    shares: tuple[Share, ...]
    quantiles: _Numbers

    def __post_init__(self) -> None:
        require(len(self.quantiles) in (0, len(QUANTILES)), f"a profile has {len(QUANTILES)} quantiles or none")


class _Moves(Record, kw_only=True):
    """What a protocol and each scale of a battery have."""

    nodes: Annotated[tuple[_HandOver | _Stop | _Ask | _Ladder, ...], Meta(min_length=1)]
    total: _Total | None = None
    common_ladder: Place | None = None
    limits: _Limits | None = None

    def diagram(self, questions: tuple[Question, ...], outcomes: int) -> Diagram:
        sizes, nodes = (len(questions), outcomes), list[Node]()
        for place, saved in enumerate(self.nodes):
            with located(f"Node {place}"):
                nodes.append(saved.node(nodes, *sizes))
        require(self.total or not any(isinstance(node, Ladder) for node in nodes), "a ladder needs a total")
        if (common := self.common_ladder) is not None:
            _check_places([common], len(nodes), "node")
            is_first = isinstance(nodes[common], Ladder) and not any(isinstance(node, Ask) for node in nodes[:common])
            require(is_first, "the common ladder must come before every question")
        limits = Limits(*astuple(self.limits)) if self.limits else Limits()
        _check_places(limits.required + limits.excluded, len(questions), "test")
        total = self.total.total(*sizes) if self.total else None
        return Diagram(Questionnaire(questions), tuple(nodes), total, common, limits)


class _Scale(_Moves, kw_only=True):
    name: str
    outcomes: tuple[Label, ...]
    tests: _Places


class _Promise(Record):
    overall: Share | None
    among: tuple[Share | None, ...]
    given: tuple[Share | None, ...]


class SavedProtocol(_Moves, kw_only=True):
    """A protocol's file. Version 1 has no `limits` and no `among`."""

    format: str
    version: int
    fingerprint: str
    outcomes: tuple[Label, ...]
    tests: tuple[_Question, ...]
    costs: _Costs
    right: tuple[PlaceOrNone, ...]
    says_true: bool
    profiles: tuple[_Profile, ...]
    expected_cost: SavedFigure
    expected_sdp: SavedShare
    share_reached: SavedShare
    truth: _Question | None = None
    positive: tuple[Label, ...] | None = None
    among: tuple[SavedShare | None, ...] | None = None
    held_out: SavedCheck | None = None
    promise: _Promise | None = None
    observed: SavedObserved | None = None
    scales: tuple[_Scale, ...] = ()
    combine: Combine = None
    stages: tuple[SavedStage, ...] = ()

    def __post_init__(self) -> None:
        tests, outcomes, costs = len(self.tests), len(self.outcomes), self.costs
        require(self.version == 1 or None not in (self.limits, self.among), '"limits" or "among" is missing')
        require(len({test.name for test in self.tests}) == tests, "two tests have one name")
        require(
            {*map(len, (costs.own, costs.groups, self.profiles))} == {tests}, "each test needs a cost and a profile"
        )
        _check_places(costs.groups, len(costs.shared), "group of costs")
        _check_places(self.right, outcomes, "outcome")
        truths = self.truth.states if self.truth else ()
        require(len(self.right) == len(truths), '"right" does not fit "truth"')
        require({*(self.positive or ())} <= {*self.outcomes, *truths}, '"positive" must name outcomes or true states')
        for test, profile in zip(self.tests, self.profiles, strict=True):
            fits = not profile.shares or len(profile.shares) >= len(test.states) > 0
            require(fits, f"the profile of {test.name!r} does not fit its states")
        require(self.among is None or len(self.among) == outcomes, '"among" must have a figure for each outcome')
        for levels in (self.promise.among, self.promise.given) if self.promise else ():
            require(len(levels) in (0, outcomes), '"promise" must have a level for each outcome, or for none')
        check_among(outcomes, self.held_out, self.observed)

    def _diagram(self) -> Diagram:
        questions, scales = tuple(test.question() for test in self.tests), []
        if self.scales or self.combine:
            parts = [(scale.name, scale.outcomes, scale.tests) for scale in self.scales]
            check_scales(parts, len(questions), self.combine, self.outcomes)
        for scale in self.scales:
            with located(f"The scale {scale.name!r}"):
                own = scale.diagram(tuple(questions[test] for test in scale.tests), len(scale.outcomes))
                require(own.holds_rule, "it needs its total")
            scales.append(Scale(scale.name, scale.outcomes, scale.tests, own))
        require(not (self.stages and scales), "a battery has no stages")
        own, stages = (
            self.diagram(questions, len(self.outcomes)),
            stages_in(self.stages, len(questions), len(self.outcomes)),
        )
        return replace(own, scales=tuple(scales), combine=self.combine, stages=stages, reads_bundles=self.version > 1)

    def frozen(self) -> Frozen:
        """The protocol, without its checks on real rows."""
        return Frozen(
            diagram=self._diagram(),
            outcomes=self.outcomes,
            costs=Costs(np.array(self.costs.own), np.array(self.costs.groups, int), np.array(self.costs.shared)),
            truth=self.truth.question() if self.truth else None,
            right=self.right,
            positive=self.positive,
            as_booleans=self.says_true,
            promise=Promise(*astuple(self.promise)) if self.promise else None,
            profiles=tuple(Profile(*astuple(profile)) for profile in self.profiles),
            expected_cost=self.expected_cost.bounded(),
            expected_sdp=self.expected_sdp.bounded(),
            share_reached=self.share_reached.bounded(),
            among=tuple(share.bounded() if share else None for share in self.among or [None] * len(self.outcomes)),
        )
