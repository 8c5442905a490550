"""JAX's adapter, with quantization and RMS norm written in jax.numpy, and 16-bit steps in f32."""

from collections.abc import Callable
from typing import Any

import heap
import jax
import jax.numpy as jnp
import lprun
from jax import lax, nn
from lprun.adapters.jax import operators as adapter

heap.keep_freed_memory()
jax.config.update("jax_cpu_enable_async_dispatch", False)  # waking a thread outlasts a small call

backend = lprun.Backend(
    "jax",
    jax.__version__,
    framework="jax",
    profile=adapter.backend.profile,
    options=[lprun.Option("products", "widened: f32 GEMM of widened operands", ["own", "widened"])],
)
for _name in "add", "mul", "exp", "cast":
    backend.kernels[_name, False] = adapter.backend.kernels[_name, False]


def _in_f32(name: str, function: Callable[..., Any]) -> None:
    @backend.operator(name)
    def call(*operands: Any) -> Any:
        return function(*(x.astype(jnp.float32) for x in operands)).astype(operands[0].dtype)


_in_f32("gelu", lambda x: nn.gelu(x, approximate=False))
_in_f32("silu", nn.silu)
_in_f32("softmax", nn.softmax)
_in_f32("layer_norm", lambda x, w, b: nn.standardize(x, epsilon=1e-5) * w + b)
_in_f32("rms_norm", lambda x, w: x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w)


@backend.operator("matmul")
def matmul(x: Any, y: Any, *, dtype: Any) -> Any:
    if backend.settings["products"] == "widened":
        return jnp.matmul(x.astype(jnp.float32), y.astype(jnp.float32)).astype(dtype)
    if x.dtype == jnp.float4_e2m1fn:
        raise lprun.Unsupported("XLA has no product of 4-bit floats on a processor")
    return jnp.matmul(x, y, preferred_element_type=dtype)


_SCALES_BY_BLOCK = {(): jnp.float32, (32,): jnp.float8_e8m0fnu, (16,): jnp.float8_e4m3fn}


def _power_of_two(code: Any) -> Any:
    return lax.bitcast_convert_type(code.astype(jnp.int32) << 23, jnp.float32)


@backend.operator("quantize")
def quantize(x: Any, tensor_scale: Any = 1, *, dtype: Any, axis: int = -1, block: Any = ()) -> Any:
    """By rows, or as MX or NVFP4 does."""
    scale_dtype = _SCALES_BY_BLOCK[block]
    largest = float(jnp.finfo(dtype).max)
    groups = (x.reshape(len(x), -1, *block) if block else x).astype(jnp.float32)
    amax = jnp.abs(groups).max(-1, keepdims=True)
    if scale_dtype == jnp.float8_e8m0fnu:
        exponents = lax.bitcast_convert_type(amax, jnp.int32) >> 23
        codes = jnp.maximum(exponents - (int(largest).bit_length() - 1), 0)
        scales = lax.bitcast_convert_type(codes.astype(jnp.uint8), scale_dtype)
        inverse = _power_of_two(254 - codes)
    else:
        most = float(jnp.finfo(scale_dtype).max)
        scales = jnp.minimum(amax / largest / tensor_scale, most).astype(scale_dtype)
        inverse = 1 / (scales.astype(jnp.float32) * tensor_scale)
    values = jnp.clip(groups * inverse, -largest, largest).astype(dtype)
    return values.reshape(x.shape), scales.squeeze(-1)


@backend.operator("dequantize")
def dequantize(values: Any, scales: Any, *, dtype: Any, block: Any) -> Any:
    """MX."""
    powers = _power_of_two(lax.bitcast_convert_type(scales, jnp.uint8))
    groups = values.reshape(len(values), -1, *block).astype(jnp.float32)
    return (groups * powers[..., None]).astype(dtype).reshape(values.shape)
