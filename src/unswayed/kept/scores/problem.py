"""A score with its population."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from msgspec import structs

from unswayed.core.answers import MOST_ANSWERS, scale_name
from unswayed.core.batches import distinct
from unswayed.core.bins import bin_names
from unswayed.core.decider import BLANK, UNDECIDED, UNSCORED, Codes
from unswayed.core.diagrams import UNFORCED, Question, Questionnaire, Term, Total
from unswayed.core.errors import listed
from unswayed.core.estimates import Estimator, Estimators
from unswayed.core.gates import Gate, skipped_by
from unswayed.core.outputs import marks
from unswayed.core.schema import Cases, Subset, Variable
from unswayed.core.words import counted
from unswayed.engines.problem import Tags
from unswayed.kept.looks import DRAWS, Look
from unswayed.kept.problem import KeptProblem
from unswayed.kept.rules.points import PointsRule
from unswayed.kept.scores.classes import classes_of, drawn_count
from unswayed.kept.scores.convolution import Levels, convolve, levels_of

_MOST_SCALES = 4  # that a summary spells out
SUREST_OPEN = 1 - 1e-11  # the highest SDP of a decision that some answers would still change
_BEYOND_THE_ROWS = 1e-6  # the least chance that an open-ended item shows more than any past case did, and turns a case
_SHARES_TURNED = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.33, 0.26, 0.2, 0.15, 0.1, 0.06, 0.03, 0.01)  # by a moved cut-off


def as_learned(rule: PointsRule, rows: Cases) -> Cases:
    """Past rows as a population learns from them. A blank that is prorated for is a result; a skipped item is none."""
    results = rule.scoring.as_results(rows) if rule.scoring.min_answered else rows
    return np.where(skipped_by(rule.scoring.gates, rows), np.nan, results)


def fitting_outcomes(rule: PointsRule, rows: Cases, filled: Cases) -> Codes:
    """An outcome to sort each past row by. Where its own answers give none, it is that with its blanks `filled`."""
    outcomes = rule.decide(filled).outcomes
    if rule.scoring.min_answered or rule.scoring.gates:
        settled = rule.settled(rule.scoring.as_results(rows))
        return np.where(settled < 0, outcomes, settled)
    return outcomes


def declared_answers(rule: PointsRule, values: Cases) -> dict[int, np.ndarray]:
    """What each item can have though these rows may not: its scale, a 1 beside all 0, a gate's answers, and a blank."""
    declared = {}
    for item, column in enumerate(values.T):
        answers = [*(rule.answers[item] or (() if column[np.isfinite(column)].any() else (0.0, 1.0)))]
        answers += [answer for gate in rule.scoring.gates if gate.item == item for answer in gate.answers]
        if answers := answers + [BLANK] * bool(rule.scoring.min_answered):
            declared[item] = np.array(answers)
    return declared


def summary_of(variables: Sequence[Variable], rule: PointsRule, scale_title: str = "") -> str:
    """Which columns a score or a battery's scale adds up, and the answers that it takes each to have."""
    groups: dict[str, list[str]] = {}
    for variable, spans in zip(variables, rule.items, strict=True):
        if not variable.facts.scored_by:
            continue
        if variable.states:
            answers = [f"{state!r} = {span.points:g}" for state, span in zip(variable.states, spans, strict=True)]
            scale = ", ".join(answers) if len(answers) <= MOST_ANSWERS else f"one of {len(answers)} answers"
        elif variable.facts.scale:
            scale = f"answered with {scale_name(variable.facts.scale)}" + ", reversed" * (spans[-1].slope < 0)
        else:
            scale = "any number"
        groups.setdefault(scale, []).append(variable.name)
    parts = [f"{listed(names)} ({scale})" for scale, names in groups.items()]
    if rest := [name for names in [*groups.values()][_MOST_SCALES:] for name in names]:
        parts[_MOST_SCALES:] = [listed(rest)]
    known = [variable.name for variable in variables if not variable.facts.scored_by]
    aside = f" {listed(known)} only {'helps' if len(known) == 1 else 'help'} to foretell the answers." * bool(known)
    subject = f"The scale {scale_title!r}" if scale_title else "The score"
    return f"{subject} adds up {counted(len(variables) - len(known), 'item')}: {'; '.join(parts)}.{aside}"


