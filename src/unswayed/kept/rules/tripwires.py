"""A column without values, which a rule can carry along or drop, but not read.

No number of cases shows that a rule never looks at a column, but a table in which it cannot look does.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

from pandas.api.extensions import ExtensionArray, ExtensionDtype

_UNARY, _COMPARISONS = ("neg", "pos", "abs", "invert"), ("eq", "ne", "lt", "le", "gt", "ge")
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")


class Tripped(BaseException):
    """The rule has read the column that this names. It is no `Exception`, which the rule might catch."""


class _TripwireType(ExtensionDtype):
    """A dtype that passes for the one with this scalar `type`, so that a rule that picks by dtype picks it too."""

    name, _metadata = "unread", ("type",)
    type: Any = object

    def __init__(self, scalar: Any, is_numeric: bool) -> None:
        self.type, self._is_number = scalar, is_numeric

    @property
    def _is_numeric(self) -> bool:
        return self._is_number

    def construct_array_type(self) -> Any:
        return Tripwire


class Tripwire(ExtensionArray):
    """An unreadable stand-in for the column `label`, of `length` rows. It passes for one of the dtype `like`."""

    def __init__(self, label: Any, length: int, like: Any = None) -> None:
        self._label, self._length, self._like = label, length, like

    @property
    def dtype(self) -> _TripwireType:
        like = self._like
        return _TripwireType(object, False) if like is None else _TripwireType(like.type, like.kind in "iufb")

    def __len__(self) -> int:
        return self._length

    def copy(self) -> "Tripwire":
        return Tripwire(self._label, self._length, self._like)

    def view(self, dtype: Any = None) -> "Tripwire":
        return self.copy()

    def take(self, indices: Sequence[int], **options: Any) -> "Tripwire":
        return Tripwire(self._label, len(indices), self._like)

    def __getitem__(self, key: Any) -> "Tripwire":
        if not isinstance(key, slice):
            self._trip()
        return Tripwire(self._label, len(range(self._length)[key]), self._like)

    def _trip(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Tripped(self._label)

    __array__ = __iter__ = astype = isna = _reduce = _accumulate = _trip


for _name in (*_UNARY, *_COMPARISONS, *_BINARY, *(f"r{name}" for name in _BINARY)):
    setattr(Tripwire, f"__{_name}__", vars(Tripwire)["_trip"])
