"""The saved plan of a kept rule, which holds no code and no row. docs/plans.md describes the file."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, structs

from unswayed.core.decider import TruthColumn
from unswayed.core.diagrams import UNFORCED
from unswayed.core.documents import DAMAGED, Finite, Label, Place, PlaceOrNone, Record, Share, record_type, require
from unswayed.core.errors import InputError, located
from unswayed.core.schema import Columns, SavedVariable
from unswayed.core.scoring import Scoring
from unswayed.engines.boosting import LEAVES, Boosted
from unswayed.engines.linear import Linear
from unswayed.engines.problem import Problem
from unswayed.engines.saved import SavedPlan
from unswayed.kept.arrays import SavedArray, array_group
from unswayed.kept.own.variables import with_own_variables
from unswayed.kept.populations.classes import LatentClasses
from unswayed.kept.populations.copula import MOST_CAUSES, Copulas
from unswayed.kept.populations.mixture import CLASS_SHARE, Mixture
from unswayed.kept.populations.support import Support
from unswayed.kept.problem import KeptProblem, Origin
from unswayed.kept.replicas.matching import replicated
from unswayed.kept.rules.boosters import as_estimator
from unswayed.kept.rules.external import UserRule, sklearn_settings
from unswayed.kept.rules.fitted import FittedRule
from unswayed.kept.rules.layout import ColumnType, Layout
from unswayed.kept.rules.points import PointsRule, Span
from unswayed.kept.rules.rule import Rule
from unswayed.kept.saved.released_scores import with_items
from unswayed.kept.scores.convolution import convolution_size
from unswayed.kept.scores.problem import ScoreProblem

# The axes: f features, k outcomes, g factors, a atoms, b bins, c and m components, q causes, t terms or trees, n nodes.
_Support: Any = array_group(factors="f:f", masses="a:+")
_Classes: Any = array_group(weights="c:+", outcomes="c:k", is_pure="c:2", shares="bc:+", bins="a:b", within="ka:+")
_Copulas: Any = array_group(weights="m:+", outcomes="m:k", means="mg", loadings="mgq", deviations="mg:+")
_Terms: Any = array_group(columns="t:f", states="t", centres="t", slopes="tk", intercepts="k")
_Trees: Any = array_group(
    starts="s", ranks="r", columns="tn:f", cutoffs="tn", blanks_rise="tn:2", leaves="tn", adds_to="t:k", intercepts="k"
)
_ColumnType: Any = record_type(ColumnType)
_Level = Annotated[float, Meta(gt=0, lt=1)]
_MOST_ATOMS = 2**15 - 1  # of a factor, since an atom is held in 16 bits


class _Population(Record):
    support: _Support
    tables: tuple[SavedArray, ...]
    classes: _Classes
    copulas: _Copulas | None = None
    class_share: _Level = CLASS_SHARE

    def mixture(self, columns: Columns, sizes: dict[str, int]) -> Mixture:
        tables = tuple(table.array.astype(float).reshape(-1) for table in self.tables)
        support = Support(tables=tables, is_nominal=tuple(map(bool, columns.sizes)), **self.support.unpacked(sizes))
        sizes["g"], lengths = len(support.members), np.diff(support.starts)
        classes = LatentClasses(support, **self.classes.unpacked(sizes))
        opens = np.diff(classes.bins, prepend=-1, append=sizes["b"])
        states = zip(columns.sizes, (table[np.isfinite(table)] for table in tables), strict=True)
        fits = (
            [*map(len, tables)] == lengths[support.factors].tolist()
            and 0 < lengths.min() <= lengths.max() <= _MOST_ATOMS
            and support.starts[-1] == sizes["a"]
            and np.isin(opens, (0, 1)).all()
            and opens[support.starts].all()
            and classes.is_pure.any()
            and (np.diff(classes.outcomes) >= 0).all()
            and all(not size or np.isin(own, range(size)).all() for size, own in states)
            and not any(np.isnan(table).any() for table in tables)
        )
        require(fits, "the population's tables do not fit each other")
        copulas = self.copulas and Copulas(support, **self.copulas.unpacked(sizes))
        require(all(sizes.get(axis, 1) for axis in "cm"), "the population has no components")
        require(sizes.get("q", 0) <= MOST_CAUSES, f"a copula has {MOST_CAUSES} causes at most")
        return Mixture(support, classes, copulas, self.class_share)


class _Rule(Record, tag_field="kind", kw_only=True):
    """What a `Rule.record` gave. Each kind makes the problem of its rule, from the plan and the user's own `model`."""

    threshold: _Level | Annotated[tuple[_Level, ...], Meta(min_length=2)] | None = None

    def check_bands(self, cutoffs: Any, outcomes: int) -> None:
        """Refuse thresholds or cut-offs that do not rise, or do not make so many outcomes."""
        fits = np.size(cutoffs) + 1 == outcomes and (np.diff(np.atleast_1d(cutoffs)) > 0).all()
        require(bool(fits), "the thresholds must rise, and be one fewer than the outcomes")


