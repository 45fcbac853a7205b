"""Scopes, ranges, marks and counters."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from numbers import Real
from threading import get_ident
from typing import TYPE_CHECKING, Any, overload

from ._compiler import Function, left_out_of_compiled_code
from ._library import Library, library, notice
from ._values import to_arguments, to_text


class Scope:
    """A region of one thread, for a `with` statement or as a decorator. See `scope`."""

    __slots__ = ()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass

    # This class is the scope that is switched off. Before 3.14, Python calls built-ins in half the
    # time of methods, and these two take the same arguments and return something false.
    if not TYPE_CHECKING and sys.version_info < (3, 14):
        __enter__, __exit__ = type(None), "".format  # noqa: F811

    def __call__(self, function: Function) -> Function:
        return function


class Range:
    """A span of time that may overlap others, and may end on another thread. See `range`."""

    __slots__ = ()

    def end(self) -> None:
        """Later calls do nothing."""

    def __enter__(self) -> Range:
        return self

    def __exit__(self, *error: object) -> None:
        self.end()


_SCOPE_OFF = Scope()
_RANGE_OFF = Range()


def begin_parameters(
    name: object, file: str | None, line: int, arguments: Mapping[str, object]
) -> tuple[object, ...]:
    """For Library.scope_begin and range_begin. They may be used many times."""
    path = None if file is None else file.encode(errors="backslashreplace")
    return to_text(name), path, line, to_arguments(arguments), len(arguments)


def _parameters_at_caller(name: object, arguments: Mapping[str, object]) -> tuple[object, ...]:
    caller = sys._getframe(1).f_back
    if caller is None:
        return begin_parameters(name, None, 0, arguments)
    return begin_parameters(name, caller.f_code.co_filename, caller.f_lineno or 0, arguments)


class _RecordedScope(Scope):
    __slots__ = ("_library", "_parameters", "_tokens")

    def __init__(self, loaded: Library, parameters: tuple[object, ...]) -> None:
        self._library = loaded
        self._parameters = parameters
        self._tokens: list[tuple[int, int]] = []  # with the thread of each

    def __enter__(self) -> None:
        self._tokens.append((get_ident(), self._library.scope_begin(*self._parameters)))

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # One object may be open on several threads. A generator may also have moved to another.
        thread, opened = get_ident(), self._tokens[:]
        entry = opened[-1]
        if entry[0] != thread:
            entry = next((other for other in reversed(opened) if other[0] == thread), entry)
        self._tokens.remove(entry)
        self._library.scope_end(entry[1])

    def __deepcopy__(self, memo: object) -> Scope:
        return self

    def __reduce__(self) -> tuple[type[Scope], tuple[()]]:
        """A scope that has been pickled is switched off."""
        return Scope, ()

    def __call__(self, function: Function) -> Function:
        from ._decorator import run_inside

        return run_inside(self, function)


class _RecordedRange(Range):
    __slots__ = ("_library", "_token")

    def __init__(self, loaded: Library, parameters: tuple[object, ...]) -> None:
        self._library = loaded
        self._token = [loaded.range_begin(*parameters)]  # only one thread can pop it

    def end(self) -> None:
        try:
            self._library.range_end(self._token.pop())
        except IndexError:
            pass

    def __reduce__(self) -> tuple[type[Range], tuple[()]]:
        """A copy, as of a request that is sent to another process, ends nothing."""
        return Range, ()


def _scope_off(name: Any, /, **arguments: object) -> Any:
    return name if callable(name) else _SCOPE_OFF


@overload
def scope(name: str, /, **arguments: object) -> Scope: ...
@overload
def scope(name: Function, /) -> Function: ...
@left_out_of_compiled_code
def scope(name: Any, /, **arguments: object) -> Any:
    """A scope is charged for the GPU work that its thread launches while it is open.

    Use it as `with scope("decode", batch=n):`, as `@scope("decode")`, or as `@scope`, which takes
    the function's name. A decorated generator or coroutine is in the scope only while it runs.
    """
    if library is None:
        return _scope_off(name)
    if not callable(name):
        return _RecordedScope(library, _parameters_at_caller(name, arguments))
    function_name = getattr(name, "__name__", type(name).__name__)
    return _RecordedScope(library, _parameters_at_caller(function_name, arguments))(name)


if not TYPE_CHECKING and library is None:
    scope = functools.wraps(scope)(_scope_off)  # one test and one call less


def range(name: str, /, **arguments: object) -> Range:
    """Begins a range, such as a request. It lasts until its `end`, or the end of a `with` block."""
    if library is None:
        return _RANGE_OFF
    return _RecordedRange(library, _parameters_at_caller(name, arguments))


@left_out_of_compiled_code
def mark(name: str, /, **arguments: object) -> None:
    """Records an instant on this thread's timeline."""
    if library is not None:
        library.mark(to_text(name), to_arguments(arguments), len(arguments))


@functools.cache
def _refuse_counter(kind: type) -> None:
    notice(f"a counter needs a number that a float can hold; a {kind.__name__} was left out")


@left_out_of_compiled_code
def counter(name: str, value: float) -> None:
    """Records the current value of a quantity. A tensor is refused: reading it would be a sync."""
    if library is None:
        return
    if isinstance(value, float) or (isinstance(value, (int, Real)) and abs(value) < 2**1023):
        library.counter(to_text(name), float(value))
    else:
        _refuse_counter(type(value))
