"""ONNX Runtime, on a small ONNX graph for each program."""

from .. import Adapter

adapter = Adapter(
    modules=["onnxruntime", "onnx"],
    distributions=["onnxruntime", "onnxruntime-gpu", "onnx"],
    # Its official builds would otherwise report every session of a test run to their makers.
    environment={"ORT_DISABLE_TELEMETRY": "1"},
)
