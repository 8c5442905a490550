"""JAX, with 64-bit types on. Every program goes through jax.jit."""

from .. import Adapter

adapter = Adapter(
    modules=["jax"],
    distributions=["jax", "jaxlib"],
    environment={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},  # several workers share a device
)
