"""NumPy arrays, which view lprun's buffers in place."""

import importlib.util
import platform
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import BadResult, Unsupported
from ...framework import Framework
from ...program import Tensor

_NARROW = {
    "bf16": "bfloat16",
    **{
        name: f"float8_{name}"
        for name in ("e5m2", "e4m3", "e3m4", "e4m3fn", "e5m2fnuz", "e4m3fnuz", "e4m3b11fnuz")
    },
    "e3m2": "float6_e3m2fn",
    "e2m3": "float6_e2m3fn",
    "e2m1": "float4_e2m1fn",
    "e8m0": "float8_e8m0fnu",
    "i4": "int4",
    "u4": "uint4",
}


def _find_dtypes() -> dict[str, np.dtype[Any]]:
    codes = ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
    dtypes = {f"{code[0]}{int(code[1]) * 8}": np.dtype(code) for code in codes}
    dtypes["bool"] = np.dtype(bool)
    if importlib.util.find_spec("ml_dtypes"):
        import ml_dtypes

        for name, theirs in _NARROW.items():
            if hasattr(ml_dtypes, theirs):
                dtypes[name] = np.dtype(getattr(ml_dtypes, theirs))
    return dtypes


DTYPES = _find_dtypes()
NAMES = {dtype: name for name, dtype in DTYPES.items()}


class Tensors(Framework):
    name = "numpy"
    dtypes = DTYPES
    library_patterns = ("_multiarray_umath*", "_ml_dtypes_ext*", "lib*blas*", "libmkl*")
    writes_out = True

    def __init__(self, settings: Mapping[str, str]) -> None:
        if settings["device"] != "cpu":
            raise Unsupported(f"numpy has no device {settings['device']}")
        self.device = f"cpu ({platform.machine()})"
        np.seterr(all="ignore")
        warnings.filterwarnings("ignore", "Mean of empty slice")

    def load(self, tensor: Tensor) -> NDArray[Any]:
        return tensor.array(DTYPES[tensor.format.name])

    def read(self, value: Any) -> NDArray[Any]:
        return np.asarray(value)

    def check_result(self, value: Any) -> None:
        if not isinstance(value, np.ndarray | np.generic):
            raise BadResult(f"the result is a {type(value).__name__}, not a NumPy array")

    def classify(self, error: Exception) -> type[Exception] | None:
        lacks = ("not supported for the input types", "did not contain a loop", "No loop matching")
        is_lack = isinstance(error, TypeError) and any(text in str(error) for text in lacks)
        return Unsupported if is_lack else super().classify(error)
