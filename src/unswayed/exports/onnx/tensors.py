"""Writing an ONNX graph as one writes NumPy. Each operation on a `Tensor` adds a node, and arrays become constants.

A tensor is a table with a row for each case, so a case's single number is a table of one column. It holds truth
values or doubles, and places are doubles too, since runtimes differ in the operations that they have for integers.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 17, 8
_TYPES = {bool: TensorProto.BOOL, float: TensorProto.DOUBLE, int: TensorProto.INT64}


class Graph:
    """The nodes so far. Equal ones are made once."""

    def __init__(self) -> None:
        self._known: dict[Any, Tensor] = {}
        self._inputs, self._nodes, self._constants = list[Any](), list[Any](), list[Any]()

    def input(self, name: str, kind: type, columns: int) -> "Tensor":
        self._inputs.append(helper.make_tensor_value_info(name, _TYPES[kind], ["cases", columns]))
        return Tensor(self, name, kind)

    def constant(self, value: Any, kind: type | None = None) -> "Tensor":
        """The tensor of an array or a number, which are doubles unless they are truth values. A tensor stays itself."""
        if isinstance(value, Tensor):
            return value
        kind = kind or (bool if np.asarray(value).dtype == bool else float)
        array: np.ndarray = np.asarray(value, np.int64 if kind is int else kind)
        if (key := (kind, array.shape, array.tobytes())) not in self._known:
            self._known[key] = Tensor(self, f"c{len(self._known)}", kind)
            self._constants.append(numpy_helper.from_array(array, self._known[key].name))
        return self._known[key]

    def node(self, operator: str, kind: type, *inputs: Any, outputs: int = 1, **attributes: Any) -> "Tensor":
        """The first of the `outputs` of an operator."""
        names = [self.constant(one).name for one in inputs]
        if (key := (operator, *names, repr(attributes))) not in self._known:
            own = [f"t{len(self._known)}{'_' * place}" for place in range(outputs)]
            self._known[key] = Tensor(self, own[0], kind)
            self._nodes.append(helper.make_node(operator, names, own, **attributes))
        return self._known[key]

    def model(self, name: str, outputs: Mapping[str, tuple["Tensor", int]], notes: dict[str, str]) -> ModelProto:
        """The model with these outputs, each of so many columns. It has only the nodes that they need."""
        nodes = [helper.make_node("Identity", [tensor.name], [own]) for own, (tensor, _) in outputs.items()]
        needed = {tensor.name for tensor, _ in outputs.values()}
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                nodes.append(node)
                needed.update(node.input)
        shapes = [
            helper.make_tensor_value_info(own, _TYPES[tensor.kind], ["cases", columns])
            for own, (tensor, columns) in outputs.items()
        ]
        constants = [constant for constant in self._constants if constant.name in needed]
        graph, opsets = (
            helper.make_graph(nodes[::-1], name, self._inputs, shapes, constants),
            [helper.make_opsetid("", OPSET)],
        )
        model = helper.make_model(graph, producer_name="unswayed", opset_imports=opsets, ir_version=IR_VERSION)
        helper.set_model_props(model, notes)
        return model


def _binary(operator: str, kind: type, is_swapped: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda own, other: own.graph.node(operator, kind, *((other, own) if is_swapped else (own, other)))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Its methods work along each row."""

    graph: Graph
    name: str
    kind: type

    __array_ufunc__ = None  # so that an array on the left leaves the operation to the tensor
    __add__ = __radd__ = _binary("Add", float)
    __mul__ = __rmul__ = _binary("Mul", float)
    __and__ = __rand__ = _binary("And", bool)
    __or__ = __ror__ = _binary("Or", bool)
    __sub__, __rsub__ = _binary("Sub", float), _binary("Sub", float, True)
    __truediv__, __rtruediv__ = _binary("Div", float), _binary("Div", float, True)
    __lt__, __le__ = _binary("Less", bool), _binary("LessOrEqual", bool)
    __gt__, __ge__ = _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    at_least, at_most = _binary("Max", float), _binary("Min", float)

    def __invert__(self) -> "Tensor":
        return self.graph.node("Not", bool, self)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def equals(self, other: Any) -> "Tensor":
        return (self >= other) & (self <= other)

    def apply(self, operator: str) -> "Tensor":
        return self.graph.node(operator, float, self)

    def to(self, kind: type) -> "Tensor":
        return self if kind is self.kind else self.graph.node("Cast", kind, self, to=_TYPES[kind])

    @property
    def is_nan(self) -> "Tensor":
        return ~(self <= np.inf)

    def where(self, chosen: Any, other: Any) -> "Tensor":
        """`chosen` where this holds, and `other` elsewhere."""
        chosen, other = self.graph.constant(chosen), self.graph.constant(other)
        if chosen.kind is bool:
            return self & chosen | ~self & other
        return self.graph.node("Where", float, self, chosen, other)

    def along_axis(self, operator: str, axis: int, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self.kind, self, self.graph.constant([axis], int), **attributes)

    def sum(self) -> "Tensor":
        return self.to(float).along_axis("ReduceSum", 1)

    def max(self) -> "Tensor":
        return self.graph.node("ReduceMax", float, self, axes=[1])

    def any(self) -> "Tensor":
        return self.sum() > 0

    def all(self) -> "Tensor":
        return ~(~self).any()

    def first(self) -> "Tensor":
        """The first place of the greatest value: of truth values, that of the first truth, or 0."""
        return self.graph.node("ArgMax", int, self.to(float), axis=1).to(float)

    def running(self, **attributes: int) -> "Tensor":
        """The running sums. They may be `exclusive` and `reverse`."""
        return self.graph.node("CumSum", float, self.to(float), self.graph.constant(1, int), **attributes)

    def falling(self, columns: int) -> "Tensor":
        """Its values sorted, the greatest first."""
        return self.graph.node("TopK", float, self, self.graph.constant([columns], int), outputs=2, axis=1)

    def meets(self, matrix: np.ndarray) -> "Tensor":
        """For each column of a matrix of truth values, whether it and the row share a truth."""
        return self.graph.node("MatMul", float, self.to(float), matrix.astype(float)) > 0

    def columns(self, places: Any) -> "Tensor":
        """These columns, the same for all rows."""
        return self.graph.node("Gather", self.kind, self, self.graph.constant(places, int), axis=1)

    def at(self, places: "Tensor") -> "Tensor":
        """Each row's values at its own `places`."""
        return self.graph.node("GatherElements", self.kind, self, places.to(int), axis=1)

    def looked_up(self, table: Any) -> "Tensor":
        """The entries of a list at these places; or, for one column of places, the rows of a table."""
        entries, places = self.graph.constant(table), self.to(int)
        return self.graph.node(
            "Gather", entries.kind, entries, places.along_axis("Squeeze", 1) if np.ndim(table) == 2 else places
        )

    def count(self, relation: Callable[["Tensor", np.ndarray], "Tensor"], lists: np.ndarray) -> "Tensor":
        """For each value, the number of its column's row of `lists` that it has the `relation` to."""
        return relation(self.along_axis("Unsqueeze", 2), lists).to(float).along_axis("ReduceSum", 2, keepdims=0)


def beside(*tensors: Tensor) -> Tensor:
    """The columns of all, in one table."""
    return tensors[0].graph.node("Concat", tensors[0].kind, *tensors, axis=1)
