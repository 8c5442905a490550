"""lprun's operators as Paddle calls."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle.nn import functional

from ... import Backend, Unsupported
from .. import limits
from .programs import require_device_kernel
from .tensors import DTYPES

Function = Callable[..., Any]

_FLOATS = [DTYPES[name] for name in limits.floats(DTYPES)]
_LARGEST_CODES = {paddle.float8_e4m3fn: 0x7E, paddle.float8_e5m2: 0x7B}


# These gradients are computed from the call's result, which is saved in its own format.
_SAVED_RESULTS = {
    "operators": ["exp", "tanh", "sigmoid", "rsqrt", "silu", "softmax", "log_softmax"],
    "formats": ["f16", "bf16"],
    "gradients": True,
    "narrow_steps": True,
}
# Graphs on the processor take bf16 to oneDNN, which documents that it may flush subnormals.
_ONEDNN = {"formats": ["bf16"], "flush_subnormals": True}


def _profile() -> list[dict[str, Any]]:
    is_graph = backend.settings["mode"] not in ("eager", "keywords")
    return [_SAVED_RESULTS, *([_ONEDNN] if is_graph and paddle.get_device() == "cpu" else [])]


backend: Backend = Backend("paddle", framework="paddle", profile=_profile)


def _call(function: Function, out: Any, **aliases: Any) -> Any:
    """By position, or in that mode by these keywords and into `out`."""
    if backend.settings["mode"] != "keywords":
        return function(*aliases.values())
    if out is None:
        return function(**aliases)
    function(**aliases, out=out)
    return out


def _magnitude_codes(x: Any) -> Any:
    return x.numpy().view(np.uint8) & 0x7F


@functools.cache
def _saturates(dtype: Any) -> bool:
    """Measured, since Paddle's versions and devices differ."""
    with paddle.base.dygraph.guard(paddle.framework._current_expected_place()):
        narrowed = paddle.to_tensor(np.array([1e6], np.float32)).cast(dtype)
        return bool(_magnitude_codes(narrowed)[0] == _LARGEST_CODES[dtype])


@backend.operator("cast")
def cast(x: Any, *, dtype: Any, saturate: bool = False) -> Any:
    result = paddle.cast(x, dtype)
    if dtype in _LARGEST_CODES:
        # Below the largest value the two policies agree, so such a result is judged under either.
        is_known = paddle.in_dynamic_mode() and saturate != _saturates(dtype)
        if not is_known or (_magnitude_codes(result) >= _LARGEST_CODES[dtype]).any():
            limits.require_policy(saturate, _saturates(dtype))
    elif dtype != paddle.bool:
        limits.require_policy(saturate, saturates=False)
    return result


def _with_axis(name: str, x: Any, y: Any, axis: int) -> Any:
    """The kernels take `axis`, but only the legacy call passes it on."""
    if not paddle.in_dynamic_mode():
        raise Unsupported("the operators of a graph have no axis")
    require_device_kernel(f"{name}_raw", x.dtype)
    return getattr(paddle._legacy_C_ops, f"elementwise_{name[:3]}")(x, y, "axis", axis)


def _arithmetic(name: str) -> None:
    @backend.operator(name[:3])
    def call(x: Any, y: Any, *, align: int | None = None, out: Any = None) -> Any:
        if align is not None:
            return _with_axis(name, x, y, align)
        function = getattr(paddle, name)
        if name == "divide" and x.dtype not in _FLOATS:
            function = functools.partial(function, rounding_mode="trunc")
        return _call(function, out, input=x, other=y)


def _binary(name: str, function: Function) -> None:
    @backend.operator(name)
    def call(x: Any, y: Any, *, out: Any = None) -> Any:
        return _call(function, out, input=x, other=y)


def _unary(name: str, function: Function) -> None:
    @backend.operator(name)
    def call(x: Any, *, out: Any = None) -> Any:
        return _call(function, out, input=x)


def _without_aliases(name: str, function: Function) -> None:
    backend.operator(name)(lambda x: function(x))


for _name in ("add", "subtract", "multiply", "divide"):
    _arithmetic(_name)
for _name in ("abs", "sqrt", "rsqrt", "exp", "log", "tanh"):
    _unary(_name, getattr(paddle, _name))
_unary("sigmoid", functional.sigmoid)
_without_aliases("neg", paddle.neg)
_without_aliases("erf", paddle.erf)
_without_aliases("relu", functional.relu)
_without_aliases("silu", functional.silu)
_binary("minimum", paddle.minimum)
_binary("maximum", paddle.maximum)
_binary("eq", paddle.equal)
_binary("ne", paddle.not_equal)
_binary("lt", paddle.less_than)
_binary("le", paddle.less_equal)
_binary("gt", paddle.greater_than)
_binary("ge", paddle.greater_equal)


