"""<lprun/backend.h> in ctypes, and the way into the worker library."""

import ctypes as c
import os
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from .options import Option

VERSION, MESSAGE_SIZE = 1, 512
DONE, UNSUPPORTED, INVALID, FAILED = range(4)

_Strings = c.POINTER(c.c_char_p)


class _Option(c.Structure):
    _fields_ = (("key", c.c_char_p), ("help", c.c_char_p), ("values", _Strings))


class Session(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("setting_count", c.c_uint32),
        ("settings", c.c_void_p),
        ("state", c.c_void_p),
        ("device", c.c_char_p),
        ("libraries", _Strings),
        ("profile", c.c_char_p),
        ("message", c.c_char * MESSAGE_SIZE),
    )


class Call(c.Structure):
    """An lp_hosted_call."""

    _fields_ = (
        ("size", c.c_uint32),
        ("threads", c.c_uint32),
        ("session", c.c_void_p),
        ("program", c.c_void_p),
        ("state", c.c_void_p),
        ("seconds", c.c_double),
        ("message", c.c_char * MESSAGE_SIZE),
        ("hint", c.c_int32),
        ("is_unharmed", c.c_int32),
    )


_Stage = c.CFUNCTYPE(c.c_int, c.c_void_p)


class _Backend(c.Structure):
    _fields_ = (
        ("abi_version", c.c_uint32),
        ("size", c.c_uint32),
        ("name", c.c_char_p),
        ("version", c.c_char_p),
        ("options", c.POINTER(_Option)),
        ("open", _Stage),
        ("close", c.c_void_p),
        ("prepare", _Stage),
        ("run", _Stage),
        ("fetch", _Stage),
        ("release", c.c_void_p),
    )


def message(text: str) -> bytes:
    """One line that fits, cut between characters."""
    line = " ".join(text.split()).encode(errors="replace")[: MESSAGE_SIZE - 1]
    return line.decode(errors="ignore").encode()


def strings(texts: Sequence[str]) -> "c.Array[c.c_char_p]":
    return (c.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))


def print_traceback(error: BaseException) -> None:
    """Without the frames that lead from this package to the code at fault."""
    frame = error.__traceback__
    ours = (os.path.dirname(__file__) + os.sep, "<frozen importlib")
    while frame and frame.tb_frame.f_code.co_filename.startswith(ours):
        frame = frame.tb_next
    is_ours = frame is None and not isinstance(error, SyntaxError)
    traceback.print_exception(type(error), error, error.__traceback__ if is_ours else frame)


def _stage(layout: type[Session | Call], function: Callable[[Any], int], kept: list[Any]) -> Any:
    def callback(address: int) -> int:
        argument = layout.from_address(address)
        if layout is Session:
            kept.append(argument)  # it owns the strings that `open` sets
        try:
            return function(argument)
        except BaseException as error:  # ctypes would drop it, and return any status
            print_traceback(error)
            argument.message = message(f"{type(error).__name__}: {error}")
            argument.is_unharmed = False
            return FAILED

    return _Stage(callback)


def refuse(library: str, reason: str) -> int:
    """Tells the runner why no back end could be loaded."""
    return int(c.CDLL(library).lp_worker_serve(None, message(reason), 0, None))


def serve(
    library: str,
    name: str,
    version: str,
    options: Sequence[Option],
    settings: Sequence[str],
    open_session: Callable[[Session], int],
    stages: Sequence[Callable[[Call], int]],
) -> int:
    """Runs lp_worker_serve with the stages prepare, run and fetch, and returns an exit status."""
    listed = (_Option * (len(options) + 1))()
    for entry, option in zip(listed, options, strict=False):
        entry.key, entry.help = option.key.encode(), option.help.encode()
        entry.values = strings(option.values) if option.values else None
    kept: list[Any] = []
    backend = _Backend(VERSION, c.sizeof(_Backend), message(name), message(version), listed)
    backend.open = _stage(Session, open_session, kept)
    backend.prepare, backend.run, backend.fetch = (_stage(Call, each, kept) for each in stages)
    # The library cuts each setting in two, so these must not be Python's own bytes.
    copies = [c.create_string_buffer(os.fsencode(setting)) for setting in settings]
    arguments = (c.c_void_p * len(copies))(*map(c.addressof, copies))
    return int(c.CDLL(library).lp_worker_serve(c.byref(backend), None, len(copies), arguments))
