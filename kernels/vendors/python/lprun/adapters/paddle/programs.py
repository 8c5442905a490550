"""Paddle's modes: how a graph becomes a program, and the evidence that it ran as one."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import paddle
from paddle.base import core
from paddle.jit.dy2static.utils import cinn_is_available

from ...errors import Unsupported
from ...framework import Runnable
from ...graph import Graph

Shapes = tuple[tuple[int, ...], ...]

# Each program holds an interpreter, with threads of its own.
_MOST_PROGRAMS = 64
# Paddle's kernels for constants and shapes, which run on the processor for every device.
_PLUMBING = re.compile(r"\.(data|fetch|full|full_int_array|shape|shape64|\w+_layout)$")


def last_error(text: str) -> str:
    """An error without the traceback of the graph's construction, which Paddle puts first."""
    return " ".join(re.split(r"(?m)^ *\w+Error: ", text)[-1].split())


@functools.cache
def _kernel_keys() -> dict[str, list[str]]:
    return dict(core._get_registered_phi_kernels())


def require_device_kernel(name: str, dtype: Any) -> None:
    """Graphs and legacy calls fall back to the processor, whatever the flag says."""
    if paddle.get_device() == "cpu" or name not in _kernel_keys():
        return
    ending = f", {paddle.base.data_feeder.convert_dtype(dtype)})".replace("uint16", "bfloat16")
    keys = [key for key in _kernel_keys()[name] if not key.startswith(("(CPU,", "(ONEDNN,"))]
    if not any(key.endswith(ending) for key in keys):
        raise Unsupported(f"{paddle.get_device()} has no kernel {name} for {dtype}")


def _require_device_kernels(program: Any) -> None:
    for op in program.global_block().ops:
        values = [each for each in op.operands_source() if each.is_dense_tensor_type()]
        if values and not _PLUMBING.search(op.name()):
            numbers = [each for each in values if each.dtype != paddle.bool] or values
            require_device_kernel(op.name().partition(".")[2], numbers[0].dtype)


@contextlib.contextmanager
def _static_mode() -> Iterator[None]:
    paddle.enable_static()
    try:
        yield
    finally:
        paddle.disable_static(paddle.framework._current_expected_place())


class Eager:
    description = "eager"
    is_eager = True
    takes_strides = True
    leaves_results_on_device = True

    def __init__(self, place: Any) -> None:
        self.place = place

    def compile(self, graph: Graph) -> Runnable | None:
        """None if the functions are called one by one."""
        return None

    def gradients(
        self,
        forward: Callable[..., Any],
        operands: Sequence[Any],
        wanted: Sequence[int],
        upstream: Any,
    ) -> Sequence[Any]:
        leaves = _leaves(operands, wanted)
        differentiate = paddle.grad if paddle.in_dynamic_mode() else paddle.static.gradients
        return list(differentiate([forward(*leaves)], [leaves[i] for i in wanted], [upstream]))


def _leaves(operands: Sequence[Any], wanted: Sequence[int]) -> list[Any]:
    """One for each operand, so that a tensor which is given twice gets two gradients."""
    leaves = list(operands)
    for place in wanted:
        if paddle.in_dynamic_mode():
            leaves[place] = operands[place].detach()
        elif sum(each is operands[place] for each in operands) > 1:
            leaves[place] = paddle.assign(operands[place])
        leaves[place].stop_gradient = False
    return leaves


class Keywords(Eager):
    description = "eager, by keyword alias and out="


class Static(Eager):
    description = "a static graph with a dynamic batch"
    is_eager = False
    takes_strides = False
    leaves_results_on_device = False  # an Executor fetches to the processor

    def declared_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return (-1, *shape[1:]) if shape else ()

    def transform(self, program: Any, outputs: list[Any]) -> list[Any]:
        return outputs

    def compile(self, graph: Graph) -> Runnable:
        def run(*inputs: Any) -> Sequence[Any]:
            shapes = tuple(self.declared_shape(each.shape) for each in inputs)
            feed = {f"input{i}": each.get_tensor() for i, each in enumerate(inputs)}
            with _static_mode():
                fetched = _build_static(self, graph, shapes)(feed=feed)
            return [paddle.Tensor(each, place=each._place()) for each in fetched]

        return run


