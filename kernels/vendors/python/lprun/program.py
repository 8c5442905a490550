"""Programs, read from the structs of <lprun/program.h>."""

import ctypes
import functools
import math
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .memory import Buffer

_PROGRAM = struct.Struct("4P4i")
_NODE = struct.Struct("24s2i8i8i2iIi")
_TENSOR = struct.Struct("40s2iq8q8q")
_BUFFER = struct.Struct("PQ3I4x")
_ATTRIBUTE = struct.Struct("24s2i64s")
_FORMAT = struct.Struct("24s8Bi4x")

# The ABI has one type for a flag, an integer and a list of integers.
_FLAGS = {"saturate", "keepdims"}
_LISTS = {"axes", "block", "x_block", "y_block"}


class Kind(IntEnum):
    FLOAT = 0
    SIGNED = 1
    UNSIGNED = 2
    BOOL = 3


class Format(NamedTuple):
    name: str
    kind: int
    bits: int
    exponent_bits: int
    fraction_bits: int
    padding_bits: int
    specials: int
    has_sign: int
    has_zero: int
    bias: int


class Tensor(NamedTuple):
    """Offset and strides count elements."""

    format: Format
    buffer: Buffer
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def storage(self) -> tuple[NDArray[np.uint8], int]:
        """Its buffer's bytes with the guards, and the index there of its first element.

        An element of less than a byte has the low bits of a byte to itself.
        """
        data, start = self.buffer.storage(self.format.bits)
        return data, start + self.offset

    def array(self, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """A view of that storage, by default of the elements' codes as unsigned integers."""
        data, start = self.storage()
        width = (self.format.bits + 7) // 8
        strides = [stride * width for stride in self.strides]
        dtype = f"u{width}" if dtype is None else dtype
        return np.ndarray(self.shape, dtype, data, start * width, strides)

    @property
    def is_contiguous(self) -> bool:
        return 0 in self.shape or all(
            length == 1 or self.strides[axis] == math.prod(self.shape[axis + 1 :])
            for axis, length in enumerate(self.shape)
        )


class Node(NamedTuple):
    """Tensors are indices into the program's, and -1 where one is left out."""

    op: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    attributes: tuple[tuple[str, Any], ...]
    """Those that differ from their defaults."""
    gradients: tuple[int, ...]
    """The places of the operands whose gradients are the results."""
    upstream: int


class Program(NamedTuple):
    nodes: tuple[Node, ...]
    tensors: list[Tensor]
    buffers: list[Buffer]


def _text(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace")


@functools.cache
def _format(raw: bytes) -> Format:
    name, *fields = _FORMAT.unpack_from(raw)
    return Format(_text(name), *fields)


def _records(layout: struct.Struct, address: int, count: int) -> Iterator[tuple[Any, ...]]:
    return layout.iter_unpack(ctypes.string_at(address, count * layout.size))


def _attribute(record: tuple[Any, ...], operand: Format) -> tuple[str, Any]:
    raw_name, kind, count, raw = record
    name = _text(raw_name)
    if kind == 1:
        return name, struct.unpack_from("d", raw)[0]
    if kind:
        return name, _text(raw) if kind == 2 else _format(raw[: _FORMAT.size])
    is_unsigned = name in ("min", "max") and operand.kind == Kind.UNSIGNED
    integers = struct.unpack_from(f"{count}{'Q' if is_unsigned else 'q'}", raw)
    if name in _LISTS or count != 1:
        return name, integers
    return name, bool(integers[0]) if name in _FLAGS else integers[0]


def _node(record: tuple[Any, ...], tensors: list[Tensor], attributes: list[Any]) -> Node:
    op, operand_count, result_count = _text(record[0]), record[1], record[2]
    operands, results = record[3 : 3 + operand_count], record[11 : 11 + result_count]
    first, count, mask, upstream = record[19:]
    given = []
    if count:
        truncates = op == "cast" and tensors[upstream if mask else results[0]].format.kind
        defaults = (("align", -1), ("round", "toward-zero" if truncates else "nearest-even"))
        operand = tensors[operands[0]].format
        given = [_attribute(each, operand) for each in attributes[first : first + count]]
        given = [each for each in given if each not in defaults]
    gradients = tuple(i for i in range(operand_count) if mask >> i & 1) if mask else ()
    return Node(op, operands, results, tuple(given), gradients, upstream)


def read_program(address: int) -> Program:
    fields = _PROGRAM.unpack(ctypes.string_at(address, _PROGRAM.size))
    buffers = [Buffer(*record) for record in _records(_BUFFER, fields[2], fields[6])]
    tensors = [
        Tensor(_format(t[0]), buffers[t[1]], t[3], t[4 : 4 + t[2]], t[12 : 12 + t[2]])
        for t in _records(_TENSOR, fields[1], fields[5])
    ]
    attributes = list(_records(_ATTRIBUTE, fields[3], fields[7]))
    nodes = tuple(_node(n, tensors, attributes) for n in _records(_NODE, fields[0], fields[4]))
    return Program(nodes, tensors, buffers)
