"""lprun's operators as PyTorch calls."""

from typing import Any

import torch
from torch.nn import functional

from ... import Backend, Unsupported
from .. import limits
from .tensors import DTYPES


def _tensor_cores(device: str) -> list[dict[str, Any]]:
    """They cut and do not round, and before Blackwell NVIDIA's keep 14 bits of an fp8 sum."""
    cut = {"operators": ["product"], "accumulator_rounding": "any"}
    is_short = not torch.version.hip and torch.cuda.get_device_capability(device) < (10, 0)
    bits = {"accumulator_bits": 14} if is_short else {}
    return [{**cut, "formats": ["f16", "bf16"]}, {**cut, "formats": ["e4m3fn", "e5m2"], **bits}]


def _profile() -> list[dict[str, Any]]:
    departures = [limits.SAVED_STEPS]
    if backend.settings["device"].startswith("cpu"):
        # Through oneDNN, these use the processor's bf16 instructions, which flush.
        flushed = ["product", "gelu"]
        departures.append({"operators": flushed, "formats": ["bf16"], "flush_subnormals": True})
    if backend.settings["device"].startswith("cuda"):
        departures += _tensor_cores(backend.settings["device"])
    if backend.settings["mode"] == "compiled":
        # Inductor keeps a fused chain of 16-bit operators in f32 (see emulate_precision_casts).
        departures.append({"formats": ["f16", "bf16"], "excess_precision": True})
    return departures


backend = Backend("torch", framework="torch", profile=_profile)

# Which 8-bit formats a cast saturates into has changed between releases.
_SATURATING = [
    dtype
    for dtype in DTYPES.values()
    if dtype.is_floating_point
    and dtype.itemsize == 1
    and torch.tensor(3e38).to(dtype).float().isfinite()
]


def _require_policy(saturate: bool, dtype: Any, *operands: Any) -> None:
    """Arithmetic ends in the same conversion as a cast does. A gradient must not saturate."""
    differentiated = [x for x in operands if x.requires_grad]
    for x in differentiated:
        limits.require_policy(False, saturates=x.dtype in _SATURATING)
    if not differentiated and dtype != torch.bool:
        limits.require_policy(saturate, saturates=dtype in _SATURATING)


def _arithmetic(name: str, function: Any) -> None:
    @backend.operator(name)
    def call(*operands: Any, saturate: bool = False, out: Any = None) -> Any:
        _require_policy(saturate, operands[0].dtype, *operands)
        return function(*operands, out=out)


def _plain(name: str, function: Any) -> None:
    backend.operator(name)(lambda *operands, out=None: function(*operands, out=out))


def _divide(x: Any, y: Any, out: Any) -> Any:
    return torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc", out=out)


_arithmetic("div", _divide)
for _name in ("add", "sub", "mul", "neg", "abs", "sqrt"):
    _arithmetic(_name, getattr(torch, _name))
for _name in ("minimum", "maximum", "eq", "ne", "lt", "le", "gt", "ge", "where"):
    _plain(_name, getattr(torch, _name))
for _name in ("exp", "log", "tanh", "sigmoid", "erf", "rsqrt"):
    _plain(_name, getattr(torch, _name))
backend.operator("relu")(lambda x: functional.relu(x))
backend.operator("silu")(lambda x: functional.silu(x))
backend.operator("gelu")(lambda x, approximate="none": functional.gelu(x, approximate=approximate))


@backend.operator("cast")
def cast(x: Any, *, dtype: Any, saturate: bool = False, out: Any = None) -> Any:
    _require_policy(saturate, dtype, x)
    return x.to(dtype) if out is None else out.copy_(x)


@backend.operator("clip")
def clip(x: Any, *, min: Any = None, max: Any = None, out: Any = None) -> Any:
    limits.require_ordered_bounds(min, max)
    if min is None and max is None:
        raise Unsupported("torch.clamp needs a bound")
    return torch.clamp(x, min, max, out=out)


def _dim(x: Any, axes: tuple[int, ...] | None) -> tuple[int, ...] | None:
    if axes == ():
        raise Unsupported("to torch, no axes means all")
    limits.require_axes(x, axes)
    return axes


