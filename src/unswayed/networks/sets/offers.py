"""What the compiled walk chooses among: each block offers its parts, and a set takes at most one part of each.

Blocks are independent given the class, so the parts of a set are independent factors, whatever holds within a block.
"""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from unswayed.core.costs import Costs, Menu, tidy
from unswayed.core.odds import weights_of
from unswayed.core.schema import Subset
from unswayed.networks.agreement.atoms import atoms_of, rounded_key
from unswayed.networks.agreement.blocks import Block, BlockModel
from unswayed.networks.sets.naive_losses import PART, Ranks

_MOST_MEMBERS, _MOST_CELLS = 6, 4096  # of a block of several features: each of its parts takes a rank and a stencil


def has_small_blocks(problem: BlockModel) -> bool:
    """Whether every block is small enough for the walk to list its parts."""
    joined = (block for block in problem.blocks if len(block.features) > 1)
    return all(len(block.features) <= _MOST_MEMBERS and block.table[0].size <= _MOST_CELLS for block in joined)


def _parts(features: Subset) -> list[Subset]:
    """The subsets of a block's features, from the empty one to the whole."""
    return [part for size in range(len(features) + 1) for part in combinations(sorted(features), size)]


def _purchases(block: Block, required: Subset, optional: Subset, costs: Costs) -> list[Subset]:
    """The parts of `optional` that are worth adding to `required`, the empty one first.

    A part is left out where a preferred one weighs every case the same, as when one test repeats another.
    """
    if len(block.features) == 1:
        return [(), optional] if optional else [()]
    is_possible = block.table.any(axis=0)
    kept: list[tuple[Subset, bytes, set[int]]] = []
    for part in sorted(_parts(optional), key=lambda part: tidy(costs.own[list(part)].sum())):
        seen = block.table.sum(axis=block.hidden((*required, *part)), keepdims=True)
        weights = np.broadcast_to(weights_of(*seen), is_possible.shape)[is_possible]
        key, fees = rounded_key(weights), _fees(part, costs)
        if not any(key == other_key and other_fees <= fees for _, other_key, other_fees in kept):
            kept.append((part, key, fees))
    return [part for part, _, _ in kept]


def _fees(part: Subset, costs: Costs) -> set[int]:
    """The groups that buying `part` pays for."""
    return {costs.groups[feature] for feature in part if costs.shared[costs.groups[feature]]}


class _Purchase(NamedTuple):
    """Buying the features `bought` of a block, whose required features are then seen too, as one `factor`."""

    bought: Subset
    block: int
    factor: int


class Offers:
    """The parts of blocks that a menu offers, in the order of the walk.

    `factors` has the whole blocks, numbered as in the problem, and then the marginal of each smaller part.

    Strong blocks come first in `ranks`, and interchangeable features are neighbours. A block with required features is
    *forced*: it comes before all others, and one of its choices must be taken, which may be to buy nothing more.
    """

    def __init__(self, problem: BlockModel, menu: Menu) -> None:
        self._problem, costs = problem, menu.costs.after(menu.required)
        wholes = [tuple(sorted(block.features)) for block in problem.blocks]
        joined = (block for block in problem.blocks if len(block.features) > 1)
        parts = [(block, part) for block in joined for part in _parts(block.features)[1:-1]]
        self._factor_of = {part: index for index, part in enumerate([*wholes, *(part for _, part in parts)])}
        self.factors = problem.factors.extended([atoms_of(block.seen(part)) for block, part in parts])
        self._overlaps = np.add.reduceat(self.factors.overlaps, self.factors.starts[:-1]).tolist()

        required, optional = self._by_block(menu.required), self._by_block(menu.optional)
        offers: list[list[_Purchase]] = []
        for block, features in optional.items():
            given = required.get(block, ())
            purchases = _purchases(problem.blocks[block], given, features, costs)
            if len(purchases) > 1:
                offer = [_Purchase(part, block, self.factor_with(given, part)) for part in purchases if given or part]
                offers.append(sorted(offer, key=self._weakness))
        offers.sort(key=lambda offer: (offer[0].block not in required, self._kind(offer[0], costs)))
        offered = {offer[0].block for offer in offers}
        self.bought = [choice.bought for offer in offers for choice in offer]  # by rank
        self.fixed_blocks = [block for block in required if block not in offered]  # seen, and with nothing to choose
        self.fixed = [self._factor_of[required[block]] for block in self.fixed_blocks]
        self.ranks = self._ranked(offers, costs, sum(len(offer) for offer in offers if offer[0].block in required))

    def _by_block(self, features: Iterable[int]) -> dict[int, Subset]:
        parts: dict[int, Subset] = {}
        block_of = self._problem.block_of
        for feature in features:
            if feature in block_of:
                parts[block_of[feature]] = (*parts.get(block_of[feature], ()), feature)
        return parts

    def factor_with(self, *parts: Subset) -> int:
        """The factor of seeing these parts of one block."""
        return self._factor_of[tuple(sorted(sum(parts, ())))]

    def factors_of(self, subset: Subset) -> list[int]:
        return [self._factor_of[part] for part in self._by_block(sorted(subset)).values()]

    def _weakness(self, choice: _Purchase) -> float:
        """The overlap of the two classes, for each feature bought."""
        return self._overlaps[self.factors.kinds[choice.factor]] ** (1 / max(len(choice.bought), 1))

    def _kind(self, choice: _Purchase, costs: Costs) -> tuple[float, int, int, float]:
        """A key that is equal but for its last field, the cost, for interchangeable blocks. Only lone features are."""
        if len(self._problem.blocks[choice.block].features) > 1:
            return self._weakness(choice), -1 - choice.block, 0, 0.0
        (feature,) = choice.bought
        return self._weakness(choice), self.factors.kinds[choice.factor], costs.groups[feature], costs.own[feature]

    def _ranked(self, offers: list[list[_Purchase]], costs: Costs, forced: int) -> Ranks:
        choices, sizes = [choice for offer in offers for choice in offer], [len(offer) for offer in offers]
        factors = np.array([choice.factor for choice in choices], dtype=np.int64)
        fees, own = [sorted(_fees(choice.bought, costs)) for choice in choices], costs.own.tolist()
        groups = np.zeros((len(choices), max(map(len, fees), default=0)), dtype=np.int64)
        for rank, paid in enumerate(fees):
            groups[rank, : len(paid)] = paid
        kinds = [self._kind(offer[0], costs)[:-1] for offer in offers]
        parts = np.zeros(len(choices), PART)
        parts["factor"], parts["end"] = factors, np.cumsum(sizes).repeat(sizes)
        parts["cost"] = [sum(own[feature] for feature in choice.bought) for choice in choices]
        parts["is_copy"] = np.repeat([turn > 0 and kind == kinds[turn - 1] for turn, kind in enumerate(kinds)], sizes)
        return Ranks(
            parts=parts,
            groups=groups,
            group_costs=costs.shared,
            extremes=np.clip(self.factors.ranges.T[factors], [-np.inf, 0], [0, np.inf], order="C"),
            finite_extremes=np.ascontiguousarray(self.factors.finite_ranges.T[factors]),
            turns=np.arange(len(offers) + 1).repeat([*sizes, 1]),
            blocks=np.array([offer[0].block for offer in offers], dtype=np.int64),
            forced=forced,
            is_fixed_whole=self.fixed == self.fixed_blocks,
        )
