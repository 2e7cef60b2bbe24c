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
from unswayed.report.wording import counted, printable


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
    from unswayed.api.serving import joined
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
    frame = joined(table.cells, added)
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
    if (protocol := saved_protocol(planning)) is not None:
        from unswayed.api.protocol import advice_of, frozen_of

        cases = cases_for(frozen_of(protocol).diagram.questions)
        added, goal = advice_of(protocol, cases), f"They follow protocol {protocol.fingerprint}."
        outcomes, says_true = protocol.outcomes, frozen_of(protocol).says_true
    else:
        from unswayed.api.plan import advice_on_rows
        from unswayed.api.setting import setting_of

        plan = planning.plan(USUAL_STOP_AT)
        added, goal = advice_on_rows(plan, cases_for(setting_of(plan).problem.schema)), goal_of(plan)
        outcomes, says_true = plan.outcomes, setting_of(plan).is_threshold
    if says_true and not as_json:
        added["decision"] = added["decision"].map(dict(zip((False, True), outcomes, strict=True)))
    return added, goal
