"""Stages as plain data: the whole of a plan in rounds, or the tail of a protocol whose rule is no sum.

A *stage* is a set of tests with a few small trees, which give the chance of each full decision from those tests alone.
A case begins at the first stage. It stops at one that is sure enough, and otherwise goes on to a later, larger one.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unswayed.core.schema import Subset

DEPTH = 4  # of a tree
LEAVES = 2**DEPTH
UNIT = 2.0**-10  # Scores are whole numbers of this, so they add up alike in any order and any language.
SKIPPED = -1e200  # what trees are given for a test that a gate skips: less than any result
ALL_TESTS, NO_MORE = -1, -2  # in place of a later stage: the rule is to decide, or the likeliest outcome is the end


@dataclass(frozen=True, eq=False)
class Booster:
    """Full binary trees, in which split n leads to 2n + 1 and 2n + 2. The first of those past the splits is leaf 0.

    A case takes the second way where its result in ``tests[tree, split]`` is above the `cutoffs`, or is blank and
    `blanks_rise`. Each score is one of the `intercepts` plus its ``leaves[tree, leaf]``, in whole `UNIT`s.
    """

    tests: np.ndarray
    cutoffs: np.ndarray
    blanks_rise: np.ndarray
    leaves: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def zero(cls, scores: int) -> "Booster":
        """The booster with no tree, all of whose `scores` are 0."""
        splits, leaves = np.zeros((0, LEAVES - 1), np.int64), np.zeros((0, LEAVES, scores), np.int64)
        return cls(splits, splits.astype(float), splits > 0, leaves, np.zeros(scores, np.int64))


class Scorer(NamedTuple):
    """Gives the log-odds of each full decision, as ``margins * exp(sharpness) + offsets``.

    The margins foresee the rule's own scores, and the sharpness, which has one score, says how closely. Under a rule
    that has none the margins are 0.
    """

    margins: Booster
    sharpness: Booster
    offsets: Booster


class Route(NamedTuple):
    """Where a case goes on: to the first of the `ways` for which the booster of `losses` has the least score.

    That booster reads the tests, then the chance of each outcome, and then the SDP.
    """

    ways: tuple[int, ...]
    losses: Booster


class Stage(NamedTuple):
    """A set of `tests`, with the `scorer` that reads them. It has learned what a blank means in its `blanks` alone.

    A case stops once its SDP reaches the one of the `levels` for its likeliest outcome, if no other outcome's chance is
    above its own of the `ceilings`. Otherwise it takes the `route`.
    """

    tests: Subset
    blanks: Subset
    scorer: Scorer
    levels: tuple[float, ...]
    ceilings: tuple[float, ...]
    route: Route


def chances_of(scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """``[outcome, case]``: the chances from such log-odds. `starts` says where the outcomes of each output begin."""
    chances = np.empty(scores.shape)
    for first, end in pairwise(starts):
        odds = np.exp(scores[first:end] - scores[first:end].max(axis=0))
        chances[first:end] = odds / odds.sum(axis=0)
    return chances
