"""How thoroughly stages are fitted. Many sets of tests are tried roughly, and the few that are used are fitted well."""

from typing import NamedTuple


class Effort(NamedTuple):
    """The `folds` and the `rate` of a stage's trees, the most trees of each kind, and the `lessons` of each tree."""

    folds: int
    rate: float
    lessons: int
    lesson_trees: int
    margin_trees: int
    sharpness_trees: int
    offset_trees: int
    route_trees: int


ROUGH = Effort(2, 0.3, 0, 0, 40, 10, 20, 4)
MODERATE = Effort(2, 0.2, 6000, 100, 40, 20, 60, 10)
FINE = Effort(3, 0.15, 16_000, 300, 100, 60, 160, 24)
DEEP = FINE._replace(lessons=48_000, lesson_trees=900)  # for the last stage of a tail, which stands in for the rule
