"""The reference against gfloat on OCP MX blocks: scales, codes, and the way back."""

from importlib.metadata import version

import numpy as np
from gfloat import compute_scale_amax, decode_block, encode_block, formats
from reference import DTYPES, codes_of, judge
from samples import every_code
from tally import Tally

SETTLED = {
    "infinity": "floor(log2 amax) is no number for a block that holds infinity; gfloat takes the "
    "largest scale, which the reference allows, as it leaves the block undetermined",
}
SCHEMES = {
    "e5m2": formats.format_info_mxfp8_e5m2,
    "e4m3fn": formats.format_info_mxfp8_e4m3,
    "e3m2": formats.format_info_mxfp6_e3m2,
    "e2m3": formats.format_info_mxfp6_e2m3,
    "e2m1": formats.format_info_mxfp4_e2m1,
    "i8": formats.format_info_mxint8,
}
# An MXINT8 code stands for an integer over 2^6, which in lprun is part of the scale.
INT8_SHIFT = 6
BLOCK = 32
NAN_SCALE = 255


def with_neighbours(values):
    values = values.astype(np.float32)
    return np.concatenate([np.nextafter(values, 0), values, np.nextafter(values, np.inf)])


def blocks_for(name):
    random = np.random.default_rng(0)
    codes = every_code(name).astype(np.float64)
    steps = np.unique(np.abs(codes[np.isfinite(codes) & (codes != -128)]))
    largest = steps[-1]

    # Each value and tie, and some past the largest, beside a maximum that fixes the scale.
    points = with_neighbours(np.concatenate([steps, (steps[1:] + steps[:-1]) / 2]))
    beyond = np.linspace(largest, 2 ** (np.floor(np.log2(largest)) + 1), 16, endpoint=False)
    points = np.concatenate([points, with_neighbours(beyond)])
    ties = np.resize(
        np.concatenate([points, -points]), (2 * points.size // (BLOCK - 1) + 1, BLOCK - 1)
    )
    ties = np.column_stack([ties, np.full(len(ties), largest)])

    # A maximum at each power of two and beside it, in any place: subnormals, and both ends of e8m0.
    maxima = with_neighbours(2.0 ** np.arange(-149, 128))
    swept = maxima[:, None] * random.uniform(-1, 1, (maxima.size, BLOCK))
    places = random.integers(BLOCK, size=maxima.size)
    swept[np.arange(maxima.size), places] = maxima * random.choice([-1, 1], maxima.size)

    special = random.normal(size=(7, BLOCK))
    special[0], special[1] = 0.0, -0.0
    special[2:, 5] = np.inf, -np.inf, np.nan, np.finfo(np.float32).max, 1e30
    scaled = [ties * 2.0**exponent for exponent in (0, -120, 100)]
    return np.concatenate([*scaled, swept, special, random.normal(size=(64, BLOCK))]).astype("f4")


def encode(scheme, block):
    """In f64, whose logarithm tells an f32 power of two from its neighbour."""
    block = block.astype(np.float64)
    scale = float(compute_scale_amax(scheme.etype.emax, block))
    # Under a NaN scale the codes mean nothing, and gfloat has none for formats without NaN.
    return list(encode_block(scheme, scale, np.zeros(BLOCK) if np.isnan(scale) else block / scale))


def compare(name, scheme):
    x = blocks_for(name)
    encoded = np.array([encode(scheme, block) for block in x], np.uint8)
    decoded = np.array(
        [list(decode_block(scheme, block.tolist())) for block in encoded], np.float32
    )
    scales, values = encoded[:, :1].copy(), encoded[:, 1:].copy().view(DTYPES[name])
    is_nan = scales == NAN_SCALE
    if name == "i8":  # where either scale is held at an end of e8m0, the two differ by design
        kept = (scales[:, 0] >= INT8_SHIFT) & ~np.isinf(x).any(axis=1)
        scales = np.where(is_nan, scales, scales - INT8_SHIFT)
        x, decoded, scales, values, is_nan = (a[kept] for a in (x, decoded, scales, values, is_nan))
    scales = scales.view(DTYPES["e8m0"])

    ours = judge("quantize", [x, None], [values, scales], block=BLOCK, scale_rule="floor")
    tally.undetermined += ours.undetermined
    for result, (claimed, counts) in enumerate([(values, ~is_nan), (scales, True)]):
        canonical = ours.canonical(result)
        differs = codes_of(canonical) != codes_of(claimed)
        excuses = {"infinity": np.isinf(x).any(axis=1, keepdims=True) & ~ours.wrong[result]}
        label = f"{name} {('elements', 'scales')[result]}"
        differs = ours.wrong[result] | differs & counts
        tally.note(label, differs, [x], claimed, canonical.copy, excuses.copy)
    tally.compare(f"{name} decoded", "dequantize", [values, scales, None], decoded, block=BLOCK)
    return len(x)


np.seterr(all="ignore")
tally = Tally(f"gfloat {version('gfloat')}", SETTLED)
print(sum(compare(*each) for each in SCHEMES.items()), "blocks")
tally.finish(least_calls=3 * len(SCHEMES))
