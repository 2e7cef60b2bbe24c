"""How a decision on a network, and what it takes for granted, is put into sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from unswayed.core.percentages import percent
from unswayed.core.words import amount, chance, counted, joined
from unswayed.networks.choices import Zones
from unswayed.networks.posterior import NetworkProblem


class _Words(NetworkProblem):
    """The words that every decision on a network shares."""

    @property
    def positive_labels(self) -> tuple[Any, ...] | None:
        states = self.network.nodes[self.target].states
        return tuple(states[state] for state in self.positive) or super().positive_labels

    @property
    def event(self) -> str:
        """The positive states, in words."""
        return " or ".join(self.network.nodes[self.target].states[state] for state in self.positive)

    @property
    def topic(self) -> str:
        return f"for {self._event_words}" if self.positive else super().topic

    @property
    def _event_words(self) -> str:
        return f"{self.truth_name} = {joined(self.positive_labels or (), 'or')}"

    def assumptions(self) -> Iterator[str]:
        network, nodes = self.network, [self.network.nodes[feature] for feature in self.features]
        if all(parent == self.truth_name for parent, _ in network.edges):
            yield (
                f"The model takes the tests to be unrelated among cases with the same value of {self.truth_name} "
                "(“naive Bayes”). Where two tests measure much the same thing, it counts their evidence twice and is "
                "too sure of itself."
            )
        else:
            yield (
                f"The model is a Bayesian network of {counted(len(network.nodes), 'variable')} with "
                f"{counted(len(network.edges), 'link')}. It knows of no dependence but what these links carry."
            )
        yield from self._premises()
        if any(node.cutoffs for node in nodes):
            yield "Measurements are cut into ranges, and all values in a range count the same."
        if not all(node.states for node in nodes):
            yield "Measurements kept as numbers follow a bell curve. A low, a middle and a high one show their weight."
        yield "Every test that is asked for gives a result."

    def _premises(self) -> Iterator[str]:
        """What the decision itself takes for granted."""
        return super().assumptions()


class ChoiceWords(_Words):
    """The words for zones, for the likeliest state and for the best action."""

    @property
    def utilities(self) -> dict[str, dict[str, float]] | None:
        """Each action's utility in each state; None for zones, and for the likeliest state."""
        states = self.network.nodes[self.target].states
        if isinstance(self.choice, Zones) or (
            self.outcomes == states and (self.choice.utilities == np.eye(len(states))).all()
        ):
            return None
        rows = zip(self.outcomes, self.choice.utilities.tolist(), strict=True)
        return {action: dict(zip(states, row, strict=True)) for action, row in rows}

    def description(self) -> str:
        target, labels = self.truth_name, ", ".join(self.outcomes)
        if self.positive:
            return f"The decision is the zone of the probability of {target} = {self.event}: {labels}."
        if self.utilities is None:
            return f"The decision is the likeliest state of {target}."
        return f"The decision is the action of most expected utility, given {target}: {labels}."

    @property
    def topic(self) -> str:
        return super().topic if self.utilities is None else f"to decide {joined(self.outcomes, 'or')}"

    def words_for(self, label: Any) -> str:
        if self.positive:
            return f"Pr({self.truth_name} = {self.event}) {label}"
        return super().words_for(label) if self.utilities is None else str(label)

    def _premises(self) -> Iterator[str]:
        yield from super()._premises()
        for action, payoffs in (self.utilities or {}).items():
            worths = joined(f"{amount(payoff)} if {self.truth_name} = {state}" for state, payoff in payoffs.items())
            yield f"The utility of {action} is {worths}."


class ThresholdWords(_Words):
    """The words for one threshold."""

    def description(self) -> str:
        condition = f"the probability of {self._event_words} is {chance(self.cut_off)} or more"
        return f"The decision is {self.outcomes[1]} when {condition}, and otherwise {self.outcomes[0]}."

    def _premises(self) -> Iterator[str]:
        share = percent(self.by_class(self.prior)[0])
        yield (
            f"Future cases are like those that the model describes, among which {share} have {self._event_words}. "
            "Where that share is different, so are the best tests."
        )
