"""A program's buffers as NumPy arrays of bytes, guards included."""

import ctypes
import math

import numpy as np
from numpy.typing import NDArray

from .errors import Unsupported

WRITTEN = 2  # LP_BUFFER_WRITTEN

_ADDRESS_SPACE = ctypes.c_ubyte * (1 << 48)
# Of each guard, around packed elements. It is a whole number of them, and keeps their alignment.
_PACKED_GUARD_BYTES = 192


def _group(bits: int) -> tuple[int, int]:
    """The bytes, and the elements, after which packing repeats."""
    return math.lcm(bits, 8) // 8, math.lcm(bits, 8) // bits


def unpack(packed: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """One byte for each element of `bits` bits."""
    size, count = _group(bits)
    groups = packed.reshape(-1, size)
    codes = np.empty((len(groups), count), np.uint8)
    for i in range(count):
        byte, shift = divmod(i * bits, 8)
        codes[:, i] = groups[:, byte] >> shift
        if shift + bits > 8:
            codes[:, i] |= groups[:, byte + 1] << 8 - shift
    codes &= (1 << bits) - 1
    return codes.reshape(-1)


def pack(codes: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    size, count = _group(bits)
    columns = (codes & (1 << bits) - 1).reshape(-1, count)
    groups = np.zeros((len(columns), size), np.uint8)
    for i in range(count):
        byte, shift = divmod(i * bits, 8)
        groups[:, byte] |= columns[:, i] << shift
        if shift + bits > 8:
            groups[:, byte + 1] |= columns[:, i] >> 8 - shift
    return groups.reshape(-1)


class Buffer:
    """Libraries give a packed element a byte of its own, so those are worked on in a copy."""

    __slots__ = ("_bits", "_storage", "address", "flags", "guard_above", "guard_below", "size")

    def __init__(self, address: int, size: int, below: int, above: int, flags: int) -> None:
        self.address, self.size, self.flags = address, size, flags
        self.guard_below, self.guard_above = below, above
        self._bits = 0
        self._storage: NDArray[np.uint8] | None = None

    def _bytes(self, below: int, count: int) -> NDArray[np.uint8]:
        memory = memoryview(_ADDRESS_SPACE.from_address(self.address - below))
        return np.frombuffer(memory, np.uint8, count)

    def _packed(self) -> NDArray[np.uint8]:
        count = self.size + 2 * _PACKED_GUARD_BYTES
        return self._bytes(_PACKED_GUARD_BYTES, count - count % _group(self._bits)[0])

    def storage(self, bits: int) -> tuple[NDArray[np.uint8], int]:
        """The same array each time, and how many elements of `bits` bits lie in its first guard."""
        if self._storage is None:
            self._bits = min(bits, 8)
            total = self.guard_below + self.size + self.guard_above
            whole = bits >= 8
            self._storage = (
                self._bytes(self.guard_below, total) if whole else unpack(self._packed(), bits)
            )
        if self._bits != min(bits, 8):
            raise Unsupported("packed elements cannot share storage with those of another width")
        return self._storage, (self.guard_below if bits >= 8 else _PACKED_GUARD_BYTES) * 8 // bits

    def write_back(self) -> None:
        """Operands and guards too, so that a stray write shows."""
        if self._storage is not None and self._bits < 8:
            self._packed()[:] = pack(self._storage, self._bits)
