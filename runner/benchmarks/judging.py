"""The reference, against what users would otherwise do.

Libraries are imported late, as a command's peak memory counts that of the process that starts it.
"""

import functools
import json
import sys
from collections.abc import Iterator
from typing import Any

from harness import CORPUS, HERE, THREADS, Failure, Harness, Timing, median_seconds
from rivals import select, size_of
from tables import Line, Point


def _time_reference(harness: Harness, case: str) -> Timing:
    """As it judges what `cpu` returns."""
    return harness.bench("table.lua", [case], ["cpu", "reference"])[-1]


def _operands(harness: Harness, case: str) -> Iterator[Any]:
    """A product's x, and its y transposed, in f64."""
    from safetensors.torch import load_file

    folder = harness.scratch / case.replace("/", "-")
    arguments = "--tier=full", f"--filter={case}", "--max-size=1024", f"--output={folder}"
    harness.lprun("export", CORPUS / "bench/table.lua", *arguments)
    part = json.loads((folder / "export.json").read_text())["parts"][0]
    call = json.loads((folder / part["programs"]).read_text())["calls"][0]
    stored = load_file(folder / part["inputs"])
    for place, operand in enumerate(call["nodes"][0]["operands"]):
        values = stored[call["storages"][operand["storage"]]["input"]].double()
        matrix = values.as_strided(operand["shape"], operand["strides"], operand["offset"])
        yield (matrix.T if place else matrix).numpy()


def _as_integers(matrix: Any) -> list[list[int]]:
    """Each row over the largest power of two that divides it, which leaves FLINT the least work."""
    import numpy as np

    fractions, exponents = np.frexp(matrix)
    significands = np.ldexp(fractions, 53).astype(np.int64)
    lowest = np.where(matrix != 0, np.ldexp(significands & -significands, exponents - 53), np.inf)
    scaled = matrix / lowest.min(axis=1, keepdims=True)
    if np.abs(scaled).max() < 2**63:
        rows: list[list[int]] = scaled.astype(np.int64).tolist()
        return rows
    return [list(map(int, row)) for row in scaled.tolist()]


def _time_flint(harness: Harness, case: str) -> float:
    """The multiplication alone, of the case's own operands."""
    import flint

    flint.ctx.threads = THREADS
    rows, columns = map(_as_integers, _operands(harness, case))
    x, y = flint.fmpz_mat(rows), flint.fmpz_mat(columns).transpose()
    products = []
    seconds = median_seconds(lambda: products.append(x * y))
    if products[0][1, 2] != sum(a * b for a, b in zip(rows[1], columns[2], strict=True)):
        raise Failure(f"FLINT's product is not that of {case}")
    return seconds


def exact(harness: Harness) -> list[Line]:
    gemm, narrow, wide = [], [], []
    for case in select(harness, "exact-product", "wide-product"):
        test, work, n = size_of(case)
        name, ours = f"{work} {n}³", _time_reference(harness, case)
        if test == "wide-product":
            wide.append(Point(name, ours.seconds, "FLINT", _time_flint(harness, case), 2))
            continue
        gemm.append(Point(name, ours.seconds, ours.yardstick, ours.yardstick_seconds, 1 / 3))
        narrow.append(Point(name, ours.seconds, "FLINT", _time_flint(harness, case), 3))
    return [
        Line("Exact product and its ranges, e4m3fn, f16 and bf16, 512³ to 2048³", gemm),
        Line("The same, against FLINT", narrow),
        Line("The same in f64, and with exponents over ±60, 512³ and 1024³", wide),
    ]


def _time_judging(harness: Harness, case: str, dtype: str) -> Point:
    """The peer compares equal tensors of the results' format, which is its quickest case."""
    sys.path.append(str(HERE / "peers"))
    import heap
    import torch

    heap.keep_freed_memory()
    _, work, n = size_of(case)
    dtypes = {"bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
    x = torch.randn(n, dtype=dtypes[dtype])
    compare = functools.partial(torch.testing.assert_close, x, x.clone())
    for _ in range(8):  # the heap takes several calls to stop growing
        compare()
    peer = median_seconds(compare)
    return Point(work, _time_reference(harness, case).seconds, "assert_close", peer, 10)


def judging(harness: Harness) -> list[Line]:
    narrow = [_time_judging(harness, case, "bf16") for case in select(harness, "judging")]
    wide = [
        _time_judging(harness, case, size_of(case)[1].split("-")[0])
        for case in select(harness, "wide-judging")
    ]
    return [
        Line("Judging 2^24 bf16 results of `cast`, `mul` and `gelu`", narrow),
        Line("The same for f32 `exp` and `gelu`, and f64 `add`", wide),
    ]
