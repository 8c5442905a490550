"""The `cpu` back end against PyTorch and JAX, on the cases of corpus/bench/table.lua."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from harness import HERE, Failure, Harness, Timing, axes_of
from tables import Line, Point

TORCH = f"{HERE}/peers/torch_peer.py"
JAX = f"{HERE}/peers/jax_peer.py"
COMPILED = f"{TORCH},mode=compiled,label=torch.compile"
JAX_WIDENED = f"{JAX},products=widened,label=jax-widened"
# Below this, calling a compiled graph takes longer than another peer's whole work.
_LEAST_COMPILED = 1 << 16

Size = tuple[str, str, int]
"""A test, and its axes `work` and `n`."""


def _widened(gemm: str) -> str:
    return f"{HERE}/peers/torch_widened.py,gemm={gemm},label={gemm}-widened"


def size_of(case: str) -> Size:
    axes = axes_of(case)
    return case.split(":")[1], axes["work"], int(axes["n"])


def select(harness: Harness, *tests: str) -> list[str]:
    return [case for case in harness.cases("table.lua") if size_of(case)[0] in tests]


def _race(harness: Harness, cases: Sequence[str], *peers: str) -> list[Timing]:
    return harness.bench("table.lua", cases, ["cpu", *peers]) if cases else []


def _duels(timings: Iterable[Timing]) -> Iterator[tuple[Size, Timing, Timing]]:
    """Our time and the fastest peer's. A peer may also take a fused chain call by call."""
    by_size: dict[Size, list[Timing]] = defaultdict(list)
    for timing in timings:
        by_size[size_of(timing.id)].append(timing)
    for size, group in by_size.items():
        ours = [each for each in group if each.backend == "cpu" and "fused" not in each.axes]
        peers = [each for each in group if each.backend != "cpu"]
        if not peers:
            raise Failure(f"no peer passed {group[0].id}")
        if ours:
            yield size, ours[0], min(peers, key=lambda each: each.seconds)


def _lines(points: Iterable[tuple[str, Point]]) -> list[Line]:
    by_work: dict[str, list[Point]] = defaultdict(list)
    for work, point in points:
        by_work[work].append(point)
    return [Line(*each) for each in by_work.items()]


def _title(test: str, work: str) -> str:
    first, _, second = work.partition("-")
    if test == "cast":
        return f"{first} to {second}"
    return f"`{first}`, {second}" if second else f"x·x to e4m3fn, fused, {first}"


def _streams(timings: Iterable[Timing]) -> list[Line]:
    points = []
    for (test, work, n), ours, peer in sorted(_duels(timings), key=lambda duel: duel[0][2]):
        name = f"2^{n.bit_length() - 1}"
        point = Point(name, ours.seconds, peer.backend, peer.seconds, 2, ours.yardstick_seconds)
        points.append((_title(test, work), point))
    return _lines(points)


def casts(harness: Harness) -> list[Line]:
    return _streams(_race(harness, select(harness, "cast"), TORCH, JAX))


def elementwise(harness: Harness) -> list[Line]:
    return _streams(_race(harness, select(harness, "binary", "activation"), TORCH, JAX))


def chains(harness: Harness) -> list[Line]:
    """Work that takes an eager library several passes, so that compiling it can win."""
    cases = select(harness, "square-to-e4m3fn", "quantization", "rows")

    def gains(case: str) -> bool:
        _, work, n = size_of(case)
        is_one_kernel = work.startswith(("softmax", "layer_norm"))
        return n >= _LEAST_COMPILED and not is_one_kernel and "fused" not in axes_of(case)

    # On larger data, eager calls that pass over it several times cannot win.
    eager = [case for case in cases if not gains(case) or size_of(case)[2] == _LEAST_COMPILED]
    timings = _race(harness, eager, TORCH, JAX)
    return _streams(timings + _race(harness, list(filter(gains, cases)), COMPILED, JAX))


def large_products(harness: Harness) -> list[Line]:
    cases = select(harness, "large-product")
    timings = _race(harness, cases, _widened("onednn"), _widened("numpy"), JAX_WIDENED)
    points = []
    for (_, work, n), ours, peer in _duels(timings):
        target = 1.5 if work in ("e2m1", "i8") else 1
        point = Point(f"{n}³", ours.seconds, peer.backend, peer.seconds, target)
        points.append((f"GEMM, {work}, 1024³ and 2048³", point))
    return _lines(points)


def small_products(harness: Harness) -> list[Line]:
    titles = {
        "small-product": ("GEMM, 16³ to 128³", "{0}³"),
        "batched-product": ("Batched GEMM, 16³ and 64³", "{0}³"),
        "matrix-vector": ("Matrix times vector, 1024² and 4096²", "{0}²"),
    }
    timings = _race(harness, select(harness, *titles), TORCH, JAX, _widened("torch"), JAX_WIDENED)
    points = []
    for (test, work, n), ours, peer in _duels(timings):
        title, size = titles[test]
        point = Point(f"{work} {size.format(n)}", ours.seconds, peer.backend, peer.seconds, 2)
        points.append((f"{title}, five formats", point))
    return _lines(points)
