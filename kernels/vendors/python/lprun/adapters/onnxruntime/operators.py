"""lprun's operators as ONNX nodes."""

import math
from typing import Any

import numpy as np

from ... import Backend, Unsupported
from .. import limits
from .model import Value
from .tensors import DTYPES

_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_FLOATS = limits.floats(DTYPES)
_FP8 = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
_E8M0_ROUNDINGS = {
    "nearest-even": "nearest",  # its ties go up, as lprun's do in this format
    "nearest-away": "nearest",
    "up": "up",
    "down": "down",
    "toward-zero": "down",
}

# Where the processor lacks an f16 kernel, a session puts casts around the f32 one, and then drops
# those that meet.
_PROFILE = [{"formats": ["f16"], "excess_precision": True}]
backend = Backend("onnxruntime", framework="onnxruntime", profile=_PROFILE)


def _plain(name: str, op: str) -> None:
    @backend.operator(name)
    def call(x: Value, *others: Value, dtype: int) -> Value:
        return x.op(op, *others, dtype=dtype)


for _name in ("add", "sub", "mul", "div", "neg", "abs", "sqrt", "where"):
    _plain(_name, _name.title())
for _name in ("relu", "exp", "log", "tanh", "sigmoid", "erf"):
    _plain(_name, _name.title())
_plain("silu", "Swish")
_plain("minimum", "Min")
_plain("maximum", "Max")
_plain("eq", "Equal")
_plain("lt", "Less")
_plain("le", "LessOrEqual")
_plain("gt", "Greater")
_plain("ge", "GreaterOrEqual")


@backend.operator("cast")
def cast(x: Value, *, dtype: int, saturate: bool = False, round: str | None = None) -> Value:
    target, attributes = _NAMES[dtype], dict[str, Any]()
    if target == "e8m0" and (round or "nearest-even") in _E8M0_ROUNDINGS:
        if not saturate:
            raise Unsupported("without saturate, ONNX makes NaN of a value below e8m0's least")
        attributes = {"round_mode": _E8M0_ROUNDINGS[round or "nearest-even"]}
    elif target in ("i4", "u4") and _NAMES[x.dtype] in _FLOATS:
        if round != "nearest-even" or saturate:
            raise Unsupported("ONNX rounds a float to the nearest 4-bit integer")
    elif round:
        raise Unsupported(f"no cast that rounds {round}")
    elif target in _FP8:
        attributes = {"saturate": int(saturate)}
    elif target not in limits.WITHOUT_OVERFLOW:
        limits.require_policy(saturate, saturates=False)
    return x.op("Cast", dtype=dtype, to=dtype, **attributes)


@backend.operator("clip")
def clip(x: Value, *, min: float | None = None, max: float | None = None) -> Value:
    limits.require_ordered_bounds(min, max)
    if _NAMES[x.dtype] in _FLOATS:  # ONNX's default bounds are finite
        min, max = -math.inf if min is None else min, math.inf if max is None else max
    return x.op("Clip", *(None if bound is None else x.constant(bound) for bound in (min, max)))


@backend.operator("gelu")
def gelu(x: Value, *, approximate: str = "none") -> Value:
    return x.op("Gelu", approximate=approximate)


def _reduction(name: str, op: str, of_nothing: str | None) -> None:
    """`of_nothing` is what ONNX makes of no elements, where lprun differs."""

    @backend.operator(name)
    def call(x: Value, *, axes: tuple[int, ...] | None = None, keepdims: bool = False) -> Value:
        shape = x.shape or ()
        lengths = [n for i, n in enumerate(shape) if axes is None or {i, i - len(shape)} & {*axes}]
        if of_nothing and 0 in lengths:
            raise Unsupported(f"in ONNX the {name} of nothing is {of_nothing}")
        listed = None if axes is None else x.constant(axes, DTYPES["i64"])
        return x.op(op, listed, keepdims=int(keepdims), noop_with_empty_axes=int(axes == ()))


_reduction("sum", "ReduceSum", None)
_reduction("mean", "ReduceMean", "undefined")
_reduction("max", "ReduceMax", "the least value")


@backend.operator("argmax")
def argmax(x: Value, *, dtype: int, axes: Any = None, keepdims: bool = False) -> Value:
    if axes is None and x.ndim == 1:
        axes = (0,)
    if len(axes or ()) != 1:
        raise Unsupported("ArgMax takes one axis")
    return x.op("ArgMax", dtype=dtype, axis=axes[0], keepdims=int(keepdims))


@backend.operator("softmax")
def softmax(x: Value, *, axis: int = -1) -> Value:
    return x.op("Softmax", axis=axis)


@backend.operator("log_softmax")
def log_softmax(x: Value, *, axis: int = -1) -> Value:
    return x.op("LogSoftmax", axis=axis)


