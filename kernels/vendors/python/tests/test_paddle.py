"""Each of Paddle's modes takes its own path, and no device falls back to the processor."""

import importlib.util
import json
import re
import subprocess
from pathlib import Path

import pytest

# Small integers, so that every mode has one allowed result.
CASES = {
    "bmm": """
        for batch = 2, 3 do
          local a = lp.input("f32", { batch, 3, 4 }, lp.integers(-8, 8))
          lp.check(lp.bmm(a, lp.input("f32", { batch, 4, 5 }, lp.integers(-8, 8))))
        end""",
    "gradient": 'lp.check(lp.grad(x * y, { x, y }, lp.input("f32", { 7 })))',
    "fused": "lp.check((x + y) * y)",
    "wide": 'lp.check(lp.input("f64", { 7 }) + 1)',
    "lacking": 'lp.check(lp.input("e4m3fn", { 7 }) + 1)',
    "aligned": 'lp.check(lp.input("f32", { 7, 2 }):add(x, { align = 0 }))',
    "transposed": 'lp.check(lp.input("f32", { 3, 7 }, nil, { strides = { 1, 3 } }) + x)',
    "refusal": 'lp.rejects("shape", function() return x + lp.input("f32", { 3 }) end)',
}

SPY = """
import paddle

def spy(owner, name, describe):
    original = getattr(owner, name)
    def call(*arguments, **keywords):
        print("spy:", describe(*arguments, **keywords))
        return original(*arguments, **keywords)
    setattr(owner, name, call)

def describe_bmm(*operands, **keywords):
    x = keywords.get("input", *operands[:1])
    return f"bmm of {type(x).__name__} {list(x.shape)} {sorted(keywords)}"

spy(paddle, "bmm", describe_bmm)
spy(paddle._C_ops, "run_program", lambda *_: "run_program")
spy(paddle.static.Executor, "run",
    lambda _, program, **__: " ".join(op.name() for op in program.global_block().ops))
"""

EAGER_BMM = "bmm of Tensor [2, 3, 4] []"
STATIC_GRADIENT = "pd_op.multiply pd_op.multiply_grad"
ONEDNN = "primitive,exec,cpu,binary"
# What each mode's output must hold and must lack, and the cases that it skips.
MODES = {
    "eager": ([EAGER_BMM], ["pd_op", "run_program", ONEDNN], {"fused"}),
    "keywords": (["bmm of Tensor [2, 3, 4] ['input', 'mat2', 'out']"], [EAGER_BMM], {"fused"}),
    "static": (
        ["bmm of Value [-1, 3, 4] []", STATIC_GRADIENT, "pd_op.add pd_op.multiply"],
        ["of Tensor", ONEDNN],
        {"aligned", "transposed"},
    ),
    "onednn": ([ONEDNN], ["of Tensor"], {"aligned", "transposed", "bmm", "wide"}),
    "prim": (["pd_op.multiply pd_op.multiply"], ["_grad", "of Tensor"], {"aligned", "transposed"}),
    "to_static": (["bmm of Value [2, 3, 4] []", "run_program"], ["of Tensor"], {"aligned"}),
}


@pytest.fixture(scope="module")
def hashes():
    """By case, from whichever mode passed it first."""
    return {}


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_takes_its_path(judge, tmp_path, monkeypatch, hashes, mode):
    present, absent, skipped = MODES[mode]
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    (tmp_path / "spy.py").write_text(SPY)
    run = judge(backend=f"paddle,mode={mode},import=spy", **CASES)

    skipped = {*skipped, "lacking"}
    assert run.verdicts() == {name: "skipped" if name in skipped else "passed" for name in CASES}
    seen = "\n".join(re.findall("(?m)^(?:spy:|onednn_verbose).*", run.text))
    assert [text for text in present if text not in seen] == []
    assert [text for text in absent if text in seen] == []
    if mode == "static":
        assert seen.count("bmm of") == 1, "one graph serves both batches"
    if mode == "to_static":
        assert "without CINN" in run.backend["device"]
        assert run.reason("aligned") == "the operators of a graph have no axis"
    for name in CASES.keys() - skipped - {"refusal"}:
        assert hashes.setdefault(name, run.cases[name]["hash"]) == run.cases[name]["hash"]


def test_a_baseline_shows_where_modes_differ(judge):
    cases = {
        "exact": "lp.check(x + y)",
        "rounded": 'lp.check(lp.input("f32", { 8, 4099 }):mean { axes = { 1 } })',
    }
    assert judge(backend="paddle", arguments=["--record", "eager.json"], **cases).status == 0
    run = judge(backend="paddle,mode=onednn", arguments=["--baseline", "eager.json"], **cases)
    assert run.verdicts() == {"exact": "passed", "rounded": "changed bits"}


def test_the_overflow_policy_is_measured(judge):
    def cast(value, saturate):
        attributes = f"{{ saturate = {json.dumps(saturate)} }}"
        return f'lp.check(lp.tensor("f32", {{ {value} }}):cast("e4m3fn", {attributes}))'

    run = judge(backend="paddle", held=cast(1e6, True), over=cast(1e6, False), low=cast(3, False))
    assert run.verdicts() == {"held": "passed", "over": "skipped", "low": "passed"}


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_a_device_without_kernels_passes_nothing(judge, tmp_path, monkeypatch, mode):
    """Paddle's own mock of a plug-in has memory alone, so any result is the processor's."""
    headers = Path(importlib.util.find_spec("paddle").origin).with_name("include")
    source = """
        #include <cstring>
        #include <string>
        #include <vector>
        #include "paddle/phi/backends/custom/fake_cpu_device.h"
        void InitPlugin(CustomRuntimeParams *params) { InitFakeCPUDevice(params); }"""
    command = ["c++", "-shared", "-fPIC", "-I", headers, "-xc++", "-", "-o", tmp_path / "fake.so"]
    subprocess.run(command, input=source, text=True, check=True)
    monkeypatch.setenv("CUSTOM_DEVICE_ROOT", str(tmp_path))
    cases = {name: CASES[name] for name in ("wide", "aligned")}
    run = judge(backend=f"paddle,device=FakeCPU,mode={mode}", **cases)
    assert set(run.verdicts().values()) == {"skipped"}
    assert "FakeCPU" in run.reason("wide")
