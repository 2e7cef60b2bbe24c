"""The command line.

A command is a module of this package with a function `run`, and a name in `_COMMANDS`. The function's docstring is its
help. Its parameters are Typer's, or option groups from `options`, which arrive as filled-in dataclasses. It prints
through `terminal` and raises `InputError`. `--help` imports every command, so they import nothing heavy at the top.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from unswayed import __version__
from unswayed.cli.groups import SectionedCommand, flattened
from unswayed.cli.terminal import plain_streams, tell
from unswayed.core.errors import InputError, TooLarge, interruptible
from unswayed.core.spelling import options_spelled

_COMMANDS = (
    "demo",
    "select",
    "report",
    "frontier",
    "plan",
    "export",
    "interview",
    "predict",
    "assess",
    "diagnose",
    "query",
    "evaluate",
    "validate",
    "fit",
    "show",
    "convert",
)

_BAD_INPUT, _CLOSED_PIPE, _INTERRUPTED = 2, 1, 130
_YOUNG_OBJECTS = 100_000  # between collections; Python's 700 makes thousands of them while the libraries load


@options_spelled("flag")
def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that `arguments` name, by default those of this process, and return the exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        gc.set_threshold(_YOUNG_OBJECTS)
        atexit.register(gc.freeze)  # Collecting Numba's and pandas's objects at exit is a quarter of a small run.
    arguments = [*arguments] or ["--help"]
    with plain_streams():
        try:
            try:
                with interruptible():
                    _app(arguments)(args=arguments, prog_name="unswayed", obj={"arguments": arguments})
            finally:
                sys.stdout.flush()
        except SystemExit as end:
            return int(end.code or 0)
        except (InputError, TooLarge) as error:
            tell(f"Error: {error}")
        except KeyboardInterrupt:
            return _INTERRUPTED
        except MemoryError:
            tell("Error: The memory ran out. Give fewer --features or a lower --memory-limit, or free some memory.")
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try to write the rest when it exits
            if isinstance(error, BrokenPipeError):
                return _CLOSED_PIPE
            tell(f"Error: {error}.")
    return _BAD_INPUT


def _app(arguments: Sequence[str] = _COMMANDS) -> typer.Typer:
    """The Typer application. Options take long to set up, so only a command that `arguments` name gets its own."""
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_unswayed)
    for name in _COMMANDS:
        if name in arguments:
            app.command(name, cls=SectionedCommand)(flattened(import_module(f"unswayed.cli.{name}").run))
        elif arguments[0] not in _COMMANDS:
            app.command(name, help=import_module(f"unswayed.cli.{name}").run.__doc__)(lambda: None)
    return app


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"unswayed {__version__}")
        raise typer.Exit


def _unswayed(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the few tests that give the same decision as all of them, and how sure that decision is.

    Start with `unswayed demo`. Wherever a model is wanted, a table of past cases also serves.
    """
