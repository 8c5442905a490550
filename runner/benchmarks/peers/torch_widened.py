"""Low-precision products by widening in PyTorch, an f32 GEMM, and narrowing, all preallocated."""

import functools
from typing import Any

import heap
import lprun
import numpy as np
import torch

heap.keep_freed_memory()

backend = lprun.Backend(
    "torch-widened",
    torch.__version__,
    framework="torch",
    options=[lprun.Option("gemm", "whose f32 GEMM", ["torch", "onednn", "numpy"])],
)


@functools.lru_cache(maxsize=1)
def _scratch(*layouts: Any) -> list[Any]:
    return [torch.empty_strided(*layout) for layout in layouts]


@backend.operator("matmul")
def matmul(x: Any, y: Any, dtype: Any, out: Any) -> Any:
    a, b, c = _scratch((x.shape, x.stride()), (y.shape, y.stride()), (out.shape, out.stride()))
    a.copy_(x)
    b.copy_(y)
    gemm = backend.settings["gemm"]
    if gemm == "torch":
        torch.matmul(a, b, out=c)
    elif gemm == "numpy":
        np.matmul(a.numpy(), b.numpy(), out=c.numpy())
    elif a.ndim == 2:
        c = torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")
    else:
        raise lprun.Unsupported("torch has no batched f32 product through oneDNN")
    return out.copy_(c)
