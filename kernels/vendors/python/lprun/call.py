"""One call: its tensors go to the framework, and its results come back unchanged or not at all."""

import functools
import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from .errors import BadResult, Unsupported
from .framework import Runnable
from .graph import Graph, as_list
from .program import Program, Tensor


class Hint(IntEnum):
    """lp_validity_hint. It decides whether `out` is passed, and never whether a call is refused."""

    VALID = 0
    NO_RESULT = 1
    INVALID_OUT = 2


class Call:
    def __init__(self, program: Program, graph: Graph, runnable: Runnable, hint: int) -> None:
        self.program, self.graph, self.runnable, self.hint = program, graph, runnable, hint
        self.framework = framework = graph.framework
        self.results: Sequence[Any] = ()
        passes_out = self._passes_out()
        if not passes_out:
            self._require_plain_outputs()
        elif hint == Hint.INVALID_OUT and framework.resizes_out:
            raise Unsupported(f"{framework.name} resizes an out of the wrong shape")
        self.inputs = [framework.load(program.tensors[index]) for index in graph.inputs]
        self.out = framework.load(program.tensors[graph.outputs[0]]) if passes_out else None
        if framework.binds_outputs and hint == Hint.VALID:
            outputs = [framework.load(program.tensors[index]) for index in graph.outputs]
            self.runnable = functools.partial(runnable, outputs=outputs)
        is_plain = len(graph.steps) == 1 and not graph.steps[0].node.gradients
        self.is_direct = passes_out or (is_plain and self.runnable == graph.run)
        self.bound = self._bind()

    def _passes_out(self) -> bool:
        steps = self.graph.steps
        node, out = steps[0].node, steps[0].out
        is_plain = len(steps) == 1 and not node.gradients and len(node.results) == 1
        can_pass = is_plain and self.framework.writes_out
        if any(step.out and step.out.default is step.out.empty for step in steps):
            if not can_pass:
                raise Unsupported("a function that needs out cannot be traced or differentiated")
            return True
        # A library might refuse a placeholder for its shape, and so hide a missing check.
        is_direct = self.runnable == self.graph.run
        return can_pass and is_direct and out is not None and self.hint != Hint.NO_RESULT

    def _require_plain_outputs(self) -> None:
        """Copying a new tensor into any other would test this package, and not the library."""
        tensors = self.program.tensors
        inputs = {tensors[index].buffer for index in self.graph.inputs}
        for node in self.program.nodes:
            for index in node.results:
                if tensors[index].buffer in inputs and len(self.program.nodes) > 1:
                    raise Unsupported("a fused program cannot view or overwrite its own tensors")
                if (
                    tensors[index].buffer in inputs
                    or not tensors[index].is_contiguous
                    or self.hint == Hint.INVALID_OUT
                ):
                    raise Unsupported(f"{node.op} takes no out here")

    def _bind(self) -> Callable[[], Any]:
        """The call with all its arguments, so that a benchmark times nothing else."""
        if not self.is_direct:
            return functools.partial(self.runnable, *self.inputs)
        step = self.graph.steps[0]
        values = dict(zip(self.graph.inputs, self.inputs, strict=True))
        out = {} if self.out is None else {"out": self.out}
        return step.bind(*map(values.get, step.node.operands), **out)

    def run(self) -> float:
        """Returns the seconds that the library took."""
        call, wait, clock = self.bound, self.framework.wait, time.perf_counter
        self.results = ()  # so that the library may use their memory again
        start = clock()
        returned = call()
        wait(returned)
        seconds = clock() - start
        if self.out is not None:
            self.results = [self.out if returned is None else returned]
        elif self.is_direct:
            node = self.graph.steps[0].node
            self.results = as_list(returned, len(node.results), node.op)
        else:
            self.results = returned
        return seconds

    def fetch(self) -> None:
        """Leaves the results in their buffers, and whatever else the library wrote."""
        copies = []
        if self.out is not None and self.results[0] is not self.out:
            self._require_plain_outputs()
        if self.hint == Hint.VALID:
            for index, value in zip(self.graph.outputs, self.results, strict=True):
                self._check(index, value)
                if value is not self.out:
                    copies.append((self.program.tensors[index], self.framework.read(value)))
        self.finish(copies)

    def finish(self, copies: Sequence[tuple[Tensor, Any]] = ()) -> None:
        self.framework.finish()
        for tensor, bits in copies:
            codes = tensor.array()
            np.copyto(codes, bits.view(codes.dtype))
        for buffer in self.program.buffers:
            buffer.write_back()

    def _check(self, index: int, value: Any) -> None:
        self.framework.check_result(value)
        shape, dtype = self.program.tensors[index].shape, self.graph.dtypes[index]
        if value.dtype != dtype:
            raise BadResult(f"wrong dtype: the result is {value.dtype}, not {dtype}")
        if tuple(value.shape) != shape:
            raise BadResult(f"wrong shape: the result is {list(value.shape)}, not {list(shape)}")
