"""Each ONNX operator that lprun shares, as (operator, operands, attributes).

A function takes the expected output, the node's inputs and its attributes, with ONNX's defaults.
"""

import numpy as np
from reference import NAMES


class Unshared(Exception):
    """The node uses something that lprun's operator lacks."""


def _same(op, arity):
    def translate(_, *inputs):
        if len(inputs) != arity:
            raise Unshared("another number of inputs")
        return op, inputs, {}

    return translate


def _cast(expected, x, _like=None, *, to=None, saturate=1, round_mode="up"):
    name = NAMES[expected.dtype]
    rounding = "nearest-even" if name in ("i4", "u4") else None
    if name == "e8m0":
        rounding = {"nearest": "nearest-away"}.get(round_mode, round_mode)
    is_fp8 = name.startswith(("e4m3", "e5m2", "e8m0"))  # only these heed `saturate`
    return "cast", [x], {"round": rounding, "saturate": is_fp8 and bool(saturate)}


def _clip(_, x, low=None, high=None):
    bounds = {"min": low, "max": high}
    return "clip", [x], {name: bound.item() for name, bound in bounds.items() if bound is not None}


def _reduction(op):
    def translate(_, x, axes=(), *, keepdims=1, noop_with_empty_axes=0):
        if x.dtype == bool:
            raise Unshared("a reduction of bool")
        listed = [int(axis) for axis in axes] if len(axes) or noop_with_empty_axes else None
        return op, [x], {"axes": listed, "keepdims": bool(keepdims)}

    return translate


def _argmax(_, x, *, axis=0, keepdims=1, select_last_index=0):
    if select_last_index:
        raise Unshared("select_last_index")
    return "argmax", [x], {"axes": [axis], "keepdims": bool(keepdims)}


def _gemm(_, x, y, c=None, *, alpha=1.0, beta=1.0, transA=0, transB=0):
    if x.ndim != 2:
        raise Unshared("a Gemm that is not of matrices")
    operands = [
        x.T if transA else x,
        y.T if transB else y,
        np.zeros((), x.dtype) if c is None else c,
    ]
    return "gemm", operands, {"alpha": alpha, "beta": beta}


def _swish(_, x, *, alpha=1.0):
    if alpha != 1:
        raise Unshared("a Swish with another alpha")
    return "silu", [x], {}


def _norm(op):
    def translate(_, x, *vectors, axis=-1, epsilon=1e-5):
        """ONNX normalizes over every axis from `axis` on."""
        rows = x.reshape(*x.shape[:axis], -1)
        return op, [rows, *(vector.ravel() for vector in vectors)], {"eps": epsilon}

    return translate


def _scaled(op, values, x, scales, zero_point, axis, block_size):
    if zero_point is not None and zero_point.astype(np.float32).any():
        raise Unshared("a zero point")
    if values.itemsize > 1 or NAMES[values.dtype].startswith("u"):
        raise Unshared("unsigned or 16-bit quantized values")
    where = {"axis": axis if scales.ndim else None, "block": block_size or None}
    return op, [x, scales, None], where


def _quantize(expected, x, scales, zero_point=None, *, axis=1, block_size=0, output_dtype=0):
    return _scaled("quantize_static", expected, x, scales, zero_point, axis, block_size)


def _dequantize(_, x, scales, zero_point=None, *, axis=1, block_size=0):
    return _scaled("dequantize", x, x, scales, zero_point, axis, block_size)


_UNARY = ["Neg", "Abs", "Sqrt", "Relu", "Exp", "Log", "Tanh", "Sigmoid", "Erf"]
_BINARY = {
    **{name: name.lower() for name in ("Add", "Sub", "Mul", "Div", "MatMul")},
    "Sum": "add",
    "Min": "minimum",
    "Max": "maximum",
    "Equal": "eq",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
}
TRANSLATIONS = {
    **{name: _same(name.lower(), 1) for name in _UNARY},
    **{name: _same(op, 2) for name, op in _BINARY.items()},
    **{f"Reduce{name}": _reduction(name.lower()) for name in ("Sum", "Mean", "Max")},
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "Where": _same("where", 3),
    "ArgMax": _argmax,
    "Gemm": _gemm,
    "Swish": _swish,
    "Gelu": lambda _, x, approximate="none": ("gelu", [x], {"approximate": approximate}),
    "Softmax": lambda _, x, axis=-1: ("softmax", [x], {"axis": axis}),
    "LogSoftmax": lambda _, x, axis=-1: ("log_softmax", [x], {"axis": axis}),
    "LayerNormalization": _norm("layer_norm"),
    "RMSNormalization": _norm("rms_norm"),
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
}
