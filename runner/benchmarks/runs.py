"""Whole runs, against what users would otherwise do.

Libraries are imported late, as a command's peak memory counts that of the process that starts it.
"""

import statistics

from harness import CORPUS, THREADS, Harness, median_seconds, seconds_of
from tables import Line, Point

_SMALL_CASES = """local lp = require "lp"
local numbers = {}
for i = 1, %d do numbers[i] = i end
lp.test "bmm" { matrix = { number = numbers }, run = function()
  lp.check(lp.bmm(lp.input("f32", { 10, 3, 4 }), lp.input("f32", { 10, 4, 5 })))
end }
"""


def small_cases(harness: Harness) -> list[Line]:
    import numpy as np

    count, random = 10_000, np.random.default_rng(0)

    def loop() -> None:
        for _ in range(count):
            x, y = (random.uniform(-1, 1, shape).astype("f") for shape in ((10, 3, 4), (10, 4, 5)))
            np.testing.assert_allclose(x @ y, x.astype("d") @ y.astype("d"), rtol=1e-5, atol=1e-6)

    (harness.scratch / "small.lua").write_text(_SMALL_CASES % count)
    points = []
    for jobs in sorted({1, THREADS}):
        command = "small.lua", "--backend=cpu", f"--jobs={jobs}"
        rounds = [(harness.lprun(*command).seconds, seconds_of(loop)) for _ in range(3)]
        ours, peer = map(statistics.median, zip(*rounds, strict=True))
        points.append(Point(f"`--jobs {jobs}`", ours, "NumPy", peer, 2))
    return [Line(f"{count:,} small `bmm` cases, end to end, on one job and on all", points)]


def sweep(harness: Harness) -> list[Line]:
    import ml_dtypes
    import numpy as np

    runs, length = 256, 1 << 16  # of consecutive codes, spaced evenly over all 2^32
    codes = (np.arange(runs, dtype="u4")[:, None] << 24) + np.arange(length, dtype="u4")
    out = np.zeros(codes.shape, ml_dtypes.float8_e4m3fn)
    with np.errstate(all="ignore"):
        peer = (
            median_seconds(lambda: np.copyto(out, codes.view("f"), "unsafe")) * 2**32 / codes.size
        )
    chosen = "--tier=full", "--filter=to=e4m3fn", "--exclude=saturate=true"
    ours = harness.lprun(CORPUS / "cast/exhaustive.lua", *chosen, "--backend=cpu").seconds
    point = Point("", ours, "ml_dtypes' cast", peer, 8)
    return [Line("All 2^32 codes of f32 to e4m3fn: generate, run, judge, hash", [point])]


def start(harness: Harness) -> list[Line]:
    ours = median_seconds(lambda: harness.lprun(CORPUS / "paddle/bmm.lua"))
    return [Line("Start to last verdict on one file", [Point("", ours, "a limit of", 0.05, 1)])]
