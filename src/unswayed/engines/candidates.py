"""A set of tests with its score, and what a search finds."""

from typing import NamedTuple

from unswayed.core.results import Bounded
from unswayed.core.schema import Subset

TIED = 1e-9  # scores this close count as equal
SCORE_ROUNDING = 1e-12  # the most that floating point moves an agreement, or another score of about 1


class Candidate(NamedTuple):
    """A set of tests, with its cost and its score."""

    subset: Subset
    cost: float
    score: Bounded

    @property
    def preference(self) -> tuple[float, int, Subset]:
        """Among tied sets: the cheapest, then the smallest, then the first in declared order."""
        return self.cost, len(self.subset), self.subset


class Found(NamedTuple):
    """The best set that reaches the goal, if any, and a score that no other set exceeds (None without proof)."""

    best: Candidate | None
    ceiling: float | None
