"""What an adapter says of its library's tensors, apart from any operator."""

import fnmatch
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .errors import Failed, Invalid, Unsupported
from .program import Tensor

if TYPE_CHECKING:
    from .graph import Graph

Runnable = Callable[..., Sequence[Any]]


class Framework(ABC):
    """Made once for each worker. It raises Unsupported if the device is not there."""

    name: str
    device: str
    """In words, for reports."""
    dtypes: Mapping[str, Any]
    """The library's type for each format that it has, by lprun's name."""
    library_patterns: Sequence[str] = ()
    """Globs for the file names of the shared libraries that do the work."""
    writes_out = False
    """Whether a kernel can write into what `load` returns, and `finish` brings that back."""
    resizes_out = False
    """Whether an `out` of the wrong shape is no mistake in this library."""
    binds_outputs = False
    """Whether what `compile` returns takes `outputs`, from `load`, to write a valid call into."""

    @abstractmethod
    def __init__(self, settings: Mapping[str, str]) -> None: ...

    @abstractmethod
    def load(self, tensor: Tensor) -> Any:
        """The library's tensor with these bits and strides, on the device."""

    @abstractmethod
    def read(self, value: Any) -> NDArray[Any]:
        """A result's bits, as an array of any type of the same width."""

    @abstractmethod
    def check_result(self, value: Any) -> None:
        """Raises BadResult unless this is the library's tensor, on the chosen device."""

    def compile(self, graph: "Graph") -> Runnable:
        """A function from the graph's inputs to its outputs. It is kept, and gets other shapes."""
        if len(graph.steps) > 1:
            raise Unsupported(f"{self.name} does not fuse here")
        return graph.run

    def gradients(
        self,
        forward: Callable[..., Any],
        operands: Sequence[Any],
        wanted: Sequence[int],
        upstream: Any,
    ) -> Sequence[Any]:
        """By autograd, of `forward(*operands)`, for the operands at the places `wanted`."""
        raise Unsupported(f"{self.name} has no gradients")

    def set_threads(self, count: int) -> None:  # noqa: B027
        """Called when the count changes."""

    def wait(self, returned: Any) -> None:  # noqa: B027
        """Returns once the device has computed what a call returned."""

    def finish(self) -> None:  # noqa: B027
        """Ends every call. Buffers that `load` copied go back whole, guards and operands too."""

    def classify(self, error: Exception) -> type[Exception] | None:
        """Which of Unsupported, Invalid and Failed an exception means, or None for a plain bug.

        Only Unsupported can hide a fault, so it needs positive evidence. A refusal of a valid
        call fails anyway.
        """
        if isinstance(error, NotImplementedError):
            return Unsupported
        if isinstance(error, MemoryError | OSError | SystemError):
            return Failed
        refusals = (ValueError, TypeError, IndexError, RuntimeError, AssertionError)
        return Invalid if isinstance(error, refusals) else None

    def libraries(self) -> list[str]:
        with open("/proc/self/maps", errors="replace") as maps:
            paths = {line[line.index("/") :].rstrip("\n") for line in maps if "/" in line}
        return sorted(
            path
            for path in paths
            if any(fnmatch.fnmatch(os.path.basename(path), each) for each in self.library_patterns)
        )
