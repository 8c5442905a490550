"""NumPy, with the formats of ml_dtypes where that is installed."""

from .. import Adapter

adapter = Adapter(modules=["numpy"], distributions=["numpy", "ml_dtypes"])
