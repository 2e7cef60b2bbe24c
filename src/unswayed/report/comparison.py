"""A plan beside what the user would otherwise do: run all tests, a fixed set, or the top few. By the model's account.

`observed.py` makes the same comparison on held-out rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from unswayed.api.decision import Decision, decision_of
from unswayed.api.described import setting_of
from unswayed.api.plan import Plan, planner_of
from unswayed.core.costs import allowance
from unswayed.core.results import Bounded, exact
from unswayed.engines.set_engines import EngineCascade
from unswayed.evaluation.metrics import Metrics
from unswayed.evaluation.performance import LABELS, Evaluation, Performance
from unswayed.evaluation.selection import Selection
from unswayed.policies.replay import replay
from unswayed.report.tallies import Tally, Truth

LEVELS = (0.999, 0.99, 0.95, 0.9, 0.8)  # of the further plans
_LOOSER_PLANS = 2
_ROUGH_PRECISION = 0.02
_USAGE_CASES = 200


class Way(NamedTuple):
    """One way of choosing tests: its mean `cost`, the decisions that it `changed`, and those `lost` of each outcome.

    A set has its `features`. A way that `is_observed` on rows may have the agreement that the model `promised`, and
    rows that are `unchecked`, or that a blank left `unsettled`.
    """

    cost: float
    changed: Tally
    lost: dict[Any, Tally | None]
    features: tuple[str, ...] | None = None
    is_observed: bool = False
    promised: Bounded | None = None
    unchecked: int = 0
    unsettled: int = 0

    @classmethod
    def expected(cls, cost: float, agreement: Bounded, among: Mapping[Any, Any], features: Any = None) -> "Way":
        """A way with the model's figures."""
        lost = {label: None if share is None else Tally(share, None).rest for label, share in among.items()}
        return cls(cost, Tally(agreement, None).rest, lost, features)

    @classmethod
    def observed(cls, metrics: Metrics, promised: Bounded | None = None, features: Any = None) -> "Way":
        """A way with the figures of its trial."""
        lost = {
            label: None if share is None else Tally(share, metrics.count(code)).rest
            for code, (label, share) in enumerate(metrics.among().items())
        }
        changed = Tally(cast(Bounded, metrics.agreement()), metrics.rows).rest
        doubts = metrics.unchecked, int(metrics.judged.is_unsettled.sum())
        return cls(metrics.mean(metrics.trial.cost), changed, lost, features, True, promised, *doubts)

    def beats(self, other: "Way") -> bool:
        """Whether it costs no more on the rows, and changes so few that they lie below the other's interval."""
        is_fewer = self.changed.share < other.changed.share.lower
        return self.is_observed and other.is_observed and is_fewer and self.cost <= allowance(other.cost)

    @property
    def keeps_promise(self) -> bool:
        """Whether the observed interval reaches the promise."""
        return self.promised is None or 1 - self.changed.share.lower >= self.promised.lower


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

    `ways` has the "plan" and the "fixed_set" of the report, and "all_features". The options are `plans`, by their
    `stop_at`, and `sets`, by their tests. `tops` go by their number of tests, of which `top` cost about what the plan
    does; `top_sets` are the same as `select` would decide by them. Figures were observed on so many `rows` of a table
    of `total`, in `folds`; with no rows they are the model's.
    `truths` has the `ways` against the true outcomes, for which a rule that was fitted to the rows `is_refitted`.
    """

    ways: dict[str, Way]
    plans: dict[float, Way]
    sets: dict[tuple[str, ...], Way]
    tops: dict[int, Way]
    top: int | None = None
    usage: Usage | None = None
    rows: int = 0
    total: int = 0
    folds: int = 0
    truths: Mapping[str, Truth] = {}
    is_refitted: bool = False
    top_sets: Mapping[tuple[str, ...], Way] = {}


def of_evaluation(evaluation: Evaluation, column: str | None) -> Comparison:
    """The comparison that `evaluate` has made, against the true outcomes in this `column`."""
    everything = evaluation.all_features
    decisions = np.array([[*row.values()] for row in (everything.counts or {}).values()]).sum(axis=0)
    sizes = decisions.tolist() if decisions.sum() == evaluation.rows else [0] * len(everything.among or {})

    def way(part: Performance) -> Way:
        shares = zip((part.among or {}).items(), sizes, strict=True)
        cases = evaluation.rows == part.rows  # or the time limit left a plan fewer
        lost = {label: None if kept is None else Tally(exact(1 - kept), size * cases) for (label, kept), size in shares}
        changed = Tally(Bounded(part.observed, *part.interval, "sampled"), part.rows or evaluation.rows).rest
        promised = None if part.promise_kept else exact(part.promised)
        sets = {*(part.features or ())}
        features = sets.pop() if len(sets) == 1 else None
        return Way(part.mean_cost, changed, lost, features, True, promised, part.unchecked)

    parts: dict[str, Performance] = {name: getattr(evaluation, name) for name in LABELS}
    truths = {
        name: Truth.of_counts(column or "", part.counts, part.weaknesses) for name, part in parts.items() if part.counts
    }
    ways, rows = {name: way(part) for name, part in parts.items()}, evaluation.rows
    return Comparison(ways, {}, {}, {}, rows=rows, total=rows, folds=evaluation.folds, truths=truths)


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
    """The levels of the options, strictest first. A kept rule's looser plans retrace that, and so are nearly free."""
    stricter, looser = [level for level in LEVELS if level > stop_at], [level for level in LEVELS if level < stop_at]
    return [*stricter[-1:], stop_at, *looser[:_LOOSER_PLANS]]


def expected(
    decision: Decision,
    sets: Sequence[Selection],
    plans: Mapping[float, Way],
    stop_at: float,
    require: list[str],
    exclude: list[str],
) -> Comparison:
    """The comparison by the model's own account. The first of the `sets` is the report's.

    A threshold has better curves, and so gets no more tops.
    """
    setting, order = setting_of(roughly(decision)), ranking(decision, require, exclude)
    engines, plan = EngineCascade(setting.problem, setting.sampling), plans[stop_at]

    def top(count: int) -> Way:
        subset = setting.subset(setting.problem, order[:count])
        shares = engines.run(lambda engine: engine.agreement(subset))
        return Way.expected(decision.cost(order[:count]), shares.overall, setting.by_outcome(shares.among))

    counts = top_counts(decision, order, len(require), plan.cost)
    tops = {count: top(count) for count in sorted(counts[:1] if setting.problem.tags.has_log_odds else counts)}
    fixed = {best.features: of_selection(best) for best in sets}
    ways = {"plan": plan, "fixed_set": fixed[sets[0].features], "all_features": of_all_tests(decision, plan)}
    return Comparison(ways, dict(plans), fixed, tops, counts[0])


def of_selection(best: Selection) -> Way:
    """A set with the model's figures."""
    return Way.expected(best.cost, best.expected_sdp, best.among or {}, best.features)


def of_all_tests(decision: Decision, other: Way) -> Way:
    """All tests, which lose none of the outcomes that occur under an `other` way."""
    kept = {label: lost and exact(1.0) for label, lost in other.lost.items()}
    return Way.expected(decision.cost(), exact(1.0), kept)


def simulated_usage(plan: Plan) -> Usage:
    """The tests that the plan runs on cases drawn from the model."""
    planner = planner_of(plan)
    cases = planner.problem.draw(_USAGE_CASES, np.random.default_rng([planner.sampling.seed, 1]))
    return usage_of(plan.features, replay(planner, cases[:, planner.columns]).turns > 0)
