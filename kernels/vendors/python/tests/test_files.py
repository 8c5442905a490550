"""A user's own file as a back end, on NumPy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent
ADD = 'backend = lprun.Backend("mine", "1.2")\nbackend.operator("add")(lambda x, y: x + y)\n'
MISSHAPEN = 'lp.rejects("shape", function() return x + lp.input("f32", { 3 }) end)'


def adding(body, parameters="x, y"):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    head = 'backend = lprun.Backend("mine")\n@backend.operator("add")\n'
    return f"{head}def add({parameters}):\n{lines}"


def of_length(n, operator="+"):
    return f'lp.check(lp.input("f32", {{ {n} }}) {operator} lp.input("f32", {{ {n} }}))'


def test_skips_all_that_it_was_not_given(judge):
    run = judge(
        ADD + 'backend.operator("mul", ["f16"])(lambda x, y: x * y)\n'
        'backend.operator("matmul")(lambda x, y: x @ y)',
        add="lp.check(x + y)",
        default="lp.check(x:add(y, { align = -1 }))",
        refusal=MISSHAPEN,
        operator="lp.check(x - y)",
        format="lp.check(x * y)",
        tf32='lp.check(lp.input("tf32", { 3 }) + 1)',
        own='lp.check(lp.input(lp.format { name = "m", exponent_bits = 3, fraction_bits = 3 }, '
        "{ 3 }) + 1)",
        attribute="lp.check(x:add(y, { saturate = true }))",
        dtype='lp.check(x:matmul(y, { dtype = "f64" }))',
        strided='lp.check(x:add(y, { out = lp.empty("f32", { 7 }, { strides = { 2 } }) }))',
        in_place="lp.check(x:add(y, { out = x }))",
        gradient="lp.check(lp.grad(x + y, { x }))",
        fused="lp.check(x + y + y)",
    )
    judged = {name: verdict for name, verdict in run.verdicts().items() if verdict != "skipped"}
    assert judged == {"add": "passed", "default": "passed", "refusal": "passed"}
    assert run.reason("attribute") == "add has no attribute saturate"
    assert (run.status, run.backend["name"], run.backend["version"]) == (0, "mine", "1.2")


def test_a_frameworks_name_for_a_format_draws_ours(judge):
    kernels = 'b = lprun.Backend("b")\nb.operator("add", ["float32"])(np.add)'
    run = judge(kernels, add="lp.check(x + y)")
    assert run.reason("add").startswith("no add of f32; it is registered for float32")


def test_layouts_arrive_intact(judge):
    run = judge(
        adding(
            "assert (x.strides, y.strides, out.strides) == ((-8,), (0,), (12,))\n"
            "assert y.ctypes.data % 64 == 4\nnp.add(x, y, out=out)",
            "x, y, out",
        ),
        add="""x = lp.input("f32", { 5 }, nil, { strides = { -2 } })
            y = lp.input("f32", { 5 }, nil, { strides = { 0 }, offset = 1 })
            lp.check(x:add(y, { out = lp.empty("f32", { 5 }, { strides = { 3 } }) }))""",
    )
    assert run.verdicts() == {"add": "passed"}


PAST_THE_END = "np.lib.stride_tricks.as_strided(out, (8,))[7] = 1"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("return (x + y).astype(float)", "error", "wrong dtype: the result is float64"),
        ("return (x + y)[:1]", "error", "wrong shape: the result is [1], not [7]"),
        ("return list(x + y)", "error", "not a NumPy array"),
        ("return x - y", "wrong value", "7 of 7"),
        ("pass", "unwritten", "7 of 7"),
        ("out[:] = x + y\nx[0] = 9", "changed input", "wrote to an operand"),
        (f"out[:] = x + y\n{PAST_THE_END}", "write out of bounds", "wrote byte 28"),
        ("raise lprun.Unsupported('no odd lengths')", "skipped", "no odd lengths"),
        ("raise NotImplementedError('later')", "skipped", "later"),
        ("raise lprun.Invalid('é' * 600)", "refused a valid call", "ééé"),
        ("raise RuntimeError('lost')", "refused a valid call", "mine.py:6: RuntimeError: lost"),
        ("raise lprun.Failed('device lost')", "error", "device lost"),
        ("return x + z", "error", "mine.py:6: NameError"),
        ("raise SystemExit(0)", "error", "SystemExit"),
        ("import os\nos.abort()", "crash", "signal 6"),
    ],
)
def test_each_misdeed_has_its_name(judge, body, kind, words):
    run = judge(adding(body, "x, y, out=None"))
    assert run.verdicts() == {"add": kind}
    assert words in run.reason("add")


def test_a_placeholder_for_out_hides_no_missing_check(judge):
    run = judge(adding("return np.add(x[:2], y[:2], out=out)", "x, y, out=None"), add=MISSHAPEN)
    assert run.verdicts() == {"add": "accepted an invalid call"}


def test_a_bug_is_no_refusal(judge):
    run = judge(adding("return x + y if x.shape == y.shape else oops"), add=MISSHAPEN)
    assert run.verdicts() == {"add": "error"}


@pytest.mark.parametrize("dtype", ["e2m1", "e3m2"])
@pytest.mark.parametrize(
    ("deed", "kind"),
    [("pass", "passed"), ("x[2] = -x[2]", "changed input"), (PAST_THE_END, "write out of bounds")],
)
def test_packed_elements_keep_their_guards(judge, dtype, deed, kind):
    run = judge(
        adding(f"np.add(x, y, out=out)\n{deed.replace('8,))[7', '12,))[11')}", "x, y, out"),
        add=f"""x = lp.input("{dtype}", {{ 7 }}, nil, {{ strides = {{ -3 }}, offset = 19 }})
            lp.check(x + lp.input("{dtype}", {{ 7 }}))""",
    )
    assert run.verdicts() == {"add": kind}


def test_own_gradients_profile_and_options(judge):
    kernels = """
        backend = lprun.Backend(
            "mine",
            options=[lprun.Option("declares", "its rounding", ["no", "yes"])],
            profile=lambda: [{"narrow_steps": True}] * (backend.settings["declares"] == "yes"),
        )
        backend.operator("mul")(lambda x, y: x * y)

        @backend.gradient("mul")
        def mul_gradient(g, x, y):
            return g * y, (g * x).sum(0, "f4").astype(g.dtype)
    """
    case = """x, y = lp.input("f16", { 9, 99 }), lp.input("f16", { 99 })
        lp.check(lp.grad(x * y, { x, y }, lp.input("f16", { 9, 99 })))"""
    assert judge(kernels, mul=case).verdicts() == {"mul": "wrong value"}
    assert judge(kernels, "mine.py,declares=yes", mul=case).verdicts() == {"mul": "passed"}
    assert "declares cannot be maybe" in judge(kernels, "mine.py,declares=maybe").text


@pytest.mark.parametrize(
    ("kernels", "words"),
    [
        ("def add(x, y)\n    pass", ['mine.py", line 3', "def add(x, y)", "SyntaxError"]),
        ("import no_such_module", ['mine.py", line 3', "no_such_module", "LPRUN_PYTHON"]),
        ("pass", ["must make one lprun.Backend"]),
        ('b = lprun.Backend("b", framework="trch")', ["no framework trch", "torch"]),
        ('b = lprun.Backend("b", profile=[{"flush": True}])', ["the profile of mine.py", "flush"]),
        (ADD + "@backend.operator\ndef neg(x): pass", ["name the operator"]),
    ],
)
def test_mistakes_are_readable(judge, kernels, words):
    run = judge(kernels)
    assert run.status == 2
    assert [each for each in words if each not in run.text] == []
    assert "importlib" not in run.text


def test_a_file_saved_on_windows_imports_its_siblings(judge, tmp_path):
    folder = tmp_path / "dossier à côté"
    folder.mkdir()
    (folder / "helper.py").write_text("def add(x, y):\n    print('called')\n    return x + y\n")
    source = 'import lprun, helper\nb = lprun.Backend("é")\nb.operator("add")(helper.add)\n'
    (folder / "numpy_kernels.py").write_text(source, encoding="utf-8-sig", newline="\r\n")
    run = judge(backend=f"{folder.name}/numpy_kernels.py")
    assert (run.verdicts(), run.backend["name"]) == ({"add": "passed"}, "é")
    assert "called" in run.text


@pytest.mark.parametrize("wrong", ["x - y", "(x + y)[:1]"])
def test_many_failures_start_two_workers(judge, wrong):
    cases = {f"n{n}": of_length(n) for n in range(2, 60)}
    run = judge("print('worker started')\n" + adding(f"return {wrong}"), **cases)
    assert {case["status"] for case in run.cases.values()} == {"failed"}
    assert run.text.count("worker started") == 2


def test_history_is_named_among_other_failures(judge):
    kernels = adding("if x.size < 9:\n    return x - y\nn = seen.setdefault(0, x.size)\n")
    kernels += "    return np.where(np.arange(x.size) < n, x + y, 0)\nseen = {}"
    run = judge(kernels, **{f"n{n}": of_length(n) for n in (2, 3, 4, 5, 10, 11, 12, 13)})
    stale = [name for name, case in run.cases.items() if case.get("cause") == "depends on history"]
    assert stale == ["n11", "n12", "n13"]
    assert [name for name, verdict in run.verdicts().items() if verdict == "passed"] == ["n10"]


def test_a_device_for_one_process_gets_no_second_worker(judge):
    lock = "import fcntl\nlock = open('lock', 'w')\n"
    lock += "fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    run = judge(lock + adding("return x - y"), a=of_length(5), b=of_length(6))
    assert (run.status, run.verdicts()) == (1, {"a": "wrong value", "b": "wrong value"})


def listing(**environment):
    command = [os.environ["LPRUN"], "backends", "--json", "-"]
    output = subprocess.check_output(command, env=os.environ | environment)
    return {each["name"]: each for each in json.loads(output)}


def test_a_listing_imports_no_framework(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit")
    torch = listing(PYTHONPATH=str(tmp_path))["torch"]
    assert not {"unavailable", "departures"} & set(torch)
    assert torch["options"]["mode"] == ["eager", "compiled"]


def test_a_listing_says_what_is_missing(tmp_path):
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", tmp_path])
    listed = listing(LPRUN_PYTHON=str(tmp_path / "bin/python"))
    for name in ("numpy", "torch", "jax"):
        assert listed[name]["unavailable"].startswith(f"{name} is not installed")


def test_the_package_installs_with_the_runners_version(tmp_path):
    source = shutil.copytree(PACKAGE, tmp_path / "source")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-build-isolation",
        "--no-deps",
    ]
    subprocess.check_call([*pip, "--target", tmp_path / "site", source])
    version = subprocess.check_output([os.environ["LPRUN"], "--version"], text=True).split()[1]
    assert (tmp_path / f"site/lprun-{version}.dist-info").exists()
    assert (tmp_path / "site/lprun/py.typed").exists()
    assert (tmp_path / "site/lprun/adapters/torch/tensors.py").exists()