@backend.operator("where")
def where(condition: Any, x: Any, y: Any, *, dtype: Any, out: Any = None) -> Any:
    return _call(paddle.where, out, condition=condition, input=x, other=y)


@backend.operator("clip")
def clip(x: Any, *, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return _call(paddle.clip, out, input=x, min=min, max=max)


@backend.operator("gelu")
def gelu(x: Any, *, approximate: str = "none", out: Any = None) -> Any:
    return _call(functional.gelu, out, input=x, approximate=approximate)


def _axes(x: Any, axes: Any) -> list[int] | None:
    if axes is None:
        return None
    if not axes and x.ndim:
        raise Unsupported("an empty list of axes means all of them here")
    limits.require_axes(x, axes)
    return list(axes)


@backend.operator("sum")
def sum_(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    dtype = None if x.dtype in _FLOATS else x.dtype  # integers would be summed into int64
    return _call(paddle.sum, out, input=x, dim=_axes(x, axes), dtype=dtype, keepdim=keepdims)


@backend.operator("mean")
def mean(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return _call(paddle.mean, out, input=x, dim=_axes(x, axes), keepdim=keepdims)


@backend.operator("max")
def max_(x: Any, *, axes: Any = None, keepdims: bool = False) -> Any:
    return paddle.max(x, _axes(x, axes), keepdims)


@backend.operator("argmax")
def argmax(x: Any, *, dtype: Any, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return _call(paddle.argmax, out, input=x, dim=limits.one_axis(x, axes), keepdim=keepdims)


@backend.operator("softmax")
def softmax(x: Any, *, axis: int = -1, out: Any = None) -> Any:
    limits.require_axes(x, axis)
    return _call(functional.softmax, out, input=x, dim=axis)


@backend.operator("log_softmax")
def log_softmax(x: Any, *, axis: int = -1) -> Any:
    limits.require_axes(x, axis)
    return functional.log_softmax(x, axis)


def _row_shape(x: Any, axis: int) -> list[int]:
    if not x.ndim or axis not in (-1, x.ndim - 1):
        raise Unsupported("a norm runs along the last axis here")
    if x.shape[-1] < 0:
        raise Unsupported("a norm's row cannot be the dynamic batch")
    return [x.shape[-1]]


@backend.operator("layer_norm")
def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, *, axis: int = -1, eps: float = 1e-5
) -> Any:
    row = _row_shape(x, axis)
    arguments = {"input": x, "normalized_shape": row, "weight": weight, "bias": bias, "eps": eps}
    return _call(functional.layer_norm, None, **arguments)


@backend.operator("rms_norm")
def rms_norm(x: Any, weight: Any = None, *, axis: int = -1, eps: float = 1e-5) -> Any:
    return functional.rms_norm(x, _row_shape(x, axis), weight, eps)[0]


@backend.operator("matmul", ["e4m3fn", "e5m2"])
def fp8_matmul(x: Any, y: Any, *, dtype: Any) -> Any:
    names = {paddle.float16: "float16", paddle.bfloat16: "bfloat16"}
    if dtype not in names or x.ndim != y.ndim or x.ndim < 2:
        raise Unsupported("a product of fp8 takes matrices of one rank, and gives f16 or bf16")
    return paddle.linalg.fp8_fp8_half_gemm_fused(x, y, output_dtype=names[dtype])


def _require_product_type(x: Any, dtype: Any) -> None:
    if dtype != (paddle.int32 if x.dtype == paddle.int8 else x.dtype):
        raise Unsupported(f"no product from {x.dtype} to {dtype}")


@backend.operator("matmul")
def matmul(x: Any, y: Any, *, dtype: Any, out: Any = None) -> Any:
    _require_product_type(x, dtype)
    return _call(paddle.matmul, out, input=x, other=y)


@backend.operator("bmm")
def bmm(x: Any, y: Any, *, dtype: Any, out: Any = None) -> Any:
    _require_product_type(x, dtype)
    return _call(paddle.bmm, out, input=x, mat2=y)


@backend.operator("gemm")
def gemm(x: Any, y: Any, c: Any, *, dtype: Any, alpha: float = 1.0, beta: float = 1.0) -> Any:
    if c.dtype != x.dtype or not c.ndim:
        raise Unsupported("addmm adds a vector or a matrix of its factors' type")
    if y.ndim and y.shape[0] < 0:
        raise Unsupported("addmm takes no dynamic shapes")
    limits.require_finite(alpha, beta)
    return paddle.addmm(c, x, y, beta, alpha)
