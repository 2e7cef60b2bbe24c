"""The keeper of a user's own classifier or function."""

from typing import Any

import numpy as np

from unswayed.api.keepers.keeper import MOST_DECIDED, Keeper, Learner, Table, without_blanks
from unswayed.core.decider import BLANK
from unswayed.core.schema import Cases, Columns
from unswayed.kept.own import privacy
from unswayed.kept.own.probing import blanks_taken, check_callable, scale_taken, user_rule
from unswayed.kept.own.reading import check_sizes, described, own_table
from unswayed.kept.own.variables import with_own_variables
from unswayed.kept.populations.classes import FEW_ROWS
from unswayed.kept.populations.mixture import learn
from unswayed.kept.populations.tails import limits_taken
from unswayed.kept.populations.weighing import weighed
from unswayed.kept.problem import KeptProblem
from unswayed.kept.replicas.matching import replicated
from unswayed.kept.rules.bands import Bands
from unswayed.kept.rules.layout import Layout
from unswayed.tables.roles import Header

_MOST_PROBED = 1000  # rows from which the rule is tried on values beyond them


class OwnKeeper(Keeper):
    """Keeps a user's classifier or function. `rule` is that, and the layout of its tables."""

    @classmethod
    def reading(
        cls, model: Any, cases: Any, features: Any, bands: Bands | None, positive: Any, read: dict[str, Any]
    ) -> Keeper:
        check_callable(model)
        frame, kind, names = own_table(model, cases, features, read)
        header = Header(names, "the cases")
        variables, types, values = described(
            frame, header.columns(read["categorical"], "categorical"), header.markers(read["missing"])
        )
        layout = Layout(tuple(types), kind)
        if features is None:
            rng = np.random.default_rng(0)
            some = values[np.sort(rng.permutation(len(values))[:MOST_DECIDED])]
            filled = without_blanks(some, rng)
            cases = np.where(np.isnan(some) & blanks_taken(model, layout, some, filled), BLANK, filled)
            unread = privacy.unread_columns(model, layout, cases)
            variables = [variable for at, variable in enumerate(variables) if at not in unread]
            layout, values = layout.without(unread), np.delete(values, unread, axis=1)
        tests = {variable.name for variable in variables}
        others = [name for name in names if name not in tests]
        return cls(Table(variables, values, others), (model, layout), bands, positive)

    def decided(self, rows: Any, filled: Cases, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        (model, layout), values = self.rule, self.table.values[rows]
        takes_blank = blanks_taken(model, layout, values, filled)
        cases = np.where(np.isnan(values) & takes_blank, BLANK, filled)
        rule, outcomes = user_rule(
            model, layout, cases, self.bands, self.positive, self.outcomes, np.random.default_rng([seed, 5])
        )
        return rule, takes_blank, outcomes

    def learner(self, rule: Any, takes_blank: np.ndarray, values: Cases, outcomes: np.ndarray, seed: int) -> Learner:
        cases = without_blanks(values, rng := np.random.default_rng([seed, 4]))
        has_few = np.bincount(outcomes, minlength=len(rule.labels)).min() < FEW_ROWS
        declared = scale_taken(rule, values, cases, rng) if has_few else {}
        needed = privacy.identifiers_needed(rule, self.table.variables, cases)
        variables, values = privacy.without_identifiers(self.table.variables, values, needed, seed)
        rule, variables, values, exposed = privacy.without_rare_texts(rule, variables, values, cases)
        check_sizes(variables)
        columns, is_nominal = Columns(tuple(variables)), self.table.is_nominal
        limits = limits_taken(rule, variables, values, without_blanks(values[:_MOST_PROBED], rng))
        rule = replicated(rule, takes_blank, without_blanks(values, rng))

        def problem_of(rows: Any, weights: np.ndarray | None) -> KeptProblem:
            population = learn(
                values[rows], outcomes[rows], len(rule.labels), is_nominal, seed, declared, limits=limits
            )
            population = weighed(population, values[rows], weights)
            problem = KeptProblem(columns, rule, population, takes_blank, seed, self.table.features, {})
            return with_own_variables(problem, (*exposed, *needed))

        return Learner(values, problem_of)
