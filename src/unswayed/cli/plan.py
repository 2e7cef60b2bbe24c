"""`unswayed plan`, and the options that lead to a plan."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import unswayed as us
from unswayed.cli.groups import option
from unswayed.cli.options import Choosing, Deciding, Json, variables_of
from unswayed.cli.parsing import check_output
from unswayed.cli.past_cases import Checking, Split, closing
from unswayed.cli.select import agreements
from unswayed.cli.terminal import announce_compiling, say, say_json, say_table, tell
from unswayed.core.errors import InputError, listed
from unswayed.core.words import amount, chance, counted, joined
from unswayed.report import wording
from unswayed.report.wording import share

if TYPE_CHECKING:
    from unswayed.api.decision import Decision
    from unswayed.api.plan import Plan
    from unswayed.core.results import Bounded
    from unswayed.exports.flowcharts import Box

USUAL_STOP_AT = 0.95
_FLOWCHARTS = {".mmd": "to_mermaid", ".mermaid": "to_mermaid", ".dot": "to_dot", ".gv": "to_dot"}
_NODES_ON_SCREEN = 25


@dataclass(frozen=True, kw_only=True)
class Planning:
    """A saved plan, or a model and a goal."""

    stop_at: Annotated[
        float | None,
        option(
            metavar="[OUTCOME=]SDP",
            help="Stop once a case's decision is this sure to stay: 0.95, or clear=0.995,refer=0.9.",
        ),
    ] = None
    budget: Annotated[
        float | None, option(metavar="COST", help="Instead: the most that a case may cost; without --costs, in tests.")
    ] = None
    choosing: Choosing
    deciding: Deciding

    def plan(
        self, usual_stop_at: float | None = None, agreement: float | None = None, past: Split | None = None
    ) -> "Plan":
        """A saved plan keeps its goal and its limits, except for those that are given anew."""
        from unswayed.api.records import is_plan_file

        model, goal = self.deciding.model, {"budget": self.budget, "stop_at": self.stop_at}
        if self.budget is not None and self.stop_at is not None:
            raise InputError("Give --stop-at or --budget, not both.")
        past = past or Split(self.deciding)
        if agreement is not None and past.held_out is None:
            raise InputError("--agreement needs rows to show it on, in --held-out. Without them, give --stop-at.")
        has_goal, usual = self.budget is not None or self.stop_at is not None, {"stop_at": usual_stop_at}
        if is_plan_file(model.source):
            decision, usual = self._saved(past.deciding)
        elif has_goal or usual_stop_at is not None or agreement is not None or past.sensitivity is not None:
            decision = past.deciding.decision(past.training)
        else:
            raise InputError("Give either --stop-at (such as 0.95) or --budget (such as 4).")
        limits = {name: names for name, names in self.choosing.options(variables_of(decision)).items() if names}
        options: dict[str, Any] = usual | (goal if has_goal else {}) | limits
        return decision.plan(**options, **past.options(), agreement=agreement)

    @staticmethod
    def _saved(deciding: Deciding) -> tuple["Decision", dict[str, Any]]:
        """The decision, as this run is to compute it, and the goal."""
        from unswayed.api import records
        from unswayed.api.decision import decision_of
        from unswayed.api.described import setting_of

        model = deciding.model
        fixed = {name: getattr(deciding, name) for name in ("target", "positive", "threshold", "stakes", "features")}
        fixed |= {"utilities": deciding.utilities}
        fixed |= {"costs": deciding.costs, "sample_size": model.sample_size, "accuracies": model.accuracies or None}
        fixed |= {field.name: getattr(model.fitting, field.name) for field in fields(model.fitting)}
        fixed |= {str(flag)[2:]: flag for flag in [deciding.keeping.flag] if flag != "--rule"}
        if given := [name.replace("_", "-") for name, value in fixed.items() if value is not None]:
            raise InputError(f"--{given[0]} does not apply to {model.source}, a saved plan that has its own.")
        announce_compiling()
        plan, computing = us.load_plan(model.source, rule=deciding.keeping.own_rule()), deciding.computing.options()
        computing |= {} if deciding.precision == Deciding.precision else {"precision": deciding.precision}
        state = records.pickled(setting_of(plan)) | {name: value for name, value in computing.items() if value}
        return decision_of(records.unpickled(state)), {name: getattr(plan, name) for name in records.GOAL}


def goal_of(plan: "Plan") -> str:
    """When the plan stops, in a sentence."""
    if plan.stop_at is None:
        return f"No case costs more than {amount(plan.budget or 0)}."
    if isinstance(plan.stop_at, dict):
        levels = joined(f"{chance(level)} for {outcome}" for outcome, level in plan.stop_at.items())
        return f"A case stops once its decision is this sure to stay as it is (its SDP): {levels}."
    return f"A case stops once its decision is {chance(plan.stop_at)} sure to stay as it is (its SDP)."


def run(
    *,
    planning: Planning,
    agreement: Annotated[
        float | None,
        option(
            metavar="[OUTCOME=]SHARE",
            help="With --held-out: the loosest plan that is shown to agree so often: 0.99, or refer=0.98.",
        ),
    ] = None,
    checking: Checking,
    output: Annotated[
        list[str] | None,
        option(
            "--output", "-o", metavar="FILE", help="Save the plan (.json), or its flowchart (.mmd, .dot). Repeat it."
        ),
    ] = None,
    max_nodes: Annotated[int, option(metavar="N", help="The most boxes in a saved flowchart.")] = 300,
    as_json: Json = False,
) -> None:
    """Choose tests case by case, and stop early.

    Each next test depends on the results so far. MODEL may also be a saved plan.
    """
    paths = [str(check_output(path, *planning.deciding.inputs, checking.held_out)) for path in output or ()]
    for path in paths:
        if Path(path).suffix.lower() not in (suffixes := (".json", *_FLOWCHARTS)):
            raise InputError(f"Cannot write {path}: the name must end in one of {listed(suffixes)}.")
    if max_nodes < 1:
        raise InputError(f"--max-nodes must be at least 1, not {max_nodes}.")
    past = checking.past_cases(planning.deciding)
    plan = planning.plan(None, agreement, past)
    for path in paths:
        _write(plan, path, max_nodes)
    learned = past.check_on_training(plan)
    if as_json:
        say_json(plan)
    else:
        _describe(plan)
        say("", *closing(plan.held_out, learned, planning.deciding.model))
    for path in paths:
        tell(f"Wrote {path}.")


def _write(plan: "Plan", path: str, max_nodes: int) -> None:
    from unswayed.core.files import write_atomically

    if (method := _FLOWCHARTS.get(Path(path).suffix.lower())) is None:
        plan.save(path)
    else:
        write_atomically(path, getattr(plan, method)(max_nodes=max_nodes).encode(errors="backslashreplace"))


def _cost(cost: "Bounded") -> str:
    def rounded(value: Any) -> str:
        return amount(float(f"{value:.3g}") if value < 100 else round(value))

    if cost.guarantee == "exact":
        return rounded(cost)
    if rounded(cost.lower) == rounded(cost.upper):
        return f"about {rounded(cost)}"
    return f"about {rounded(cost)} (99% interval {rounded(cost.lower)} to {rounded(cost.upper)})"


def _describe(plan: "Plan") -> None:
    from unswayed.api.described import setting_of
    from unswayed.api.plan import flowchart_of

    is_learned = wording.tags_of(plan).is_learned
    count, whole = len(plan.features), setting_of(plan).costs.total(range(len(plan.features)))
    say(
        f"The plan costs {_cost(plan.expected_cost)} a case on average, against {amount(whole)} for "
        f"{'the one test' if count == 1 else 'all ' + counted(count, 'test')}, and gives the same decision in "
        f"{share(plan.expected_sdp)} of cases.",
        f"{wording.rule(plan)} {goal_of(plan)}",
    )
    if plan.share_reached not in (None, 1):
        say(f"Without the excluded tests, only {share(plan.share_reached)} of cases get that far.")
    say("", "The decision is the same as with all tests in:")
    say_table(agreements(plan, plan), "><")
    say("")
    if (start := flowchart_of(plan, _NODES_ON_SCREEN)).node.kind == "cut" and is_learned:
        say(f"Every case begins with {plan.first_test}, and what follows depends on its value.")
    else:
        say_table(_outline(start, "", 0), "<")
    proof = (
        "is proven best"
        if plan.optimal
        else "is not proven best"
        if is_learned
        else "looks ahead and is not proven best: there are too many partial cases"
    )
    say("", f"{wording.guarantee(plan.expected_sdp)} The plan {proof}.")


def _outline(box: "Box", label: str, depth: int) -> Iterator[tuple[str]]:
    first, figures = box.lines[0], box.lines[-2:] if box.node.kind == "stop" else box.lines[2:]
    text = {"test": "Run {}", "stop": "{}", "cut": "{} ..."}[box.node.kind].format(first)
    yield ("  " * depth + label + text + (f" ({', '.join(figures)})" if figures else ""),)
    for states, child in box.branches:
        yield from _outline(child, f"{states} -> ", depth + 1)
