"""The options that commands share. A parameter annotated with one of these classes stands for all its fields."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import unswayed as us
from unswayed.cli.groups import option, section
from unswayed.cli.keeping import Keeping
from unswayed.cli.models import Model
from unswayed.cli.parsing import finding, items, named, number, pairs, share, size, target_of
from unswayed.cli.terminal import announce_compiling
from unswayed.core.errors import InputError, listed

_decides, _computes = section("The decision"), section("Computing")

Json = Annotated[bool, option("--json", help="Print the answer as JSON, and nothing else.")]
Evidence = Annotated[
    list[str] | None,
    option(
        "--evidence",
        "-e",
        metavar="NAME=VALUE",
        help="A result that is known; a|b for one of these, or a:0.8|b:0.2 for likelihoods. Repeat it.",
    ),
]
TimeLimit = Annotated[float, _computes("SECONDS", "Then the best so far comes back; inf for no limit.")]
Budget = Annotated[
    float | None, option(metavar="COST", help="The most that the tests may cost. Without --costs, their number.")
]


def evidence_of(texts: list[str] | None, network: "us.Network | None", tests: Collection[str] = ()) -> dict[str, Any]:
    """The case that --evidence describes. Only a network takes uncertain findings, and variables that are no tests."""
    variables = dict.fromkeys(tests, ()) if network is None else network.variables
    known = pairs("--evidence", texts, variables)
    return {name: finding(text, variables.get(name, ())) for name, text in known.items()}


@dataclass(frozen=True, kw_only=True)
class Computing:
    """The options that change how an answer is computed."""

    seed: Annotated[int, _computes("N", "For whatever is sampled.")] = 0
    jobs: Annotated[int, _computes("N", "Threads; -1 is one a core. It changes no answer.")] = 1
    memory_limit: Annotated[str | None, _computes("SIZE", "For one exact query, as in 4GB (1GB).")] = None

    def options(self) -> dict[str, Any]:
        """These options as keyword arguments of `Decision` and `query`."""
        limit = {} if self.memory_limit is None else {"memory_limit": size("--memory-limit", self.memory_limit)}
        return {"seed": self.seed, "n_jobs": self.jobs, **limit}


@dataclass(frozen=True, kw_only=True)
class Deciding:
    """A model, and the decision that is made from it."""

    target: Annotated[
        str | None,
        _decides(
            "NAME=STATE",
            "What is decided, and the states that count as positive: outcome=die. "
            "Of three or more states, NAME alone asks for the likeliest.",
        ),
    ] = None
    positive: Annotated[list[str] | None, _decides("STATES", "Further states that count as positive.")] = None
    threshold: Annotated[
        str | None, _decides("P[,P]", "Decide positive from this probability on (0.5). Several give bands: 0.05,0.6.")
    ] = None
    stakes: Annotated[
        str | None, _decides("FP,FN", "Instead, the costs of a false positive and of a false negative: 1,4.")
    ] = None
    utilities: Annotated[
        str | None, _decides("FILE", "Instead, decide the best action. The columns are action, state, utility.")
    ] = None
    features: Annotated[
        list[str] | None, _decides("NAMES", "The tests (a table's other columns, or a network's leaves).")
    ] = None
    costs: Annotated[
        str | None, _decides("FILE", "A table with the columns feature, cost, and perhaps group, group_cost.")
    ] = None
    keeping: Keeping
    model: Model
    precision: Annotated[float, _computes("WIDTH", "Half the 99% interval of a sampled share.")] = 0.005
    computing: Computing

    @property
    def inputs(self) -> tuple[str | None, ...]:
        """The files that are read, for `check_output`."""
        return self.model.source, self.costs, self.utilities, self.keeping.score

    def decision(self, cases: Any = None) -> "us.Decision":
        """Load or fit the model, and set up the decision on it. `cases` are some of the table's rows, to learn from."""
        from unswayed.api.fitted import fitted_decision

        if self.keeping.flag is not None:
            if self.target is not None:
                raise InputError(f"--target does not go with {self.keeping.flag}, which says what is decided.")
            table = {"cases": self.model.source} if cases is None else {"cases": cases, "reading": None}
            return us.keep(**self.kept_options() | table)
        has_prevalence = self.model.has_cases and self.model.fitting.prevalence  # a bare one is the positive class's
        positive = self._positive(self.model.columns()) if has_prevalence else ()
        network = self.model.network(self.target, positive, cases)
        if self.target is None and network.target is None:
            raise InputError(f"Give --target NAME=STATE. The variables are {listed(network.variables)}.")
        name = target_of(self.target or str(network.target), network.variables)[0]
        states = network.nodes[network.index(name)].states
        options = self.options(network.variables, {name: states})
        if not self.model.has_cases:
            return us.Decision(network, name, **options)
        fitting = self.model.fitting_options(positive)
        if cases is None:
            cases, fitting = self.model.source, fitting | {"reading": self.model.reading.options()}
        return fitted_decision(network, name, cases, fitting, **options)

    def kept_options(self) -> dict[str, Any]:
        """The keyword arguments of `keep`, but for the cases."""
        from unswayed.networks.arguments import threshold_of

        if self.utilities is not None:
            raise InputError(f"--utilities does not go with {self.keeping.flag}, which says what is decided.")
        announce_compiling()
        options, columns, stakes = self.keeping.arguments(self.model), self.model.columns(), self._stakes()
        return options | {
            "positive": [*(options.get("positive") or ()), *items(self.positive)] or None,
            "threshold": self._threshold() if stakes is None else threshold_of(None, stakes),
            "features": items(self.features, columns) if self.features else None,
            "costs": self.model.companion(self.costs),
            "precision": self.precision,
            "seed": self.computing.seed,
            "n_jobs": self.computing.jobs,
        }

    def evaluation_options(self) -> dict[str, Any]:
        """The keyword arguments of `evaluate` that say what is decided, and how the table is read."""
        model, columns = self.model, self.model.columns()
        if self.keeping.flag is not None:
            options = self.kept_options()
            target, state = (None, None) if self.target is None else target_of(self.target, columns)
            positive = options["positive"] or items([state or ""]) or None
            return options | {"target": target, "positive": positive}
        if (target := model.target_column(self.target, columns)) is None:
            raise InputError(f"Give --target NAME=STATE. The columns are {listed(columns)}.")
        states = None
        typed = "".join([self.target or "", *(self.positive or ())])
        # Only the states tell a list from one state with a comma, and whether the likeliest of three or more is meant.
        if "," in typed or not self._positive(columns):
            states = {target: model.network(self.target).variables[target]}
        table = {"target": target, "reading": model.reading.options()}
        return table | self.options(columns, states) | model.fitting.options(columns)

    def options(self, names: Collection[str], states: Mapping[str, Collection[str]] | None = None) -> dict[str, Any]:
        """The keyword arguments of `Decision`, among these variables or columns. `states` are the target's, by name."""
        announce_compiling()
        name, choices = next(iter((states or {"NAME": ()}).items()))
        positive = self._positive(names, choices)
        if not positive and self.model.accuracies and self.utilities is None:
            positive = ["present"]
        is_likeliest = len(choices) > 2 and self.threshold is None and self.stakes is None
        if not (positive or is_likeliest or self.utilities is not None):
            valid = f" Its states are {listed(choices)}." if choices else ""
            raise InputError(f"Say which state of the target counts as positive, as in --target {name}=STATE.{valid}")
        return {
            "positive": positive or None,
            "utilities": self.model.companion(self.utilities),
            "stakes": self._stakes(),
            "threshold": self._threshold(),
            "features": items(self.features, names) if self.features else None,
            "costs": self.model.companion(self.costs),
            "precision": self.precision,
            **self.computing.options(),
        }

    def _stakes(self) -> list[float] | None:
        """The costs of a false positive and of a false negative, if they are given."""
        if self.stakes is None:
            return None
        if self.threshold is not None:
            raise InputError("Give --threshold or --stakes, not both: the stakes set the threshold.")
        if len(costs := items([self.stakes])) != 2:
            raise InputError(
                f"--stakes takes the costs of a false positive and of a false negative, as in 1,4; not {self.stakes!r}."
            )
        return [number("--stakes", cost) for cost in costs]

    def _threshold(self) -> float | list[float] | None:
        """The threshold, or several, if any is given."""
        if self.threshold is None:
            return None
        with suppress(ValueError):
            levels = [share(text) for text in self.threshold.split(",")]
            if len(levels) == 1 or not self.threshold.startswith("0,"):  # "0,5" has a decimal comma
                return levels if len(levels) > 1 else levels[0]
        raise InputError(
            f"--threshold {self.threshold!r} is not a share such as 0.95, a percentage such as 95%, or a list such as "
            "0.05,0.6."
        )

    def _positive(self, names: Collection[str], states: Collection[str] = ()) -> list[str]:
        """The states that --target and --positive name."""
        state = None if self.target is None else named(self.target, names)[1]
        return items([*([state] if state else []), *(self.positive or ())], states)


