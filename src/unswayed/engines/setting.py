"""A decision's arguments, checked once and turned into integer codes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from unswayed.core.costs import LEAST_COST, MOST_COST, Costs, Menu, allowance
from unswayed.core.errors import InputError, TooLarge, checked_number, checked_whole, listed, unknown, warn
from unswayed.core.names import matching
from unswayed.core.parallel import worker_count
from unswayed.core.protocols import Problem, Sampling
from unswayed.core.schema import Cases, Subset
from unswayed.networks.errorbars import Bars, error_bars_of_cases
from unswayed.networks import Discrete, Network
from unswayed.networks.findings import is_same_finding, state_code, with_findings
from unswayed.networks.learning import left_out
from unswayed.networks.problem import ThresholdProblem
from unswayed.kept.populations.crowds import FEWEST_ROWS
from unswayed.tables import read_costs
from unswayed.tables.frames import is_bare
from unswayed.tables.plain import later_frame
from unswayed.tables.roles import is_several

MAX_FEATURES = 5000


def as_list(names: Any) -> list[Any]:
    """One name or many."""
    return list(names) if is_several(names) else [names]


def any_of(names: Any) -> list[Any]:
    """As `as_list`, where None stands for no name."""
    return [] if names is None else as_list(names)


def positive_states(network: Network, target: int, positive: Any) -> tuple[int, ...]:
    node = network.nodes[target]
    if not isinstance(node, Discrete):
        raise InputError(f"The target {node.name!r} is continuous. A decision needs a target with states.")
    codes = {state_code(node, state) for state in as_list(positive)}
    if not 0 < len(codes) < len(node.states):
        raise InputError(f"Some states of {node.name!r} must be positive and some not. It has {listed(node.states)}.")
    return tuple(sorted(codes))


def threshold_of(threshold: Any, stakes: Any) -> float:
    """Deciding positive is the cheaper bet from the probability false positive / (false positive + false negative)."""
    if stakes is not None:
        if checked_number("The threshold", threshold, 0, 1) != 0.5:
            raise InputError("Give a threshold or the stakes, not both: the stakes set the threshold.")
        keys = ("false_positive", "false_negative")
        is_named = isinstance(stakes, Mapping)
        if len(amounts := as_list(stakes)) != 2 or (is_named and {*amounts} != {*keys}):
            raise InputError(f"The stakes are two costs, (false_positive, false_negative); not {stakes!r}.")
        alarm, miss = (
            checked_number(f"The cost of a {key.replace('_', ' ')}", stakes[key] if is_named else amount, ends="()")
            for key, amount in zip(keys, amounts, strict=True)
        )
        threshold = (alarm / 2) / (alarm / 2 + miss / 2)
    return checked_number("The threshold", threshold, 0, 1, ends="()")


def checked_budget(budget: Any, menu: Menu) -> float:
    limit = checked_number("The budget", budget)
    if menu.least_cost > allowance(limit):
        raise InputError(
            f"The tests that are required or have a forcing answer cost {menu.least_cost:g}, which is over the budget "
            f"of {limit:g}."
        )
    return limit


def feature_positions(network: Network, target: int, features: Any) -> tuple[int, ...]:
    if features is None:
        positions = {*map(network.index, network.default_features)} - {target}
    elif target in (positions := {network.index(name) for name in as_list(features)}):
        raise InputError(f"The target {network.nodes[target].name!r} cannot be one of the features.")
    if len(positions) > MAX_FEATURES:
        raise TooLarge(f"A decision takes up to {MAX_FEATURES:,} features, not {len(positions):,}.")
    return tuple(sorted(positions))


def threshold_problem(
    network: Network, target: Any, positive: Any, threshold: Any, features: Any, memory_limit: Any
) -> ThresholdProblem:
    position = network.index(target)
    positions = feature_positions(network, position, features)
    rule = positive_states(network, position, positive), checked_number("The threshold", threshold, 0, 1, ends="()")
    return ThresholdProblem(
        network, position, *rule, positions, {}, checked_number("memory_limit", memory_limit, ends="(]")
    )


def checked_sampling(precision: Any, seed: Any, n_jobs: Any) -> Sampling:
    precision = checked_number("The precision", precision, 0, 0.5, ends="()")
    return Sampling(precision, checked_whole("seed", seed), worker_count(n_jobs))


def checked_costs(own: Sequence[Any], groups: Sequence[int], shared: Sequence[Any]) -> Costs:
    amounts = [checked_number("A cost", amount, ends="[)") for amount in (*own, *shared)]
    if extreme := [amount for amount in amounts if amount and not LEAST_COST <= amount <= MOST_COST]:
        raise InputError(
            f"A cost is 0, or lies between {LEAST_COST:g} and {MOST_COST:g}; not {extreme[0]:g}. Change the unit."
        )
    return Costs(np.array(amounts[: len(own)]), np.array(groups, int), np.array(amounts[len(own) :]))


def costs_of(network: Network, names: list[str], costs: Any) -> Costs:
    if costs is None:
        saved = network.costs or {}
        if saved and (unpriced := [name for name in names if name not in saved]):
            warn(f"The model has costs, but none for {listed(unpriced)}; each of these costs 1.")
        return checked_costs([saved.get(name, 1.0) for name in names], [0] * len(names), [0.0])
    return priced(names, costs, network.variables, left_out(network))


def priced(names: list[str], costs: Any, others: Collection[str], unused: Collection[str] = ()) -> Costs:
    """`others` and `unused` may have costs, which are dropped; the latter with a warning."""
    if costs is None:
        return checked_costs([1.0] * len(names), [0] * len(names), [0.0])
    own, groups, shared = read_costs(costs, names, others, left_out=unused)
    numbers = {group: number for number, group in enumerate(shared, start=1)}
    places = [numbers[groups[name]] if name in groups else 0 for name in names]
    return checked_costs([own[name] for name in names], places, [0.0, *shared.values()])


class Truth(NamedTuple):
    """The column that says what is so, and for each of its states the outcome that is then right, or -1 for none."""

    variable: Any
    outcomes: tuple[int, ...]


class Origin(NamedTuple):
    """What is remembered of the rows that a rule was kept with: their number, a digest, and each feature's `blanks`."""

    truth: Truth | None
    rows: int
    digest: str
    blanks: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Setting:
    """The `problem` has no evidence, and `costs` are numbered as its features are. Only a kept rule has an `origin`."""

    problem: Any
    costs: Costs
    sampling: Sampling
    origin: Origin | None = None

    @property
    def network(self) -> Any:
        return getattr(self.problem, "network", None)

    @property
    def is_threshold(self) -> bool:
        """Whether this is a threshold on a network, whose decisions are given as True and False."""
        return isinstance(self.problem, ThresholdProblem)

    @cached_property
    def truth(self) -> Truth | None:
        if self.origin is not None:
            return self.origin.truth
        node = self.network.nodes[self.problem.target]
        return Truth(node, tuple(self.problem.decide_on(np.eye(len(node.states))).tolist()))

    @property
    def target(self) -> Any:
        return self.truth and self.truth.variable.name

    @property
    def outcomes(self) -> tuple[Any, ...]:
        return self.problem.outcomes

    @property
    def positive(self) -> Any:
        if self.network is not None and self.problem.positive:
            return tuple(self.network.nodes[self.problem.target].states[state] for state in self.problem.positive)
        return self.outcomes[1:] if len(self.outcomes) == 2 else None

    @property
    def event(self) -> Any:
        """What a case's `probability` is of."""
        return self.outcomes[-1] if self.network is None else self.problem.event

    @property
    def threshold(self) -> Any:
        return getattr(self.problem.rule if self.origin else self.problem, "threshold", None)

    def frame_of(self, table: Any) -> Any:
        """For a kept rule, the columns of an array are its features in order, or else those of the past cases."""
        frame = later_frame(self.problem.schema, table)
        if self.origin is None or not is_bare(table):
            return frame
        if frame.shape[1] == len(self.features):
            return frame.set_axis(list(self.features), axis=1)
        return frame.rename(columns=lambda name: f"x{name}" if f"x{name}" in self.features else name)

    def check_private(self) -> None:
        """Refuse to make a file of a kept rule if it would give a person away."""
        if self.origin is not None and self.origin.rows < FEWEST_ROWS:
            raise InputError(
                f"A file would give the {self.origin.rows} past cases away. It takes {FEWEST_ROWS} or more."
            )
        if exposed := self.problem.schema.exposed:
            raise InputError(
                f"A file would list categories of {listed(exposed)} that fewer than {FEWEST_ROWS} past cases share, "
                "since the rule goes by the whole list. Group them; or, if they are no one's own, declare them as an "
                "ordered category."
            )

    def by_outcome(self, values: Iterable[Any]) -> dict[Any, Any]:
        return dict(zip(self.outcomes, values, strict=True))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return self.names(self.problem.features)

    def names(self, positions: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.problem.schema.nodes[position].name for position in positions)

    def question(self, evidence: Any) -> Any:
        """The problem of one case. Uncertain findings give it a network of its own, with further nodes at the end."""
        if self.network is None:
            return self.problem.given(self.problem.schema.encode(evidence))
        network, codes = with_findings(self.network, evidence)
        if self.problem.target in codes:
            raise InputError(f"The target {self.target!r} cannot be part of the evidence.")
        return (self.problem if network is self.network else replace(self.problem, network=network)).given(codes)

    def subset(self, problem: Problem, names: Any) -> Subset:
        """The named features that the problem has not yet observed."""
        if not (names := as_list(names)):
            return ()
        known, wanted = dict(zip(self.features, self.problem.features, strict=True)), set()
        variables = self.problem.schema.variables
        for name in filterfalse(self.problem.schema.is_unread, names):
            if (match := matching(name, variables)) is None or match not in known:
                raise unknown("feature", name, known)
            wanted.add(known[match])
        return tuple(index for index, feature in enumerate(problem.features) if feature in wanted)

    def spelled(self, names: Any) -> list[str]:
        """The named features, if any, as the model spells them."""
        return [self.features[index] for index in self.subset(self.problem, any_of(names))]

    def costs_in(self, problem: Problem) -> Costs:
        """The costs of the problem's own features. Its evidence is paid for, and so are the groups of that."""
        observed = [index for index, feature in enumerate(self.problem.features) if feature in problem.evidence]
        return self.costs.after(observed).of(sorted({*range(len(self.features))} - {*observed}))

    def menu(self, problem: Problem, require: Any, exclude: Any) -> Menu:
        """What the problem can still buy. A test with a forcing answer is required, whether it is named or not."""
        required, excluded = self.subset(problem, require), self.subset(problem, exclude)
        if unread := [*filter(self.problem.schema.is_unread, as_list(require))]:
            raise InputError(f"The rule never reads {listed(unread)}. To have it as a test, name it in features.")
        if both := sorted({*required} & {*excluded}):
            names = self.names(problem.features[index] for index in both)
            raise InputError(f"A test cannot be both required and excluded: {listed(names)}.")
        if forcing := sorted({*problem.forcing} & {*excluded}):
            names = self.names(problem.features[index] for index in forcing)
            raise InputError(f"A test with a forcing answer is always asked, so {listed(names)} cannot be excluded.")
        required = tuple(sorted({*required, *problem.forcing}))
        optional = tuple(sorted({*range(len(problem.features))} - {*required, *excluded}))
        return Menu(self.costs_in(problem), required, optional)

    def error_bars(self, cases: Cases, network: Network | None = None) -> Bars | None:
        """Those of the positive class's probability in each case, where the model has counts.

        A case with uncertain findings brings its own `network`.
        """
        problem, sampling = self.problem, self.sampling
        if not (self.is_threshold and self.network.has_counts):
            return None
        options = {"seed": sampling.seed, "n_jobs": sampling.n_jobs, "memory_limit": problem.memory_limit}
        event = {problem.target: problem.is_positive}
        return error_bars_of_cases(network or self.network, event, cases, threshold=problem.threshold, **options)


def is_same_case(first: Problem, second: Problem) -> bool:
    """Whether two problems of one setting have the same evidence, uncertain findings included."""
    nodes = first.schema.nodes, second.schema.nodes
    return first.evidence == second.evidence and all(
        one is other or is_same_finding(one, other) for one, other in zip(*nodes, strict=True)
    )


def _described(name: str) -> Any:
    return property(lambda self: getattr(setting_of(self), name))


class Described:
    """What a decision and a plan both tell of their setting."""

    _setting: Setting
    network: Network = _described("network")
    target: str = _described("target")
    positive: tuple[str, ...] = _described("positive")
    threshold: float = _described("threshold")
    features: tuple[str, ...] = _described("features")
    outcomes: tuple[Any, ...] = _described("outcomes")


def setting_of(described: Described) -> Setting:
    """For the package's own use: it is no part of the public interface."""
    return described._setting  # noqa: SLF001 (its own module)
