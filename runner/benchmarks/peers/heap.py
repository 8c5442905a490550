"""Spares a peer the page faults of each new result, which is as good as preallocating them all."""

import ctypes

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from glibc's <malloc.h>


def keep_freed_memory() -> None:
    for parameter, value in (_TRIM_THRESHOLD, -1), (_MMAP_MAX, 0), (_ARENA_MAX, 1):
        ctypes.CDLL(None).mallopt(parameter, value)
