"""PyTorch, eager or through torch.compile."""

from ...options import Option
from .. import Adapter

adapter = Adapter(
    modules=["torch"],
    distributions=["torch"],
    options=[
        Option("mode", "compiled takes fused programs whole", ["eager", "compiled"]),
        Option("compiler", "torch.compile's backend; the default is inductor"),
    ],
    environment={"PYTORCH_ENABLE_MPS_FALLBACK": "0", "PYTORCH_ENABLE_XPU_FALLBACK": "0"},
)