class _Logistic(_Rule, tag="logistic"):
    model: _Terms

    def problem(self, plan: "KeptPlan", model: Any) -> KeptProblem:
        return plan.keeping(FittedRule(Linear(**self.model.unpacked(plan.model_sizes)), plan.outcomes, self.threshold))


class _Boosted(_Rule, tag="boosted"):
    model: _Trees

    def problem(self, plan: "KeptPlan", model: Any) -> KeptProblem:
        trees, starts = Boosted(**self.model.unpacked(plan.model_sizes)), np.cumsum([0, *plan.columns.sizes])
        fits = np.array_equal(trees.starts, starts) and starts[-1] == len(trees.ranks)
        require(fits, "the ranks of the trees do not fit the variables")
        return plan.keeping(FittedRule(trees, plan.outcomes, self.threshold))


class _Score(_Rule, tag="score"):
    cutoffs: tuple[Finite, ...]
    intercept: Finite
    items: tuple[SavedArray, ...]
    answers: tuple[tuple[Finite, ...] | None, ...]
    scoring: Scoring = Scoring()

    def problem(self, plan: "KeptPlan", model: Any) -> KeptProblem:
        items = tuple(tuple(Span._make([*row[:4], int(row[4])]) for row in item.array.tolist()) for item in self.items)
        spans, labels = [span for item in items for span in item], plan.outcomes
        fits = (
            all(UNFORCED <= span.force < len(labels) and math.isfinite(span.points + span.slope) for span in spans)
            and all(items)
            and len(items) == len(self.answers) == len(plan.variables)
            and len(self.cutoffs) + 1 == len(labels)
            and [*self.cutoffs] == sorted(self.cutoffs)
        )
        require(fits, "the score does not fit its variables and outcomes")
        self.scoring.check(len(items))
        names = tuple(plan.columns.variables)
        rule = PointsRule(names, items, self.answers, self.intercept, self.cutoffs, labels, self.scoring)
        problem = plan.keeping(rule, ScoreProblem)
        if problem.population.copulas is None:
            support = problem.population.support
            require((support.factors == np.arange(len(items))).all(), "a score's latent classes are over single items")
            problem = replace(problem, is_too_fine=math.isinf(convolution_size(rule, list(support.tables))))
        columns, rule = with_items(problem.columns, rule)
        return replace(problem, columns=columns, rule=rule)


