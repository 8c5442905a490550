"""lprun's operators as NumPy calls."""

import contextlib
from typing import Any

import numpy as np

from ... import Backend, Unsupported
from .. import limits
from .tensors import DTYPES, NAMES

FLOATS = limits.floats(DTYPES)

# NumPy documents that a sum's accumulator has the array's type, and ml_dtypes warns of it.
# A profile can say so only of a format with infinities.
_ACCUMULATORS = ["f16", "bf16", "e5m2", "e4m3", "e3m4"]
_SUMMED = [name for name in DTYPES if name[0] != "e" or name in _ACCUMULATORS]
_PROFILE = [
    {"operators": ["sum", "mean"], "formats": [name], "accumulator": name} for name in _ACCUMULATORS
]
backend = Backend("numpy", framework="numpy", profile=_PROFILE)


def _require_loop(ufunc: np.ufunc, x: Any, dtype: Any) -> None:
    """Where a type has no loop, NumPy borrows a wider type's and would narrow into `out`."""
    if ufunc.resolve_dtypes((x.dtype,) * ufunc.nin + (None,))[-1] != dtype:
        raise Unsupported(f"no {ufunc.__name__} from {x.dtype} to {dtype}")


def _require_no_broadcast(out: Any, *operands: Any) -> None:
    """NumPy documents that operands are broadcast to `out` too."""
    if out is not None and any(x.shape != out.shape for x in operands):
        with contextlib.suppress(ValueError):
            shape = np.broadcast(*operands).shape
            if shape != out.shape == np.broadcast_shapes(shape, out.shape):
                raise Unsupported("numpy broadcasts a result into a larger out")


def _elementwise(name: str, ufunc: np.ufunc, formats: list[str] | None = None) -> None:
    @backend.operator(name, formats)
    def call(*operands: Any, dtype: Any, out: Any = None) -> Any:
        _require_loop(ufunc, operands[0], dtype)
        _require_no_broadcast(out, *operands)
        return ufunc(*operands, out=out)


_elementwise("add", np.add)
_elementwise("sub", np.subtract)
_elementwise("mul", np.multiply)
_elementwise("div", np.divide, FLOATS)  # its integer division floors
_elementwise("neg", np.negative)
_elementwise("abs", np.absolute)
_elementwise("eq", np.equal)
_elementwise("ne", np.not_equal)
_elementwise("lt", np.less)
_elementwise("le", np.less_equal)
_elementwise("gt", np.greater)
_elementwise("ge", np.greater_equal)
for _name in ("sqrt", "minimum", "maximum", "exp", "log", "tanh"):
    _elementwise(_name, getattr(np, _name))
backend.operator("where")(lambda condition, x, y: np.where(condition, x, y))


@backend.operator("cast")
def cast(x: Any, *, dtype: Any, saturate: bool = False, out: Any = None) -> Any:
    if NAMES[dtype] not in limits.WITHOUT_OVERFLOW:
        limits.require_policy(saturate, saturates=False)
    if not np.can_cast(x.dtype, dtype, "unsafe"):
        raise Unsupported(f"no cast from {x.dtype} to {dtype}")
    if out is None:
        return x.astype(dtype)
    _require_no_broadcast(out, x)
    np.copyto(out, x, casting="unsafe")
    return out


@backend.operator("clip")
def clip(x: Any, *, min: Any = None, max: Any = None, out: Any = None) -> Any:
    limits.require_ordered_bounds(min, max)
    low, high = (None if bound is None else np.array(bound, x.dtype) for bound in (min, max))
    if np.clip(np.empty(0, x.dtype), low, high).dtype != x.dtype:
        raise Unsupported(f"no clip of {x.dtype}")
    _require_no_broadcast(out, x)
    return np.clip(x, low, high, out=out)


@backend.operator("sum", _SUMMED)
def sum_(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return np.sum(x, axes, x.dtype, out, keepdims=keepdims)


@backend.operator("mean", _SUMMED)
def mean(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return np.mean(x, axes, out=out, keepdims=keepdims)


@backend.operator("max")
def max_(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    _require_loop(np.maximum, x, x.dtype)
    return np.max(x, axes, out, keepdims=keepdims)


@backend.operator("argmax")
def argmax(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return np.argmax(x, limits.one_axis(x, axes), out, keepdims=keepdims)


@backend.operator("matmul")
def matmul(x: Any, y: Any, *, dtype: Any, out: Any = None) -> Any:
    _require_loop(np.matmul, x, dtype)
    if out is not None and out.ndim > max(x.ndim, y.ndim) - (1 in (x.ndim, y.ndim)):
        raise Unsupported("numpy broadcasts a result into a larger out")
    return np.matmul(x, y, out=out)


@backend.operator("bmm")
def bmm(x: Any, y: Any, *, dtype: Any, out: Any = None) -> Any:
    limits.require_batches(x, y)
    return matmul(x, y, dtype=dtype, out=out)
