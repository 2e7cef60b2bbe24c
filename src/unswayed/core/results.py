"""What all results share: `to_dict`, and numbers that carry their guarantee."""

import html
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from unswayed.core.errors import public

Guarantee = Literal["exact", "certified", "sampled"]


def plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return [plain(item) for item in sorted(value, key=str)]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Result:
    """Base of the frozen dataclasses that the library returns."""

    def to_dict(self) -> dict[str, Any]:
        """The public fields as values that JSON can hold."""
        return {name: plain(value) for name, value in _public(self).items()}

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1, **_public(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A field that an earlier release lacked has its default."""
        vars(self).update({name: value for name, value in state.items() if name != "version"})

    def _repr_html_(self) -> str:
        """For a notebook: the result's own one-line summary, if any, its fields, and its parts side by side."""
        values = _public(self)
        parts = {name: _public(value) for name, value in values.items() if _is_record(value)}
        page = _table([type(self).__name__, ""], ([name, value] for name, value in values.items() if name not in parts))
        for names in dict.fromkeys(tuple(part) for part in parts.values()):
            alike = {name: part for name, part in parts.items() if tuple(part) == names}
            page += _table(["", *alike], ([name, *(part[name] for part in alike.values())] for name in names))
        has_summary = not self.__dataclass_params__.repr and "\n" not in repr(self)  # type: ignore[attr-defined]
        return f"<p>{_html(repr(self))}</p>{page}" if has_summary else page


def _public(result: Any) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(result) if not field.name.startswith("_")}


def _is_record(value: Any) -> bool:
    return isinstance(value, Result) and not isinstance(value, Bounded)


def _table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    lines = [
        "".join(f'<{tag} style="text-align:left">{_html(cell)}</{tag}>' for cell in cells)
        for tag, cells in [("th", header), *(("td", row) for row in rows)]
    ]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _html(value: Any) -> str:
    if isinstance(value, Result):
        return value._repr_html_()
    if isinstance(value, tuple) and value and all(map(_is_record, value)):
        records = [_public(record) for record in value]
        names = [name for name in records[0] if any(record[name] is not None for record in records)]
        return _table(names, ([record[name] for name in names] for record in records))
    if isinstance(value, tuple):
        return ("<br>" if any(isinstance(item, tuple) for item in value) else ", ").join(map(_html, value))
    if isinstance(value, Mapping):
        return "<br>".join(f"{_html(key)}: {_html(item)}" for key, item in value.items())
    if isinstance(value, np.ndarray):
        value = np.array2string(value, precision=4, threshold=10)
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return html.escape(text).replace("$", "<span>$</span>")  # or the notebook would typeset $x$ as a formula


@public
@dataclass(frozen=True, eq=False, repr=False)
class Bounded(float, Result):
    """A number with its guarantee. It computes, compares and formats as its `value`.

    ``"exact"``: right up to floating-point rounding. ``"certified"``: the truth lies between `lower` and `upper`.
    ``"sampled"``: `lower` and `upper` are a confidence interval, of 99% for a figure from drawn cases and of 95% for
    one that is measured on real rows.

    >>> sdp = Bounded(0.75, 0.74, 0.76, "certified")
    >>> f"{sdp:.0%}", sdp > 0.5, sdp
    ('75%', True, Bounded(0.75, certified 0.74 to 0.76))
    """

    value: float
    lower: float
    upper: float
    guarantee: Guarantee

    def __new__(cls, value: float, lower: float, upper: float, guarantee: Guarantee) -> "Bounded":
        return super().__new__(cls, value)

    def __reduce__(self) -> tuple[type, tuple[float, float, float, str]]:
        return Bounded, (self.value, self.lower, self.upper, self.guarantee)

    def __str__(self) -> str:
        return str(self.value)

    def _standing(self) -> str:
        return self.guarantee + ("" if self.guarantee == "exact" else f" {self.lower:.6g} to {self.upper:.6g}")

    def __repr__(self) -> str:
        return f"Bounded({self.value:.6g}, {self._standing()})"

    def _repr_html_(self) -> str:
        return f"{self.value:.6g} <small>{self._standing()}</small>"


def exact(value: float) -> Bounded:
    """An exact number."""
    return Bounded(float(value), float(value), float(value), "exact")


def certified(lower: float, upper: float) -> Bounded:
    """The middle of proven bounds."""
    return Bounded(float(lower + upper) / 2, float(lower), float(upper), "certified")
