"""The manual's Python examples run, and each library still gives what findings.md shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

DOCS = Path(__file__).parents[4] / "docs"
FINDINGS = (DOCS / "findings.md").read_text()
SECTIONS = {text.partition("\n")[0]: text for text in FINDINGS.split("\n## ")[1:]}
OLDER = SECTIONS.pop("Without AVX-512 or VNNI")
CPU = Path("/proc/cpuinfo").read_text()
on_the_pages_processor = pytest.mark.skipif(
    "AuthenticAMD" not in CPU or "avx512_bf16" not in CPU,
    reason="the libraries choose other kernels on this processor",
)


def examples(text, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_a_back_end_with_a_profile(judge):
    _, example = examples((DOCS / "python.md").read_text())
    run = judge(example, sum='lp.check(lp.input("f16", { 9, 999 }):sum { axes = { 1 } })')
    assert run.verdicts() == {"sum": "passed"}


def test_the_triton_wrapper_around_a_stand_in(judge, tmp_path):
    (tmp_path / "my_triton.py").write_text(
        "import collections, torch\n"
        "launch = lambda x, y, out, count, BLOCK: torch.add(x, y, out=out)\n"
        "add_kernel = collections.defaultdict(lambda: launch)\n"
    )
    example, _ = examples((DOCS / "python.md").read_text())
    run = judge(example, "mine.py,device=cpu", add="lp.check(x + y)", scalar="lp.check(x + 1)")
    assert run.verdicts() == {"add": "passed", "scalar": "skipped"}


@on_the_pages_processor
@pytest.mark.parametrize("library", [name for name in SECTIONS if name != "oneDNN"])
def test_findings(library):
    """Libraries change global state, so each gets a process."""
    quiet = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, __file__, library], env=quiet, check=True)


@pytest.mark.skipif("avx2" not in CPU or "vnni" in CPU, reason="needs AVX2 without VNNI")
def test_the_finding_without_vnni(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    (preamble,) = examples(SECTIONS["ONNX Runtime"])
    assert check_section(f"```python\n{preamble}```{OLDER}") == 2


@on_the_pages_processor
def test_the_onednn_finding(tmp_path):
    (example,) = examples(FINDINGS, "cpp")
    (tmp_path / "example.cpp").write_text(
        "#include <oneapi/dnnl/dnnl.hpp>\nusing namespace dnnl;\n"
        f"int main() {{\n{example}\nreturn dx[0] != 0 || dx[1] != 0;\n}}\n"
    )
    library = f"{sys.prefix}/lib"
    flags = [f"-I{sys.prefix}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-ldnnl"]
    subprocess.run(["g++", "example.cpp", *flags], cwd=tmp_path, check=True)
    paths = {"LD_LIBRARY_PATH": library, "OCL_ICD_FILENAMES": f"{library}/libintelocl.so"}
    subprocess.run(["./a.out"], cwd=tmp_path, env=paths, check=True)


def numbers(value):
    if isinstance(value, list | tuple):
        return [number for each in value for number in numbers(each)]
    if hasattr(value, "cast") and "float" in str(value.dtype) and "64" not in str(value.dtype):
        value = value.cast("float32")
    return np.asarray(value).ravel().tolist()


def check_call(call, gives, names):
    """Garbage, crashes and stray writes are left alone: nothing is promised after those."""
    *statements, expression = call.split("; ")
    if gives == "an error":
        with pytest.raises(Exception) as caught:
            eval(expression, names)
        assert caught.type not in (NameError, SyntaxError, AttributeError, TypeError), call
    elif re.fullmatch(r"[-+.,\de ]*((nan|inf)[-+.,\de ]*)*", gives):
        exec("\n".join(statements), names)
        shown, result = gives.split(", "), numbers(eval(expression, names))
        assert len(shown) == len(result), (call, result)
        for text, number in zip(shown, result, strict=True):
            digits = len(re.sub(r"e.*|\D", "", text).lstrip("0"))
            assert text in (str(number), f"{number:.{max(digits, 6)}g}"), (call, result)


def check_section(text):
    names, checked = {}, 0
    parts = r"```(\w+)\n(.*?)```|`([^`\n]+)` \| ([^|\n]+) \| [^|\n]+ \|\n"
    for language, code, call, gives in re.findall(parts, text, re.DOTALL):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, "findings.md", None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(test, clear_globs=False).failed == 0
            names = test.globs
        elif language:
            exec(code, names)
        else:
            check_call(call, gives, names)
        checked += 1
    assert checked
    return checked


if __name__ == "__main__":
    check_section(SECTIONS[sys.argv[1]])
