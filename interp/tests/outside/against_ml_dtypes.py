"""The reference against ml_dtypes: decoding, casts and arithmetic, on every code."""

from functools import partial

import ml_dtypes
import numpy as np
from reference import DTYPES, bits_of
from samples import dense, every_code
from tally import Tally

SETTLED = {
    "f32-underflow": "an e8m0 product or quotient of 2^-150 or less is 0 in f32, which ml_dtypes "
    "turns into NaN; the value is positive, and its own cast gives such values 2^-127",
}
NARROW = [name for name, dtype in DTYPES.items() if dtype.type.__module__ == "ml_dtypes"]
FLOATS = [name for name in NARROW if name not in ("i4", "u4")]
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
UNARY = {"neg": np.negative, "abs": np.abs, "sqrt": np.sqrt}

np.seterr(all="ignore")
tally = Tally(f"ml_dtypes {ml_dtypes.__version__}", SETTLED)


def excuses(function, x, y):
    exact = function(x.astype(np.float64), y.astype(np.float64))
    return {"f32-underflow": (x.dtype == DTYPES["e8m0"]) & (exact > 0) & (exact <= 2.0**-150)}


# ml_dtypes narrows f64, i32 and i64 through f32, and so is no oracle for them.
sources = {name: every_code(name) for name in DTYPES if bits_of(name) <= 16}
for source, x in {**sources, "f32": dense("f32", 12)}.items():
    for to in DTYPES:
        if (source in NARROW or to in NARROW) and np.can_cast(x.dtype, DTYPES[to], "unsafe"):
            tally.compare(f"{source} to {to}", "cast", [x], x.astype(DTYPES[to]))

# It computes in f32, which has over twice these formats' precision, so the second rounding is safe.
for name in FLOATS:
    codes = every_code(name)
    others = codes if codes.size <= 256 else codes[::1021]
    x, y = (each.copy() for each in np.broadcast_arrays(codes[:, None], others))
    for op, function in BINARY.items():
        tally.compare(
            f"{op} of {name}", op, [x, y], function(x, y), partial(excuses, function, x, y)
        )
    for op, function in UNARY.items():
        tally.compare(f"{op} of {name}", op, [codes], function(codes))

tally.finish(least_calls=642)
