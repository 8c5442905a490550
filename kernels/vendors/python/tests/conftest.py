"""Runs lprun as its users do, on a file of kernels and a file of cases."""

import json
import os
import subprocess
import textwrap
from typing import NamedTuple

import pytest


class Run(NamedTuple):
    status: int
    text: str
    cases: dict
    backend: dict

    def verdicts(self):
        """The kind of each case's failure, or else its status."""
        return {name: case.get("kind", case["status"]) for name, case in self.cases.items()}

    def reason(self, name):
        return self.cases[name]["reason"]


@pytest.fixture
def judge(tmp_path):
    """Each keyword is a case: its name, and the Lua of its body. `x` and `y` are f32 vectors."""

    def run(kernels=None, backend="mine.py", arguments=(), **cases):
        if kernels is not None:
            source = "import lprun\nimport numpy as np\n" + textwrap.dedent(kernels)
            (tmp_path / "mine.py").write_text(source)
        lua = ['local lp = require "lp"']
        for name, body in (cases or {"add": "lp.check(x + y)"}).items():
            fuse = "fuse = true," if name.startswith("fused") else ""
            lua.append(f'lp.test "{name}" {{ {fuse} run = function()')
            lua.append('local x, y = lp.input("f32", { 7 }), lp.input("f32", { 7 })')
            lua.append(f"{body}\nend }}")
        (tmp_path / "cases.lua").write_text("\n".join(lua))
        command = [os.environ["LPRUN"], "cases.lua", "--backend", backend, "--jobs", "1"]
        done = subprocess.run(
            [*command, *arguments, "--json", "-"], cwd=tmp_path, capture_output=True, text=True
        )
        print(done.stderr)
        report = json.loads(done.stdout or '{"cases": [], "backends": [{}]}')
        by_name = {case["id"].partition(":")[2]: case for case in report["cases"]}
        return Run(done.returncode, done.stderr, by_name, report["backends"][0])

    return run
