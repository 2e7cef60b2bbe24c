"""`unswayed convert`."""

from typing import Annotated

import typer

import unswayed as us
from unswayed.cli.groups import option
from unswayed.cli.models import SampleSize
from unswayed.cli.options import Json
from unswayed.cli.parsing import check_output
from unswayed.cli.show import summary
from unswayed.cli.terminal import say, say_json
from unswayed.core.words import counted


def run(
    source: Annotated[str, typer.Argument(metavar="MODEL", help="A .json, .bif, .bifxml, .net, .xdsl, .dne or .uai.")],
    output: Annotated[str, typer.Argument(metavar="OUTPUT", help="A name ending in .json, .bif, .bifxml or .net.")],
    encoding: Annotated[
        str | None, option(metavar="NAME", help="Such as cp1252, for a file that is not UTF-8.")
    ] = None,
    sample_size: SampleSize = None,
    as_json: Json = False,
) -> None:
    """Save a model in another format.

    The end of each name gives its format, and .gz may follow. A warning names whatever the new format cannot hold.
    """
    check_output(output, source)
    network = us.load(source, sample_size=sample_size, encoding=encoding)
    us.save(network, output)
    if as_json:
        say_json(summary(network))
    else:
        say(f"Saved {counted(len(network.variables), 'variable')} as {output}.")
