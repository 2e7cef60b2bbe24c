"""An option in a message, written as the call at hand takes it."""

import shlex
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Literal, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Style = Literal["flag", "reading", "estimator"]

_STYLE: ContextVar[Style | None] = ContextVar("style", default=None)


def options_spelled(style: Style) -> Callable[[Callable[Arguments, Answer]], Callable[Arguments, Answer]]:
    """A decorator for an entry point that takes options for reading a table. The outermost is the user's call."""

    def decorate(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
        @wraps(function)
        def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
            token = _STYLE.set(_STYLE.get() or style)
            try:
                return function(*arguments, **options)
            finally:
                _STYLE.reset(token)

        return call

    return decorate


def as_typed(python: str, flag: str, value: object) -> str:
    """An option as the user would type it: the `flag` with its `value` on the command line, or else the `python`."""
    return f"{flag} {shlex.quote(str(value))}" if _STYLE.get() == "flag" else python


def keeping_column(target: str) -> str:
    """How to have a rule fitted to this column, and keep that."""
    if _STYLE.get() == "estimator":
        return "the parameter estimator, with any classifier"
    return as_typed(f"keep({target!r}, cases)", "--keep", target)


def keeping_sum(names: Sequence[str], is_run: bool, cutoffs: Sequence[float]) -> str:
    """How to keep a sum of columns, of which a run are neighbours in the table.

    >>> print(options_spelled("flag")(keeping_sum)(["q1", "q2", "q3"], True, [5.0]))
    --sum q1..q3 --score-cutoffs 5
    """
    cuts = [f"{cutoff:.10g}" for cutoff in cutoffs]
    if _STYLE.get() == "flag":
        columns = f"{names[0]}..{names[-1]}" if is_run else ",".join(names)
        return f"--sum {shlex.quote(columns)} --score-cutoffs {','.join(cuts)}"
    return f"keep(Score({list(names)}, cutoffs=[{', '.join(cuts)}]), cases)"


def option(name: str, value: object) -> str:
    """An option for reading a table. A call that takes none takes the frame that `read_table` gives.

    >>> print(option("header_row", 3), options_spelled("reading")(option)("header_row", 3))
    read_table(path, header_row=3) reading={'header_row': 3}
    """
    python = f"reading={ {name: value}!r}" if _STYLE.get() == "reading" else f"read_table(path, {name}={value!r})"
    return as_typed(python, f"--{name.replace('_', '-')}", "tab" if value == "\t" else value)
