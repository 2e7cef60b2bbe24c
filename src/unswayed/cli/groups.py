"""Option groups: a dataclass of Typer parameters, which a command takes as one argument."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

import typer
from typer.core import TyperCommand

from unswayed.cli.parsing import items, share
from unswayed.core.errors import InputError, listed

_SHARES = ("SHARE", "SDP", "P", "WIDTH")  # the metavars of options that also take a percentage
_FOR_ANY_TABLE = ("source", "reading")  # the fields of a model that go with every kind of source


def _share(text: str) -> float:
    try:
        return share(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a share such as 0.95, or a percentage such as 95%.") from None


def _by_outcome(text: str) -> float | dict[str, float]:
    """One share, or one for each of some outcomes.

    >>> _by_outcome("95%"), _by_outcome("<10=0.995,>=10=90%")
    (0.95, {'<10': 0.995, '>=10': 0.9})
    """
    if "=" not in str(text):
        return _share(text)
    parts = [item.rpartition("=") for item in items([text])]
    with suppress(ValueError):
        if len(found := {outcome.strip(): share(level) for outcome, _, level in parts}) == len(parts) and all(found):
            return found
    raise typer.BadParameter(f"{text!r} does not give each outcome one share, as in clear=0.99,refer=90%.")


def option(*flags: str, help: str, section: str | None = None, metavar: str | None = None) -> Any:
    """A Typer option for use in `Annotated`, listed in the help under `section`."""
    parser = _share if metavar in _SHARES else _by_outcome if str(metavar).startswith("[OUTCOME=]") else None
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=section, parser=parser)


def section(title: str) -> Callable[[str, str], Any]:
    """A maker of options, from their metavar and their help, that are listed under `title`."""
    return lambda metavar, help: option(metavar=metavar, help=help, section=title)


def output_option(help: str) -> Any:
    """The option that names a file to write."""
    return option("--output", "-o", metavar="FILE", help=help)


def given(group: Any, but: Collection[str] = ()) -> list[str]:
    """The flags of a group, and of the groups in it, that differ from their defaults, `but` for these fields."""
    flags = []
    for field in fields(group):
        if field.name in (*_FOR_ANY_TABLE, *but):
            continue
        if is_dataclass(value := getattr(group, field.name)):
            flags += given(value, but)
        elif value not in (field.default, []):
            flags.append(f"--{field.name.replace('_', '-')}")
    return flags


def refuse(flags: list[str], path: str, kind: str) -> None:
    """Raise an error for the first of the `flags`, if any, which mean nothing for a file of this `kind`."""
    if flags:
        raise InputError(f"{flags[0]} does not apply to {path}, which is {kind}.")


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each group's fields as parameters of its own, for Typer. Their names must all differ."""

    def run(**values: Any) -> None:
        _called(command, values)

    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(list(_parameters(command)))  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in _parameters(command)}
    return run


def _parameters(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _called(function: Any, values: dict[str, Any]) -> Any:
    return function(
        **{
            name: _called(parameter.annotation, values) if is_dataclass(parameter.annotation) else values[name]
            for name, parameter in inspect.signature(function).parameters.items()
        }
    )


class SectionedCommand(TyperCommand):
    """A command with plain help in sections. Typer's own sections need Rich, which is slow to import."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments, and refuse several values for an option that would keep only the last."""
        gathering = copy.copy(self)
        gathering.params = [copy.copy(parameter) for parameter in self.params]
        single = [
            parameter
            for parameter in gathering.params
            if parameter.param_type_name == "option" and not (parameter.multiple or getattr(parameter, "is_flag", True))
        ]
        for parameter in single:
            parameter.multiple = True
        typed = gathering.make_parser(ctx).parse_args(list(args))[0]
        for parameter in single:
            if isinstance(values := typed.get(str(parameter.name)), list) and len(set(values)) > 1:
                raise InputError(f"{parameter.opts[0]} takes one value, but is given {listed(values)}. Choose one.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the help's sections, with the command's own options first."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
