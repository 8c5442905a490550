"""Inputs for comparisons of casts."""

import numpy as np
from reference import DTYPES, bits_of


def every_code(name):
    dtype = DTYPES[name]
    count = 2 if name == "bool" else 1 << bits_of(name)
    return np.arange(count).astype(f"u{dtype.itemsize}").view(dtype)


def dense(name, fraction_bits):
    """Every f32 with no more fraction bits, and its two neighbours in f32 or f64.

    With one bit more than a format has, these are all its values and ties, and far beyond its ends.
    """
    values = (np.arange(1 << (9 + fraction_bits), dtype=np.uint32) << (23 - fraction_bits)).view(
        "f4"
    )
    with np.errstate(invalid="ignore"):
        codes = values.astype(DTYPES[name]).view(f"u{DTYPES[name].itemsize}")
    return np.concatenate([codes - 1, codes, codes + 1]).view(DTYPES[name])
