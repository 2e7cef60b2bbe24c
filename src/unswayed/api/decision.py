"""`Decision`: a rule with its tests, and the questions that can be asked of it."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from unswayed.api import records
from unswayed.api.described import Described
from unswayed.api.held_out_plans import plan_on_rows
from unswayed.api.plan import Plan, make_plan, warned
from unswayed.api.records import GOAL
from unswayed.api.score import Score
from unswayed.api.short_form import short_form_of
from unswayed.core.errors import InputError, checked_number, checked_whole, public, warn
from unswayed.core.floors import warn_of_outcomes_given_up
from unswayed.core.results import Bounded
from unswayed.engines.assessment import Assessment, assessed, ranked
from unswayed.engines.set_engines import EngineCascade, SetEngine
from unswayed.engines.setting import Setting, checked_sampling
from unswayed.evaluation.calibrating import calibration_of
from unswayed.evaluation.checked_sets import select_on_rows
from unswayed.evaluation.held_out import HeldOutArguments
from unswayed.evaluation.observed_sets import borne_out, with_observed
from unswayed.evaluation.selection import Chooser, Frontier, Retuning, Selection, warn_of_frontier
from unswayed.networks import Network, inference
from unswayed.networks.arguments import costs_of, network_problem
from unswayed.networks.learning.misfit import warn_of_copies, warn_of_errors
from unswayed.tables.roles import several

GivenEvidence = Mapping[Any, Any] | None
Level = float | Mapping[Any, float] | None  # for all outcomes, or by outcome


@public
class Decision(Described):
    """Decide positive when the probability that `target` is in a `positive` state reaches the `threshold`.

    Several thresholds give a zone instead. With no `positive`, the decision is the likeliest state, or with `utilities`
    the best action. A tie goes to the later outcome.

    `keep` gives a decision by any other rule, which has the same methods.

    Args:
        network: From `fit`, `load` or a converter.
        target: The variable that the decision is about.
        positive: One state of the target, or several.
        threshold: Between 0 and 1, or a rising list of them. By default 0.5, or what the `stakes` set.
        stakes: The costs of a false positive and of a false negative, in place of a threshold.
        utilities: Action -> state -> utility, or a table with the columns action, state and utility.
        features: The tests. The decision with all of them observed is the one that all others are compared with.
            By default a fitted model's columns, or else the network's leaves.
        costs: A mapping, or a table with the columns feature, cost and perhaps group, group_cost. By default those
            saved in the network, or 1 each.
        seed: For whatever is sampled.
        precision: The half-width of the 99% interval of a sampled SDP.
        n_jobs: Threads for searching and sampling; -1 is one a core. It changes no answer.
        memory_limit: The bytes that one exact query may take.

    >>> import unswayed as us
    >>> tests = {"test": ["swab", "scan", "fever"], "sensitivity": [0.8, 0.95, 0.7], "specificity": [0.9, 0.8, 0.6]}
    >>> decision = us.Decision(us.from_accuracies(tests, prevalence=0.3), "condition", positive="present")
    >>> best = decision.select(budget=1)
    >>> best.features, f"{best.expected_sdp:.1%}", best.optimal
    (('swab',), '93.2%', True)
    """

    _last: EngineCascade | None = None

    def __init__(
        self,
        network: Network,
        target: Any,
        *,
        positive: Any = None,
        threshold: Any = None,
        stakes: Any = None,
        utilities: Any = None,
        features: Iterable[Any] | None = None,
        costs: Any = None,
        seed: int = 0,
        precision: float = 0.005,
        n_jobs: int | None = None,
        memory_limit: float = inference.MEMORY_LIMIT,
    ) -> None:
        if not isinstance(network, Network):
            raise InputError(f"A decision needs a Network, from fit or load; not a {type(network).__name__}.")
        problem = network_problem(network, target, positive, threshold, stakes, utilities, features, memory_limit)
        prices = costs_of(network, [network.nodes[feature].name for feature in problem.features], costs)
        self._setting = Setting(problem, prices, checked_sampling(precision, seed, n_jobs))
        warn_of_errors(network, network.nodes[problem.target].name, len(problem.features))

    def __repr__(self) -> str:
        if not self._setting.problem.tags.has_log_odds:
            return f"Decision({' | '.join(map(str, self.outcomes))}, {len(self.features)} features)"
        event = f"{self.target} = {' or '.join(self.positive)}"
        return f"Decision(Pr({event}) >= {self.threshold:g}, {len(self.features)} features)"

    def __getstate__(self) -> dict[str, Any]:
        return records.pickled(self._setting)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._setting = records.unpickled(state)

    def _engines(self, evidence: GivenEvidence) -> EngineCascade:
        """The engines for one case. Those of the last are kept, since several questions about one case are usual."""
        problem, engines = self._setting.question(evidence), self._last
        if engines is None or not engines.problem.is_same_case(problem):
            self._last = engines = EngineCascade(problem, self._setting.sampling)
        return engines

    def cost(self, features: Iterable[Any] | None = None, *, evidence: GivenEvidence = None) -> float:
        """What these tests cost together, by default all of them. The evidence is already paid for."""
        problem = self._setting.question(evidence)
        tests = self._setting.subset(problem, self.features if features is None else features)
        return self._setting.costs_in(problem).total(tests)

    def assess(self, evidence: GivenEvidence = None, *, influences: int = 0) -> Assessment:
        """The decision on the evidence so far, and the probability that it stays once all tests are run.

        With `influences`, also that many of the table rows that sway it most, and the least change that would turn it.
        """
        count = checked_whole("influences", influences)
        return assessed(self._setting, self._engines(evidence), count, partial(calibration_of, self._setting))

    def rank(self, evidence: GivenEvidence = None) -> Any:
        """The remaining tests, best for their cost first, as a frame of feature, cost, value and value_per_cost.

        The value is what a test alone would tell, in bits: about the target's class on a network, and otherwise about
        the full decision. Each field of a bundle has the value and the price of the whole. The frame's
        ``attrs["guarantee"]`` says whether the values are exact or sampled.
        """
        return ranked(self._setting, self._setting.question(evidence))

    def expected_sdp(self, features: Iterable[Any], *, evidence: GivenEvidence = None) -> Bounded:
        """How often the decision after these tests equals the decision after all of them."""
        engines = self._engines(evidence)
        subset = self._setting.subset(engines.problem, features)
        return engines.run(lambda engine: engine.agreement(subset).overall)

    def short_form(self, features: Iterable[Any]) -> Score:
        """These tests as a score with small whole-number points, and cut-offs that agree most with this decision."""
        return short_form_of(self._setting, features).score

    def best_threshold(self, features: Iterable[Any], *, evidence: GivenEvidence = None) -> Retuning:
        """The threshold at which these tests alone agree most with this decision, which keeps its own."""
        engines = self._engines(evidence)
        subset = self._setting.subset(engines.problem, features)

        def retune(engine: SetEngine) -> Retuning:
            (threshold, after), before = engine.retuned(subset), engine.agreement(subset).overall
            after = before if threshold == self.threshold else after
            return Retuning(threshold, after, after - before)

        return engines.run(retune)

    def select(
        self,
        *,
        budget: float | None = None,
        agreement: Level = None,
        evidence: GivenEvidence = None,
        require: Iterable[Any] | None = (),
        exclude: Iterable[Any] | None = (),
        criterion: str = "robustness",
        method: str = "auto",
        tolerance: float = 1e-9,
        time_limit: float | None = 60,
        coverage: float | None = None,
        client: Any = None,
        held_out: Any = None,
        tune_on: Any = None,
        sensitivity: float | None = None,
        target: Any = None,
        positive: Any = None,
    ) -> Selection:
        """The best set of tests within a `budget`, or the cheapest whose expected SDP reaches an `agreement`.

        A decision that was learned from rows holds the set to the `agreement` on those too, by cross-validation.
        It warns where the set misses most of the cases of an outcome, as one under a budget can.

        Args:
            agreement: A share L of all cases, which also means that no outcome loses more than 5 (1 - L) of its cases,
                nor more than half. Or a mapping from outcomes to shares of their cases, which is taken as it is.
            require, exclude: Tests that the set must have, and must not have.
            criterion: "robustness" (the expected SDP), "information" or "utility".
            method: "auto", "sampling" even where an exact search is possible, or "paper" for the published MaxDR, which
                goes by the agreement in all cases alone.
            tolerance: The search ends once no other set can score more than this above the best.
            time_limit: Seconds, after which the best set so far comes back with its gap; so it does on Ctrl-C.
                Sampled figures then rest on fewer cases, and have wider bounds.
            coverage: Such as 0.95, to get an `interval` for the expected SDP over the model's posterior.
            client: A Dask client, or a scheduler's address, to search on a cluster.
            held_out: Past cases that the model has not seen. The set grows until they show the `agreement` with 95%
                confidence; under a `budget` they only measure it.
            tune_on: Past cases, such as the training rows. Under a `budget`, tests are then exchanged for as long as
                that raises the agreement on these rows.
            sensitivity: The share of truly positive cases that `held_out` must show to be found. The threshold is moved
                as far as that takes, and comes back in ``held_out.threshold``.
            target, positive: The column of `held_out` with the true outcome, and its positive values, as in `validate`.
        """
        asked = HeldOutArguments(held_out, agreement, sensitivity, target, positive)
        asked.refuse_without_rows()
        if (budget is None) == (agreement is None) and (budget is not None or sensitivity is None):
            raise InputError("Give either a budget or an agreement to select by.")
        if coverage is not None:
            coverage = checked_number("The coverage", coverage, 0, 1, ends="()")
            if sensitivity is not None:
                raise InputError("The coverage is for a given threshold, which a sensitivity moves. Give one of them.")
            if not self._setting.problem.tags.has_log_odds:
                raise InputError(
                    "The coverage is for a threshold on a network. To check another decision, give held_out."
                )
            if not self.network.has_counts:
                warn("The coverage gives no interval: the model has no counts. Fit it, or load it with a sample size.")
        engines = self._engines(evidence)
        chooser = Chooser(
            self._setting, engines, several(require), several(exclude), criterion, method, tolerance, time_limit, client
        )
        if held_out is not None or tune_on is not None:
            best = select_on_rows(chooser, budget, asked, tune_on)
        elif budget is None:
            best = borne_out(chooser, chooser.floors(agreement))
        else:
            best = with_observed(chooser, chooser.within(budget))
        warn_of_outcomes_given_up(best.among or {})
        warn_of_copies(self._setting.problem.schema, best.features, self.target)
        return best if coverage is None or not self.network.has_counts else chooser.with_interval(best, coverage)

    def frontier(
        self,
        *,
        budget: float | None = None,
        evidence: GivenEvidence = None,
        require: Iterable[Any] | None = (),
        exclude: Iterable[Any] | None = (),
        criterion: str = "robustness",
        method: str = "auto",
        tolerance: float = 1e-9,
        time_limit: float | None = 60,
        client: Any = None,
    ) -> Frontier:
        """The best set at every cost, up to `budget`, where the best score rises. The time limit is for all of them."""
        engines = self._engines(evidence)
        chooser = Chooser(
            self._setting, engines, several(require), several(exclude), criterion, method, tolerance, time_limit, client
        )
        frontier = Frontier(tuple(with_observed(chooser, step) for step in chooser.frontier(budget)))
        warn_of_frontier(frontier)
        return frontier

    def plan(
        self,
        *,
        budget: float | None = None,
        stop_at: Level = None,
        require: Iterable[Any] | None = (),
        exclude: Iterable[Any] | None = (),
        rounds: int | None = None,
        within: float | None = None,
        agreement: Level = None,
        held_out: Any = None,
        sensitivity: float | None = None,
        target: Any = None,
        positive: Any = None,
    ) -> Plan:
        """Tests chosen case by case: the least expected cost at which each case's SDP reaches `stop_at`, or the most
        agreement when no case spends over the `budget`. Every case runs what is in `require`, and none `exclude`.

        One level L in `stop_at` also means that no outcome loses more than 5 (1 - L) of its cases, nor more than half.
        A mapping has the SDP that a case needs to stop with each outcome, and is taken as it is. It warns of an outcome
        that a budget or an exclusion gives up.

        With `within`, a score's case also goes on until its total is `stop_at` sure to be that close to its estimate.

        With `rounds`, no case waits for results more often than that: a round orders many tests at once. Such a plan
        is fitted once, and then draws nothing.

        With `held_out`, past cases that the model has not seen, it is the loosest plan for which they show the
        `agreement` with 95% confidence. A `stop_at` is then the loosest allowed, and the agreement unless that is
        given. Under a `budget` the rows only measure the plan. An `agreement` by outcome, `sensitivity`, `target` and
        `positive` are as in `select`; the plan has the threshold that a sensitivity led to.
        """
        goal = dict(zip(GOAL, (budget, stop_at, several(require), several(exclude), rounds, within), strict=True))
        asked = HeldOutArguments(held_out, agreement, sensitivity, target, positive)
        asked.refuse_without_rows()
        if held_out is None and agreement is None:
            return warned(make_plan(self._setting, **goal))
        return warned(plan_on_rows(self._setting, goal, asked))


def decision_of(setting: Setting) -> Decision:
    """The decision that has this setting, for the package's own use."""
    decision = Decision.__new__(Decision)
    vars(decision).update(_setting=setting)
    return decision
