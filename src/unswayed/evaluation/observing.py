"""Trying a policy on the rows that its decision was learned from, each under a decision that has not seen it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

from unswayed.core.errors import InputWarning
from unswayed.core.observed import Observed
from unswayed.core.progress import progress
from unswayed.core.results import Bounded
from unswayed.core.schema import Subset
from unswayed.engines.calibration import UNCHANGED
from unswayed.engines.setting import Setting
from unswayed.evaluation.accuracy import TAIL, lower_bound
from unswayed.evaluation.calibrating import cases_of, cross_fit, within_reach
from unswayed.evaluation.metrics import Metrics, Trial
from unswayed.evaluation.past_cases import PastCases, held_by
from unswayed.policies.policy import Policy
from unswayed.policies.replay import FixedSet

# Folds err high where errors are rare: they learn from fewer rows, and a classifier is harder to foresee on its own
# training rows than on new ones. So the lower end of an interval leaves out half of the changes, up to so many.
_MOST_DISCOUNTED = 5


def folds_of(setting: Setting, is_calibrated: bool = True) -> Iterator[tuple[Setting, PastCases]]:
    """Each fold's rows, with the setting that is learned without them; none unless the past rows are at hand.

    The rows are numbered as in `setting.past`. Calibrating is most of the work, and only matters to a policy that
    stops on its SDP.
    """
    if (fit := cross_fit(setting)) is None or (past := setting.past) is None:
        return
    for fold, (cases, problem, learned) in enumerate(fit.folds):
        if past.origin is not None:
            cases = cases_of(problem := problem.at_threshold(setting.problem.cut_off), past, cases.rows)
        calibration = fit.fold_calibrations[fold] if is_calibrated else UNCHANGED
        yield replace(setting, problem=problem, past=past.take(learned), calibration=calibration), cases


def tried(setting: Setting, policy_of: Callable[[Setting], Policy], is_calibrated: bool = True) -> Metrics | None:
    """The metrics of a kind of policy over all folds, in each of which `policy_of` makes it anew."""
    trials, folds = [], [*folds_of(setting, is_calibrated)]
    with progress("Trying it on past cases") as update, warnings.catch_warnings(action="ignore", category=InputWarning):
        for fold, cases in folds:
            if len(cases.rows):
                policy = policy_of(fold)
                trials.append(within_reach(cases, policy).trial(policy))
            update(len(trials) / len(folds))
    if not trials or setting.past is None:
        return None
    return Metrics(Trial.pooled(trials), setting.outcomes, weights=setting.past.weights)


def tried_set(setting: Setting, tests: Subset) -> Metrics | None:
    """The metrics of a fixed set. Each fold decides from these tests in its own way."""
    return tried(
        setting,
        lambda fold: FixedSet(fold.problem, tests, has_probability=False, costs=fold.costs),
        is_calibrated=False,
    )


def observed_of(setting: Setting, metrics: Metrics | None) -> Observed | None:
    """What a trial changed; None without one, or if its rows hold too few results to show a change."""
    if metrics is None or setting.past is None or not metrics.has_agreement:
        return None

    def part(outcome: int | None) -> Observed | None:
        if (same := metrics.agreement(outcome)) is None:
            return None
        changed, cases = metrics.changed(outcome), metrics.count(outcome)
        weighted = (1 - same.value) * cases
        least = lower_bound(max(weighted / 2, weighted - _MOST_DISCOUNTED), cases, TAIL)
        return Observed(changed, cases, Bounded(1 - same.value, min(least, 1 - same.upper), 1 - same.lower, "sampled"))

    whole, among = part(None), {label: part(outcome) for outcome, label in enumerate(metrics.outcomes)}
    full_cost = metrics.mean(setting.costs.spent(held_by(setting.problem, setting.past.values[metrics.trial.rows])))
    return whole and replace(
        whole,
        among=among,
        full_cost=full_cost,
        cost=metrics.mean(metrics.trial.cost),
        handed_over=metrics.handed_over,
        unsettled=int(metrics.judged.is_unsettled.sum()),
        far=metrics.far,
    )
