"""Devices, autograd, compilers and exceptions, in PyTorch and JAX."""

GRADIENT = 'lp.check(lp.grad(x * y, { x, y }, lp.input("f32", { 7 })))'

# A device that works on copies, as an accelerator does.
COPYING_DEVICE = """
import torch
to = torch.Tensor.to
torch.Tensor.to = lambda self, place: to(self, place, copy=True)
"""


def test_torch_kernels_on_a_device(judge, tmp_path):
    (tmp_path / "copying.py").write_text(COPYING_DEVICE)
    run = judge(
        """
        import torch
        backend = lprun.Backend("mine", framework="torch")
        backend.operator("mul")(lambda x, y: x * y)
        backend.operator("div")(lambda x, y: (x / y).detach())
        backend.operator("neg")(lambda x: torch.empty_like(x, device="meta"))

        @backend.operator("add")
        def add(x, y, out):
            assert torch.get_num_threads() == 1
            torch.add(x, y, out=out)
            if len(x) == 2:
                out.as_strided([3], [1])[2] = 1
            if len(x) == 3:
                x[0] = 9
            if len(x) == 4:
                raise RuntimeError("CUDA error: operation not implemented for 'this'")
        """,
        "mine.py,import=copying",
        strided='lp.check(x:add(y, { out = lp.empty("f32", { 7 }, { strides = { 2 } }) }))',
        gradient=GRADIENT,
        detached="lp.check(lp.grad(x / y, { x }))",
        elsewhere="lp.check(-x)",
        reversed='lp.check(x * lp.input("f32", { 7 }, nil, { strides = { -1 } }))',
        dtype='lp.check(lp.input("e5m2", { 7 }) + 1)',
        stray='lp.check(lp.input("f32", { 2 }) + 1)',
        changed='lp.check(lp.input("f32", { 3 }) + 1)',
        broken='lp.check(lp.input("f32", { 4 }) + 1)',
    )
    assert run.verdicts() == {
        "strided": "passed",
        "gradient": "passed",
        "detached": "skipped",
        "elsewhere": "error",
        "reversed": "skipped",
        "dtype": "skipped",
        "stray": "write out of bounds",
        "changed": "changed input",
        "broken": "error",
    }
    assert "wrong device: the result is on meta, not cpu" in run.reason("elsewhere")
    assert any("libtorch_cpu" in path for path in run.backend["libraries"])


def test_a_missing_device_is_no_processor(judge):
    run = judge(backend="torch,device=xla")
    assert run.status == 2
    assert "cannot run here: no device xla" in run.text


def test_compiled_mode_never_runs_eagerly(judge):
    """Each new layout is a recompilation, far past torch's limit of 8."""
    layouts = [
        (2, 1, 1),
        (1, 2, 1),
        (1, 1, 2),
        (2, 2, 1),
        (2, 1, 2),
        (1, 2, 2),
        (2, 2, 2),
        (1, 1, 1),
    ]
    layouts += [(0, 1, 1), (1, 0, 1), (1, 1, 0), (0, 0, 1)]
    run = judge(
        """
        import torch
        backend = lprun.Backend("mine", framework="torch")
        backend.operator("neg")(lambda x: -x if torch.compiler.is_compiling() else x[0])
        backend.operator("mul")(lambda x, y: x * y if torch.compiler.is_compiling() else x + y)

        @backend.operator("sub")
        def sub(x, y):
            raise lprun.Unsupported("not yet")
        """,
        "mine.py,mode=compiled,compiler=aot_eager",
        shapes="\n".join(f'lp.check(-lp.input("f32", {{ {a}, {b}, {c} }}))' for a, b, c in layouts),
        gradient=GRADIENT,
        fused="lp.check(-(x * y))",
        refusal='lp.rejects("shape", function() return x * lp.input("f32", { 3 }) end)',
        lack="lp.check(x - y)",
    )
    assert run.cases.pop("lack")["reason"] == "not yet"
    assert set(run.verdicts().values()) == {"passed"}


def test_compiled_arithmetic_is_asked_only_for_its_own_overflow(judge):
    """Inductor has a division of e4m3fn, which ends in torch's saturating conversion."""
    quotient = 'lp.check(lp.tensor("e4m3fn", {{ 448 }}):div(0.125, {{ saturate = {} }}))'.format
    run = judge(
        backend="torch,mode=compiled",
        arguments=["--timeout", "300"],
        held=quotient("true"),
        over=quotient("false"),
    )
    assert run.verdicts() == {"held": "passed", "over": "skipped"}


def test_torch_declares_short_fp8_sums_before_blackwell(monkeypatch):
    import torch
    from lprun.adapters.torch.operators import backend

    monkeypatch.setattr(backend, "settings", {"device": "cuda:1", "mode": "eager"})
    for capability, bits in {(8, 9): [14], (9, 0): [14], (10, 0): [None]}.items():
        monkeypatch.setattr(torch.cuda, "get_device_capability", {"cuda:1": capability}.get)
        of_fp8 = [each for each in backend.profile() if "e4m3fn" in each.get("formats", ())]
        assert [each.get("accumulator_bits") for each in of_fp8] == bits


def test_jax_on_a_second_device(judge, tmp_path):
    (tmp_path / "two.py").write_text('import jax\njax.config.update("jax_num_cpu_devices", 2)')
    run = judge(
        backend="jax,device=cpu:1,import=two",
        gradient=GRADIENT,
        fused="lp.check(-(x * y))",
        wide='lp.check(lp.input("f64", { 7 }) + 1)',
    )
    assert set(run.verdicts().values()) == {"passed"}
    assert run.backend["device"].startswith("cpu:1")
    assert "no device cpu:1" in judge(backend="jax,device=cpu:1").text
