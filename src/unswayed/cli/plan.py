"""`unswayed plan`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import unswayed as us
from unswayed.api.described import setting_of
from unswayed.cli.groups import option, output_option
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.past_cases import Checking, closing
from unswayed.cli.policies import Planning, goal_of, say_figures
from unswayed.cli.terminal import say, say_json, say_table, tell, untold
from unswayed.core.errors import InputError, listed
from unswayed.core.files import write_atomically
from unswayed.report import wording

if TYPE_CHECKING:
    from unswayed.exports.flowcharts import Box

_FLOWCHARTS = {".mmd": "to_mermaid", ".mermaid": "to_mermaid", ".dot": "to_dot", ".gv": "to_dot"}
_NODES_ON_SCREEN = 25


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
        list[str] | None, output_option("Save the plan (.json), or its flowchart (.mmd, .dot). Repeat it.")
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
    plan = planning.plan(past, agreement)
    for path in paths:
        if (method := _FLOWCHARTS.get(Path(path).suffix.lower())) is None:
            plan.save(path)
        else:
            write_atomically(path, getattr(plan, method)(max_nodes=max_nodes).encode(errors="backslashreplace"))
    learned = past.check_on_training(plan)
    if as_json:
        say_json(plan)
    else:
        _describe(plan)
        say("", *closing((plan.held_out or plan.observed) is not None, learned, planning.deciding.model))
    for path in paths:
        tell(f"Wrote {path}.")


def _describe(plan: "us.Plan") -> None:
    """Print the plan's figures and its likeliest branches."""
    from unswayed.api.plan import flowchart_of

    say_figures("plan", plan)
    say(f"{untold(setting_of(plan).problem.description())} {goal_of(plan)}")
    if plan.share_reached not in (None, 1):
        say(f"Without the excluded tests, only {wording.share(plan.share_reached)} of cases get that far.")
    say("")
    if (start := flowchart_of(plan, _NODES_ON_SCREEN)).node.kind == "cut":
        say(f"Every case begins with {plan.first_test}, and what follows depends on its value.")
    else:
        say_table(_outline(start, "", 0), "<")
    proof = f"The plan is {'' if plan.optimal else 'not '}proven best"
    is_own = (plan.held_out or plan.observed) is None
    say("", f"{wording.guarantee(plan.expected_sdp)} {proof}." if is_own else f"{proof} for the model.")


def _outline(box: "Box", label: str, depth: int) -> Iterator[tuple[str]]:
    """An indented line for a box, and for each box below it."""
    first, figures = box.lines[0], box.lines[-2:] if box.node.kind == "stop" else box.lines[2:]
    text = {"test": "Run {}", "stop": "{}", "cut": "{} ..."}[box.node.kind].format(first)
    yield ("  " * depth + label + text + (f" ({', '.join(figures)})" if figures else ""),)
    for states, child in box.branches:
        yield from _outline(child, f"{states} -> ", depth + 1)
