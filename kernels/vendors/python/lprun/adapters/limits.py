"""Where most libraries part from lprun's definitions: calls to skip, and a departure."""

import math
from collections.abc import Iterable
from typing import Any

from ..errors import Unsupported

WITHOUT_OVERFLOW = ("e3m2", "e2m3", "e2m1", "bool")
"""Formats into which a cast is the same with and without `saturate`."""


def floats(formats: Iterable[str]) -> list[str]:
    return [name for name in formats if name[0] in "fbe" and name != "bool"]


SAVED_STEPS: dict[str, Any] = {
    "operators": ["activation", "normalization"],
    "gradients": True,
    "narrow_steps": True,
}
"""Autograd works from results that were saved in the tensor's own format."""


def require_policy(asked: bool, saturates: bool) -> None:
    """For a cast that has one fixed way to overflow."""
    if asked != saturates:
        raise Unsupported(f"this conversion {'always' if saturates else 'never'} saturates")


def require_ordered_bounds(low: float | None, high: float | None) -> None:
    """For a clip that is documented as minimum(maximum(x, low), high), whatever the bounds."""
    is_crossed = low is not None and high is not None and low > high
    if is_crossed or low != low or high != high:
        raise Unsupported("this clip is defined for crossed and NaN bounds")


def require_finite(*reals: float) -> None:
    """For a formula that is documented for any value of its attributes."""
    if not all(map(math.isfinite, reals)):
        raise Unsupported("this operator is defined for infinite and NaN attributes")


def require_eps(eps: float) -> None:
    """For a norm that is documented to add any eps to the variance."""
    if not 0 <= eps < math.inf:
        raise Unsupported("this norm is defined for a negative or infinite eps")


def require_batches(x: Any, y: Any) -> None:
    """For a matmul that stands in for bmm: it rightly takes other ranks, and broadcasts."""
    if x.ndim != 3 or y.ndim != 3 or (x.shape[0] == 1) != (y.shape[0] == 1):
        raise Unsupported("bmm is matmul here, which takes more shapes")


def require_axes(x: Any, axes: Any) -> None:
    """For a library that lets a scalar have the axis 0."""
    if x.ndim == 0 and axes not in (None, ()):
        raise Unsupported("a scalar has an axis here")


def one_axis(x: Any, axes: tuple[int, ...] | None) -> int | None:
    """For an argmax that takes one axis, or None for all."""
    require_axes(x, axes)
    if axes is not None and len(axes) != 1:
        raise Unsupported("argmax takes one axis, or all")
    return axes[0] if axes else None
