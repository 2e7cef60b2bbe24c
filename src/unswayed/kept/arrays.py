"""Arrays of numbers in JSON: a shape, a type, and the little-endian bytes in Base64, which keeps every bit."""

import base64
from dataclasses import fields
from typing import Any, ClassVar, Literal

import numpy as np
from msgspec import defstruct

from unswayed.core.documents import Place, Record
from unswayed.core.errors import InputError

_TYPES = {"int32": "<i4", "float32": "<f4", "float64": "<f8"}


def packed(array: np.ndarray) -> dict[str, Any]:
    """An array as plain data, in the smallest type that loses nothing."""
    with np.errstate(over="ignore"):
        name = "int32" if array.dtype.kind in "biu" else "float32" if (array.astype("f4") == array).all() else "float64"
    data = base64.b64encode(array.astype(_TYPES[name]).tobytes()).decode()
    return {"shape": list(array.shape), "type": name, "data": data}


def packed_fields(record: Any) -> dict[str, Any]:
    """The arrays of a dataclass as plain data."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: packed(value) for name, value in values.items() if isinstance(value, np.ndarray)}


class SavedArray(Record, dict=True):
    """What `packed` gave. Its numbers are in `array`."""

    shape: tuple[Place, ...]
    type: Literal["int32", "float32", "float64"]
    data: bytes

    def __post_init__(self) -> None:
        array = np.frombuffer(self.data, _TYPES[self.type]).reshape(self.shape)
        self.array = array.astype(np.int64 if self.type == "int32" else float)


class ArrayGroup(Record):
    """What `packed_fields` gave: arrays whose shapes must fit each other."""

    shapes: ClassVar[dict[str, str]]

    def unpacked(self, sizes: dict[str, int]) -> dict[str, Any]:
        """The arrays by name. The size of an axis is in `sizes` under its letter, or is put there when first met."""
        arrays = {name: getattr(self, name).array for name in self.shapes}
        for name, array in arrays.items():
            axes = self.shapes[name].partition(":")[0]
            if array.ndim != len(axes) or array.shape != tuple(map(sizes.setdefault, axes, array.shape)):
                raise InputError(f'"{name}" has the wrong shape.')
        for name, array in arrays.items():
            kind = self.shapes[name].partition(":")[2]
            is_index = array.dtype.kind == "i" and ((array >= 0) & (array < sizes.get(kind, 0))).all()
            if not np.isfinite(array).all() or not {"": True, "+": (array > 0).all()}.get(kind, is_index):
                raise InputError(f'"{name}" holds a number that it cannot have.')
        return arrays


def array_group(**shapes: str) -> Any:
    """The type of an `ArrayGroup` with these arrays, each given by a letter for each of its axes.

    After a colon comes the letter of the size that an array's entries index, or + where they must be above 0.
    """
    arrays = [(name, SavedArray) for name in shapes]
    return defstruct("ArrayGroup", arrays, bases=(ArrayGroup,), namespace={"shapes": shapes})
