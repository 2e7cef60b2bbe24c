"""Columns that the rows show to be one thing: copies, recodings and the indicators of one category.

Each such group becomes one *factor* of the population, so no completion holds a mix of them that cannot occur.
"""

import math

import numpy as np

from unswayed.core.copies import FEWEST_ROWS
from unswayed.core.kernels import kernel

_BEYOND_CHANCE = 6.0  # in log-likelihood, on top of what it takes to have tried every pair of columns
_SURE_OVERLAP = 8.0  # rows that two unrelated indicators would share


def linked(values: np.ndarray) -> list[tuple[np.ndarray, list[int]]]:
    """Each factor's key in every row, and its columns. Rows with one key have the same values in those columns."""
    columns = np.ascontiguousarray(values.T)
    groups = [(_which(columns[members]), members) for members in _indicator_groups(columns)]
    grouped = {member for _, members in groups for member in members}
    groups += [(column, [at]) for at, column in enumerate(columns) if at not in grouped]
    keys = np.array([key for key, _ in groups])
    counts = [np.unique(key[~np.isnan(key)], return_counts=True)[1] for key in keys]
    entropies = np.array([-count @ np.log(count / max(count.sum(), 1)) for count in counts])
    is_free, factors = np.ones(len(groups), bool), []
    for root in np.argsort(-entropies, kind="stable").tolist():
        if not is_free[root]:
            continue
        is_free[root], members = False, list(groups[root][1])
        relations = _relations(keys, np.argsort(keys[root], kind="stable")[: counts[root].sum()], root, is_free)
        for other in np.flatnonzero(relations).tolist():
            mine, theirs = len(counts[root]), len(counts[other])
            functions = mine * math.log(max(theirs, 1))  # the logarithm of their number
            if relations[other] == _MONOTONE:
                functions = min(
                    functions, math.lgamma(mine + 1) - math.lgamma(theirs + 1) - math.lgamma(max(mine - theirs, 0) + 1)
                )
            is_copy = theirs > 1 and np.array_equal(keys[root], keys[other], equal_nan=True)
            if relations[other] == _FUNCTION and counts[root].mean() < FEWEST_ROWS:
                continue  # Its atoms would be a few people's own values, side by side.
            if is_copy or entropies[other] - functions > _BEYOND_CHANCE + 2 * math.log(len(groups)):
                is_free[other] = False
                members += groups[other][1]
        factors.append((keys[root], members))
    return sorted(factors, key=lambda factor: factor[1])


def _which(indicators: np.ndarray) -> np.ndarray:
    """Which indicator is set, counting from 1; 0 for none."""
    return np.arange(1, len(indicators) + 1) @ indicators


def _indicator_groups(columns: np.ndarray) -> list[list[int]]:
    """Groups of columns of 0 and 1, of which no row sets two.

    A rare one may avoid the others by chance, so it joins only if it stands beside them, as the columns of one
    category do, or if the group then covers every row.
    """
    shares = {at: column.mean() for at, column in enumerate(columns) if ((column == 0) | (column == 1)).all()}
    free, groups = [at for at in sorted(shares, key=lambda at: -shares[at]) if 0 < shares[at] < 1], []
    while free:
        members, rare = [free.pop(0)], list[int]()
        covered = columns[members[0]].copy()
        for other in sorted(free, key=lambda at: abs(at - members[0])):
            if not covered @ columns[other]:
                is_sure = covered.sum() * shares[other] >= _SURE_OVERLAP + math.log(len(shares))
                (members if is_sure else rare).append(other)
                covered += columns[other]
        if covered.all():
            members += rare
        elif len(members) > 1:
            for other in rare:
                members += [other] * (
                    other - 1 in members or other + 1 in members or min(members) < other < max(members)
                )
        if len(members) > 1:
            groups.append(sorted(members))
            free = [at for at in free if at not in members]
    return groups


_FUNCTION, _MONOTONE = 1, 2


@kernel
def _relations(keys: np.ndarray, order: np.ndarray, root: int, wanted: np.ndarray) -> np.ndarray:
    """For each wanted key, whether it is a function of the root, or even a monotone one. `order` sorts the root."""
    relations = np.zeros(len(keys), np.int64)
    for other in range(len(keys)):
        last, rises, falls, is_function, shared = -1, False, False, wanted[other], 0
        for row in order:
            if not is_function:
                break
            if math.isnan(keys[other, row]):
                continue
            if last >= 0 and keys[other, row] != keys[other, last]:
                is_function = keys[root, row] != keys[root, last]
                rises, falls = (
                    rises or keys[other, row] > keys[other, last],
                    falls or keys[other, row] < keys[other, last],
                )
            last, shared = row, shared + 1
        if is_function and shared == len(order):
            relations[other] = _FUNCTION if rises and falls else _MONOTONE
    return relations
