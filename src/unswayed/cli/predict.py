"""`unswayed predict`."""

import io
import json
from collections.abc import Callable
from typing import Annotated, Any

import typer

from unswayed.cli.export import saved_protocol
from unswayed.cli.groups import option
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.plan import USUAL_STOP_AT, Planning, goal_of
from unswayed.cli.terminal import say_json, tell
from unswayed.core.errors import listed, warn
from unswayed.core.words import counted
from unswayed.report.wording import printable


def run(
    *,
    planning: Planning,
    cases: Annotated[
        str, typer.Argument(metavar="CASES", help="A table of open cases. A blank is a test not yet run.")
    ],
    output: Annotated[
        str | None, option("--output", "-o", metavar="FILE", help="Write a .csv, .tsv, .xlsx or .parquet file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Decide each row of a table, and say which test it needs next.

    The table comes back with the decision, its probability and interval, the SDP, and the next test or "stop". MODEL
    may also be a saved plan or protocol. Without one, --stop-at is 0.95 unless a --budget is given.
    """
    from unswayed.policies.serving import with_columns
    from unswayed.tables import read_written, write_table
    from unswayed.tables.plain import later_values

    deciding, model = planning.deciding, planning.deciding.model
    output = check_output(output, cases, *deciding.inputs)
    reading = model.reading.later_options(cases, model.source if model.has_cases else None)
    table = read_written(cases, **reading)
    if table.blank_lines:
        warn(
            f"{cases} has blank rows, at lines {listed(table.blank_lines)}. They are left out, so the result has fewer "
            "rows. For a case with no results yet, write ? in one of its cells."
        )
    added, goal = _advice(planning, lambda schema: later_values(schema, cases, table, reading), as_json)
    frame = with_columns(table.cells, added)
    dialect: dict[str, Any] = {"delimiter": table.delimiter, "decimal": table.decimal}
    if output is not None:
        write_table(frame, output, **dialect)
        tell(f"Wrote {counted(len(frame), 'row')} to {output}. {goal}")
    if as_json:
        say_json({"rows": json.loads(frame.to_json(orient="records", double_precision=15, date_format="iso"))})
    elif output is None:  # a pipe may well end on a terminal
        write_table(frame, text := io.StringIO(), **dialect)
        for line in text.getvalue().replace("\r\n", "\n").split("\n")[:-1]:
            print("\t".join(map(printable, line.split("\t"))))


def _advice(planning: Planning, cases_for: Callable[[Any], Any], as_json: bool) -> tuple[Any, str]:
    """The columns to add, and a sentence on where they come from. Outside JSON, a decision is always a label."""
    from unswayed.policies.serving import runner_of

    if (protocol := saved_protocol(planning)) is not None:
        runner, goal = runner_of(protocol), f"They follow protocol {protocol.fingerprint}."
    else:
        runner, goal = runner_of(plan := planning.plan(USUAL_STOP_AT)), goal_of(plan)
    added = runner.advice(cases_for(runner.policy.problem.schema))
    if runner.as_booleans and not as_json:
        added["decision"] = added["decision"].map(dict(zip((False, True), runner.policy.problem.outcomes, strict=True)))
    return added, goal
