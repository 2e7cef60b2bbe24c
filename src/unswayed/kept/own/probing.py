"""A user's classifier or function, checked against the cases that it came with."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.answers import shared_scale
from unswayed.core.decider import BLANK
from unswayed.core.errors import InputError, listed
from unswayed.core.names import clean_name, matching
from unswayed.core.schema import QUANTITY, Cases
from unswayed.core.spelling import as_typed
from unswayed.core.values import as_number, outcome_code, plain_value
from unswayed.kept.own.reading import own_names
from unswayed.kept.rules.bands import Bands
from unswayed.kept.rules.external import UserRule, codes_of, labels_from
from unswayed.kept.rules.layout import Layout
from unswayed.tables.layout import with_point
from unswayed.tables.plain import check_exact
from unswayed.tables.roles import several

_PROBES = 2000  # rows on which the rule is tried in further ways
MOST_OUTCOMES = 50


def check_callable(model: Any) -> None:
    """Refuse a rule that is neither a function nor a classifier."""
    if not (callable(model) or hasattr(model, "predict")) or isinstance(model, type):
        raise InputError(
            f"The rule is a Score, a fitted classifier, a function or the name of a column; not {type(model).__name__}."
        )


def _why_it_fails(model: Any, layout: Layout, error: InputError) -> InputError:
    """The error of a rule that fails on the past cases themselves, with the cause where that can be told."""
    if type(error.__cause__).__name__ == "NotFittedError":  # which XGBoost and LightGBM raise too
        return InputError(f"The {type(model).__name__} is not fitted. Fit it first, then keep it.")
    given = [clean_name(column.label) for column in layout.columns]
    if layout.kind in ("pandas", "polars") and (
        odd := [name for name in own_names(model) if not matching(name, given)]
    ):
        return InputError(f"The rule needs {listed(odd)}, so these must be features. To run none of them, use exclude.")
    for name, column in zip(given, layout.columns, strict=True):
        words = [str(level) for level in column.levels or () if as_number(level) is None]
        if words and all(any(as_number(with_point(word, mark)) is not None for mark in ".,") for word in words):
            return InputError(
                f"{error}. Column {name!r} is text, for it holds {listed([max(words, key=len)])}. Write its "
                "numbers without thousands separators, or keep the rule with read_table(path), which takes them out."
            )
        if 0 < 2 * len(words) < len(column.levels or ()):
            how = as_typed(f"missing={words!r}", "--missing", ",".join(words))
            return InputError(
                f"{error}. Column {name!r} is text, for it holds {listed(words)}. If that is no value, give {how}."
            )
    return InputError(str(error))


def blanks_taken(model: Any, layout: Layout, values: Cases, filled: Cases) -> np.ndarray:
    """The columns in which the cases have blanks that the rule decides on, where it would decide `filled` rows."""
    if not (takes := np.isnan(values).any(axis=0)).any():
        return takes
    with suppress(InputError):  # The rows as they are, since a filled one may be an impossible mix.
        labels_from(model, layout.table(values[np.isnan(values).any(axis=1)]))
        return takes
    for column in np.flatnonzero(takes):
        rows = np.flatnonzero(np.isnan(values[:, column]))[:_PROBES]
        probes = filled[rows]
        probes[:, column] = BLANK
        try:
            labels_from(model, layout.table(probes))
        except InputError:
            takes[column] = False
    return takes


def user_rule(
    model: Any,
    layout: Layout,
    cases: Cases,
    bands: Bands | None,
    positive: Any,
    known: tuple[Any, ...],
    rng: np.random.Generator,
) -> tuple[UserRule, np.ndarray]:
    """The rule, and its outcome in each of these complete cases. A function has the `known` outcomes too."""
    for column, values in zip(layout.columns, cases.T, strict=True):
        if "int" in f"{column.dtype} {column.holds}".lower():
            check_exact(clean_name(column.label), values)
    try:
        answers = labels_from(model, layout.table(cases))
    except InputError as error:
        raise _why_it_fails(model, layout, error) from error.__cause__
    rows = rng.permutation(len(cases))[: min(_PROBES, (len(cases) + 1) // 2)]
    has_probabilities = hasattr(model, "predict_proba")
    if bands is not None and not has_probabilities:
        rule = UserRule(model, layout, bands.names(), cutoffs=bands.cutoffs)
        outcomes = rule.decide(cases).outcomes
        if positive is not None:
            raise InputError("This rule gives a number, and so has no class to name in positive.")
        _check_same(rule.decide(cases[rows]).outcomes, outcomes[rows])
        return rule, outcomes
    _check_same(labels_from(model, layout.table(cases[rows])), answers[rows])
    known = known if bands is None else ()
    if len(labels := _labels(model, answers, known)) == 1:  # The outcome that no row has may be the one that matters.
        with suppress(InputError):
            labels = _labels(model, answers, (*labels, *labels_from(model, layout.table(_evenly_mixed(cases, rng)))))
    if len(labels) > MOST_OUTCOMES or any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise InputError(
            f"The rule gives {len(labels):,} different answers, such as {listed(labels[:3])}. To make "
            "outcomes of such numbers, give a threshold, or several for bands."
        )
    rule = UserRule(model, layout, tuple(labels))
    if bands is not None:
        groups, sides = sides_of(labels, positive)
        rule = replace(rule, labels=bands.names(sides), order=groups, threshold=bands.as_threshold())
        return rule, rule.decide(cases).outcomes
    if positive is not None:
        groups, sides = sides_of(labels, positive)
        if len(labels) > 2:
            raise InputError("To pool several of a rule's outcomes as positive, give a threshold too.")
        rule = replace(rule, labels=sides, order=groups if has_probabilities else None)
    elif has_probabilities:
        rule = replace(rule, order=tuple((code,) for code in range(len(labels))))
    if (codes := codes_of(answers, rule.labels)).max() == len(rule.labels):
        raise InputError(
            f"The rule gives {listed(answers[codes == len(labels)][:1])}, which is none of its classes "
            f"{listed(labels)}."
        )
    return rule if rule.order is None else _with_own_way(rule, np.concatenate([cases[rows], _mixed(cases, rng)])), codes


def _with_own_way(rule: UserRule, probes: Cases) -> UserRule:
    """The rule with what some cases show of how `predict` follows from its probabilities."""
    outcomes, probabilities, _ = rule.decide(probes)
    assert probabilities is not None
    if (probabilities.argmax(axis=1) == outcomes).all():
        return replace(rule, follows_probabilities=True)
    level = _own_threshold(rule.model, probabilities[:, 1], outcomes) if len(rule.labels) == 2 else None
    return replace(rule, threshold=level, own_threshold=level)


def _check_same(again: np.ndarray, first: np.ndarray) -> None:
    """Refuse a rule whose answers to some cases change when it gets these alone."""
    if (changed := again != first).any():
        raise InputError(
            f"The rule answers differently when it is asked again, in {changed.sum():,} of {len(first):,} cases. A "
            "case's outcome must depend on that case alone: not on chance, and not on the other rows."
        )


def _own_threshold(model: Any, probabilities: np.ndarray, outcomes: np.ndarray) -> float | None:
    """The probability from which a classifier predicts the second outcome, if its answers show one.

    They show a range, within which a threshold that the classifier states is taken, or else a round number.
    """
    low, high = probabilities[outcomes == 0].max(initial=0.0), probabilities[outcomes == 1].min(initial=1.0)
    last = model[-1] if hasattr(model, "steps") else model
    stated = [getattr(last, name, None) for name in ("best_threshold_", "threshold")]
    levels = [side for level in stated if isinstance(level, float) for side in (level, 1 - level)]
    levels += [round((low + high) / 2, digits) for digits in range(1, 17)]
    return next((float(level) for level in levels if low < level <= high and level < 1), None)


def _mixed(cases: Cases, rng: np.random.Generator) -> Cases:
    """Cases with some of their results swapped for those of others."""
    first, second = (cases[rng.integers(len(cases), size=_PROBES)] for _ in range(2))
    return np.where(rng.random(first.shape) < 0.5, first, second)


def _evenly_mixed(cases: Cases, rng: np.random.Generator) -> Cases:
    """Made-up cases in which each value of a column is as likely as any other."""
    return np.column_stack([rng.choice(np.unique(column), _PROBES) for column in cases.T])


def scale_taken(rule: UserRule, values: Cases, cases: Cases, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """The answers of each item, if the numbers share one scale and the rule takes all of it. `cases` have no gaps.

    In a few rows some item never has its top answer, which a population would then take to be impossible.
    """
    items = [at for at, column in enumerate(rule.layout.columns) if column.holding == QUANTITY]
    if (scale := shared_scale([np.unique(column[np.isfinite(column)]) for column in values.T[items]])) is None:
        return {}
    probes = _mixed(cases, rng)
    probes[:, items] = rng.choice(scale, (len(probes), len(items)))
    with suppress(InputError):
        rule.decide(probes)
        return dict.fromkeys(items, np.array(scale))
    return {}


def _labels(model: Any, answers: np.ndarray, known: tuple[Any, ...]) -> list[Any]:
    """A classifier's classes. Those of a function are both truth values, or all that it gives on the cases."""
    for classifier in (model, getattr(model, "estimator", None)):  # A wrapper of a fitted one may have no classes.
        if (classes := getattr(classifier, "classes_", None)) is not None:
            return [*map(plain_value, classes)]
    if answers.dtype.kind == "b":
        return [False, True]
    labels = list(dict.fromkeys(map(plain_value, [*answers.tolist(), *known])))
    return sorted(labels, key=None if all(isinstance(label, int | float) for label in labels) else str)


def sides_of(labels: list[Any], positive: Any) -> tuple[tuple[tuple[int, ...], ...], tuple[Any, ...]]:
    """The labels' places and one name, for the negative side and for the positive: by default the second of two."""
    if positive is None and len(labels) != 2:
        raise InputError(f"The outcomes are {listed(labels)}. Say in positive which of them the threshold is for.")
    chosen = {1} if positive is None else {outcome_code(label, labels) for label in several(positive)}
    if not 0 < len(chosen) < len(labels):
        raise InputError(f"Some outcomes must be positive and some not. They are {listed(labels)}.")
    groups = tuple(tuple(code for code in range(len(labels)) if (code in chosen) == side) for side in (False, True))
    return groups, tuple(
        labels[group[0]] if len(group) == 1 else " or ".join(str(labels[code]) for code in group) for group in groups
    )
