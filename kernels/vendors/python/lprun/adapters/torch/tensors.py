"""PyTorch tensors: views of lprun's buffers on the processor, and of whole copies on a device."""

import platform
import re
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from ...errors import BadResult, Failed, Unsupported
from ...framework import Framework, Runnable
from ...graph import Graph
from ...memory import Buffer
from ...program import Tensor

_SPELLINGS = {
    **{f"f{bits}": f"float{bits}" for bits in (64, 32, 16)},
    **{f"i{bits}": f"int{bits}" for bits in (64, 32, 16, 8)},
    **{f"u{bits}": f"uint{bits}" for bits in (64, 32, 16, 8)},
    **{name: f"float8_{name}" for name in ("e5m2", "e4m3fn", "e5m2fnuz", "e4m3fnuz")},
    "bf16": "bfloat16",
    "e8m0": "float8_e8m0fnu",
    "bool": "bool",
}
DTYPES = {name: getattr(torch, each) for name, each in _SPELLINGS.items() if hasattr(torch, each)}
_CODES = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

# Nearly every error is a RuntimeError, so only its words tell what it means.
_LACKS = re.compile(
    r"Expected result to be contiguous|"
    r"not implemented for '|Promotion for .* is not supported|Could not run '|ZeroDivisionError"
)
_BREAKS = re.compile(
    r"INTERNAL ASSERT|(CUDA|HIP|XPU|MPS) error|CUBLAS_STATUS|out of memory|can't allocate memory"
)


class Tensors(Framework):
    name = "torch"
    dtypes = DTYPES
    library_patterns = ("libtorch_*", "libdnnl*", "libmkl*")
    writes_out = True
    resizes_out = True

    def __init__(self, settings: Mapping[str, str]) -> None:
        try:
            self.place = torch.empty(1, device=settings["device"]).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise Unsupported(f"no device {settings['device']}: {error}") from error
        if self.place.type == "meta":
            raise Unsupported("the device meta holds no values")
        self.module = None if self.place.type == "cpu" else getattr(torch, self.place.type, None)
        self.device = str(self.place)
        if self.place.type == "cpu":
            self.device += f" ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"
        elif self.module and hasattr(self.module, "get_device_name"):
            self.device += f" ({self.module.get_device_name(self.place)})"
        if self.module and hasattr(self.module, "set_device"):
            self.module.set_device(self.place)  # Triton launches on the current device
        self.is_compiled = settings["mode"] == "compiled"
        self.compiler = settings.get("compiler", "inductor")
        self.storages: dict[Buffer, tuple[Any, Any]] = {}
        if self.is_compiled:
            self._forbid_eager_fallback()

    def _forbid_eager_fallback(self) -> None:
        from torch._dynamo import config

        if config.disable or self.compiler not in torch.compiler.list_backends(exclude_tags=()):
            raise Unsupported(f"torch.compile is disabled, or has no backend {self.compiler}")
        config.suppress_errors = False
        config.recompile_limit = config.accumulated_recompile_limit = 1 << 30
        config.fail_on_recompile_limit_hit = True

    def load(self, tensor: Tensor) -> Any:
        if any(stride < 0 for stride in tensor.strides):
            raise Unsupported("torch has no negative strides")
        data, start = tensor.storage()
        if tensor.buffer not in self.storages:
            host = torch.from_numpy(data)
            self.storages[tensor.buffer] = host, host.to(self.place)
        # Not a view of the bytes, which a compiler or autograd would trace back to them.
        storage = self.storages[tensor.buffer][1].untyped_storage()
        value = torch.empty(0, dtype=DTYPES[tensor.format.name], device=self.place)
        return value.set_(storage, start, tensor.shape, tensor.strides)

    def read(self, value: Any) -> NDArray[Any]:
        bits: NDArray[Any] = value.detach().cpu().resolve_neg().view(_CODES[value.itemsize]).numpy()
        return bits

    def check_result(self, value: Any) -> None:
        if not isinstance(value, torch.Tensor):
            raise BadResult(f"the result is a {type(value).__name__}, not a torch.Tensor")
        if value.device != self.place:
            raise BadResult(f"wrong device: the result is on {value.device}, not {self.place}")

    def finish(self) -> None:
        storages, self.storages = self.storages, {}
        for host, copy in storages.values():
            if copy is not host:
                host.copy_(copy)

    def compile(self, graph: Graph) -> Runnable:
        if not self.is_compiled:
            return super().compile(graph)
        node, forward, is_own_gradient, _, _ = graph.steps[0]
        if len(graph.steps) > 1 and any(step.node.gradients for step in graph.steps):
            raise Unsupported("torch.compile does not fuse a gradient with other calls")
        if is_own_gradient or not node.gradients:
            return self._compiled(graph.run)
        # As in training: autograd goes through the compiled call, whose backward is compiled too.
        graph.steps[0] = graph.steps[0]._replace(forward=self._compiled(forward))
        return graph.run

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*inputs: Any) -> Any:
            return function(*inputs)

        # Compiled versions are listed by code object, and each call would try them all.
        own = types.FunctionType(call.__code__.replace(), globals(), closure=call.__closure__)
        compiled = torch.compile(own, fullgraph=True, backend=self.compiler)

        def run(*inputs: Any) -> Any:
            try:
                return compiled(*inputs)
            except torch._dynamo.exc.TorchDynamoException as error:
                function(*inputs)  # raises the lack or refusal that the compiler's error may wrap
                if isinstance(error, torch._dynamo.exc.Unsupported):
                    raise Unsupported(f"torch.compile cannot take it whole: {error}") from error
                raise BadResult(f"only torch.compile fails: {error}") from error

        return run

    def gradients(
        self,
        forward: Callable[..., Any],
        operands: Sequence[Any],
        wanted: Sequence[int],
        upstream: Any,
    ) -> Sequence[Any]:
        leaves = [x.detach().requires_grad_() if i in wanted else x for i, x in enumerate(operands)]
        result = forward(*leaves)
        self.check_result(result)
        if not result.requires_grad:
            raise Unsupported("autograd does not reach through this function")
        gradients: Sequence[Any] = torch.autograd.grad(
            result, [leaves[i] for i in wanted], upstream
        )
        return gradients

    def set_threads(self, count: int) -> None:
        torch.set_num_threads(count)

    def wait(self, returned: Any) -> None:
        if self.module and hasattr(self.module, "synchronize"):
            self.module.synchronize()

    def classify(self, error: Exception) -> type[Exception] | None:
        if _BREAKS.search(str(error)) or type(error).__name__ == "AcceleratorError":
            return Failed
        if isinstance(error, RuntimeError) and _LACKS.search(str(error)):
            return Unsupported
        return super().classify(error)
