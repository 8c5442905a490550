"""lprun's operators as JAX calls."""

from typing import Any

import jax.numpy as jnp
from jax import lax, nn

from ... import Backend, Unsupported
from .. import limits
from ..numpy.tensors import NAMES

_PROFILE: list[dict[str, Any]] = [
    # XLA runs with the processor's flush-to-zero and denormals-are-zero modes on.
    {"formats": ["f64", "f32", "bf16"], "flush_subnormals": True},
    # xla_allow_excess_precision is on by default, and its code generator contracts into fma.
    {"excess_precision": True, "contraction": True},
    # Its simplifier turns division by a broadcast value into a product.
    {"operators": ["div"], "reciprocal_division": True},
    limits.SAVED_STEPS,
    # These are formulas over other operators, each of which gives the tensor's type.
    {"operators": ["sigmoid", "silu", "gelu", "normalization"], "narrow_steps": True},
]
backend = Backend("jax", framework="jax", profile=_PROFILE)


def _plain(name: str, function: Any) -> None:
    backend.operator(name)(lambda *operands: function(*operands))


for _name in ("add", "abs", "sqrt", "minimum", "maximum", "where", "exp", "log", "tanh"):
    _plain(_name, getattr(jnp, _name))
for _name in ("relu", "sigmoid", "silu"):
    _plain(_name, getattr(nn, _name))
_plain("sub", jnp.subtract)
_plain("mul", jnp.multiply)
_plain("neg", jnp.negative)
_plain("eq", jnp.equal)
_plain("ne", jnp.not_equal)
_plain("lt", jnp.less)
_plain("le", jnp.less_equal)
_plain("gt", jnp.greater)
_plain("ge", jnp.greater_equal)
_plain("erf", lax.erf)
_plain("rsqrt", lax.rsqrt)
backend.operator("gelu")(lambda x, approximate="none": nn.gelu(x, approximate == "tanh"))
backend.operator("softmax")(lambda x, axis=-1: nn.softmax(x, axis))
backend.operator("log_softmax")(lambda x, axis=-1: nn.log_softmax(x, axis))


@backend.operator("layer_norm")
def layer_norm(x: Any, *, axis: int = -1, eps: float = 1e-5) -> Any:
    """JAX has no weight or bias, and warns that its default algorithm cancels."""
    limits.require_eps(eps)
    return nn.standardize(x, axis, epsilon=eps, algorithm="stable")


def _is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


@backend.operator("div")
def div(x: Any, y: Any) -> Any:
    return jnp.divide(x, y) if _is_float(x.dtype) else lax.div(*jnp.broadcast_arrays(x, y))


@backend.operator("cast")
def cast(x: Any, *, dtype: Any, saturate: bool = False) -> Any:
    # XLA clamps a float into an integer, which serves the calls that leave overflow open too.
    clamps = _is_float(x.dtype) and not _is_float(dtype)
    if not clamps and NAMES[dtype] not in limits.WITHOUT_OVERFLOW:
        limits.require_policy(saturate, saturates=False)
    return x.astype(dtype)


@backend.operator("clip")
def clip(x: Any, *, min: Any = None, max: Any = None) -> Any:
    limits.require_ordered_bounds(min, max)
    return jnp.clip(x, *(None if bound is None else x.dtype.type(bound) for bound in (min, max)))


@backend.operator("sum")
def sum_(x: Any, *, axes: Any = None, keepdims: bool = False) -> Any:
    return jnp.sum(x, axes, keepdims=keepdims, promote_integers=False)


@backend.operator("mean")
def mean(x: Any, *, axes: Any = None, keepdims: bool = False) -> Any:
    return jnp.mean(x, axes, keepdims=keepdims)


@backend.operator("max")
def max_(x: Any, *, axes: Any = None, keepdims: bool = False) -> Any:
    return jnp.max(x, axes, keepdims=keepdims)


@backend.operator("argmax")
def argmax(x: Any, *, axes: Any = None, keepdims: bool = False) -> Any:
    return jnp.argmax(x, limits.one_axis(x, axes), keepdims=keepdims)


@backend.operator("matmul")
def matmul(x: Any, y: Any, *, dtype: Any) -> Any:
    return jnp.matmul(x, y, precision="highest", preferred_element_type=dtype)


@backend.operator("bmm")
def bmm(x: Any, y: Any, *, dtype: Any) -> Any:
    limits.require_batches(x, y)
    return matmul(x, y, dtype=dtype)


_ELEMENTS = ("e4m3fn", "e5m2", "e2m1")


@backend.operator("scaled_matmul", _ELEMENTS)
def scaled_matmul(
    x: Any,
    y: Any,
    x_scales: Any,
    y_scales: Any,
    *,
    dtype: Any,
    x_block: Any = (),
    y_block: Any = (),
) -> Any:
    scales = {NAMES[x_scales.dtype], NAMES[y_scales.dtype]}
    if NAMES[y.dtype] not in _ELEMENTS or not scales <= {"e8m0", "e4m3fn"}:
        raise Unsupported("lax.scaled_dot is for MX and NVFP4")
    if NAMES[dtype] not in ("f32", "bf16"):
        raise Unsupported("lax.scaled_dot gives f32 or bf16")
    # It has no block length, but divides K by the number of scales.
    for block, count in ((x_block, x_scales.shape[1:]), (y_block, y_scales.shape[:1])):
        if len(block) != 1 or block[0] < 2 or x.shape[1:] != (block[0] * sum(count),) or 0 in count:
            raise Unsupported("lax.scaled_dot takes whole blocks along K")
    return lax.scaled_dot(
        x, y, lhs_scale=x_scales, rhs_scale=y_scales, preferred_element_type=dtype
    )
