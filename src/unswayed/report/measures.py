"""The numbers behind the figures that no result holds already."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.clock import Deadline, no_deadline
from unswayed.core.results import Bounded
from unswayed.engines.problem import Bars
from unswayed.engines.set_engines import EngineCascade, SetEngine
from unswayed.engines.setting import Setting

_QUANTILES = (0.05, 0.5, 0.95)  # the values that stand for a Gaussian test's results
_QUANTILE_CASES = 2000
_SWEEP_PRECISION = 0.02
_TWENTIETHS = (10, 2, 18, 6, 14, 4, 16, 8, 12, 1, 19, 3, 17, 5, 15, 7, 13, 9, 11)  # thresholds to try, coarse first

Weights = dict[str, dict[str, float]]
Sweep = dict[str, dict[float, Bounded]]


def _drawn(setting: Setting, count: int) -> np.ndarray:
    """Cases drawn from the model, with a column for each feature."""
    return setting.problem.draw(count, np.random.default_rng(setting.sampling.seed))[:, list(setting.problem.features)]


def weights_of_evidence(setting: Setting) -> Weights:
    """The weight of each possible result of each test: log Pr(result | positive) / Pr(result | negative).

    The tests are in order of the distance between their extreme results, widest first.
    """
    problem = setting.problem
    states, (prior,) = problem.schema.variables, problem.log_odds_of(problem.untested()).tolist()
    has_numbers = not all(states[name] for name in setting.features)
    sample = _drawn(setting, _QUANTILE_CASES) if has_numbers else np.empty(0)
    found = {}
    for index, name in enumerate(setting.features):
        values = np.arange(len(states[name])) if states[name] else np.quantile(sample[:, index], _QUANTILES)
        labels = states[name] or _distinct(values)
        after = problem.log_odds_of(problem.cases((index,), values[:, None])).tolist()
        found[name] = {
            label: 0.0 if log_odds == prior else log_odds - prior
            for label, log_odds in zip(labels, after, strict=True)
            if not math.isnan(log_odds)
        }
    return dict(sorted(found.items(), key=lambda item: min(item[1].values()) - max(item[1].values())))


def _distinct(values: np.ndarray) -> tuple[str, ...]:
    """Short spellings of the values that still tell them apart."""
    for digits in range(3, 18):
        labels = tuple(np.format_float_positional(value, digits, fractional=False, trim="-") for value in values)
        if len({*labels}) == len(labels):
            break
    return labels


def across_thresholds(
    setting: Setting, sets: Mapping[str, Iterable[Any]], is_late: Deadline = no_deadline, most: int | None = None
) -> Sweep:
    """Each set's agreement with all tests when both use another threshold; where not exact, with a wider margin.

    The decision's own threshold and a few around it come first. Further ones follow, up to `most` or until it is late.
    """
    problem, own = setting.problem, setting.problem.decides_at
    subsets = [setting.subset(problem, features) for features in sets.values()]
    nearby = [] if 0.05 <= own <= 0.95 else [own / (own + factor * (1 - own)) for factor in (0.5, 2)]
    sampling = replace(setting.sampling, precision=max(setting.sampling.precision, _SWEEP_PRECISION))

    def agreements(engine: SetEngine) -> list[Bounded]:
        return [engine.agreement(subset, lambda: not engine.is_sampled or is_late()).overall for subset in subsets]

    found: dict[float, list[Bounded]] = {}
    for threshold in [*dict.fromkeys([own, *nearby, *(step / 20 for step in _TWENTIETHS)])][:most]:
        if 0 < threshold < 1 and (len(found) < 3 or not is_late()):
            found[threshold] = EngineCascade(problem.at_threshold(threshold), sampling).run(agreements)
    return {label: {at: found[at][place] for at in sorted(found)} for place, label in enumerate(sets)}


def typical_bars(setting: Setting, features: Iterable[Any], count: int) -> Bars:
    """The probability of a positive target after these tests, in `count` cases drawn from a model with counts."""
    problem = setting.problem
    subset = setting.subset(problem, features)
    cases = problem.cases(subset, _drawn(setting, count)[:, list(subset)])
    _, first, repeats = np.unique(np.nan_to_num(cases), axis=0, return_index=True, return_counts=True)
    bars = problem.error_bars(cases[first], setting.sampling)
    assert bars is not None
    order = np.argsort(bars.probability, kind="stable")
    return Bars._make(np.repeat(part[order], repeats[order]) for part in bars)
