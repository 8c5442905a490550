"""The reference's verdict on NumPy arrays. The first argument is bridge.c's library."""

import ctypes as c
import sys
from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "f64": np.float64,
        "f32": np.float32,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "e5m2": ml_dtypes.float8_e5m2,
        "e4m3": ml_dtypes.float8_e4m3,
        "e3m4": ml_dtypes.float8_e3m4,
        "e4m3fn": ml_dtypes.float8_e4m3fn,
        "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
        "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
        "e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
        "e3m2": ml_dtypes.float6_e3m2fn,
        "e2m3": ml_dtypes.float6_e2m3fn,
        "e2m1": ml_dtypes.float4_e2m1fn,
        "e8m0": ml_dtypes.float8_e8m0fnu,
        "i4": ml_dtypes.int4,
        "u4": ml_dtypes.uint4,
        "bool": np.bool_,
        **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
        **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    }.items()
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
_PACKED_BITS = {"e3m2": 6, "e2m3": 6, "e2m1": 4, "i4": 4, "u4": 4}
_WRONG = 1


def bits_of(name):
    return _PACKED_BITS.get(name, 8 * DTYPES[name].itemsize)


def codes_of(array):
    return array.view(f"u{array.itemsize}")


class _Tensor(c.Structure):
    _fields_ = (
        ("format", c.c_char_p),
        ("data", c.c_void_p),
        ("bytes", c.c_int64),
        ("rank", c.c_int64),
        ("shape", c.c_int64 * 8),
    )


class _Value(c.Union):
    _fields_ = (("integers", c.c_int64 * 8), ("real", c.c_double), ("text", c.c_char * 64))


class _Attribute(c.Structure):
    _fields_ = (
        ("name", c.c_char * 24),
        ("type", c.c_int32),
        ("count", c.c_int32),
        ("value", _Value),
    )


class _Exchange(c.Structure):
    _fields_ = (
        ("op", c.c_char_p),
        ("tensors", c.POINTER(_Tensor)),
        ("attributes", c.POINTER(_Attribute)),
        ("operand_count", c.c_int32),
        ("result_count", c.c_int32),
        ("attribute_count", c.c_int32),
        ("wrong_result", c.c_int32),
        ("verdicts", c.c_void_p),
        ("undetermined", c.c_int64),
        ("objection", c.c_char * 256),
    )


def _attribute(name, value):
    if isinstance(value, str):
        return _Attribute(name.encode(), 2, 1, _Value(text=value.encode()))
    if isinstance(value, float):
        return _Attribute(name.encode(), 1, 1, _Value(real=value))
    integers = tuple(value) if isinstance(value, list) else (value,)
    return _Attribute(name.encode(), 0, len(integers), _Value(integers=integers))


def _pack(array):
    """A copy in lprun's storage. ml_dtypes gives each narrow element a byte."""
    stored, bits = array.flatten().view(np.uint8), bits_of(NAMES[array.dtype])
    if bits >= 8:
        return stored
    planes = np.unpackbits(stored, bitorder="little").reshape(-1, 8)[:, :bits]
    return np.packbits(planes, bitorder="little")


def _unpack(stored, like):
    bits = bits_of(NAMES[like.dtype])
    if bits < 8:
        planes = np.unpackbits(stored, count=like.size * bits, bitorder="little")
        stored = planes.reshape(-1, bits) @ (1 << np.arange(bits, dtype=np.uint8))
    return stored.view(like.dtype).reshape(like.shape)


class Objection(Exception):
    """The reference finds the call invalid, or gives its result another format or shape."""


@dataclass
class Verdict:
    wrong: list  # a mask for each result; only the first that has wrong elements shows them
    undetermined: int
    stored: list
    claimed: list

    def canonical(self, result=0):
        return _unpack(self.stored[result], self.claimed[result])


def judge(op, operands, claimed, **attributes):
    """An operand that is left out is None, and so is an attribute."""
    arrays = [*operands, *claimed]
    stored = [None if array is None else _pack(array) for array in arrays]
    tensors = (_Tensor * len(arrays))()
    for i, (array, data) in enumerate(zip(arrays, stored, strict=True)):
        if array is not None:
            name = NAMES[array.dtype].encode()
            tensors[i] = _Tensor(name, data.ctypes.data, data.size, array.ndim, array.shape)
    # A flag that is off is left out.
    given = [
        _attribute(*each)
        for each in attributes.items()
        if each[1] is not None and each[1] is not False
    ]
    verdicts = np.zeros(max(array.size for array in claimed), np.uint8)
    listed = (_Attribute * len(given))(*given)
    call = _Exchange(op.encode(), tensors, listed, len(operands), len(claimed), len(given))
    call.verdicts = verdicts.ctypes.data
    _bridge.lp_bridge_judge(c.byref(call))
    if call.objection:
        raise Objection(call.objection.decode())
    wrong = [
        (verdicts[: array.size].reshape(array.shape) == _WRONG) & (i == call.wrong_result)
        for i, array in enumerate(claimed)
    ]
    return Verdict(wrong, call.undetermined, stored[len(operands) :], claimed)


_bridge = c.CDLL(sys.argv[1])
