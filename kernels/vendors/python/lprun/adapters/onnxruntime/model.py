"""Values that record the ONNX nodes applied to them, and the model that those make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import onnx
from onnx import helper

# The first with e8m0 and Swish. Execution providers lag behind the newest.
_OPSET = 24


class Node(NamedTuple):
    """Its result is named after its place in the graph."""

    op: str
    domain: str
    inputs: tuple[str, ...]
    attributes: tuple[tuple[str, Any], ...]


class Constant(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    values: tuple[float, ...]


@dataclass
class Value:
    """`dtype` is an onnx.TensorProto type. Only a graph's input has a known `shape`."""

    nodes: list[Node]
    name: str
    dtype: int
    shape: tuple[int, ...] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape or ())

    def op(
        self, op: str, *others: "Value | None", dtype: int = 0, domain: str = "", **attributes: Any
    ) -> "Value":
        """The result of `op` on this value and the others, of this one's type by default."""
        inputs = tuple(each.name if each else "" for each in (self, *others))
        while not inputs[-1]:
            inputs = inputs[:-1]
        return self._append(Node(op, domain, inputs, tuple(attributes.items())), dtype)

    def constant(self, values: float | Sequence[float], dtype: int = 0) -> "Value":
        """A scalar or a vector in the same graph."""
        listed = tuple(values) if isinstance(values, Sequence) else (values,)
        shape = (len(listed),) if isinstance(values, Sequence) else ()
        attributes = (("value", Constant(dtype or self.dtype, shape, listed)),)
        return self._append(Node("Constant", "", (), attributes), dtype)

    def _append(self, node: Node, dtype: int) -> "Value":
        self.nodes.append(node)
        return Value(self.nodes, f"node{len(self.nodes) - 1}", dtype or self.dtype)


def _make_node(place: int, node: Node) -> Any:
    attributes = {
        name: helper.make_tensor(name, *value) if isinstance(value, Constant) else value
        for name, value in node.attributes
    }
    outputs = [f"node{place}"]
    return helper.make_node(node.op, node.inputs, outputs, domain=node.domain, **attributes)


def serialize(inputs: Sequence[Value], outputs: Sequence[Value]) -> bytes:
    """Every dimension is a symbol of its own, so one model serves all shapes of these ranks."""
    nodes = inputs[0].nodes
    declare = helper.make_tensor_value_info
    graph = helper.make_graph(
        [_make_node(place, node) for place, node in enumerate(nodes)],
        "lprun",
        [declare(x.name, x.dtype, [f"{x.name}_{axis}" for axis in range(x.ndim)]) for x in inputs],
        [declare(each.name, each.dtype, None) for each in outputs],
    )
    standard = helper.make_opsetid("", _OPSET)
    others = [helper.make_opsetid(name, 1) for name in {node.domain for node in nodes} - {""}]
    version = helper.find_min_ir_version_for([standard])
    model: onnx.ModelProto = helper.make_model(
        graph, opset_imports=[standard, *others], ir_version=version
    )
    return bytes(model.SerializeToString())
