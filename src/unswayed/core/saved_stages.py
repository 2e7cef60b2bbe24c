"""Stages in the file of a plan or a protocol: their declared shape, and the checks that their parts fit."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from unswayed.core.documents import Finite, Place, Record, Share, require
from unswayed.core.errors import located
from unswayed.core.stages import LEAVES, NO_MORE, Booster, Route, Scorer, Stage

_Score = Annotated[int, Meta(ge=-(2**31), le=2**31)]
_SPLITS, _LEAVES = (Meta(min_length=count, max_length=count) for count in (LEAVES - 1, LEAVES))


class _Tree(Record, array_like=True):
    tests: Annotated[tuple[Place, ...], _SPLITS]
    cutoffs: Annotated[tuple[Finite, ...], _SPLITS]
    blanks_rise: Annotated[tuple[Annotated[int, Meta(ge=0, le=1)], ...], _SPLITS]
    leaves: Annotated[tuple[tuple[_Score, ...], ...], _LEAVES]


class _Booster(Record):
    intercepts: tuple[_Score, ...]
    trees: tuple[_Tree, ...]

    def booster(self, scores: int, columns: set[int]) -> Booster:
        """The booster, which must have so many `scores`, and read no other `columns`."""
        sizes = {len(self.intercepts)}.union(*(map(len, tree.leaves) for tree in self.trees))
        require(sizes == {scores}, "its trees do not fit its outcomes or its ways")
        require(columns.issuperset(test for tree in self.trees for test in tree.tests), "it reads a test that it lacks")
        splits = (
            np.array([getattr(tree, name) for tree in self.trees], kind).reshape(-1, LEAVES - 1)
            for name, kind in (("tests", int), ("cutoffs", float), ("blanks_rise", bool))
        )
        leaves = np.array([tree.leaves for tree in self.trees], int).reshape(-1, LEAVES, scores)
        return Booster(next(splits), next(splits), next(splits), leaves, np.array(self.intercepts))


class SavedStage(Record):
    """What `stage_record` gave."""

    tests: tuple[Place, ...]
    blanks: tuple[Place, ...]
    levels: tuple[Share, ...]
    ceilings: tuple[Share, ...]
    ways: Annotated[tuple[Annotated[int, Meta(ge=NO_MORE)], ...], Meta(min_length=1)]
    margins: _Booster
    sharpness: _Booster
    offsets: _Booster
    losses: _Booster

    def stage(self, tests: int, outcomes: int) -> Stage:
        own = {*self.tests}
        require(len(self.levels) == len(self.ceilings) == outcomes, "it does not fit the outcomes")
        require(max(own, default=-1) < tests, f"there is no test {max(own, default=-1)}")
        require({*self.blanks} <= own, "it reads a test that it lacks")
        margins, offsets = self.margins.booster(outcomes, own), self.offsets.booster(outcomes, own)
        scorer = Scorer(margins, self.sharpness.booster(1, own), offsets)
        route = Route(self.ways, self.losses.booster(len(self.ways), own.union(range(tests, tests + outcomes + 1))))
        return Stage(self.tests, self.blanks, scorer, self.levels, self.ceilings, route)


def stage_record(stage: Stage) -> dict[str, Any]:
    """A stage as plain data."""
    boosters = stage.scorer._asdict() | {"losses": stage.route.losses}
    return {
        **{name: list(getattr(stage, name)) for name in ("tests", "blanks", "levels", "ceilings")},
        "ways": list(stage.route.ways),
        **{name: _booster_record(booster) for name, booster in boosters.items()},
    }


def _booster_record(booster: Booster) -> dict[str, Any]:
    parts = booster.tests, booster.cutoffs, booster.blanks_rise.astype(int), booster.leaves
    trees = [list(tree) for tree in zip(*(part.tolist() for part in parts), strict=True)]
    return {"intercepts": booster.intercepts.tolist(), "trees": trees}


def stages_in(saved: Sequence[SavedStage], tests: int, outcomes: int) -> tuple[Stage, ...]:
    """The stages of a file that has so many `tests` and `outcomes`."""
    require(not saved or not saved[0].tests, "the first stage must have no tests")
    stages = []
    for number, own in enumerate(saved):
        with located(f"Stage {number}"):
            stages.append(own.stage(tests, outcomes))
            ways = [way for way in own.ways if way >= 0]
            require(all(number < way < len(saved) for way in ways), "it must lead to later stages, or there is a cycle")
    return tuple(stages)
