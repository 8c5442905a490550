"""The reference against CUDA's host conversions, whose library is the second argument."""

import ctypes as c
import sys

import numpy as np
from reference import DTYPES
from samples import dense, every_code
from tally import Tally

SETTLED = {}
# CUDA's group of functions for a format, and the format's place in that group's enum.
KINDS = {
    "e4m3fn": ("fp8", 0),
    "e5m2": ("fp8", 1),
    "e2m3": ("fp6", 0),
    "e3m2": ("fp6", 1),
    "e2m1": ("fp4", 0),
}
ROUNDINGS = ["nearest-even", "toward-zero", "up", "down"]  # as in cudaRoundMode

np.seterr(all="ignore")
library = c.CDLL(sys.argv[2])
tally = Tally("CUDA", SETTLED)


def cast(source, x, to, rounding="nearest-even", saturate=False):
    (source_group, source_kind), (group, kind) = (
        KINDS.get(name, (name, 0)) for name in (source, to)
    )
    out = np.empty(x.shape, DTYPES[to])
    pointers = (c.c_void_p(array.ctypes.data) for array in (x, out))
    settings = (source_kind + kind, saturate, ROUNDINGS.index(rounding))
    library[f"{source_group}_to_{group}"](*pointers, c.c_int64(x.size), *settings)
    label = f"{source} to {to}, {rounding}, saturate={saturate}"
    tally.compare(label, "cast", [x], out, round=rounding, saturate=saturate)


def integer_ties(name):
    """Every 12-bit integer at every position, with its neighbours."""
    shifts = np.arange(8 * DTYPES[name].itemsize - 11)
    values = (np.arange(-2048, 2048)[:, None] << shifts).ravel().astype(DTYPES[name])
    return np.concatenate([values - 1, values, values + 1])


narrowed = {name: dense(name, 8) for name in ("f64", "f32")}
for source, x in {**narrowed, "f16": every_code("f16"), "bf16": every_code("bf16")}.items():
    for saturate in (False, True):
        for to in ("e4m3fn", "e5m2"):
            cast(source, x, to, saturate=saturate)
        for rounding in ("toward-zero", "up") if source != "f16" else ():
            cast(source, x, "e8m0", rounding, saturate)
    for to in ("e2m3", "e3m2", "e2m1"):
        for rounding in ("nearest-even", "toward-zero"):
            cast(source, x, to, rounding)

for source in KINDS:
    cast(source, every_code(source), "f16")
cast("e8m0", every_code("e8m0"), "bf16")

for name, fraction_bits in (("f16", 10), ("bf16", 7)):
    cast(name, every_code(name), "f32")
    cast("f64", dense("f64", fraction_bits + 1), name)
    for rounding in ROUNDINGS:
        cast("f32", dense("f32", fraction_bits + 1), name, rounding)
    for source in ("i32", "i64"):
        cast(source, integer_ties(source), name)

tally.finish(least_calls=74)
