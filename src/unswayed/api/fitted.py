"""A decision on a network that the commands or the estimators fitted, with the rows that it was fitted to."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from unswayed.api.decision import Decision, decision_of
from unswayed.api.described import setting_of
from unswayed.core.copies import originals
from unswayed.core.errors import InputWarning
from unswayed.engines.past import PastRows
from unswayed.engines.problem import Problem
from unswayed.networks.learning.folds import LabelledCases, cells_of, labelled_cases, recounted
from unswayed.networks.learning.misfit import POOR_MODEL, warn_of_errors
from unswayed.tables import encode_cases
from unswayed.tables.rows import Rows

_MOST_CASES = 20_000  # that are held; more would hardly change a fold's network


def fitted_decision(network: Any, target: str, table: Any, fitting: Mapping[str, Any], **options: Any) -> Decision:
    """The `Decision` with these options, and with the rows of the `table` that its network was fitted to."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", POOR_MODEL)
        decision = Decision(network, target, **options)
    warn_of_errors(network, target, len(decision.features), is_calibrated=True)
    return with_table(decision, table, fitting)


def with_table(decision: Decision, table: Any, fitting: Mapping[str, Any]) -> Decision:
    """The decision with the rows of the `table` that its network was fitted to, under these options of `fit`."""
    rng = np.random.default_rng([setting_of(decision).sampling.seed, 14])

    def thinned(counts: np.ndarray) -> np.ndarray:
        return counts if counts.sum() <= _MOST_CASES else rng.multinomial(_MOST_CASES, counts / counts.sum())

    with warnings.catch_warnings(action="ignore", category=InputWarning):  # as fitting has warned
        weights = fitting.get("weights")
        frame, amounts = Rows(table, fitting.get("reading")).sample(_MOST_CASES, rng, weights)
        given = None if weights is None else amounts
        cases = labelled_cases(frame, decision.network, given, bool(fitting.get("prevalence")), thinned)
        return with_cases(decision, cases, fitting)


def with_cases(decision: Decision, cases: LabelledCases, fitting: Mapping[str, Any]) -> Decision:
    """The decision with the cases that its network was fitted to. Their order changes nothing."""
    setting, network = setting_of(decision), decision.network
    problem, features = setting.problem, list(setting.problem.features)
    cases = _without_copies(cases, [network.nodes[feature].name for feature in features])
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        values = encode_cases(network, cases.frame, features)[:, features]
    order = np.lexsort((cases.weights, cases.classes, *values.T))
    values, cases = values[order], cases.take(order)

    def learn(rows: np.ndarray) -> Problem:
        return replace(cast(Any, problem), network=recounted(network, cases.take(rows), fitting))

    def decide() -> np.ndarray:
        return problem.decide(problem.cases_from(values))

    weights = None if np.ptp(cases.shares) == 0 else cases.shares
    right = None if problem.truth is None else np.array(problem.truth.outcomes)[cases.classes]
    return decision_of(replace(setting, past=PastRows(values, cases.places, decide, learn, weights, right)))


def _without_copies(cases: LabelledCases, names: list[str]) -> LabelledCases:
    """The cases with the copies of each as one, which has their weight."""
    single, places = np.unique(originals(cells_of(cases.frame.filter(names), cases.classes)), return_inverse=True)
    weights, shares = (np.bincount(places, amounts) for amounts in (cases.weights, cases.shares))
    return replace(cases.take(single), weights=weights, shares=shares)
