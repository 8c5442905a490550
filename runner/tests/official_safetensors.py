"""Writes tensors for lp.load, and reads an export, with the official safetensors package."""

import json
import sys
from pathlib import Path

import torch
from safetensors import deserialize
from safetensors.torch import load_file, save_file

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3fn": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "e4m3fnuz": torch.float8_e4m3fnuz,
    "e5m2fnuz": torch.float8_e5m2fnuz,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u64": torch.uint64,
    "u32": torch.uint32,
    "u16": torch.uint16,
    "u8": torch.uint8,
    "bool": torch.bool,
}


def write():
    """Each tensor lies beside its values as f64, which PyTorch has converted."""
    values = torch.tensor([[0.0, 1, 3], [96, 2, 7]])
    tensors = {name: values.to(dtype) for name, dtype in DTYPES.items()}
    tensors |= {f"{name} values": tensor.double().clone() for name, tensor in tensors.items()}
    tensors["e2m1"] = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    tensors["e2m1 values"] = torch.tensor([[0.5, 1, 6, -6]], dtype=torch.float64)
    save_file(tensors, "theirs.safetensors")


def answer(folder):
    """Widens each input with PyTorch, which takes its format from the file alone."""
    inputs = load_file(folder / "inputs/0001.safetensors")
    outputs, notes = {}, {}
    for call in json.loads((folder / "programs/0001.json").read_text())["calls"]:
        (node,) = call["nodes"]
        (operand,), (result,) = node["operands"], node["results"]
        if {operand["format"], result["format"]} <= DTYPES.keys():
            x = inputs[call["storages"][operand["storage"]]["input"]]
            assert x.dtype == DTYPES[operand["format"]]
            outputs[result["output"]] = x.to(DTYPES[result["format"]], copy=True)
        else:
            notes[call["name"]] = "unsupported: PyTorch lacks the format"
    save_file(outputs, folder / "outputs/0001.safetensors", notes)


def check(folder):
    """The package takes every file, and finds in it just what the calls say."""
    for part in json.loads((folder / "export.json").read_text())["parts"]:
        found = deserialize((folder / part["inputs"]).read_bytes())
        calls = json.loads((folder / part["programs"]).read_text())["calls"]
        storages = [each for call in calls for each in call["storages"] if "input" in each]
        said = {each["input"]: (each["dtype"], each["shape"]) for each in storages}
        assert said and said == {name: (each["dtype"], each["shape"]) for name, each in found}


{"write": write, "answer": answer, "check": check}[sys.argv[1]](*map(Path, sys.argv[2:]))
