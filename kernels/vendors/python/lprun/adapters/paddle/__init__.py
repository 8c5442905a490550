"""PaddlePaddle, in each of the ways that it can run an operator."""

from ...options import Option
from .. import Adapter

_MODES = ("eager", "keywords", "static", "onednn", "prim", "to_static")

adapter = Adapter(
    modules=["paddle"],
    distributions=["paddlepaddle", "paddlepaddle-gpu", "paddlepaddle-xpu"],
    options=[Option("mode", "how Paddle runs the operators", _MODES)],
    environment={"FLAGS_enable_api_kernel_fallback": "0"},
)
