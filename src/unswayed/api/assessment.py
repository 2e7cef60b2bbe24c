"""One case: its decision, and what could overturn it."""

import math
from dataclasses import dataclass, field
from typing import Any

from unswayed.networks.influences import Influence, influences_on
from unswayed.engines.setting import Setting
from unswayed.core.errors import InputError, public
from unswayed.core.odds import shares_of
from unswayed.core.protocols import POSITIVE
from unswayed.core.results import Bounded, Result
from unswayed.engines.table import SetEngines
from unswayed.networks.inference import has_closed_form


@public
@dataclass(frozen=True)
class Assessment(Result):
    """One case: its decision, and the two things that could overturn it.

    `decision` is the outcome's label, and `chances` has each outcome's chance of being the full decision. What needs
    two outcomes, a threshold or a probability is None where the rule has none.

    `test_risk` is the probability that the remaining tests would, which is 1 - `sdp`. `parameter_risk` is the
    probability that the true parameters would, and `interval` holds the true `probability` with 95% credibility; both
    are None for a model without counts. `probability_guarantee` is "exact" or "sampled".

    Where they were asked for, `influences` are the table rows that sway the probability most, and `least_change` is the
    one number that must move least to turn the decision. It is None if no single number can.
    """

    probability: Any
    is_positive: Any
    sdp: Bounded
    threshold: Any
    test_risk: float
    parameter_risk: float | None
    interval: tuple[float, float] | None
    probability_guarantee: Any
    advice: str
    influences: tuple[Influence, ...] = ()
    least_change: Influence | None = None
    decision: Any = None
    chances: dict[Any, Bounded] | None = field(default=None, hash=False)


def advice_on(test_risk: float, parameter_risk: float | None) -> str:
    """Whether more tests or more training cases would help more."""
    if parameter_risk is None:
        unknown = "Without counts, the model's own error is unknown."
        return f"The remaining tests {_could(test_risk)} change this decision. {unknown}"
    if max(test_risk, parameter_risk) < 0.01:
        return "Neither more tests nor more training cases are likely to change this decision."
    if test_risk >= parameter_risk:
        return "More tests would help more than more training cases."
    return "More training cases would help more than more tests."


def assessed(setting: Setting, engines: SetEngines, influences: int) -> Assessment:
    sdp = engines.run(lambda engine: engine.agreement(()).overall)
    if setting.is_threshold:
        return _of_threshold(setting, engines.problem, sdp, influences)
    if influences:
        raise InputError("influences need a decision by a single threshold on a network.")
    steps, chances = engines.run(lambda engine: (engine.standing(), engine.chances()))
    outcome, probability = int(steps.outcome[0]), float(steps.probability[0])
    problem: Any = engines.problem
    is_sampled = bool(problem.features) if setting.origin else not has_closed_form(problem.network, {*problem.evidence})
    return Assessment(
        probability=None if math.isnan(probability) else probability,
        is_positive=outcome == POSITIVE if len(chances) == 2 else None,
        sdp=sdp,
        threshold=setting.threshold,
        test_risk=1 - sdp,
        parameter_risk=None,
        interval=None,
        probability_guarantee=None if math.isnan(probability) else "sampled" if is_sampled else "exact",
        advice=f"The remaining tests {'cannot' if sdp.lower == 1 else _could(1 - sdp)} change this decision.",
        decision=setting.outcomes[outcome],
        chances=setting.by_outcome(chances),
    )


def _could(test_risk: float) -> str:
    return "could well" if test_risk >= 0.05 else "are unlikely to"


def _of_threshold(setting: Setting, problem: Any, sdp: Bounded, influences: int) -> Assessment:
    other = Bounded(1 - sdp.value, 1 - sdp.upper, 1 - sdp.lower, sdp.guarantee)
    is_positive, interval, parameter_risk = bool(problem.log_odds >= problem.cut), None, None
    if (bars := setting.error_bars(problem.untested(), problem.network)) is not None:
        interval, below = (float(bars.lower[0]), float(bars.upper[0])), float(bars.below[0])
        parameter_risk = below if is_positive else 1 - below
    rows, least = influences_on(problem, setting.network, influences) if influences else ((), None)
    return Assessment(
        probability=shares_of(problem.log_odds)[0],
        is_positive=is_positive,
        sdp=sdp,
        threshold=problem.threshold,
        test_risk=1 - sdp,
        parameter_risk=parameter_risk,
        interval=interval,
        probability_guarantee="exact" if has_closed_form(problem.network, {*problem.evidence}) else "sampled",
        advice=advice_on(1 - sdp, parameter_risk),
        influences=rows,
        least_change=least,
        decision=setting.outcomes[is_positive],
        chances=setting.by_outcome((other, sdp) if is_positive else (sdp, other)),
    )
