"""What the completions of some cases show: the chance of each full decision, and what each test would tell."""

from typing import NamedTuple

import numpy as np

from unswayed.core.kernels import kernel

DRAWS = 512  # completions of a case, in one look
RESULT_BINS = np.array([0.05, 0.15, 0.35, 0.65, 0.85, 0.95])  # shares of the draws below each edge


class Look(NamedTuple):
    """What the completions of some cases show.

    A case has the `chances` of each full decision, and the mean `probability` of each where the rule has one. They are
    worth so many independent `draws`, which is infinite where they are exact. For each test that was asked about,
    ``tables[case, test, result, outcome]`` is the joint distribution of its result and the full decision.
    """

    chances: np.ndarray
    probability: np.ndarray
    draws: np.ndarray
    tables: np.ndarray


@kernel
def tallied(
    ranks: np.ndarray, weights: np.ndarray, codes: np.ndarray, tests: np.ndarray, size: int, edges: np.ndarray
) -> np.ndarray:
    """`Look.tables`. A test's results are its ranks, with neighbours joined into bins that end near the `edges`."""
    count = weights.shape[1]
    tables = np.zeros((len(weights), len(ranks), len(edges) + 1, size))
    draws, bins = np.zeros(2**15, np.int32), np.empty(2**15, np.int32)
    for case in range(len(weights)):
        for test in range(len(ranks)):
            if not tests[case, test]:
                continue
            own, highest, distinct = ranks[test, case], 0, 0
            for draw in range(count):
                distinct += draws[own[draw]] == 0
                draws[own[draw]] += 1
                highest = max(highest, own[draw])
            below, current = 0, 0
            for rank in range(highest + 1):
                if draws[rank] and distinct <= len(edges) + 1:
                    current += below > 0
                while (
                    distinct > len(edges) + 1
                    and current < len(edges)
                    and below + draws[rank] / 2 > edges[current] * count
                ):
                    current += 1
                bins[rank], below, draws[rank] = current, below + draws[rank], 0
            for draw in range(count):
                if codes[case, draw] < size:
                    tables[case, test, bins[own[draw]], codes[case, draw]] += weights[case, draw]
    return tables
