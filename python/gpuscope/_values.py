"""Turns Python's values into the library's, without ever reading one from the GPU."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import Array
from numbers import Integral, Real

from ._library import Argument, Text

_INT, _UINT, _DOUBLE, _TEXT = range(4)


def _spelling(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return ",".join(map(_scalar_spelling, value))
    return _scalar_spelling(value)


def _scalar_spelling(value: object) -> str:
    """Printing a tensor waits for the GPU, and the default __str__ may print one that it holds."""
    kind = type(value)
    has_own_text = kind.__str__ is not object.__str__ and not hasattr(kind, "shape")
    if value is None or has_own_text or isinstance(value, (str, Real)):
        try:
            return str(value)
        except Exception:  # the program must not fail only because it is being recorded
            pass
    return f"<{kind.__name__}>"


def to_text(value: object) -> Text:
    if not isinstance(value, bytes):
        text = value if isinstance(value, str) else _spelling(value)
        value = text.encode(errors="backslashreplace")
    return Text(value, len(value))


def to_arguments(values: Mapping[str, object]) -> Array[Argument] | None:
    """The array keeps its texts alive."""
    if not values:
        return None
    packed = (Argument * len(values))()
    for argument, (key, value) in zip(packed, values.items()):
        argument.key = to_text(key)
        # The built-in types come first in each test, since they are much quicker to test for.
        if isinstance(value, str):
            argument.type, argument.text = _TEXT, to_text(value)
        elif isinstance(value, (int, Integral)) and -(2**63) <= int(value) < 2**64:
            argument.type, argument.uint = _INT if int(value) < 2**63 else _UINT, int(value)
        elif isinstance(value, (float, Real)) and not isinstance(value, int):
            argument.type, argument.double = _DOUBLE, float(value)
        else:
            argument.type, argument.text = _TEXT, to_text(value)
    return packed
