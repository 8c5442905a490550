"""Paddle's tensors: views of lprun's buffers, or of whole copies of them."""

import platform
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray
from paddle.base import core

from ...errors import BadResult, Invalid, Unsupported
from ...framework import Framework, Runnable
from ...graph import Graph
from ...memory import Buffer
from ...program import Tensor
from . import programs

# paddle.uint16 is another name for bfloat16.
_TYPE_NAMES = {
    "bool": "bool",
    "bf16": "bfloat16",
    "e4m3fn": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 32, 64)},
}
DTYPES = {
    ours: getattr(paddle, name) for ours, name in _TYPE_NAMES.items() if hasattr(paddle, name)
}

_LACKS = re.compile(
    r"kernel (with key \(.*\) of kernel )?`\w+` is not registered"
    r"|There are no kernels which are registered in the \w+ operator"
    r"|Check data type error for op: \w+, (input: \w+, \w+\.)?dtype: \w+"
    r"|op \[\S+\] kernel output args \(0\)"  # a graph's words for a kernel that is not there
    r"|'(epsilon|begin_norm_axis)' in Op\(LayerNorm\) should be (between|greater)[^,B]*"
    r"|Integer division by zero"  # refused on purpose, where lprun allows any result
)


class Tensors(Framework):
    name = "paddle"
    dtypes = DTYPES
    library_patterns = ("libpaddle*", "libphi*", "libdnnl*", "libmklml*", "lib*blas*", "libcinn*")
    writes_out = True
    resizes_out = True

    def __init__(self, settings: Mapping[str, str]) -> None:
        try:
            self.place = paddle.set_device(settings["device"])
        except ValueError as error:
            raise Unsupported(f"paddle has no device {settings['device']}: {error}") from error
        self.is_host = isinstance(self.place, paddle.CPUPlace)
        self.mode = programs.choose_mode(settings["mode"], self.place)
        # A graph's interpreter frees tensors on its own threads, which deadlocks on borrowed ones.
        self.is_in_place = self.is_host and self.mode.is_eager
        hardware = f"cpu ({platform.machine()})" if self.is_host else paddle.get_device()
        self.device = f"{hardware}, {self.mode.description}"
        self.storages: dict[Buffer, tuple[NDArray[np.uint8], Any]] = {}
        # Paddle's handler allocates, and so turns a crash from a corrupted heap into a hang.
        paddle.disable_signal_handler()
        warnings.filterwarnings("ignore", "The API .* may behave|Tensor do not have 'place'")

    def load(self, tensor: Tensor) -> Any:
        if not tensor.is_contiguous and not self.mode.takes_strides:
            raise Unsupported("a static graph is fed contiguous tensors")
        data, start = tensor.storage()
        if tensor.buffer not in self.storages:
            is_copy = not self.is_in_place
            storage = paddle.Tensor(data, place=self.place) if is_copy else paddle.from_dlpack(data)
            self.storages[tensor.buffer] = data, storage
        width = tensor.format.bits // 8
        whole = self.storages[tensor.buffer][1].as_strided([len(data) // width * width], [1])
        elements = whole.view(DTYPES[tensor.format.name])
        return elements.as_strided(tensor.shape, tensor.strides, start * width)

    def read(self, value: Any) -> NDArray[Any]:
        return np.asarray(value.numpy())

    def check_result(self, value: Any) -> None:
        if not isinstance(value, paddle.Tensor):
            raise BadResult(f"the result is a {type(value).__name__}, not a Paddle tensor")
        if self.mode.leaves_results_on_device and not value.place._equals(self.place):
            raise BadResult(f"the result is on {value.place}, not on {self.place}")

    def compile(self, graph: Graph) -> Runnable:
        return self.mode.compile(graph) or super().compile(graph)

    def gradients(
        self,
        forward: Callable[..., Any],
        operands: Sequence[Any],
        wanted: Sequence[int],
        upstream: Any,
    ) -> Sequence[Any]:
        return self.mode.gradients(forward, operands, wanted, upstream)

    def set_threads(self, count: int) -> None:
        core.set_num_threads(count)

    def wait(self, returned: Any) -> None:
        if not self.is_host:
            paddle.device.synchronize()

    def finish(self) -> None:
        storages, self.storages = self.storages, {}
        if not self.is_in_place:
            for data, storage in storages.values():
                data[:] = storage.numpy()

    def classify(self, error: Exception) -> type[Exception] | None:
        text = str(error)
        if lack := _LACKS.search(text):
            error.args = (lack[0],)
            return Unsupported
        error.args = (programs.last_error(text),)
        return Invalid if isinstance(error, core.EnforceNotMet) else super().classify(error)
