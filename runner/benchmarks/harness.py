"""Runs the lprun under test, and times it and Python's own calls."""

import fnmatch
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
CORPUS = HERE.parents[1] / "corpus"
THREADS = len(os.sched_getaffinity(0))


class Failure(Exception):
    """A measurement that cannot be trusted."""


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the runner or of a worker, whichever is larger."""


class Timing(NamedTuple):
    """A row of `lprun bench --json`."""

    id: str
    backend: str
    seconds: float
    yardstick: str
    yardstick_seconds: float

    @property
    def axes(self) -> dict[str, str]:
        return axes_of(self.id)


def axes_of(case: str) -> dict[str, str]:
    return dict(axis.split("=") for axis in case.rpartition(":")[2].split(","))


@dataclass
class Harness:
    build: Path
    scratch: Path
    only: str
    """A glob over the IDs of the benchmarks' cases."""

    def lprun(self, *arguments: object, allowed: Sequence[int] = (0,)) -> Usage:
        return self.run(self.build / "bin/lprun", *arguments, allowed=allowed)

    def run(self, *command: object, allowed: Sequence[int] = (0,)) -> Usage:
        """In the scratch folder, where it leaves what the command printed in `log`."""
        words = [str(word) for word in command]
        environment = {**os.environ, "LPRUN_PYTHON": sys.executable}
        with open(self.scratch / "log", "w") as log:
            start = time.perf_counter()
            child = subprocess.Popen(
                words, cwd=self.scratch, env=environment, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in allowed:
            raise Failure(f"{' '.join(words)} gave status {child.returncode}:\n{self.log[-2000:]}")
        return Usage(seconds, usage.ru_maxrss << 10)

    @property
    def log(self) -> str:
        return (self.scratch / "log").read_text()

    def cases(self, file: str) -> list[str]:
        self.lprun("list", CORPUS / "bench" / file, "--tier", "full")
        return fnmatch.filter(self.log.split(), self.only)

    def bench(self, file: str, cases: Iterable[str], backends: Iterable[str]) -> list[Timing]:
        """A peer that fails a case has no time for it, and any other failure is an error."""
        (self.scratch / "cases.txt").write_text("\n".join(cases))
        arguments = ["--cases=cases.txt", "--json=bench.json", "--timeout=300"]
        arguments += [f"--backend={each}" for each in backends]
        self.lprun("bench", CORPUS / "bench" / file, *arguments, allowed=(0, 1))
        report: dict[str, Any] = json.loads((self.scratch / "bench.json").read_text())
        for case in report["cases"]:
            message = f"{case['id']} {case['status']} on {case['backend']}: {case.get('reason')}"
            if case["backend"] in ("cpu", "reference") and case["status"] != "passed":
                raise Failure(message)
            if case["status"] == "failed":
                print(message, file=sys.stderr)
        return [Timing(*(row[key] for key in Timing._fields)) for row in report["timings"]]


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call: Callable[[], object]) -> float:
    """Of up to five calls, or fewer once they have taken a second. The first may be a cold one."""
    times = [seconds_of(call), seconds_of(call)]
    while len(times) < 5 and sum(times) < 1:
        times.append(seconds_of(call))
    return statistics.median_low(times)
