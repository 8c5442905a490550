"""Measures lprun beside its peers, and prints the tables of docs/performance.md."""

import argparse
import importlib.metadata
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import judging
import rivals
import runs
from commands import commands
from harness import HERE, THREADS, Failure, Harness
from tables import Line, spell_ratio, spell_seconds, targets
from width import width

TABLES: dict[str, Callable[[Harness], str]] = {"commands": commands, "width": width}
TARGETS: dict[str, Callable[[Harness], list[Line]]] = {
    "casts": rivals.casts,
    "elementwise": rivals.elementwise,
    "chains": rivals.chains,
    "large-products": rivals.large_products,
    "small-products": rivals.small_products,
    "exact": judging.exact,
    "judging": judging.judging,
    "small-cases": runs.small_cases,
    "sweep": runs.sweep,
    "start": runs.start,
}
_PEERS = "torch", "jax", "numpy", "ml_dtypes", "python-flint"


def describe_machine(harness: Harness) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    harness.lprun("bench", "--backend=cpu", "--filter=*table:cast:n=1024,work=f32-bf16")
    kernels = re.search(r"(\w+) kernels", harness.log)
    blas = re.search(r"(OpenBLAS \S+).* (\w+) MAX_THREADS", harness.log)
    versions = [f"{name} {importlib.metadata.version(name)}" for name in _PEERS]
    if blas:
        versions.append(f"{blas[1]} with its {blas[2]} kernels")
    return (
        f"Measured on {THREADS} threads of {model[1] if model else platform.machine()}"
        f"{f' ({kernels[1]})' if kernels else ''}, against {', '.join(versions)}."
    )


def show_points(lines: list[Line]) -> None:
    """The table keeps only each line's worst."""
    for work, points in lines:
        for point in points:
            ours, peer = spell_seconds(point.seconds), spell_seconds(point.peer_seconds)
            ratio = spell_ratio(point.ratio)
            print(f"{work} {point.name}: {ours}, {point.peer} {peer}, {ratio}", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    rows = [*TABLES, *TARGETS]
    parser = argparse.ArgumentParser("./bootstrap bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(rows)} (default: all)")
    parser.add_argument("--only", default="*", metavar="GLOB", help="of corpus/bench's case IDs")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build", metavar="FOLDER")
    arguments = parser.parse_args()
    for row in set(arguments.rows) - set(rows):
        parser.error(f"there is no row {row}; there are {', '.join(rows)}")
    arguments.rows = [row for row in rows if row in (arguments.rows or rows)]
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if "OPENBLAS_CORETYPE" in os.environ:
        print("OPENBLAS_CORETYPE is set, and may slow OpenBLAS down", file=sys.stderr)
    lines: list[Line] = []
    tables: list[str] = []
    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        harness = Harness(arguments.build.resolve(), Path(scratch), arguments.only)
        machine = describe_machine(harness)
        for row in arguments.rows:
            start = time.monotonic()
            try:
                if row in TABLES:
                    tables.insert(0, TABLES[row](harness))
                else:
                    measured = [line for line in TARGETS[row](harness) if line.points]
                    show_points(measured)
                    lines += measured
            except Failure as failure:
                print(f"{row} is left out: {failure}", file=sys.stderr)
                status = 1
            print(f"{row} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    print(machine, *([targets(lines)] if lines else []), *tables, sep="\n\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
