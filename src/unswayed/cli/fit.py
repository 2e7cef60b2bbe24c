"""`unswayed fit`."""

from typing import Annotated

import unswayed as us
from unswayed.cli.groups import output_option
from unswayed.cli.models import FitTarget, Model
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.show import summary
from unswayed.cli.terminal import say, say_json
from unswayed.core.errors import InputError


def run(
    *,
    target: FitTarget = None,
    output: Annotated[str | None, output_option("Where to save the model, as in model.json.")] = None,
    model: Model,
    as_json: Json = False,
) -> None:
    """Learn a model from a table, and say what became of each column."""
    if not (model.has_cases or model.accuracies):
        model.refuse_plan()
        raise InputError(f"{model.source} is a model already. `unswayed convert` saves it in another format.")
    path = check_output(output, model.source)
    network = model.network(target)
    if path is not None:
        us.save(network, path)
    if as_json:
        say_json(summary(network))
    else:
        say(*network.notes, "", "Nothing was saved: give -o model.json." if path is None else f"Saved as {output}.")
