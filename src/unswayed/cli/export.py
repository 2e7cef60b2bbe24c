"""`unswayed export`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import unswayed as us
from unswayed.cli.groups import given, option, output_option
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.past_cases import Checking, closing
from unswayed.cli.policies import Planning, saved_protocol, say_figures
from unswayed.cli.terminal import say, say_json, tell
from unswayed.core.errors import InputError, checked_number
from unswayed.report.wording import share

_PAGES = (".html", ".htm")
_FORMS = {".csv": "to_redcap", ".xlsx": "to_xlsform", ".fhir.json": "to_fhir"}
# By the ending of a file's name. What is likeliest to be refused comes first, so that an error leaves no file behind.
_WRITERS = _FORMS | dict.fromkeys(_PAGES, "to_html") | {".onnx": "to_onnx", ".json": "save"}


def run(
    *,
    planning: Planning,
    output: Annotated[
        list[str] | None,
        output_option(
            "Write the page (.html), the protocol (.json), its graph (.onnx), or a form for ODK and KoBo (.xlsx), "
            "REDCap (.csv) or FHIR (.fhir.json). Repeat it."
        ),
    ] = None,
    paper: Annotated[str | None, option(metavar="FILE", help="Write a ladder as a sheet to print (.html).")] = None,
    wording: Annotated[
        str | None, option(metavar="FILE", help="A table of feature, answer, text and unit: the words to show.")
    ] = None,
    wording_template: Annotated[
        str | None, option(metavar="FILE", help="Write a table of wording to fill in or translate (.csv or .xlsx).")
    ] = None,
    title: Annotated[str | None, option(metavar="TEXT", help="The heading of the page, sheet or form.")] = None,
    audit: Annotated[
        float | None, option(metavar="SHARE", help="The share of a form's cases that are asked everything (0).")
    ] = None,
    shape: Annotated[
        str | None, option(metavar="NAME", help="diagram, or ladder: one fixed order, as for a sheet or a form.")
    ] = None,
    max_nodes: Annotated[int | None, option(metavar="N", help="The most nodes in a diagram (20,000).")] = None,
    held_out: Annotated[
        str | None,
        option(metavar="FILE|SHARE", help="Past cases to check the protocol on, or a share of the table to set aside."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Freeze a plan, as a page, a sheet of paper or a form.

    The page asks one question at a time, and works offline. MODEL may also be a saved plan or a saved protocol.
    """
    inputs = [*planning.deciding.inputs, held_out, wording]
    paths = [str(check_output(path, *inputs)) for path in (*(output or ()), *([paper] if paper else ()))]
    template = wording_template and str(check_output(wording_template, *inputs))
    _check_files(paths, paper, template)
    has_form = any(path.lower().endswith(tuple(_FORMS)) for path in paths)
    if audit is not None and not has_form:
        raise InputError("--audit is for a form: -o form.xlsx, -o dictionary.csv or -o form.fhir.json.")
    audit = checked_number("--audit", audit or 0.0, 0, 1)
    freezing = {"--shape": shape, "--max-nodes": max_nodes, "--held-out": held_out}
    flags = [*given(planning), *(flag for flag, value in freezing.items() if value is not None)]
    protocol, training = saved_protocol(planning.deciding.model.source, flags, planning.deciding.keeping), None
    if protocol is None:
        if paper and shape == "diagram":
            raise InputError("Only a ladder fits on a sheet. Export the diagram and the sheet one after the other.")
        options: dict[str, Any] = {"shape": shape or ("ladder" if paper or has_form else "diagram")}
        options |= {} if max_nodes is None else {"max_nodes": max_nodes}
        past = Checking(held_out=held_out).past_cases(planning.deciding)
        options |= {name: value for name, value in past.options().items() if value is not None}
        plan = planning.plan(replace(past, held_out=None))
        protocol, training = plan.protocol(**options), past.check_on_training(plan)
    words: dict[str, Any] = {"wording": wording, "title": title}
    arguments = dict.fromkeys(_PAGES, words) | dict.fromkeys(_FORMS, words | {"audit": audit})
    endings = {path: next(ending for ending in _WRITERS if path.lower().endswith(ending)) for path in paths}
    for path in sorted(paths, key=lambda path: (path != paper, [*_WRITERS].index(endings[path]))):
        write = getattr(protocol, "to_sheet" if path == paper else _WRITERS[endings[path]])
        write(path, **arguments.get(endings[path], {}))
    if template:
        protocol.to_wording(template, wording=wording)
    if as_json:
        say_json(protocol)
    else:
        _describe(protocol)
        say(
            *closing(
                (protocol.held_out or protocol.observed) is not None, training, planning.deciding.model, "the plan's"
            )
        )
    for path in filter(None, (*paths, template)):
        tell(f"Wrote {path}.")


def _check_files(paths: list[str], paper: str | None, template: str | None) -> None:
    """Refuse files to write that are none, share a name, or have an unknown ending."""
    if not (paths or template):
        raise InputError("Say what to write: -o page.html, -o protocol.json or --paper sheet.html.")
    if len({Path(path).resolve() for path in filter(None, (*paths, template))}) < len(paths) + bool(template):
        raise InputError("Each file to write needs a name of its own.")
    for path in paths:
        if not path.lower().endswith(_PAGES if path == paper else tuple(_WRITERS)):
            raise InputError(
                f"Cannot write {path}: a page or a sheet ends in '.html', and a protocol in '.json' or '.onnx'. A form "
                "ends in '.xlsx' for ODK and KoBo, '.csv' for REDCap, or '.fhir.json'."
            )


def _describe(protocol: "us.Protocol") -> None:
    """Print the protocol's figures, and what becomes of the cases that it does not settle."""
    from unswayed.api.protocol import frozen_of

    say(f"Protocol {protocol.fingerprint} is a {protocol.shape}.")
    say_figures("protocol", protocol)
    if protocol.share_reached < 1:
        diagram, rest = frozen_of(protocol).diagram, "are left with too many blanks for a whole result"
        if diagram.limits.has_budget or diagram.limits.excluded:
            rest = "get no result, but only a likeliest outcome"
        elif not all(own.holds_rule for own in [scale.diagram for scale in diagram.scales] or [diagram]):
            rest = "have every test, and are handed over"
        say(f"It settles {share(protocol.share_reached)} of cases. The others {rest}.")
