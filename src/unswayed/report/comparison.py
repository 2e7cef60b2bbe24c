"""A plan beside what the user would otherwise do: run all tests, a fixed set, or the top few. By the model's account.

`observed.py` makes the same comparison on held-out rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unswayed.api.decision import Decision, decision_of
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, planner_of
from unswayed.core.costs import allowance
from unswayed.core.results import exact
from unswayed.engines.set_engines import EngineCascade
from unswayed.evaluation.performance import LABELS, Evaluation, Performance
from unswayed.evaluation.selection import Selection
from unswayed.policies.replay import replay

LEVELS = (0.99, 0.95, 0.9, 0.8)  # of the further plans on a curve
_ROUGH_PRECISION = 0.02
_USAGE_CASES = 200


class Way(NamedTuple):
    """One way of choosing tests. Observed figures are plain numbers, and the model's are `Bounded`."""

    cost: float
    agreement: float
    among: Mapping[Any, Any]
    tests: float | None = None
    observed: Performance | None = None


class Usage(NamedTuple):
    """The share of `cases` in which the plan runs each test, most used first; and the `counts` of tests, ascending."""

    cases: int
    shares: dict[str, float]
    counts: np.ndarray

    def needed_by(self, share: float) -> int:
        """The number of tests that is enough for this share of the cases."""
        return int(np.quantile(self.counts, share, method="inverted_cdf"))


class Comparison(NamedTuple):
    """Several ways of choosing tests, side by side.

    `ways` has some of "plan", "fixed_set", "top", "information_gain" and "all_features".
    The curves are `plans`, by their `stop_at`, and `tops`, by their number of tests; "top" is that of `top` tests.
    Figures were observed on so many `rows` of a table of `total`, in `folds`; with no rows they are the model's.
    """

    ways: dict[str, Way]
    plans: dict[float, Way]
    tops: dict[int, Way]
    top: int | None = None
    usage: Usage | None = None
    rows: int = 0
    total: int = 0
    folds: int = 0


def way_of(part: Performance) -> Way:
    """A way with the figures that held-out rows gave."""
    return Way(part.mean_cost, part.observed, part.among or {}, part.mean_tests, part)


def of_evaluation(evaluation: Evaluation) -> Comparison:
    """The comparison that `evaluate` has made."""
    ways = {name: way_of(getattr(evaluation, name)) for name in LABELS}
    return Comparison(ways, {}, {}, rows=evaluation.rows, total=evaluation.rows, folds=evaluation.folds)


def usage_of(features: Sequence[str], ran: np.ndarray) -> Usage:
    """The usage of the features, from a mask of those that each case ran."""
    shares = sorted(zip(features, ran.mean(axis=0).tolist(), strict=True), key=lambda pair: -pair[1])
    return Usage(len(ran), {name: share for name, share in shares if share}, np.sort(ran.sum(axis=1)))


def roughly(decision: Decision) -> Decision:
    """The same decision, whose sampled figures rest on fewer cases."""
    setting = setting_of(decision)
    precision = max(setting.sampling.precision, _ROUGH_PRECISION)
    return decision_of(replace(setting, sampling=replace(setting.sampling, precision=precision)))


def ranking(decision: Decision, require: Sequence[str], exclude: Sequence[str]) -> list[str]:
    """The required tests, and then the others by what each tells alone for its cost."""
    return [*require, *(name for name in decision.rank()["feature"] if name not in {*require, *exclude})]


def top_counts(decision: Decision, order: Sequence[str], least: int, cost: float) -> list[int]:
    """How many of the top tests to try: first the fewest that cost as much as the plan, then fewer and more."""
    enough = (count for count in range(least, len(order)) if allowance(decision.cost(order[:count])) >= cost)
    count = next(enough, len(order))
    others = (other for other in (count // 2, 2 * count, 4 * count) if max(least, 1) <= other < len(order))
    return list(dict.fromkeys([count, *others]))


def levels_for(stop_at: float) -> list[float]:
    """The levels of a curve of plans. A kept rule's looser plans retrace a stricter one, and so are nearly free."""
    return [stop_at, *(level for level in LEVELS if level < stop_at)]


def expected(
    decision: Decision, best: Selection, plan: Any, plans: Sequence[Any], require: list[str], exclude: list[str]
) -> Comparison:
    """The comparison by the model's own account.

    `plan` and `plans` have a plan's expected figures. A threshold has better curves, and so gets no more tops.
    """
    setting, order = setting_of(roughly(decision)), ranking(decision, require, exclude)
    engines = EngineCascade(setting.problem, setting.sampling)

    def top(count: int) -> Way:
        subset = setting.subset(setting.problem, order[:count])
        shares = engines.run(lambda engine: engine.agreement(subset))
        return Way(decision.cost(order[:count]), shares.overall, setting.by_outcome(shares.among), count)

    counts = top_counts(decision, order, len(require), plan.expected_cost)
    tops = {count: top(count) for count in sorted(counts[:1] if setting.problem.tags.has_log_odds else counts)}
    curve = {one.stop_at: Way(one.expected_cost, one.expected_sdp, one.among) for one in plans}
    occurring = [label for label, share in plan.among.items() if share is not None]
    ways = {
        "plan": curve[plan.stop_at],
        "fixed_set": Way(best.cost, best.expected_sdp, best.among or {}),
        "top": tops[counts[0]],
        "all_features": Way(decision.cost(), exact(1.0), dict.fromkeys(occurring, exact(1.0))),
    }
    return Comparison(ways, curve, tops, counts[0])


def simulated_usage(plan: Plan) -> Usage:
    """The tests that the plan runs on cases drawn from the model."""
    planner = planner_of(plan)
    cases = planner.problem.draw(_USAGE_CASES, np.random.default_rng([planner.sampling.seed, 1]))
    return usage_of(plan.features, replay(planner, cases[:, planner.columns]).turns > 0)
