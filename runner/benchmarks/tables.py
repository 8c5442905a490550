"""Measurements against targets, and their Markdown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Point(NamedTuple):
    """One size of one work."""

    name: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float
    """The least ratio that meets it."""
    copy_seconds: float | None = None
    """Given if coming near a copy meets it too."""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def margin(self) -> float:
        """At least 1 where the target is met."""
        return max(self.ratio / self.target, (self.copy_seconds or 0) / self.seconds / NEAR_COPY)


class Line(NamedTuple):
    work: str
    points: Sequence[Point]


NEAR_COPY = 0.9
_MOST_LISTED = 4


def spell_seconds(seconds: float) -> str:
    for unit, scale in ("ns", 1e9), ("µs", 1e6), ("ms", 1e3):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def spell_ratio(ratio: float) -> str:
    return f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def markdown(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(heads), *lines[1:]])


def _ratio_cell(point: Point) -> str:
    text = spell_ratio(point.ratio)
    if point.copy_seconds and point.ratio < point.target and point.margin >= 1:
        text += f" (copy {spell_ratio(point.copy_seconds / point.seconds)})"
    return text if point.margin >= 1 else f"**{text}**"


def _row(line: Line) -> list[str]:
    points = line.points
    worst = min(points, key=lambda point: point.margin)
    best = max(points, key=lambda point: point.ratio)
    met = sum(point.margin >= 1 for point in points)
    is_listed = len(points) <= _MOST_LISTED
    return [
        line.work,
        ", ".join(map(_ratio_cell, points))
        if is_listed
        else f"{_ratio_cell(worst)} to {_ratio_cell(best)}",
        f"{worst.target:.2g}" + (", or copy" if worst.copy_seconds else ""),
        "yes" if met == len(points) else f"**{met} of {len(points)}**" if met else "**no**",
        worst.name,
        spell_seconds(worst.seconds),
        f"{worst.peer} {spell_seconds(worst.peer_seconds)}",
    ]


def targets(lines: Iterable[Line]) -> str:
    heads = "Work", "Peer's time / ours", "Target", "Met", "Worst at", "Ours there", "Peer there"
    return markdown(heads, map(_row, lines))
