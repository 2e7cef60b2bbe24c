"""A battery's rule: the decisions of its scales, side by side or combined. A plan and a protocol share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from unswayed.core.decider import BLANK, NEGATIVE, POSITIVE, UNDECIDED, UNSCORED, Codes, Decider
from unswayed.core.documents import require
from unswayed.core.estimates import Estimators
from unswayed.core.gates import Gate, outer_first
from unswayed.core.outputs import MOST_OUTCOMES, Outputs, code_of, outcomes_of_all
from unswayed.core.schema import Cases

Combine = Literal["any", "all"] | None
DECISIVE = {"any": POSITIVE, "all": NEGATIVE}  # the outcome of one scale that decides the combination
Own = TypeVar("Own", bound=Decider, covariant=True)


def decision_from(parts: np.ndarray, outputs: Outputs, combine: Combine) -> Codes:
    """A battery's decisions, from a column of outcomes for each scale. One that these leave open is UNDECIDED.

    A scale that is UNSCORED has no outcome in the decision. A combination that hangs on such a scale is UNSCORED too.

    >>> decision_from(np.array([[1, UNDECIDED], [0, UNDECIDED], [0, 0]]), {}, "any").tolist()
    [1, -2, 0]
    """
    is_open, is_unscored = (parts == UNDECIDED).any(axis=1), parts == UNSCORED
    if combine is None:
        return np.where(is_open, UNDECIDED, np.where(is_unscored.all(axis=1), UNSCORED, code_of(parts, outputs)))
    decisive = DECISIVE[combine]
    others = np.where(is_open, UNDECIDED, np.where(is_unscored.any(axis=1), UNSCORED, 1 - decisive))
    return np.where((parts == decisive).any(axis=1), decisive, others)


def gates_at(columns: np.ndarray, gates: Sequence[Gate]) -> list[Gate]:
    """A scale's gates by the places of a battery, among which its items have these `columns`."""
    return [Gate(columns.item(gate.item), gate.answers, tuple(sorted(map(columns.item, gate.skips)))) for gate in gates]


def check_scales(
    scales: Sequence[tuple[str, tuple[Any, ...], Sequence[int]]], tests: int, combine: Combine, labels: tuple[Any, ...]
) -> None:
    """Refuse saved scales, each a name, its labels and its tests, that make no battery with these outcomes."""
    outputs = {name: own for name, own, _ in scales}
    require(len(outputs) == len(scales) > 1, "a battery has two scales or more, each with a name of its own")
    is_whole = {test for *_, own in scales for test in own} == {*range(tests)}
    require(is_whole and all(len({*own}) == len(own) for *_, own in scales), "the scales do not fit the tests")
    sizes = {len(labels), *map(len, outputs.values())}
    fits = sizes == {2} if combine else labels == outcomes_of_all(outputs) and len(labels) <= MOST_OUTCOMES
    require(fits, "the scales do not fit the outcomes")


@dataclass(frozen=True, eq=False)
class Member(Generic[Own]):
    """A scale of a battery. Its `rule` takes cases with just these `columns` of the battery's."""

    name: str
    columns: np.ndarray
    rule: Own

    @cached_property
    def takes_blank(self) -> np.ndarray:
        """A mask of the columns in which it decides on a missing answer."""
        return self.rule.blanks == BLANK

    def cases(self, partial: Cases) -> Cases:
        """The battery's cases as the scale takes them. A blank that only another scale decides on is unseen."""
        own = partial[:, self.columns]
        return np.where((own == BLANK) & ~self.takes_blank, np.nan, own)


class BatteryRule(Decider):
    """Decides by its `members`. Each has an output of its own, unless they `combine`. `labels` are its outcomes."""

    members: Sequence[Member[Any]]
    combine: Combine
    labels: tuple[Any, ...]

    @cached_property
    def outputs(self) -> Outputs:
        return {} if self.combine else {member.name: member.rule.outcomes for member in self.members}

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.labels

    @cached_property
    def forces(self) -> np.ndarray:
        """As each scale's own. The item of a one-item scale forces too, so an alert is never guessed."""
        parts = [np.zeros((len(self.schema.nodes), len(member.rule.outcomes)), bool) for member in self.members]
        for member, forces in zip(self.members, parts, strict=True):
            forces[member.columns] = member.rule.forces
            if len(member.columns) == 1 and self.combine != "all":
                forces[member.columns, POSITIVE if self.combine else slice(None)] = True
        return (np.any(parts, axis=0) if self.combine else np.hstack(parts))[list(self.features)]

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        gates = dict.fromkeys(gate for member in self.members for gate in gates_at(member.columns, member.rule.gates))
        return outer_first(gates)

    @cached_property
    def estimators(self) -> Estimators:
        return {
            member.name: replace(estimator, columns=tuple(member.columns.tolist()))
            for member in self.members
            for estimator in member.rule.estimators.values()
        }

    @cached_property
    def _takes_blank(self) -> np.ndarray:
        taken = np.concatenate([member.columns[member.takes_blank] for member in self.members])
        return np.isin(self.features, taken)

    def as_results(self, values: np.ndarray) -> np.ndarray:
        is_skipped = self.skipped(self.cases_from(values)) if self.gates else False
        return np.where(np.isnan(values) & (self._takes_blank | is_skipped), BLANK, values)

    def joined(self, parts: Sequence[Codes]) -> Codes:
        """The decisions in which each scale has these outcomes."""
        return decision_from(np.column_stack(parts), self.outputs, self.combine)

    def open_outputs(self, partial: Cases) -> np.ndarray:
        if self.combine:
            return super().open_outputs(partial)
        return np.column_stack([member.rule.settled(member.cases(partial)) == UNDECIDED for member in self.members])

    def settled(self, partial: Cases) -> Codes:
        parts = []
        for member in self.members:
            parts.append(member.rule.settled(member.cases(partial)))
            if not self.combine and (parts[-1] == UNDECIDED).all():  # so the others need no look
                return parts[-1]
        return self.joined(parts)
