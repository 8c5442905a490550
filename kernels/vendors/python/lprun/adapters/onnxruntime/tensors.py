"""Sessions of ONNX Runtime, whose inputs and outputs are bound to lprun's buffers in place."""

import platform
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto
from onnxruntime.capi import onnxruntime_pybind11_state as statuses

from ...errors import Failed, Invalid, Unsupported
from ...framework import Framework, Runnable
from ...graph import Graph
from ...program import Tensor
from .model import Node, Value, serialize

_TYPE_NAMES = {
    "bool": "BOOL",
    "f64": "DOUBLE",
    "f32": "FLOAT",
    "f16": "FLOAT16",
    "bf16": "BFLOAT16",
    "e2m1": "FLOAT4E2M1",
    **{f: f"FLOAT8{f.upper()}" for f in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0")},
    **{f"i{bits}": f"INT{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"UINT{bits}" for bits in (4, 8, 16, 32, 64)},
}
DTYPES: dict[str, int] = {ours: getattr(TensorProto, name) for ours, name in _TYPE_NAMES.items()}

_PROCESSOR = "CPUExecutionProvider"
_MOST_SESSIONS = 512
_LACKS = re.compile(
    r"Could not find an implementation for \S+"
    r"|Type '\S+' of \w+ parameter \(\w+\) of operator \(\w+\) in node \(\w*\) is invalid"
    r"|output arg \(InsertedPrecisionFreeCast_"  # it lacks an f16 kernel, and an f32 stand-in
    r"|fallback to CPU EP has been explicitly disabled"
    r"|Integer division by zero"  # refused on purpose, where lprun allows any result
)


class Bound(NamedTuple):
    """A tensor where lprun laid it."""

    tensor: Tensor
    dtype: int
    shape: tuple[int, ...]
    address: int


def _find_provider(device: str) -> str:
    """By its name, with or without the ending, in any case."""
    plugged_in = [each.ep_name for each in onnxruntime.get_ep_devices()]
    names = sorted({*onnxruntime.get_available_providers(), *plugged_in})
    for name in names:
        if name.lower() in (device.lower(), f"{device.lower()}executionprovider"):
            return str(name)
    raise Unsupported(f"onnxruntime has no provider {device}; there are {', '.join(names)}")


class Tensors(Framework):
    name = "onnxruntime"
    dtypes = DTYPES
    library_patterns = ("*onnxruntime*",)
    binds_outputs = True

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.provider = _find_provider(settings["device"])
        self.device = f"{self.provider} ({platform.machine()})"
        self.threads = 1
        self.sessions: dict[object, Any] = {}

    def load(self, tensor: Tensor) -> Bound:
        start, bit = divmod(tensor.offset * tensor.format.bits, 8)
        if not tensor.is_contiguous or bit:
            raise Unsupported("ONNX tensors are contiguous, and begin at a byte")
        dtype = DTYPES[tensor.format.name]
        return Bound(tensor, dtype, tensor.shape, tensor.buffer.address + start)

    def read(self, value: Bound) -> NDArray[Any]:
        return value.tensor.array()

    def check_result(self, value: Any) -> None:
        """A session has no provider but the chosen one, and checks its outputs' types itself."""

    def set_threads(self, count: int) -> None:
        self.threads = count

    def compile(self, graph: Graph) -> Runnable:
        def run(*inputs: Bound, outputs: Sequence[Bound] = ()) -> Sequence[Bound]:
            # Traced anew for each call, because some skips depend on the shapes.
            nodes: list[Node] = []
            given = [Value(nodes, f"input{i}", x.dtype, x.shape) for i, x in enumerate(inputs)]
            made = graph.run(*given)
            key = graph, repr(nodes), self.threads
            if key not in self.sessions:
                if len(self.sessions) == _MOST_SESSIONS:
                    del self.sessions[next(iter(self.sessions))]
                self.sessions[key] = self._open(serialize(given, made))
            binding = self.sessions[key].io_binding()
            for value, x in zip(given, inputs, strict=True):
                binding.bind_input(value.name, "cpu", 0, x.dtype, x.shape, x.address)
            for place, value in enumerate(made):
                where = outputs[place][1:] if outputs else ()
                binding.bind_output(value.name, "cpu", 0, *where)
            self.sessions[key].run_with_iobinding(binding)
            return outputs

        return run

    def _open(self, model: bytes) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4  # errors come as exceptions
        options.enable_cpu_mem_arena = False  # each session would keep its largest call's memory
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if self.provider != _PROCESSOR:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        is_built_in = self.provider in onnxruntime.get_available_providers()
        if not is_built_in:
            devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == self.provider]
            options.add_provider_for_devices(devices[:1], {})
        providers = [self.provider] if is_built_in else None
        session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
        if self.provider not in session.get_providers():
            raise Failed(f"{self.provider} did not start")
        return session

    def classify(self, error: Exception) -> type[Exception] | None:
        """A kernel's check and its breakdown share one status, so either is a refusal."""
        if lack := _LACKS.search(str(error)):
            error.args = (lack[0],)
            return Unsupported
        if isinstance(error, statuses.NotImplemented):
            return Unsupported
        return Invalid if type(error).__module__ == statuses.__name__ else super().classify(error)
