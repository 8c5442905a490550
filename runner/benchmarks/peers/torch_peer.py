"""PyTorch as a user who wants speed would call it: no checks, and `out` wherever it takes one."""

from typing import Any

import heap
import lprun
import torch
from lprun.adapters.torch import operators as adapter
from torch.nn import functional

heap.keep_freed_memory()


def _profile() -> Any:
    adapter.backend.settings.update(backend.settings)
    assert callable(adapter.backend.profile)
    return adapter.backend.profile()


backend = lprun.Backend("torch", torch.__version__, framework="torch", profile=_profile)

backend.operator("add")(lambda x, y, out=None: torch.add(x, y, out=out))
backend.operator("mul")(lambda x, y, out=None: torch.mul(x, y, out=out))
backend.operator("exp")(lambda x, out: torch.exp(x, out=out))
backend.operator("gelu")(lambda x, out: functional.gelu(x, out=out))
backend.operator("silu")(lambda x, out: torch._C._nn.silu(x, out=out))
backend.operator("softmax")(lambda x, out: torch.softmax(x, -1, out=out))
backend.operator("layer_norm")(lambda x, w, b: torch.layer_norm(x, w.shape, w, b))
backend.operator("rms_norm")(lambda x, w: torch.rms_norm(x, w.shape, w, 1e-5))
backend.operator("cast")(lambda x, dtype, out=None: x.to(dtype) if out is None else out.copy_(x))


backend.operator("matmul", ["f16", "bf16"])(lambda x, y, out: torch.matmul(x, y, out=out))
_ONE = torch.ones(())


@backend.operator("matmul", ["i8", "e4m3fn"])
def narrow_matmul(x: Any, y: Any, dtype: Any, out: Any) -> Any:
    if x.ndim > 2:
        raise lprun.Unsupported("torch has no batched product of 8-bit operands")
    if dtype is torch.int32:
        return torch._int_mm(x, y, out=out)
    return torch._scaled_mm(x, y, _ONE, _ONE, out_dtype=dtype, out=out)


@backend.operator("quantize")
def quantize(x: Any, *, dtype: Any, axis: int = -1, block: Any = ()) -> Any:
    """By rows, or as MX does."""
    largest = torch.finfo(dtype).max
    groups = x.unflatten(-1, (-1, block[0])) if block else x
    amax = groups.abs().amax(-1, keepdim=True).float()
    if block:
        codes = (amax.view(torch.int32) >> 23).sub(int(largest).bit_length() - 1).clamp(min=0)
        scales = codes.to(torch.uint8).view(torch.float8_e8m0fnu)
        inverse = ((254 - codes) << 23).view(torch.float32)
    else:
        scales = amax / largest
        inverse = 1 / scales
    values = (groups * inverse).clamp_(-largest, largest).to(dtype)
    return values.view(x.shape), scales.squeeze(-1)


@backend.operator("dequantize")
def dequantize(values: Any, scales: Any, *, dtype: Any, block: Any) -> Any:
    """MX, whose products are exact in bf16."""
    powers = (scales.view(torch.uint8).to(torch.int32) << 23).view(torch.float32).to(dtype)
    groups = values.to(dtype).unflatten(-1, (-1, block[0]))
    return groups.mul_(powers.unsqueeze(-1)).view(values.shape)
