"""Many marginals from one backward pass: a factor times its derivative is the joint probability of its variables."""

from collections.abc import Iterable

import numpy as np

from unswayed.networks.inference.contraction import Trace, derivatives, log, normalised
from unswayed.networks.inference.paths import Path

_SMALLEST = np.finfo(float).smallest_subnormal


def beliefs(path: Path, forward: Trace, factors: Iterable[int], inside: np.ndarray | bool = True) -> list[np.ndarray]:
    """The posterior over the cells of each of `factors`, given each case and that the output is `inside` a mask.

    It means nothing where that is impossible.
    """
    weights = np.broadcast_to(inside, forward.values[-1].shape).astype(float)
    slopes = derivatives(path, forward, log(weights) if forward.in_logs else weights)
    found = []
    for factor in factors:
        values, slope = forward.values[factor], slopes[factor]
        cells = tuple(range(values.ndim - 1))
        if forward.in_logs:
            found.append(normalised(values + slope, cells))
        else:
            found.append((joint := values * slope) / np.maximum(joint.sum(cells), _SMALLEST))
    return found


def belief_cells(path: Path) -> int:
    """The numbers held for one case: every result, its derivative, and the working copies of a step."""
    return path.peak + 2 * path.cells
