"""Looks for slow paths: every operator and gradient, on the cases of corpus/bench/width.lua."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from harness import Harness, Timing
from tables import markdown, spell_ratio

_BACKENDS = "cpu", "reference"


def _slowdown(timing: Timing) -> float:
    return timing.seconds / timing.yardstick_seconds


def _cells(timings: Sequence[Timing]) -> list[str]:
    worst = max(timings, key=_slowdown)
    call = f"`{worst.axes['call']}`{' gradient' if 'gradient' in worst.axes else ''}"
    median = statistics.median(map(_slowdown, timings))
    return [spell_ratio(median), f"{spell_ratio(_slowdown(worst))}, {call}"]


def width(harness: Harness) -> str:
    cases = harness.cases("width.lua")
    kinds: dict[str, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    for timing in harness.bench("width.lua", cases, _BACKENDS) if cases else ():
        kinds[timing.axes["kind"]][timing.backend].append(timing)
    rows = [
        [kind, str(len(group["cpu"])), *_cells(group["cpu"]), *_cells(group["reference"])]
        for kind, group in kinds.items()
    ]
    heads = "Operands", "Calls", "`cpu`: median", "Worst", "Reference: median", "Worst"
    return markdown(heads, rows)
