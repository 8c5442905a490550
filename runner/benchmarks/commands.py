"""Times each command on a corpus, and on one with ten times the cases or elements."""

import shutil
from collections.abc import Iterator

from harness import Harness, Usage
from tables import markdown, spell_seconds

_SMALL = 1000
# Each test has a quarter of the cases, and the faulty back end fails those of `add`.
_CASES = """local lp = require "lp"
local numbers = {}
for i = 1, %d // 4 do numbers[i] = i end
local function test(name, build)
  lp.test(name) { matrix = { number = numbers }, run = function(p)
    local shape = { 8 + p.number %% 5, 16 }
    lp.check(build(lp.input("bf16", shape), lp.input("bf16", shape)))
  end }
end
test("add", function(x, y) return x + y end)
test("cast", function(x) return x:cast("e4m3fn") end)
test("exp", function(x) return x:exp() end)
test("matmul", function(x) return lp.matmul(x, lp.input("bf16", { 16, 8 })) end)
"""
_ONE_CASE = """local lp = require "lp"
lp.test "add" { run = function()
  lp.check(lp.input("bf16", { %d, 4096 }) + lp.input("bf16", { 4096 }))
end }
"""
_CPU, _FAULTY = "--backend=cpu", "--backend=faulty,fault=bf16-add-truncates"
_REPORTS = "json", "junit", "html"

Step = tuple[str, Usage]


def _write_corpus(harness: Harness, count: int) -> None:
    root = harness.scratch / "cases"
    (root / "suites").mkdir(parents=True)
    (root / "manifest.lua").write_text("return {}\n")
    (root / "many.lua").write_text(_CASES % count)
    (harness.scratch / "one.lua").write_text(_ONE_CASE % (count // 2))
    harness.lprun("list", "cases")
    suite = root / "suites/all@1.txt"
    suite.write_text("format 1\n" + harness.log)
    harness.lprun("list", "cases", "--suite=all")
    digest = next(line for line in harness.log.splitlines() if line.startswith("digest "))
    suite.write_text(f"{suite.read_text()}{digest}\n")


def _runs(harness: Harness) -> Iterator[Step]:
    lprun = harness.lprun
    yield "`list`", lprun("list", "cases")
    yield "`lock`", lprun("lock", "cases")
    yield "A run", lprun("cases", _CPU)
    for report in (*_REPORTS, "record"):
        yield f"with `--{report}`", lprun("cases", _CPU, f"--{report}=run.{report}")
    yield "with `--baseline`", lprun("cases", _CPU, "--baseline=run.record")
    yield "on `numpy`", lprun("cases", "--backend=numpy", "--exclude=*:matmul:*")
    reports = [f"--{report}=failed.{report}" for report in _REPORTS]
    failed = lprun("cases", _FAULTY, *reports, "--write-known-failures=known", allowed=(1,))
    yield "with a quarter failing, and every report", failed
    yield "with those failures known", lprun("cases", _FAULTY, "--known-failures=known")


def _exchanges(harness: Harness) -> Iterator[Step]:
    lprun = harness.lprun
    yield "`export`", lprun("export", "cases", "-o", "job")
    far_side, plug_in = harness.build / "runner/tests/far-side", harness.build / "lib/lprun/cpu.so"
    harness.run(far_side, "job", "elements", plug_in)
    yield "`import`", lprun("import", "job")
    harness.run("minisign", "-G", "-W", "-p", "public", "-s", "secret")
    yield "`certify`", lprun("certify", "cases", _CPU, "--suite=all", "--key=secret", "-o", "proof")
    yield "`verify`", lprun("verify", "proof", "--public-key=public", "--corpus=cases")
    for shard in 1, 2:
        lprun("cases", _CPU, f"--shard={shard}/2", f"--json=shard-{shard}.json")
    yield "`merge`", lprun("merge", "shard-1.json", "shard-2.json")


def _diagnoses(harness: Harness) -> Iterator[Step]:
    lprun = harness.lprun
    yield "One case, of 2 or 20 million elements", lprun("one.lua", _CPU)
    yield "`explain` of its failure", lprun("explain", "one:add", "one.lua", _FAULTY)
    yield "`probe`, which has one size", lprun("probe", _CPU)


def _measure(outer: Harness, count: int) -> list[Step]:
    harness = Harness(outer.build, outer.scratch / "commands", outer.only)
    _write_corpus(harness, count)
    steps = [*_runs(harness), *_exchanges(harness), *_diagnoses(harness)]
    shutil.rmtree(harness.scratch)
    return steps


def commands(harness: Harness) -> str:
    small, large = _measure(harness, _SMALL), _measure(harness, 10 * _SMALL)
    rows = [
        [
            name,
            spell_seconds(few.seconds),
            spell_seconds(many.seconds),
            f"{many.peak_bytes >> 20} MiB",
        ]
        for (name, few), (_, many) in zip(small, large, strict=True)
    ]
    return markdown(["Command", f"{_SMALL:,} cases", f"{10 * _SMALL:,} cases", "Peak memory"], rows)