@dataclass(frozen=True, kw_only=True)
class Choosing:
    """The options that limit the choice of tests."""

    require: Annotated[list[str] | None, option(metavar="NAMES", help="Tests that must be run.")] = None
    exclude: Annotated[list[str] | None, option(metavar="NAMES", help="Tests that must not be run.")] = None

    def options(self, names: Collection[str]) -> dict[str, Any]:
        """These options as keyword arguments of `select`, `frontier` and `plan`."""
        return {"require": items(self.require, names), "exclude": items(self.exclude, names)}


@dataclass(frozen=True, kw_only=True)
class Searching:
    """The options that `select` and `frontier` share."""

    evidence: Evidence = None
    choosing: Choosing
    criterion: Annotated[
        str, option(metavar="NAME", help="robustness (keep the decision), information or utility (be right).")
    ] = "robustness"
    method: Annotated[str, _computes("NAME", "auto, sampling, or paper for the published algorithm.")] = "auto"
    tolerance: Annotated[float, _computes("GAP", "Stop once no set can score more than this above the best.")] = 1e-9
    time_limit: TimeLimit = 60
    scheduler: Annotated[str | None, _computes("ADDRESS", "Search on the Dask cluster with this scheduler.")] = None

    def options(self, decision: "us.Decision") -> dict[str, Any]:
        """These options as keyword arguments of `select` and `frontier`."""
        return {
            "evidence": evidence_of(self.evidence, decision.network, decision.features),
            **self.choosing.options(decision.features),
            "criterion": self.criterion,
            "method": self.method,
            "tolerance": self.tolerance,
            "time_limit": self.time_limit,
            "client": self.scheduler,
        }
