"""Python functions as a back end of lprun.

    import lprun

    backend = lprun.Backend("mine", framework="torch")

    @backend.operator("add", formats=["f32", "bf16"])
    def add(x, y):
        return my_add(x, y)

`lprun corpus --backend my_kernels.py` then judges it.
"""

# None of these may import NumPy: a worker must be able to say that it is missing.
from .backend import Backend
from .errors import Failed, Invalid, Unsupported
from .options import Option

__all__ = ["Backend", "Failed", "Invalid", "Option", "Unsupported"]
