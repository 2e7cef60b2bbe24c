"""What features cost, and which of them may be chosen."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unswayed.core.schema import Subset

LEAST_COST, MOST_COST = 1e-150, 1e150  # of one that is not 0; beyond, sums and ratios of costs would overflow
_COST_ROUNDING = 1e-12  # relative
_JUST_CHEAPER = 1e-10  # relative, and well above the rounding of a sum
_NO_GAIN, _NO_PRICE = 1e-12, LEAST_COST**1.5  # added to both sides of a ratio, and far below any real gain or price
_MOST_MILLIONTHS = 1e13  # beyond, the 14 digits of `tidy` cannot show that a cost is a whole number of them


def tidy(amount: float) -> float:
    """A sum of costs without the noise of floating point."""
    return float(f"{amount:.14g}")


def per_price(gains: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Gains for their price, to rank tests by: free ones come first, and the cheapest where none gains anything."""
    return (np.maximum(gains, 0) + _NO_GAIN) / (prices + _NO_PRICE)


def allowance(budget: float) -> float:
    """The most that counts as within `budget`, so that 0.1 + 0.2 fits 0.3."""
    return budget * (1 + _COST_ROUNDING)


@dataclass(frozen=True, eq=False)
class Costs:
    """The features' costs: each has its `own`, and a group's `shared` cost is paid once. Group 0 is free.

    The features of a group that cost nothing beyond the group's price are a *bundle*: one purchase, valued and read as
    a whole. Those that cost nothing at all are one more bundle, which comes with any purchase.
    """

    own: np.ndarray
    groups: np.ndarray
    shared: np.ndarray

    def total(self, subset: Iterable[int]) -> float:
        """The cost of a set of features."""
        members = list(subset)
        return tidy(math.fsum([*self.own[members], *self.shared[list({*self.groups[members]})]]))

    def unpaid(self, seen: np.ndarray) -> np.ndarray:
        """For each row of a mask over the features, the shared cost of each group that it has not yet paid."""
        unpaid = np.tile(self.shared, (len(seen), 1))
        for group in np.flatnonzero(self.shared):
            unpaid[seen[:, self.groups == group].any(axis=1), group] = 0.0
        return unpaid

    def spent(self, seen: np.ndarray) -> np.ndarray:
        """The cost of the features that each row of a mask marks."""
        return seen @ self.own + (self.shared - self.unpaid(seen)).sum(axis=1)

    def prices(self, seen: np.ndarray) -> np.ndarray:
        """For each row of a mask, what each feature would cost if it were the next one."""
        return self.own + self.unpaid(seen)[:, self.groups]

    @property
    def is_priced(self) -> bool:
        """Whether any feature costs other than 1, so that a cost is no count of tests."""
        return bool((self.own != 1).any() or self.shared.any())

    @cached_property
    def is_free(self) -> np.ndarray:
        """A mask of the features that cost nothing at all."""
        return self.alone() == 0

    @cached_property
    def purchases(self) -> tuple[Subset, ...]:
        """All features, parted into what is bought at once: each bundle, and each other feature by itself."""
        parts: dict[int, list[int]] = {}
        for feature, (own, group) in enumerate(zip(self.own, np.where(self.is_free, 0, self.groups), strict=True)):
            parts.setdefault(-1 - feature if own else group, []).append(feature)
        return tuple(map(tuple, parts.values()))

    @cached_property
    def bundles(self) -> tuple[Subset, ...]:
        """The purchases of several features that have a price."""
        return tuple(part for part in self.purchases if len(part) > 1 and not self.is_free[part[0]])

    def bought_with(self, features: np.ndarray) -> np.ndarray:
        """For each of the `features`, a mask of itself and of all that is free once it is paid for."""
        is_paid = (self.groups == self.groups[features, None]) & (self.own == 0)
        return is_paid | self.is_free | (np.arange(len(self.own)) == features[:, None])

    def after(self, subset: Iterable[int]) -> "Costs":
        """The costs once the groups of `subset` are paid for."""
        shared = self.shared.copy()
        shared[self.groups[list(subset)]] = 0.0
        return Costs(self.own, self.groups, shared)

    def of(self, features: Sequence[int]) -> "Costs":
        """The costs of `features`, numbered in that order."""
        return Costs(self.own[list(features)], self.groups[list(features)], self.shared)

    def alone(self) -> np.ndarray:
        """What each feature costs if it is the first one."""
        return self.own + self.shared[self.groups]

    @cached_property
    def unit(self) -> float:
        """An amount that every cost is a multiple of, or 0 where there is none down to a millionth."""
        amounts = np.concatenate([self.own, self.shared])
        millionths = np.rint(amounts * 1e6)
        if millionths.max() > _MOST_MILLIONTHS or [*map(tidy, amounts * 1e6)] != millionths.tolist():
            return 0.0
        return math.gcd(*millionths.astype(np.int64).tolist()) / 1e6

    def below(self, cost: float) -> float:
        """A budget that admits just the sets that are cheaper than a set of this `cost`."""
        return min((round(cost / self.unit) - 1) * self.unit if self.unit else cost, cost * (1 - _JUST_CHEAPER))


@dataclass(frozen=True, eq=False)
class Menu:
    """The sets that may be chosen: all that is `required`, with any of the `optional` features.

    An option that stands for a bundle, or pays for one, `brings` its fields.
    """

    costs: Costs
    required: Subset
    optional: Subset
    brings: Mapping[int, Subset] = field(default_factory=dict)

    def with_required(self, picks: Iterable[int]) -> Subset:
        """The set that these options make."""
        picks = [*picks]
        return tuple(
            sorted({*self.required, *picks, *(other for pick in picks for other in self.brings.get(pick, ()))})
        )

    def picks_of(self, subset: Subset) -> list[int]:
        """The options that a set holds, the dearest first."""
        return sorted({*subset} & {*self.optional}, key=lambda test: (-self.costs.own[test], test))

    def without(self, subset: Subset, pick: int) -> Subset:
        """A set less one of its options, and less what only that one brings."""
        return self.with_required({*subset} & {*self.optional} - {pick})

    def completed(self, subset: Subset) -> Subset:
        """A set with all the options that would cost it nothing more."""
        prices = self.costs.after(subset).alone()
        return tuple(sorted({*subset, *(test for test in self.optional if not prices[test])}))

    def in_bundles(self) -> "Menu":
        """The menu in which a bundle is one option, and every set holds all that it pays for."""
        required, groups = self.completed(self.required), self.costs.groups
        options, fields = sorted({*self.optional} - {*required}), dict[int, Subset]()
        for test in options:
            if not self.costs.own[test]:
                fields[groups[test]] = (*fields.get(groups[test], ()), test)
        optional = tuple(test for test in options if self.costs.own[test] or fields[groups[test]][0] == test)
        return Menu(
            self.costs, required, optional, {test: fields[groups[test]] for test in optional if groups[test] in fields}
        )

    def limited_to(self, useful: Iterable[int]) -> "Menu":
        """The menu without the options that cannot change any score."""
        return replace(self, optional=tuple(sorted({*self.optional} & {*useful})))

    @cached_property
    def least_cost(self) -> float:
        return self.costs.total(self.required)

    @cached_property
    def most_cost(self) -> float:
        return self.costs.total(self.with_required(self.optional))