@backend.operator("sum")
def sum_(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return torch.sum(x, _dim(x, axes), keepdims, dtype=x.dtype, out=out)


@backend.operator("mean")
def mean(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return torch.mean(x, _dim(x, axes), keepdims, out=out)


@backend.operator("max")
def max_(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return torch.amax(x, _dim(x, axes) or (), keepdims, out=out)


@backend.operator("argmax")
def argmax(x: Any, *, axes: Any = None, keepdims: bool = False, out: Any = None) -> Any:
    return torch.argmax(x, limits.one_axis(x, axes), keepdims, out=out)


def _softmax(name: str, function: Any) -> None:
    @backend.operator(name)
    def call(x: Any, *, axis: int = -1, out: Any = None) -> Any:
        limits.require_axes(x, axis)
        return function(x, axis) if out is None else function(x, axis, out=out)


_softmax("softmax", torch.softmax)
_softmax("log_softmax", torch.log_softmax)


def _row(x: Any, axis: int, eps: float) -> Any:
    limits.require_eps(eps)
    if axis not in (-1, x.ndim - 1):
        raise Unsupported("torch normalizes the last axes")
    return x.shape[-1:]


@backend.operator("layer_norm")
def layer_norm(
    x: Any, weight: Any = None, bias: Any = None, *, axis: int = -1, eps: float = 1e-5
) -> Any:
    return functional.layer_norm(x, _row(x, axis, eps), weight, bias, eps)


@backend.operator("rms_norm")
def rms_norm(x: Any, weight: Any = None, *, axis: int = -1, eps: float = 1e-5) -> Any:
    return functional.rms_norm(x, _row(x, axis, eps), weight, eps)


@backend.operator("matmul")
def matmul(x: Any, y: Any, *, dtype: Any, saturate: bool = False, out: Any = None) -> Any:
    _require_policy(saturate, dtype, x, y)
    if dtype == x.dtype:
        return torch.matmul(x, y, out=out)
    if x.ndim != 2 or y.ndim != 2:
        raise Unsupported("only torch.mm takes the result's type")
    if (x.dtype, dtype) == (torch.int8, torch.int32):
        return torch._int_mm(x, y, out=out)
    return torch.mm(x, y, out_dtype=_wider(x, dtype), out=out)


@backend.operator("bmm")
def bmm(x: Any, y: Any, *, dtype: Any, saturate: bool = False, out: Any = None) -> Any:
    _require_policy(saturate, dtype, x, y)
    if dtype == x.dtype:
        return torch.bmm(x, y, out=out)
    return torch.bmm(x, y, out_dtype=_wider(x, dtype), out=out)


def _wider(x: Any, dtype: Any) -> Any:
    if x.dtype not in (torch.float16, torch.bfloat16) or dtype != torch.float32:
        raise Unsupported("out_dtype goes only from 16-bit floats to f32")
    return dtype


@backend.operator("gemm")
def gemm(
    x: Any, y: Any, c: Any, *, dtype: Any, alpha: float = 1, beta: float = 1, out: Any = None
) -> Any:
    _require_policy(False, dtype)
    limits.require_finite(alpha, beta)
    if not x.is_floating_point():
        if alpha % 1 or beta % 1:
            raise Unsupported("torch.addmm truncates alpha and beta for integers")
        alpha, beta = int(alpha), int(beta)
    wider = {} if dtype == x.dtype else {"out_dtype": _wider(x, dtype)}
    return torch.addmm(c, x, y, **wider, beta=beta, alpha=alpha, out=out)


def _zero_points(scales: Any, axis: int | None) -> Any:
    if scales.dtype != torch.float32:
        raise Unsupported("torch takes f32 scales")
    if axis is None and scales.shape != () and scales.numel() == 1:
        raise Unsupported("torch takes any tensor of one element for a scalar")
    return torch.zeros_like(scales, dtype=torch.int64)


@backend.operator("quantize_static", ["f32"])
def quantize_static(x: Any, scales: Any, *, dtype: Any, axis: int | None = None) -> Any:
    if dtype != torch.int8:
        raise Unsupported("torch quantizes into i8")
    zeros = _zero_points(scales, axis)
    if axis is None:
        return torch.quantize_per_tensor(x, scales, zeros, torch.qint8).int_repr()
    return torch.quantize_per_channel(x, scales, zeros, _counted(x, axis), torch.qint8).int_repr()


@backend.operator("dequantize", ["i8"])
def dequantize(values: Any, scales: Any, *, dtype: Any, axis: int | None = None) -> Any:
    if dtype != torch.float32:
        raise Unsupported("torch dequantizes into f32")
    zeros = _zero_points(scales, axis)
    if axis is None:
        return torch._make_per_tensor_quantized_tensor(values, scales.item(), 0).dequantize()
    axis = _counted(values, axis)
    return torch._make_per_channel_quantized_tensor(values, scales, zeros, axis).dequantize()


def _counted(x: Any, axis: int) -> int:
    """A channel's axis is counted from the front."""
    return axis + x.ndim if axis < 0 else axis


_FP8 = ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"]


@backend.operator("scaled_matmul", _FP8)
def scaled_matmul(
    x: Any,
    y: Any,
    x_scales: Any,
    y_scales: Any,
    bias: Any = None,
    *,
    dtype: Any,
    saturate: bool = False,
    out: Any = None,
) -> Any:
    """Without blocks, whose scales torch takes only in a GPU's own order."""
    _require_policy(saturate, dtype)
    if y.dtype not in [DTYPES[name] for name in _FP8] or x_scales.ndim != y_scales.ndim:
        raise Unsupported("torch._scaled_mm takes fp8, scaled by tensor or by row and column")
    if not x_scales.dtype == y_scales.dtype == torch.float32:
        raise Unsupported("torch._scaled_mm takes f32 scales")
    if not (x_scales.is_contiguous() and y_scales.is_contiguous()):
        raise Unsupported("torch._scaled_mm takes contiguous scales")
    if x_scales.ndim == 1:
        x_scales, y_scales = x_scales[:, None], y_scales[None, :]
    return torch._scaled_mm(x, y, x_scales, y_scales, bias, out_dtype=dtype, out=out)