class _Own(_Rule, tag="own"):
    table: str
    columns: tuple[_ColumnType, ...]
    order: tuple[tuple[Place, ...], ...] | None
    follows_probabilities: bool
    probes: SavedArray
    decisions: tuple[int, ...]
    unread: tuple[tuple[Place, Any], ...] = ()
    exposed: tuple[str, ...] = ()
    own_threshold: float | None = None
    settings: dict[str, Any] | None = None
    cutoffs: tuple[Finite, ...] = ()
    has_replica: bool = True  # which is worth a try in a file that does not say

    def problem(self, plan: "KeptPlan", model: Any) -> KeptProblem:
        layout = Layout(tuple(ColumnType(**structs.asdict(column)) for column in self.columns), self.table, self.unread)
        habits = self.follows_probabilities, self.own_threshold, self.settings or sklearn_settings()
        if self.cutoffs:
            self.check_bands(self.cutoffs, len(plan.outcomes))
        rule = UserRule(as_estimator(model), layout, plan.outcomes, self.order, self.threshold, *habits, self.cutoffs)
        problem = plan.keeping(rule)
        if self.has_replica:
            problem = replace(problem, rule=replicated(rule, problem.takes_blank, self.probes.array))
        return with_own_variables(problem, self.exposed)

    def check(self, problem: Problem, model: Any) -> None:
        """Refuse a model that does not decide the saved made-up cases as the plan's own did."""
        if self.order is not None and not hasattr(as_estimator(model), "predict_proba"):
            raise InputError("This is not the rule that the plan was saved with, which had predict_proba.")
        try:
            probes = self.probes.array.reshape(-1, len(problem.features))
            differences = int((problem.decide_drawn(probes) != np.array(self.decisions)).sum())
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The rule cannot be checked against the plan: {error}") from None
        if differences:
            raise InputError(
                f"This is not the rule that the plan was saved with: it decides {differences} of {len(probes)} made-up "
                "cases differently. Give that rule, or keep this one and make a new plan."
            )


class _Truth(Record):
    variable: SavedVariable
    outcomes: tuple[PlaceOrNone, ...]


class SavedOrigin(Record, kw_only=True):
    """What `Origin.record` gave."""

    truth: _Truth | None = None
    rows: int
    digest: str
    blanks: tuple[Share, ...]

    def origin(self, features: int, outcomes: int) -> Origin:
        truth = TruthColumn(self.truth.variable.variable(), self.truth.outcomes) if self.truth else None
        fits = not truth or [code < outcomes for code in truth.outcomes] == [True] * len(truth.variable.states)
        require(fits and len(self.blanks) == features, '"origin" does not fit the variables and the outcomes')
        return Origin(truth, self.rows, self.digest, self.blanks)


class KeptPlan(SavedPlan, kw_only=True):
    """The saved plan of a kept rule."""

    origin: SavedOrigin
    variables: tuple[SavedVariable, ...]
    takes_blank: tuple[bool, ...]
    outcomes: tuple[Label, ...]
    rule: _Logistic | _Boosted | _Score | _Own
    population: _Population

    @property
    def columns(self) -> Columns:
        """The variables."""
        return Columns(tuple(variable.variable() for variable in self.variables))

    @property
    def sizes(self) -> dict[str, int]:
        """The sizes of the axes that are known before any array is read."""
        return {"f": len(self.variables), "k": len(self.outcomes), "n": LEAVES, "2": 2}

    @property
    def model_sizes(self) -> dict[str, int]:
        """The `sizes` for a fitted model, which under thresholds has two classes whatever the outcomes."""
        return self.sizes | ({} if self.rule.threshold is None else {"k": 2})

    @property
    def needs_rule(self) -> bool:
        return isinstance(self.rule, _Own)

    def check_rule(self, problem: Problem, model: Any) -> None:
        if isinstance(self.rule, _Own):
            self.rule.check(problem, model)

    def problem(self, given: Mapping[str, Any]) -> Problem:
        with located(DAMAGED):
            require(len(self.columns.variables) == len(self.variables), "two variables have one name")
            require(len(self.takes_blank) == len(self.variables), '"takes_blank" does not fit the variables')
            if self.rule.threshold is not None:
                self.rule.check_bands(self.rule.threshold, len(self.outcomes))
            try:
                return self.rule.problem(self, given.get("model"))
            except InputError:
                raise
            except (IndexError, OverflowError, TypeError, ValueError) as error:
                raise InputError(f"the rule and its population do not fit each other ({error}).") from None

    def keeping(self, rule: Rule, kind: Any = KeptProblem) -> Any:
        """The problem of this rule with the plan's variables and population."""
        columns, features = self.columns, tuple(range(len(self.variables)))
        population = self.population.mixture(columns, self.sizes)
        origin = self.origin.origin(len(features), len(self.outcomes))
        return kind(columns, rule, population, np.array(self.takes_blank, bool), self.seed, features, {}, origin=origin)