def _attribute(x: Value, real: float) -> float:
    limits.require_finite(real)
    if x.dtype == DTYPES["f64"] and float(np.float32(real)) != real:
        raise Unsupported("ONNX's real attributes are f32")
    return float(real)


def _norm(op: str, x: Value, vectors: list[Value | None], axis: int, eps: float) -> Value:
    if axis != -1 and (x.shape is None or axis != len(x.shape) - 1):
        raise Unsupported("an ONNX norm runs along all the axes from the one given")
    for shape in (each.shape for each in vectors if each and each.shape is not None):
        if x.shape and shape != x.shape[-1:] and (len(shape) != 1 or shape == (1,)):
            raise Unsupported("ONNX broadcasts a norm's weight and bias")
    if eps < 0:
        raise Unsupported("ONNX defines a norm for a negative eps")
    weight, *bias = vectors
    if not weight:  # ONNX has no norm without one, and exporters give ones
        length = x.op("Shape", start=-1)
        weight = cast(x.constant(1.0, DTYPES["f32"]).op("Expand", length), dtype=x.dtype)
    stash_type = DTYPES["f64" if x.dtype == DTYPES["f64"] else "f32"]
    return x.op(op, weight, *bias, epsilon=_attribute(x, eps), stash_type=stash_type)


@backend.operator("layer_norm")
def layer_norm(
    x: Value, weight: Any = None, bias: Any = None, *, axis: int = -1, eps: float = 1e-5
) -> Value:
    return _norm("LayerNormalization", x, [weight, bias], axis, eps)


@backend.operator("rms_norm")
def rms_norm(x: Value, weight: Any = None, *, axis: int = -1, eps: float = 1e-5) -> Value:
    return _norm("RMSNormalization", x, [weight], axis, eps)


@backend.operator("matmul")
def matmul(x: Value, y: Value, *, dtype: int) -> Value:
    if _NAMES[x.dtype] in ("i8", "u8") and _NAMES[dtype] == "i32":
        return x.op("MatMulInteger", y, dtype=dtype)
    if dtype != x.dtype:
        raise Unsupported(f"no product from {_NAMES[x.dtype]} to {_NAMES[dtype]}")
    return x.op("MatMul", y)


@backend.operator("bmm")
def bmm(x: Value, y: Value, *, dtype: int) -> Value:
    if x.shape is not None and y.shape is not None:
        limits.require_batches(x, y)
    return matmul(x, y, dtype=dtype)


@backend.operator("gemm")
def gemm(x: Value, y: Value, c: Value, *, dtype: int, alpha: float = 1, beta: float = 1) -> Value:
    if c.dtype != x.dtype:
        raise Unsupported("Gemm adds a tensor of its factors' type")
    return x.op("Gemm", y, c, alpha=_attribute(x, alpha), beta=_attribute(x, beta))


@backend.operator("scaled_matmul", ["i8", "u8"])
def scaled_matmul(
    x: Value, y: Value, x_scales: Value, y_scales: Value, bias: Any = None, *, dtype: int
) -> Value:
    if x.shape is not None and (x.ndim, y.ndim, x_scales.ndim) != (2, 2, 0):
        raise Unsupported("MatMulIntegerToFloat takes batches too, and one scale for x")
    operands = y, x_scales, y_scales, None, None, bias
    if _NAMES[y.dtype] not in ("i8", "u8") or {dtype} != {v.dtype for v in operands[1:] if v}:
        raise Unsupported("MatMulIntegerToFloat scales 8-bit integers in the result's type")
    return x.op("MatMulIntegerToFloat", *operands, dtype=dtype, domain="com.microsoft")


def _scaling(scales: Value, axis: int | None, block: Any) -> dict[str, Any]:
    """The attributes that say which elements share a scale."""
    if block is not None:
        if len(block) != 1 or block == (0,):
            raise Unsupported("an ONNX block has one length, and 0 means none")
        return {"axis": -1 if axis is None else axis, "block_size": block[0]}
    if scales.shape is not None and (scales.shape in ((), (1,))) != (axis is None):
        raise Unsupported("in ONNX the scales' shape says whether there is an axis")
    return {} if axis is None else {"axis": axis}


@backend.operator("quantize_static")
def quantize_static(
    x: Value, scales: Value, *, dtype: int, axis: int | None = None, block: Any = None
) -> Value:
    attributes = {"precision": DTYPES["f32"], **_scaling(scales, axis, block)}
    return x.op("QuantizeLinear", scales, dtype=dtype, output_dtype=dtype, **attributes)


@backend.operator("dequantize")
def dequantize(
    values: Value, scales: Value, *, dtype: int, axis: int | None = None, block: Any = None
) -> Value:
    scaling = _scaling(scales, axis, block)
    return values.op("DequantizeLinear", scales, dtype=dtype, output_dtype=dtype, **scaling)
