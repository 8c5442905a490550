"""JAX arrays. They have no strides, so JAX itself gathers an operand from its NumPy view."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ...errors import BadResult, Failed, Unsupported
from ...framework import Framework, Runnable
from ...graph import Graph
from ...program import Tensor
from ..numpy.tensors import DTYPES

_LACKS = re.compile(r"UNIMPLEMENTED|failed to legalize operation|does not accept dtype")
# XLA maps several pages of code for each program, and a process may have only so many mappings.
_MOST_PROGRAMS = 1000


class Tensors(Framework):
    name = "jax"
    library_patterns = ("libjax_common*", "xla_*plugin*", "*pjrt*", "libtpu*")

    def __init__(self, settings: Mapping[str, str]) -> None:
        jax.config.update("jax_enable_x64", True)
        platform, _, number = settings["device"].partition(":")
        try:
            self.place = jax.devices(platform)[int(number or 0)]
        except (RuntimeError, IndexError, ValueError) as error:
            raise Unsupported(f"no device {settings['device']}: {error}") from error
        jax.config.update("jax_default_device", self.place)
        self.device = f"{self.place.platform}:{self.place.id} ({self.place.device_kind})"
        self.dtypes = {name: each for name, each in DTYPES.items() if self._holds(each)}
        self.programs = 0

    def _holds(self, dtype: np.dtype[Any]) -> bool:
        """jax.numpy names types that a device may lack, such as the 6-bit ones."""
        try:
            jax.device_put(np.zeros(1, dtype), self.place)
        except (TypeError, jax.errors.JaxRuntimeError):
            return False
        return True

    def load(self, tensor: Tensor) -> Any:
        return jax.device_put(tensor.array(DTYPES[tensor.format.name]), self.place)

    def read(self, value: Any) -> NDArray[Any]:
        return np.asarray(value)

    def check_result(self, value: Any) -> None:
        if value.devices() != {self.place}:
            raise BadResult(f"wrong device: the result is on {value.devices()}, not {self.place}")

    def compile(self, graph: Graph) -> Runnable:
        def trace(*inputs: Any) -> Sequence[Any]:
            self.programs += 1
            return graph.run(*inputs)

        compiled: Runnable = jax.jit(trace)
        return compiled

    def gradients(
        self,
        forward: Callable[..., Any],
        operands: Sequence[Any],
        wanted: Sequence[int],
        upstream: Any,
    ) -> Sequence[Any]:
        def of_wanted(*chosen: Any) -> Any:
            replaced = dict(zip(wanted, chosen, strict=True))
            return forward(*(replaced.get(i, operand) for i, operand in enumerate(operands)))

        gradients: Sequence[Any] = jax.vjp(of_wanted, *(operands[i] for i in wanted))[1](upstream)
        return gradients

    def wait(self, returned: Any) -> None:
        for result in returned:
            result.block_until_ready()

    def finish(self) -> None:
        if self.programs >= _MOST_PROGRAMS:
            self.programs = 0
            jax.clear_caches()

    def classify(self, error: Exception) -> type[Exception] | None:
        if _LACKS.search(str(error)):
            return Unsupported
        # JAX checks a call while it traces, so whatever XLA then raises is no refusal.
        if isinstance(error, jax.errors.JaxRuntimeError):
            return None if self.place.platform == "cpu" else Failed
        return super().classify(error)
