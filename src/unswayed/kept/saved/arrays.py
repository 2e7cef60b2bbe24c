"""Arrays of numbers in JSON: a shape, a type, and the little-endian bytes in Base64, which keeps every bit."""

import base64
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.fields import check_kinds

_TYPES = {"int32": "<i4", "float32": "<f4", "float64": "<f8"}


def packed(array: np.ndarray) -> dict[str, Any]:
    with np.errstate(over="ignore"):
        name = "int32" if array.dtype.kind in "biu" else "float32" if (array.astype("f4") == array).all() else "float64"
    return {
        "shape": list(array.shape),
        "type": name,
        "data": base64.b64encode(array.astype(_TYPES[name]).tobytes()).decode(),
    }


def unpacked(record: Mapping[str, Any]) -> np.ndarray:
    check_kinds(record, {"shape": list, "type": str, "data": str})
    array = np.frombuffer(base64.b64decode(record["data"], validate=True), _TYPES[record["type"]]).reshape(
        record["shape"]
    )
    return array.astype(np.int64 if record["type"] == "int32" else float)


def packed_fields(record: Any) -> dict[str, Any]:
    """The arrays of a dataclass."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: packed(value) for name, value in values.items() if isinstance(value, np.ndarray)}


def unpacked_fields(record: Mapping[str, Any], shapes: Mapping[str, str], sizes: dict[str, int]) -> dict[str, Any]:
    """`shapes` has a letter for each axis of each array. An axis's size is in `sizes`, or is put there when first met.

    After a colon comes the letter of the size that an array's entries index, or + where they must be above 0.
    """
    check_kinds(record, dict.fromkeys(shapes, dict))
    arrays = {name: unpacked(record[name]) for name in shapes}
    for name, array in arrays.items():
        axes = shapes[name].partition(":")[0]
        if array.ndim != len(axes) or any(
            sizes.setdefault(*pair) != pair[1] for pair in zip(axes, array.shape, strict=True)
        ):
            raise InputError(f'"{name}" has the wrong shape.')
    for name, array in arrays.items():
        kind = shapes[name].partition(":")[2]
        is_index = array.dtype.kind == "i" and ((array >= 0) & (array < sizes.get(kind, 0))).all()
        if not np.isfinite(array).all() or not {"": True, "+": (array > 0).all()}.get(kind, is_index):
            raise InputError(f'"{name}" holds a number that it cannot have.')
    return arrays
