"""`Score`: a questionnaire's total, a points score or a linear model, and the key that it is written in."""

from typing import Any

import numpy as np

from unswayed.core.bins import bin_names, checked_labels, is_rising
from unswayed.core.documents import check_version
from unswayed.core.errors import InputError, checked_number, public, unknown
from unswayed.core.names import matching
from unswayed.core.spelling import as_typed
from unswayed.kept.rules.points import PointsRule
from unswayed.kept.scores.binding import bound
from unswayed.kept.scores.gates import refuse_unmet_gates
from unswayed.kept.scores.keys import ANY, Key, forcing_lines, lines_in, rows_in, spans_of
from unswayed.kept.scores.options import options_in, with_gates, with_prorating, with_scale
from unswayed.policies.runner import labelled
from unswayed.tables import as_frame
from unswayed.tables.roles import Header, several

_LARGEST = 1e100  # so that no total overflows
_MOST_CUTOFFS = 1e10  # the points of one answer, as a multiple of the largest cut-off


def key_of(score: "Score") -> Key:
    """A score's key, for the package's own use."""
    return vars(score)["_key"]


def _of_key(name: str) -> Any:
    """A read-only property that gives a field of the score's key."""
    return property(lambda score: getattr(key_of(score), name))


def _check_sizes(key: Key) -> None:
    """Refuse points so large that a total would overflow, or lose the others in rounding."""
    scale = max(1.0, *map(abs, (*key.cutoffs, key.intercept)))
    if max(scale, *(abs(line.points or 0) for line in key.lines)) > _LARGEST:
        raise InputError(f"The numbers of a score must stay below {_LARGEST:g}. Change the unit.")
    for line in key.lines:
        if line.answer is not None and abs(line.points or 0) > _MOST_CUTOFFS * scale:
            raise InputError(
                f"Beside the {line.points:g} points for {line.answer!r} of {line.feature!r}, the others are lost in "
                "rounding. To let an answer decide, use forces."
            )


