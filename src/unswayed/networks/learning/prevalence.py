"""Class shares that the user knows better than the table does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, checked_number, listed
from unswayed.core.spelling import as_typed
from unswayed.core.values import state_key
from unswayed.networks import Discrete
from unswayed.networks.findings import state_code
from unswayed.networks.nodes import ROW_TOLERANCE

_POSITIVE = ("1", "yes", "y", "true", "present", "positive", "pos", "+", "case")
_NEGATIVE = ("0", "no", "n", "false", "absent", "negative", "neg", "-", "control")
_POSITIVE_OF = {frozenset(pair): pair[0] for pair in zip(_POSITIVE, _NEGATIVE, strict=True)}


def of_positive(prevalence: Any, positive: Sequence[Any]) -> Any:
    """The prevalence by class. Where a decision names its positive class, a bare share is that class's."""
    if prevalence is None or hasattr(prevalence, "items") or not positive:
        return prevalence
    if len(positive) > 1:
        example = as_typed(f"prevalence={{{positive[0]!r}: 0.1}}", "--prevalence", f"{positive[0]}=0.1")
        raise InputError(f"Several classes are positive, so give each its own prevalence, as in {example}.")
    return {positive[0]: prevalence}


def with_prevalence(target: Discrete, prevalence: Any) -> Discrete:
    """The target with fixed class shares. Classes that are not named divide the rest as they do in the table."""
    if target.parents:
        raise InputError(f"prevalence needs a target without parents; {target.name!r} has {listed(target.parents)}.")
    if not hasattr(prevalence, "items"):
        share = checked_number("prevalence", prevalence, 0, 1, ends="()")
        positive = _POSITIVE_OF.get(frozenset(map(state_key, target.states)))
        if positive is None:
            first = target.states[0]
            example = as_typed(f"prevalence={{{first!r}: {share:g}}}", "--prevalence", f"{first}={share:g}")
            raise InputError(
                f"Say which class of {target.name!r} has the prevalence {share:g}, as in {example}. "
                f"The classes are {listed(target.states)}."
            )
        prevalence = {positive: share}
    shares = np.full(len(target.states), np.nan)
    for state, share in prevalence.items():
        code = state_code(target, state)
        if not np.isnan(shares[code]):
            raise InputError(f"prevalence names the class {target.states[code]!r} twice.")
        shares[code] = checked_number(f"The prevalence of {str(state)!r}", share, 0, 1, ends="()")
    rest, given = np.isnan(shares), np.nansum(shares)
    if rest.all():
        raise InputError(f"prevalence names no class. The classes are {listed(target.states)}.")
    if rest.any() and given < 1 and target.table[rest].sum() > 0:
        shares[rest] = (1 - given) * target.table[rest] / target.table[rest].sum()
    elif rest.any() or abs(given - 1) > ROW_TOLERANCE:
        need = "leave a share for classes that have cases" if rest.any() else "sum to 1"
        raise InputError(f"The prevalences sum to {given:g}; they must {need}.")
    return replace(target, table=shares, counts=None)
