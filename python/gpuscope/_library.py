"""Loads libgpuscope.so, if the environment asks for it, and declares its C interface."""

from __future__ import annotations

import operator
import os
import sys
from ctypes import (
    CDLL,
    POINTER,
    PyDLL,
    Structure,
    Union,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

SONAME = "libgpuscope.so.1"


class Text(Structure):
    _fields_ = (("data", c_char_p), ("size", c_size_t))


class Value(Union):
    _fields_ = (("int", c_int64), ("uint", c_uint64), ("double", c_double), ("text", Text))


class Argument(Structure):
    _anonymous_ = ("value",)
    _fields_ = (("key", Text), ("type", c_uint32), ("value", Value))


class _Phase:
    from_param = str.encode


class _Generation:
    from_param = operator.itemgetter("generation")


def _declare(library: CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[f"gpuscope_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


class Library:
    def __init__(self, path: str) -> None:
        # Calls that return at once keep the GIL: getting it back from a busy thread takes 5 ms.
        quick, waiting = PyDLL(path), CDLL(path)
        self.is_enabled = c_int.in_dll(quick, "gpuscope_enabled").value != 0
        arguments = (POINTER(Argument), c_size_t)
        begin = (c_uint64, Text, c_char_p, c_uint32, *arguments)
        self.scope_begin = _declare(quick, "scope_begin", *begin)
        self.scope_end = _declare(quick, "scope_end", None, c_uint64)
        self.range_begin = _declare(quick, "range_begin", *begin)
        self.range_end = _declare(quick, "range_end", None, c_uint64)
        self.mark = _declare(quick, "mark", None, Text, *arguments)
        self.counter = _declare(quick, "counter", None, Text, c_double)
        self.snapshot = _declare(quick, "snapshot", None, Text)
        self.start = _declare(waiting, "start", None)
        self.stop = _declare(waiting, "stop", None)
        self.flush = _declare(waiting, "flush", c_int)
        self.finish = _declare(waiting, "finish", None)
        self.finish_on_sigterm = _declare(quick, "finish_on_sigterm", None)
        # For gc.callbacks. It must run no Python code: a signal's handler would run there, and the
        # exception that it raises, such as KeyboardInterrupt, would be thrown away.
        self.on_collection = _declare(quick, "python_collection", None, _Phase, _Generation)
        self.stats_take = _declare(quick, "stats_take", c_void_p)
        self.stats_release = _declare(quick, "stats_release", None, c_void_p)
        self.read_summary = _declare(
            quick, "stats_read_summary", None, c_void_p, c_void_p, c_size_t
        )
        row = (c_int, c_void_p, c_size_t, c_void_p, c_size_t)
        self.read_scope = _declare(quick, "stats_read_scope", *row)
        self.read_device = _declare(quick, "stats_read_device", *row)
        self.read_loss = _declare(quick, "stats_read_loss", *row)


def notice(message: str) -> None:
    """Prints like the library does, whatever has become of sys.stderr."""
    try:
        os.write(2, f"gpuscope: {message}\n".encode(errors="backslashreplace"))
    except OSError:
        pass


def _library_path() -> str:
    """Only the first copy in a process records, so one that is loaded already comes first."""
    try:
        CDLL(SONAME, os.RTLD_NOLOAD)
    except OSError:
        return os.path.join(os.path.dirname(__file__), "lib", SONAME)
    return SONAME


def _load() -> Library | None:
    # With only the second, the library passes scopes on to another tool, such as Nsight Systems.
    if not os.environ.get("GPUSCOPE") and not os.environ.get("NVTX_INJECTION64_PATH"):
        return None
    try:
        loaded = Library(_library_path())
    except (OSError, AttributeError) as error:
        notice(f"{sys.executable} cannot use the library ({error}); its scopes are not recorded")
        return None
    return loaded if loaded.is_enabled else None


library = _load()