@public
class Score:
    """Each answer gives points, and the band that their total falls in is the outcome.

    Args:
        points: A list of columns to add up; a mapping from each feature to a coefficient, or to points for each answer;
            or a table with the columns feature, answer, points and perhaps forces. An answer may be a range (45..65).
            A table may hold the other arguments too: see docs/questionnaires.md.
        cutoffs: Where each further band begins. A total on a cut-off belongs to the band above.
        labels: The outcomes, lowest band first. By default the bands themselves, as in "<10" and ">=10".
        intercept: Added to every total.
        forces: Answers that decide whatever the total, as in {"q9": {1: "refer"}}. Of several, the highest band wins.
        answers: The one scale of the items that are added up or have a coefficient: its numbers, or its words from the
            lowest up, which count from 0. Any other answer is refused.
        reverse: Items that count from the other end of that scale.
        mean: Totals and cut-offs are the mean of the items that have points.
        min_answered: The total is prorated over the items answered, and fewer than so many give no result. Without it,
            a blank is an unknown answer.
        gates: Answers that skip other items, as in {"plays": {0: ["q2", "q3"]}}. Those are not asked, and count 0.

    >>> score = Score({"sleep": 1, "calm": {"yes": 0, "no": 2}}, cutoffs=[3], labels=["clear", "refer"])
    >>> score.predict({"sleep": [1, 2], "calm": ["no", "yes"]}).tolist()
    ['refer', 'clear']
    """

    def __init__(
        self,
        points: Any,
        *,
        cutoffs: Any = None,
        labels: Any = None,
        intercept: float = 0.0,
        forces: Any = None,
        answers: Any = None,
        reverse: Any = (),
        mean: bool = False,
        min_answered: int | None = None,
        gates: Any = None,
    ) -> None:
        given = {"cutoffs": cutoffs, "labels": labels, "answers": answers, "min_answered": min_answered, "gates": gates}
        given |= {"reverse": several(reverse) or None, "mean": None if mean is False else mean}
        options = options_in(rows := rows_in(points)) | {name: own for name, own in given.items() if own is not None}
        if options["cutoffs"] is None:
            how = as_typed("cutoffs=[10]", "--score-cutoffs", "10")
            raise InputError(f"A score needs its cut-offs. Give them as in {how}, or in its key's column cutoffs.")
        cuts = tuple(checked_number("A cut-off", cutoff, *ANY, ends="()") for cutoff in several(options["cutoffs"]))
        if not cuts or not is_rising(cuts):
            raise InputError(f"The cut-offs must be one or more numbers in rising order, not {list(cuts)}.")
        names = (
            bin_names(cuts) if options["labels"] is None else checked_labels(several(options["labels"]), len(cuts) + 1)
        )
        key = Key(lines_in(rows, names), cuts, names, checked_number("The intercept", intercept, *ANY, ends="()"))
        if not key.lines:
            raise InputError("A score needs at least one feature with points.")
        _check_sizes(key)
        key = key._replace(lines=key.lines + forcing_lines(forces, key.features, names))
        key = with_scale(key, options["answers"], options["reverse"])
        self._key = with_gates(with_prorating(key, options["mean"], options["min_answered"]), options["gates"])
        for feature in self.features:
            spans_of(self._key.of(feature))

    features: tuple[str, ...] = _of_key("features")
    cutoffs: tuple[float, ...] = _of_key("cutoffs")
    labels: tuple[Any, ...] = _of_key("labels")
    intercept: float = _of_key("intercept")

    def to_dict(self) -> dict[str, Any]:
        """The arguments that make this score again. `points` is the key, as a list of rows."""
        rows = [line._asdict() | {"forces": [*self.labels, None][line.forces]} for line in self._key.lines]
        bands = {"cutoffs": list(self.cutoffs), "labels": list(self.labels), "intercept": self.intercept}
        scale = {"answers": list(self._key.answers), "reverse": list(self._key.reverse)}
        gates = {gate: {answer: [*names] for answer, names in own.items()} for gate, own in self._key.gates.items()}
        scoring = {"mean": self._key.is_mean, "min_answered": self._key.min_answered, "gates": gates}
        scoring = {name: value for name, value in scoring.items() if value}
        return {"points": rows, **bands, **(scale if self._key.answers else {}), **scoring}

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1, **self.to_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.pop("version"), 1, "pickle")
        vars(self).update(vars(Score(**state)))

    def __repr__(self) -> str:
        return f"Score({len(self.features)} features, cutoffs={list(self.cutoffs)}, labels={list(self.labels)})"

    def total(self, frame: Any, *, missing: Any = None) -> np.ndarray:
        """Each row's total or mean; NaN where blanks leave it none. `missing` names codes for them, as in `keep`."""
        rule, values = laid_over(self, frame, missing)
        return rule.totals(rule.scoring.as_results(values))

    def predict(self, frame: Any, *, missing: Any = None) -> np.ndarray:
        """Each row's outcome; None where a blank answer leaves it open, or too few items are answered."""
        rule, values = laid_over(self, frame, missing)
        return labelled(self.labels, rule.settled(rule.scoring.as_results(values)))


def laid_over(score: Score, table: Any, missing: Any = None) -> tuple[PointsRule, np.ndarray]:
    """The score as a rule on this table, and the table as that reads it. For the package's own use."""
    frame = as_frame(table)
    for feature in (feature for feature in score.features if matching(feature, frame.columns) is None):
        raise unknown("column", feature, frame.columns, where="in the table, which the score needs")
    items = frame[[matching(feature, frame.columns) for feature in score.features]]
    markers = Header(list(frame.columns), "the table").markers(missing)
    return bound(key_of(score), items, markers)[1:]


def check_gates(score: Score, table: Any, missing: Any) -> None:
    """Refuse a gate of the score whose answer cannot occur in this table."""
    if key_of(score).gates:
        refuse_unmet_gates(*laid_over(score, table, missing))