@functools.lru_cache(_MOST_PROGRAMS)
def _build_static(mode: Static, graph: Graph, shapes: Shapes) -> Callable[..., Any]:
    program = paddle.static.Program()
    with paddle.static.program_guard(program, paddle.static.Program()):
        inputs = [
            paddle.static.data(f"input{i}", shape, graph.dtypes[index])
            for i, (index, shape) in enumerate(zip(graph.inputs, shapes, strict=True))
        ]
        outputs = mode.transform(program, graph.run(*inputs))
    _require_device_kernels(program)
    run = paddle.static.Executor(mode.place).run
    return functools.partial(
        run, program, fetch_list=outputs, scope=core.Scope(), return_numpy=False
    )


class OneDnn(Static):
    """Eager calls ignore FLAGS_use_onednn, so this is a static graph."""

    description = "a static graph on oneDNN"

    def __init__(self, place: Any) -> None:
        super().__init__(place)
        if not core.is_compiled_with_onednn() or not isinstance(place, paddle.CPUPlace):
            raise Unsupported("oneDNN needs the processor, and a Paddle that was built with it")
        # The second makes the interpreter list the kernels that it runs.
        paddle.set_flags({"FLAGS_use_onednn": True, "FLAGS_low_precision_op_list": 1})

    def declared_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(shape)

    def compile(self, graph: Graph) -> Runnable:
        run_static = super().compile(graph)

        def run(*inputs: Any) -> Sequence[Any]:
            core.clear_low_precision_op_list()
            results = run_static(*inputs)
            ran = [name for name in core.get_low_precision_op_list() if not _PLUMBING.search(name)]
            if not any(name.startswith("onednn_op.") for name in ran):
                raise Unsupported(f"Paddle chose no oneDNN kernel for {graph.steps[0].node.op}")
            return results

        return run


class Primitives(Static):
    """Shapes are fixed, because Paddle leaves operators of dynamic shape as they are."""

    description = "a static graph of primitives"

    def __init__(self, place: Any) -> None:
        super().__init__(place)
        core._set_prim_all_enabled(True)

    def declared_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(shape)

    def transform(self, program: Any, outputs: list[Any]) -> list[Any]:
        return list(paddle.decomposition.decompose(program, outputs))


class ToStatic(Eager):
    is_eager = False

    def __init__(self, place: Any) -> None:
        super().__init__(place)
        # Paddle ignores backend="CINN" where it cannot use it.
        lack = "" if cinn_is_available() else "out CINN, which needs a CUDA build and a GPU"
        self.description = f"to_static with{lack or ' CINN'}"

    def compile(self, graph: Graph) -> Runnable:
        if len(graph.steps) == 1 and graph.steps[0].node.gradients:
            return lambda *inputs: graph.run(*inputs)  # `gradients` converts the call alone
        return _converted(graph.run)

    def gradients(
        self,
        forward: Callable[..., Any],
        operands: Sequence[Any],
        wanted: Sequence[int],
        upstream: Any,
    ) -> Sequence[Any]:
        if paddle.in_dynamic_mode():
            forward = _converted(forward)
        return super().gradients(forward, operands, wanted, upstream)


def _converted(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*inputs: Any) -> Any:
        shapes = tuple(tuple(each.shape) for each in inputs if each is not None)
        try:
            return _to_static(function, shapes)(list(inputs))
        except Unsupported as error:  # Paddle raises it anew, with a listing of the source
            raise Unsupported(str(error).rpartition("Unsupported: ")[2].strip()) from error

    return run


@functools.lru_cache(_MOST_PROGRAMS)
def _to_static(function: Callable[..., Any], shapes: Shapes) -> Any:
    """One for each `shapes`, since a converted function never drops a program."""

    def trace(inputs: list[Any]) -> Any:
        results = function(*inputs)
        _require_device_kernels(paddle.static.default_main_program())
        return results

    paddle.jit.not_to_static(trace)  # the only source to convert is that of `whole`

    def whole(inputs: list[Any]) -> Any:
        return trace(inputs)

    # Without full_graph, whatever cannot be traced would run eagerly.
    return paddle.jit.to_static(whole, backend="CINN", full_graph=True)


def choose_mode(name: str, place: Any) -> Eager:
    modes = {
        "eager": Eager,
        "keywords": Keywords,
        "static": Static,
        "onednn": OneDnn,
        "prim": Primitives,
        "to_static": ToStatic,
    }
    return modes[name](place)
