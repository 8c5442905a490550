"""runner/benchmarks: its verdicts on targets, and its tables. No speed is asserted."""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
sys.path.insert(0, str(BENCHMARKS))

from tables import Line, Point, targets  # noqa: E402


def cells(row):
    return [cell.strip() for cell in row.strip("|").split("|")]


def measure(*arguments):
    build = Path(os.environ["LPRUN"]).parents[1]
    command = [sys.executable, BENCHMARKS, f"--build={build}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_line_shows_its_miss_though_another_ratio_is_lower():
    points = [
        Point("fast", 1e-6, "a", 3e-6, 2, 1e-7),
        Point("missed", 2e-3, "b", 3e-3, 2, 1e-3),
        Point("near a copy", 1, "c", 1.1, 2, 0.95),
    ]
    row = cells(targets([Line("work", points)]).splitlines()[-1])
    ratios = "3.00, **1.50**, 1.10 (copy 0.95)"
    assert row == ["work", ratios, "2, or copy", "**2 of 3**", "missed", "2 ms", "b 3 ms"]


def test_every_peer_of_a_chain_passes_and_each_work_gets_a_line():
    done = measure("chains", "--only=*:n=1024,*")
    assert done.returncode == 0 and "failed" not in done.stderr, done.stderr
    works = [cells(row)[0] for row in done.stdout.splitlines() if "2^10" in row]
    assert len(works) == 10 and "`quantize`, nvfp4" in works


def test_an_unknown_row_is_refused():
    done = measure("cast")
    assert done.returncode == 2 and "there is no row cast; there are" in done.stderr
