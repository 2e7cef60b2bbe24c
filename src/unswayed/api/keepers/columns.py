"""The keeper of a rule that is fitted to a column."""

from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.api.keepers.keeper import Keeper, Learner, Table
from unswayed.core.copies import originals
from unswayed.core.decider import POSITIVE, TruthColumn
from unswayed.core.errors import InputError
from unswayed.core.schema import Cases, Columns
from unswayed.core.values import as_number
from unswayed.engines.past import PastRows
from unswayed.kept.own import privacy
from unswayed.kept.own.probing import MOST_OUTCOMES, sides_of
from unswayed.kept.populations.mixture import learn
from unswayed.kept.populations.tails import limits_taken
from unswayed.kept.populations.weighing import weighed
from unswayed.kept.problem import KeptProblem
from unswayed.kept.rules.bands import Bands
from unswayed.kept.rules.fitted import FittedRule, fit_model
from unswayed.tables import read_cases


class ColumnKeeper(Keeper):
    """Keeps a rule that it fits to a column. `rule` is the kind of model and the names of the classes."""

    @classmethod
    def reading(
        cls, name: str, cases: Any, features: Any, bands: Bands | None, positive: Any, model: str, read: dict[str, Any]
    ) -> Keeper:
        table = read_cases(cases, target=name, only=features, **read)
        place = Columns(table.variables).index(name)
        target, states = table.variables[place], table.values[:, place].astype(np.intp)
        present = np.unique(states).tolist()
        if len(present) > MOST_OUTCOMES:
            raise InputError(
                f"Column {target.name!r} has {len(present):,} different values, so it holds no outcomes. Compare it "
                "with a cut-off, and keep the result."
            )
        labels: Any = _typed([target.states[state] for state in present])
        groups: Any = [(code,) for code in range(len(labels))]
        if bands is not None or positive is not None:
            groups, labels = sides_of(labels, positive)
            bands = bands or Bands((0.5,))
        class_of = {present[code]: number for number, group in enumerate(groups) for code in group}
        classes = np.array([class_of.get(state, -1) for state in range(len(target.states))])
        right = classes if bands is None else np.where(classes == POSITIVE, len(bands.cutoffs), classes)
        truth = TruthColumn(target, tuple(right.tolist()))
        features = [pair for pair in zip(table.variables, table.values.T, strict=True) if pair[0] is not target]
        single = np.unique(originals(table.values))
        variables, columns = zip(*(privacy.pooled(one, codes, single) for one, codes in features), strict=True)
        read_table = Table(
            list(variables),
            np.column_stack(columns),
            [target.name, *table.unread],
            classes[states],
        )
        return cls(read_table, (model, tuple(labels)), bands, truth=truth)

    def decided(self, rows: Any, filled: Cases, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        (kind, labels), values = self.rule, self.table.values[rows]
        assert self.table.classes is not None
        if lacking := {*range(len(labels))} - {*self.table.classes[rows].tolist()}:
            raise InputError(f"No row has the outcome {labels[lacking.pop()]!r}, so no rule can be fitted.")
        sizes = [len(variable.states) for variable in self.table.variables]
        labels, threshold = (self.bands.names(labels), self.bands.as_threshold()) if self.bands else (labels, None)
        rule = FittedRule(fit_model(values, self.table.classes[rows], sizes, kind, seed), labels, threshold)
        return rule, np.isnan(values).any(axis=0), rule.decide(values).outcomes

    def with_truth(self, past: PastRows, seed: int) -> PastRows:
        def refit(problem: Any, places: np.ndarray) -> KeptProblem:
            return replace(problem, rule=self.decided(places, self.table.values[places], seed)[0])

        assert self.table.classes is not None
        classes, last = self.table.classes[past.places], len(self.bands.cutoffs) if self.bands else POSITIVE
        return replace(past, right=np.where(classes == POSITIVE, last, classes), refit=refit)

    def learner(self, rule: Any, takes_blank: np.ndarray, values: Cases, outcomes: np.ndarray, seed: int) -> Learner:
        variables, values = privacy.without_identifiers(self.table.variables, values, (), seed)
        limits, count = limits_taken(rule, variables, values, values), len(rule.labels)

        def problem_of(rows: Any, weights: np.ndarray | None) -> KeptProblem:
            population = learn(values[rows], outcomes[rows], count, self.table.is_nominal, seed, {}, limits=limits)
            population = weighed(population, values[rows], weights)
            return KeptProblem(Columns(tuple(variables)), rule, population, takes_blank, seed, self.table.features, {})

        return Learner(values, problem_of)


def _typed(states: list[str]) -> list[Any]:
    """The outcomes as numbers or as truth values, if they all spell such."""
    if {*states} == {"False", "True"}:
        return [state == "True" for state in states]
    if None in map(as_number, states):
        return states
    return [*map(int if all(state.lstrip("-").isdigit() for state in states) else float, states)]
