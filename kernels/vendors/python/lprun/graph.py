"""A program's nodes bound to a back end's functions, for any shapes and layouts."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .backend import Backend, Kernel
from .errors import BadResult, Unsupported
from .framework import Framework
from .memory import WRITTEN
from .program import Format, Node, Program

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_FIXED_RESULTS = {"eq", "ne", "lt", "le", "gt", "ge", "where", "argmax"}
"""Their result's format is not the first operand's, and yet is no choice of the caller's."""

_OUR_SPELLING = re.compile(r"(f|bf|tf|i|u)\d+|e\dm\d\w*|bool")


class Step(NamedTuple):
    node: Node
    forward: Callable[..., Any]
    """Of the operands, with the attributes bound. A gradient's own takes upstream first."""
    is_own_gradient: bool
    out: inspect.Parameter | None
    bind: Callable[..., Callable[[], Any]]
    """Takes what `forward` does, and returns the call unmade."""


def _find_kernel(backend: Backend, node: Node, format_name: str) -> tuple[Kernel, bool]:
    for is_gradient in (True, False) if node.gradients else (False,):
        for kernel in backend.kernels.get((node.op, is_gradient), ()):
            if kernel.formats is None or format_name in kernel.formats:
                return kernel, is_gradient
    kernels = backend.kernels.get((node.op, False))
    if kernels is None:
        raise Unsupported(f"no operator {node.op}")
    named = {str(name) for kernel in kernels for name in kernel.formats or ()}
    foreign = ", ".join(sorted(name for name in named if not _OUR_SPELLING.fullmatch(name)))
    hint = f"; it is registered for {foreign}, and formats go by lprun's names" if foreign else ""
    raise Unsupported(f"no {node.op} of {format_name}{hint}")


def _bind(backend: Backend, framework: Framework, node: Node, formats: Sequence[Format]) -> Step:
    operand = formats[node.operands[node.op == "where"]]
    result = formats[node.upstream if node.gradients else node.results[0]]
    kernel, is_own_gradient = _find_kernel(backend, node, operand.name)
    function, parameters = kernel.function, kernel.parameters

    keywords = dict(node.attributes)
    for name, value in node.attributes:
        if name not in parameters:
            raise Unsupported(f"{node.op} has no attribute {name}")
        if isinstance(value, Format):
            keywords[name] = _dtype(framework, value)
    if "dtype" in parameters:
        keywords["dtype"] = _dtype(framework, result)
    elif result != operand and node.op not in _FIXED_RESULTS:
        raise Unsupported(f"{node.op} has no attribute dtype")

    places = [p for p in parameters.values() if p.kind in _POSITIONAL and p.name not in keywords]
    room = len([p for p in places if p.name != "out"]) - is_own_gradient
    has_rest = any(p.kind == p.VAR_POSITIONAL for p in parameters.values())
    if not has_rest and any(index >= 0 for index in node.operands[room:]):
        raise Unsupported(f"{node.op} takes only {room} operands")
    count = max(i for i, index in enumerate(node.operands) if index >= 0) + 1 + is_own_gradient

    def forward(*operands: Any, **out: Any) -> Any:
        return function(*operands[:count], **keywords, **out)

    def bind(*operands: Any, **out: Any) -> Callable[[], Any]:
        return functools.partial(function, *operands[:count], **keywords, **out)

    return Step(node, forward, is_own_gradient, parameters.get("out"), bind)


def _dtype(framework: Framework, format: Format) -> Any:
    if format.name not in framework.dtypes:
        raise Unsupported(f"{framework.name} has no format {format.name}")
    return framework.dtypes[format.name]


def as_list(returned: Any, count: int, op: str) -> Sequence[Any]:
    values = returned if isinstance(returned, tuple | list) else (returned,)
    if len(values) != count:
        raise BadResult(f"{op} returned {len(values)} results, not {count}")
    return values


class Graph:
    """`inputs` and `outputs` are indices of tensors, as are a node's operands and results."""

    def __init__(self, backend: Backend, framework: Framework, program: Program) -> None:
        self.framework = framework
        self.formats = [tensor.format for tensor in program.tensors]
        self.steps = [_bind(backend, framework, node, self.formats) for node in program.nodes]
        self.dtypes = [_dtype(framework, format) for format in self.formats]
        self.inputs: list[int] = []
        made: list[int] = []
        for node in program.nodes:
            for index in (*node.operands, node.upstream):
                if index >= 0 and index not in made and index not in self.inputs:
                    self.inputs.append(index)
            made += node.results
        self.outputs = [index for index in made if program.tensors[index].buffer.flags & WRITTEN]

    @staticmethod
    def key(program: Program) -> object:
        """Equal for programs that one graph serves. As text, since -0.0 == 0.0."""
        tensors = [(t.format, len(t.shape), t.buffer.flags & WRITTEN) for t in program.tensors]
        return repr(program.nodes), *tensors

    def run(self, *inputs: Any) -> list[Any]:
        """Calls each function in turn, on tensors or on a compiler's stand-ins for them."""
        values = dict(zip(self.inputs, inputs, strict=True))
        for node, forward, is_own_gradient, _, _ in self.steps:
            operands = [values.get(index) for index in node.operands]
            if is_own_gradient:
                every = as_list(forward(values[node.upstream], *operands), len(operands), node.op)
                results: Sequence[Any] = [every[place] for place in node.gradients]
            elif node.gradients:
                upstream = values[node.upstream]
                results = self.framework.gradients(forward, operands, node.gradients, upstream)
            else:
                results = as_list(forward(*operands), len(node.results), node.op)
            values.update(zip(node.results, results, strict=True))
        return [values[index] for index in self.outputs]
