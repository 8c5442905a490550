"""Graphs, sessions and execution providers of ONNX Runtime."""

SPY = """
import os
import onnx
import onnxruntime

assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

class Session(onnxruntime.InferenceSession):
    def __init__(self, model, *others, **keywords):
        print("graph:", *(node.op_type for node in onnx.load_from_string(model).graph.node), ";")
        super().__init__(model, *others, **keywords)

onnxruntime.InferenceSession = Session
"""


def test_programs_become_graphs(judge, tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    run = judge(
        backend="onnxruntime,import=spy",
        lengths='for n = 0, 9 do lp.check(-lp.input("f32", { n })) end',
        fused="lp.check((x + y) * y)",
        packed='lp.check(lp.input("i4", { 7 }):cast("i8"), lp.input("i8", { 7 }):cast("i4"))',
        offset='lp.check(x / lp.input("f32", { 7 }, nil, { offset = 1 }))',
        refusal='lp.rejects("shape", function() return x - lp.input("f32", { 3 }) end)',
        strided='lp.check(x + lp.input("f32", { 7 }, nil, { strides = { 2 } }))',
        lacking='lp.check(lp.input("bf16", { 7 }) + 1)',
        illegal='lp.check(lp.input("e5m2", { 7 }) + 1)',
        attribute="lp.check(x:add(y, { saturate = true }))",
    )
    assert run.verdicts() == {
        **dict.fromkeys(["lengths", "fused", "packed", "offset", "refusal"], "passed"),
        **dict.fromkeys(["strided", "lacking", "illegal", "attribute"], "skipped"),
    }
    assert run.text.count("graph: Neg ;") == 1
    assert "graph: Add Mul ;" in run.text


def test_a_users_own_graph(judge):
    run = judge(
        """
        backend = lprun.Backend("mine", framework="onnxruntime")
        backend.operator("add")(lambda x, y: x.op("Sum", y))
        backend.operator("sub")(lambda x, y: y.op("Sub", x))
        backend.operator("mul")(lambda x, y: x.op("Concat", y, axis=0))
        """,
        right="lp.check(x + y)",
        wrong="lp.check(x - y)",
        misshapen="lp.check(x * y)",
    )
    assert run.verdicts() == {
        "right": "passed",
        "wrong": "wrong value",
        "misshapen": "refused a valid call",
    }


def test_no_provider_falls_back(judge):
    """This provider has no kernels. It reaches a server only for its own custom operators."""
    run = judge(backend="onnxruntime,device=azure")
    assert run.verdicts() == {"add": "skipped"}
    assert "fallback to CPU EP has been explicitly disabled" in run.reason("add")
    assert "has no provider nowhere" in judge(backend="onnxruntime,device=nowhere").text
