"""The keepers of a score and of a battery."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.api.keepers.keeper import Keeper, Learner, Table, without_blanks
from unswayed.api.score import Score, key_of
from unswayed.core.copies import originals
from unswayed.core.decider import BLANK
from unswayed.core.errors import InputError, located
from unswayed.core.schema import Cases, Columns, PlainVariable
from unswayed.kept.batteries.binding import BoundBattery, on_one_table
from unswayed.kept.batteries.learning import as_learned_by_all, battery_problem
from unswayed.kept.own.privacy import pooled
from unswayed.kept.populations.mixture import learn
from unswayed.kept.populations.weighing import weighed
from unswayed.kept.problem import KeptProblem
from unswayed.kept.scores.background import with_background
from unswayed.kept.scores.binding import bound
from unswayed.kept.scores.convolution import convolution_size
from unswayed.kept.scores.problem import ScoreProblem, as_learned, declared_answers, fitting_outcomes
from unswayed.tables import read_cases
from unswayed.tables.frames import is_bare
from unswayed.tables.roles import Header
from unswayed.tables.rows import Rows


class ScoreKeeper(Keeper):
    """Keeps a score. Its population allows each declared answer."""

    @classmethod
    def reading(cls, score: Any, cases: Any, read: dict[str, Any]) -> "ScoreKeeper":
        return cls.of_rows(score, Rows(cases, read["reading"]), is_bare(cases), read)

    @classmethod
    def of_rows(
        cls, score: Score, rows: Rows, by_position: bool, read: dict[str, Any], scale: str = ""
    ) -> "ScoreKeeper":
        key, header = key_of(score), Header(rows.names, rows.title)
        names = {feature: header.column(feature, "in the score") for feature in key.features}
        header.columns(read["categorical"], "categorical")
        ignored = header.columns(read["ignore"], "ignore")
        for name in sorted(ignored & {*names.values()}):
            raise InputError(f"{name!r} is needed, so it cannot be ignored.")
        if by_position:  # Later arrays are read by position, so the features keep the order of the columns.
            key = key._replace(lines=sorted(key.lines, key=lambda line: rows.names.index(names[line.feature])))
        frame = rows.only([names[feature] for feature in key.features])
        others = [name for name in rows.names if name not in names.values()]
        beside = [name for name in others if name not in ignored]
        variables, rule, values = bound(key, frame, header.markers(read["missing"]), lambda: rows.top(beside), scale)
        return cls(Table(variables, values, others), rule)

    def informed(self, variables: Any, values: Cases) -> tuple[list[PlainVariable], Any, Cases]:
        """Further columns as the population takes them, the rule with a place for each, and their codes."""
        return with_background(self.rule, variables, values)

    def decided(self, rows: Any, filled: Cases, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        takes_blank = np.full(filled.shape[1], bool(self.rule.scoring.min_answered))
        return self.rule, takes_blank, fitting_outcomes(self.rule, self.table.values[rows], filled)

    def learner(self, rule: Any, takes_blank: np.ndarray, values: Cases, outcomes: np.ndarray, seed: int) -> Learner:
        values = as_learned(rule, values)
        declared = declared_answers(rule, values)
        answers = [np.union1d(column[~np.isnan(column)], declared.get(at, ())) for at, column in enumerate(values.T)]
        is_exact = math.isfinite(convolution_size(rule, answers))
        columns, is_nominal = Columns(tuple(self.table.variables)), self.table.is_nominal

        def problem_of(rows: Any, weights: np.ndarray | None) -> KeptProblem:
            population = learn(values[rows], outcomes[rows], len(rule.labels), is_nominal, seed, declared, is_exact)
            population = weighed(population, values[rows], weights)
            return ScoreProblem(columns, rule, population, takes_blank, seed, self.table.features, {})

        return Learner(values, problem_of)


def with_known_columns(
    keeper: "ScoreKeeper | BatteryKeeper", cases: Any, features: Any, read: dict[str, Any]
) -> Keeper:
    """The keeper of a score or a battery, with those of the `features` that are none of its items."""
    table, items = keeper.table, [variable.name for variable in keeper.table.variables]
    named = Header([*items, *table.others], "the cases").columns(features, "features")
    if named & {*items} and not named >= {*items}:
        raise InputError("A score takes all its items. In features, name only columns that are known beforehand.")
    if not (further := [name for name in table.others if name in named]):
        return keeper
    if is_bare(cases):
        raise InputError("Columns that are known beforehand need names, so give the cases as a table with a header.")
    known = read_cases(cases, only=further, **read)
    single = np.unique(originals(np.hstack([table.values, known.values]), only_rich=True))
    pairs = zip(known.variables, known.values.T, strict=True)
    grouped, codes = zip(*(pooled(*pair, single) for pair in pairs), strict=True)
    variables, rule, values = keeper.informed(grouped, np.column_stack(codes))
    others, values = [name for name in table.others if name not in named], np.hstack([table.values, values])
    return replace(keeper, table=Table([*table.variables, *variables], values, others, free=tuple(further)), rule=rule)


class BatteryKeeper(Keeper):
    """Keeps a battery, whose scores are each read as if they stood alone."""

    @classmethod
    def reading(cls, battery: Any, cases: Any, read: dict[str, Any]) -> "BatteryKeeper":
        rows, scores = Rows(cases, read["reading"]), {}
        for name, score in battery.scores.items():
            with located(f"The scale {name!r}"):
                own = ScoreKeeper.of_rows(score, rows, False, read, name)
            scores[name] = own.table.variables, own.rule, own.table.values
        items = dict.fromkeys(variable.name for variables, *_ in scores.values() for variable in variables)
        variables, scales, values = on_one_table(
            scores, sorted(items, key=rows.names.index) if is_bare(cases) else [*items]
        )
        table = Table(variables, values, [name for name in rows.names if name not in items])
        return cls(table, BoundBattery(tuple(scales), battery.combine, battery.outcomes))

    def informed(self, variables: Any, values: Cases) -> tuple[list[PlainVariable], Any, Cases]:
        """As for a score."""
        return self.rule.with_background(self.table.values, variables, values)

    def decided(self, rows: Any, filled: Cases, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        outcomes = self.rule.decisions(self.rule.parts(self.table.values[rows], filled))
        return self.rule, self.rule.takes_blank(filled.shape[1]), outcomes

    def learner(self, rule: Any, takes_blank: np.ndarray, values: Cases, outcomes: np.ndarray, seed: int) -> Learner:
        given, columns = np.where(values == BLANK, np.nan, values), Columns(tuple(self.table.variables))
        parts = rule.parts(given, without_blanks(given, np.random.default_rng([seed, 4])))
        values = as_learned_by_all(rule, given)
        return Learner(
            values, lambda rows, weights: battery_problem(rule, columns, values[rows], parts[rows], weights, seed)
        )
