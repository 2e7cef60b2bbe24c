"""`unswayed export`, and how the other commands open a protocol."""

from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import unswayed as us
from unswayed.cli.groups import option
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.past_cases import Checking, flattered, shown
from unswayed.cli.plan import Planning
from unswayed.cli.terminal import say, say_json, say_table, tell
from unswayed.core.errors import InputError
from unswayed.core.words import amount, counted
from unswayed.report.wording import share

if TYPE_CHECKING:
    from unswayed.api.protocol import Protocol

_PAGES = (".html", ".htm")
_FOR_ANY_TABLE = ("source", "reading")  # of the options of a model

_PROMISE = (
    "This is the model's promise, and real cases can fall short. To check it, give past cases that the model has not "
    "seen in --held-out, or to `unswayed validate`."
)


def run(
    *,
    planning: Planning,
    output: Annotated[
        list[str] | None,
        option("--output", "-o", metavar="FILE", help="Write the page (.html) or the protocol (.json). Repeat it."),
    ] = None,
    paper: Annotated[str | None, option(metavar="FILE", help="Write a ladder as a sheet to print (.html).")] = None,
    wording: Annotated[
        str | None, option(metavar="FILE", help="A table of feature, answer, text and unit: the words to show.")
    ] = None,
    title: Annotated[str | None, option(metavar="TEXT", help="The heading of the page or the sheet.")] = None,
    shape: Annotated[
        str | None, option(metavar="NAME", help="diagram, or ladder: one fixed order. With --paper it is a ladder.")
    ] = None,
    max_nodes: Annotated[int | None, option(metavar="N", help="The most nodes in a diagram (20,000).")] = None,
    held_out: Annotated[
        str | None,
        option(metavar="FILE|SHARE", help="Past cases to check the protocol on, or a share of the table to set aside."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Freeze a plan, as a page for a phone or a sheet of paper.

    The page asks one question at a time, and works offline. MODEL may also be a saved plan or a saved protocol.
    """
    inputs = [*planning.deciding.inputs, held_out, wording]
    paths = [str(check_output(path, *inputs)) for path in (*(output or ()), *([paper] if paper else ()))]
    if not paths:
        raise InputError("Say what to write: -o page.html, -o protocol.json or --paper sheet.html.")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise InputError("Each file to write needs a name of its own.")
    for path in paths:
        if not path.lower().endswith(_PAGES if path == paper else (*_PAGES, ".json")):
            raise InputError(f"Cannot write {path}: a page or a sheet ends in '.html', and a protocol in '.json'.")
    protocol, training = saved_protocol(planning, shape=shape, max_nodes=max_nodes, held_out=held_out), None
    if protocol is None:
        if paper and shape == "diagram":
            raise InputError("Only a ladder fits on a sheet. Export the diagram and the sheet one after the other.")
        options: dict[str, Any] = {"shape": shape or ("ladder" if paper else "diagram")}
        options |= {} if max_nodes is None else {"max_nodes": max_nodes}
        past = Checking(held_out=held_out).past_cases(planning.deciding)
        options |= {name: value for name, value in past.options().items() if value is not None}
        plan = planning.plan(past=replace(past, held_out=None))
        protocol, training = plan.protocol(**options), past.check_on_training(plan)
    # What can be refused comes first, so that an error leaves no file behind.
    for path in sorted(paths, key=lambda path: (path != paper, not path.lower().endswith(_PAGES))):
        if path.lower().endswith(_PAGES):
            (protocol.to_sheet if path == paper else protocol.to_html)(path, wording=wording, title=title)
        else:
            protocol.save(path)
    if as_json:
        say_json(protocol)
    else:
        _describe(protocol)
        say("", *([] if training is None else [flattered(training, "the plan's")]))
        say(_PROMISE if protocol.held_out is None else shown(protocol.held_out))
    for path in paths:
        tell(f"Wrote {path}.")


def saved_protocol(planning: Planning, **others: Any) -> "Protocol | None":
    """The protocol that MODEL names, if it is one. Being frozen, it takes no option that would make another."""
    from unswayed.api.protocol import is_protocol_file

    if not is_protocol_file(source := planning.deciding.model.source):
        return None
    if given := [*_given(planning), *(name for name, value in others.items() if value is not None)]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to {source}, a protocol that is frozen.")
    return us.load_protocol(source)


def _given(group: Any) -> list[str]:
    """The options of a group, and of those in it, that differ from their defaults."""
    names = []
    for field in fields(group):
        if field.name in _FOR_ANY_TABLE:
            continue
        if is_dataclass(value := getattr(group, field.name)):
            names += _given(value)
        elif value != field.default and value != []:
            names.append(field.name)
    return names


def _describe(protocol: "Protocol") -> None:
    from unswayed.api.protocol import frozen_of

    count, limits = len(protocol.features), frozen_of(protocol).diagram.limits
    is_limited = limits.has_budget or limits.excluded
    whole, cost = frozen_of(protocol).costs.total(range(count)), float(f"{protocol.expected_cost:.3g}")
    say(
        f"Protocol {protocol.fingerprint} is a {protocol.shape}. It costs about {amount(cost)} a case on average, "
        f"against {amount(whole)} for {counted(count, 'test')}, and gives the same decision in "
        f"{share(protocol.expected_sdp)} of cases."
    )
    say("", "The decision is the same as with all tests in:")
    shares = [
        (share(part), f"of the cases that all tests decide {outcome}")
        for outcome, part in protocol.among.items()
        if part is not None
    ]
    say_table([(share(protocol.expected_sdp), "of all cases"), *shares], "><")
    if protocol.share_reached < 1:
        rest = "get no result, but only a likeliest outcome" if is_limited else "have every test, and are handed over"
        say("", f"It settles {share(protocol.share_reached)} of cases. The others {rest}.")