@dataclass(frozen=True, eq=False)
class ScoreProblem(KeptProblem):
    """The problem of a kept score. A decision is certain only where no remaining answers can change it.

    One that `is_too_fine` for a convolution is sampled, though its population may be latent classes alone.
    """

    rule: PointsRule
    is_too_fine: bool = field(default=False, kw_only=True)

    @property
    def tags(self) -> Tags:
        return replace(super().tags, is_sampled=super().tags.is_sampled or self.is_too_fine)

    @cached_property
    def _levels(self) -> Levels:
        return levels_of(self.rule, self.population)

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self.rule.scoring.gates

    @cached_property
    def forces(self) -> np.ndarray:
        return self.rule.can_force[list(self.features)]

    def as_results(self, values: np.ndarray) -> np.ndarray:
        cases = self.rule.scoring.as_results(self.cases_from(values))
        return cases[:, list(self.features)]

    def settled(self, partial: Cases) -> Codes:
        return self.rule.settled(partial)

    def decide(self, partial: Cases) -> Codes:
        outcomes = self.settled(partial)
        if (is_open := outcomes == UNDECIDED).any():
            outcomes[is_open] = super().decide(partial[is_open])
        return outcomes

    def decide_with_probability(self, partial: Cases) -> tuple[Codes, np.ndarray]:
        outcomes, probability = super().decide_with_probability(partial)
        return np.where(self.settled(partial) == UNSCORED, UNSCORED, outcomes), probability

    def description(self) -> str:
        return f"{super().description()} {summary_of(self.columns.nodes, self.rule)}"

    @property
    def cut_off(self) -> float:
        return float(f"{self.rule.cutoffs[0] / self.rule.scoring.divisor:.15g}")

    def at_threshold(self, level: float) -> Self:
        """The problem with another cut-off. Bands that are named for the cut-off are named anew."""
        labels = bin_names((level,)) if self.rule.labels == bin_names((self.cut_off,)) else self.rule.labels
        return replace(self, rule=replace(self.rule, cutoffs=(level * self.rule.scoring.divisor,), labels=labels))

    def other_thresholds(self, cases: Cases, sign: int) -> Iterator[float]:
        """Other cut-offs to try: totals that occur, at which ever fewer of the cases on the other side turn."""
        totals, shares = self.rule.totals(cases), np.array(_SHARES_TURNED)
        totals = totals[~np.isnan(totals)]
        if (others := totals[self.rule.band(totals * self.rule.scoring.divisor) == (sign > 0)]).size:
            for total in np.quantile(others, shares if sign > 0 else 1 - shares, method="higher"):
                yield float(f"{total:.12g}")

    @cached_property
    def questions(self) -> Questionnaire:
        """The items as a protocol asks them. A number with declared answers has those, and no others."""
        nodes = [self.schema.nodes[feature] for feature in self.features]
        scales = [() if self.schema.nodes[at].states else self.rule.answers[at] or () for at in self.features]
        return Questionnaire(
            tuple(Question.of(node, tuple(sorted(own)), bool(own)) for node, own in zip(nodes, scales, strict=True))
        )

    @cached_property
    def points(self) -> Total:
        rule, questions = self.rule, self.questions
        terms = []
        for item, (spans, question) in enumerate(zip(rule.items, questions.nodes, strict=True)):
            if question.states:
                terms.append(Term.of_codes(question.codes, *rule.points_of(item, np.array(question.codes))))
                continue
            cuts = sorted({float(end) for span in spans for end in span[:2] if math.isfinite(end)})
            parts = [
                next((span[2:] for span in spans if span.low <= start < span.high), (math.nan, 0.0, UNFORCED))
                for start in (-math.inf, *cuts)
            ]
            terms.append(Term(tuple(cuts), *zip(*parts, strict=True)))
        return Total(tuple(terms), rule.intercept, rule.cutoffs, rule.slack, True, rule.scoring)

    @cached_property
    def estimators(self) -> Estimators:
        rng, tables = np.random.default_rng([self.seed, 14]), self.population.support.tables
        drawn = self.draw(drawn_count(self.origin.rows, len(tables)), rng)
        return {"": Estimator(self.points, classes_of(self.points, self.questions, tables, drawn, rng))}

    def total(self, values: np.ndarray, outcomes: Codes) -> Total:
        return self.points._replace(classes=self.estimators[""].classes)

    def given(self, evidence: dict[int, float]) -> "ScoreProblem":  # type: ignore[override]
        problem = super().given(evidence)
        if not self.tags.is_sampled:
            vars(problem).update(_levels=self._levels)
        return problem

    def look(
        self,
        partial: Cases,
        turn: int = 0,
        count: int = DRAWS,
        tests: np.ndarray | None = None,
        bundles: Sequence[Subset] = (),
        posterior: np.ndarray | None = None,
    ) -> Look:
        """As for any rule. A convolution may be given a `posterior` of the classes, from more than these cases."""
        if parts := self._by_blank_gates(partial):
            looks = []
            for rows, problem, cases in parts:
                wanted, given = (None if whole is None else whole[rows] for whole in (tests, posterior))
                looks.append((rows, problem.look(cases, turn, count, wanted, bundles, given)))
            return self._together(len(partial), looks)
        settled = self.settled(partial)
        rows, cases = np.flatnonzero(settled == UNDECIDED), partial[settled == UNDECIDED]
        tests = None if tests is None else tests[rows]
        if self.tags.is_sampled:
            found = super().look(self._unskipped(cases), turn, count, tests, bundles)
        else:
            found = self._blank_look(len(rows), 0 if tests is None else int(np.diff(self._levels.starts).max()))
            posterior = self.posterior(cases) if posterior is None else posterior[rows]
            convolve(self.rule, self._levels, cases, posterior, found.chances[:, None], found.tables)
            if tests is not None:
                found.tables[~tests] = 0.0
            if bundles:  # A convolution has tables for single items only.
                found = found._replace(tables=super().look(self._unskipped(cases), turn, count, tests, bundles).tables)
        np.minimum(found.chances, self._most(cases), out=found.chances, where=np.isinf(found.draws)[:, None])
        if len(rows) == len(partial):
            return found
        every = self._together(len(partial), [(rows, found)])
        every.chances[settled != UNDECIDED] = marks(settled[settled != UNDECIDED], len(self.outcomes))
        return every

    def _together(self, count: int, looks: list[tuple[np.ndarray, Look]]) -> Look:
        """One look at `count` cases, from those at some of its rows."""
        every = self._blank_look(count, max(look.tables.shape[2] for _, look in looks))
        for rows, look in looks:
            every.tables[rows, :, : look.tables.shape[2]] = look.tables
            every.chances[rows], every.probability[rows], every.draws[rows] = look.chances, look.probability, look.draws
        return every

    @cached_property
    def _ungated(self) -> dict[tuple[Gate, ...], "ScoreProblem"]:
        return {}

    def _by_blank_gates(self, partial: Cases) -> list[tuple[np.ndarray, "ScoreProblem", Cases]]:
        """The rows with the same blank gates, the problem in which those are plain items, and the cases for that.

        It is empty where no gate is blank, or where blanks are prorated for and so are answers like any other.
        """
        if not self.gates or self.rule.scoring.min_answered:
            return []
        if not (is_blank := partial[:, [gate.item for gate in self.gates]] == BLANK).any():
            return []
        parts, (firsts, kinds) = [], distinct(is_blank)
        for kind, first in enumerate(firsts):
            if (gates := tuple(compress(self.gates, ~is_blank[first]))) not in self._ungated:
                scoring = structs.replace(self.rule.scoring, gates=gates)
                self._ungated[gates] = replace(self, rule=replace(self.rule, scoring=scoring))
            rows = np.flatnonzero(kinds == kind)
            parts.append((rows, self._ungated[gates], np.where(partial[rows] == BLANK, np.nan, partial[rows])))
        return parts

    def results(self, partial: Cases, feature: int) -> tuple[np.ndarray, np.ndarray] | None:
        return super().results(self._unskipped(partial), feature)

    def _unskipped(self, partial: Cases) -> Cases:
        """The cases without what tells the population nothing: skipped items, and blanks that are only unknown."""
        if not self.gates:
            return partial
        return np.where(skipped_by(self.gates, partial) | self.rule.scoring.unknown(partial), np.nan, partial)

    def posterior(self, partial: Cases) -> np.ndarray:
        """The chance of each latent class, by ``[case, class]``."""
        return self.population.classes.posterior(self.population.support.known(self._unskipped(partial)))

    def class_chances(self, partial: Cases) -> np.ndarray:
        """For cases that are not settled, the exact chance of each full decision, by ``[case, class, outcome]``."""
        each = np.ones((len(partial), len(self.population.classes.weights)))
        chances = np.zeros((*each.shape, len(self.outcomes)))
        if parts := self._by_blank_gates(partial):
            for rows, problem, cases in parts:
                chances[rows] = problem.class_chances(cases)
            return chances
        convolve(self.rule, self._levels, partial, each, chances, np.zeros((0, 0, 0, 0)))
        return np.minimum(chances, self._most(partial)[..., None])

    def _most(self, partial: Cases) -> np.ndarray:
        """The most that is said of cases that some answers would turn, though the population may hold none such."""
        is_unbounded = np.isnan(partial[:, [known is None for known in self.rule.answers]]).any(axis=1, keepdims=True)
        return np.where(is_unbounded, 1 - _BEYOND_THE_ROWS, SUREST_OPEN)
