"""Wraps a function in a scope, whichever kind of function it is."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, cast

from ._compiler import Function, left_out_of_compiled_code
from ._library import notice


@left_out_of_compiled_code
def _unless_compiling(scope: AbstractContextManager[None]) -> AbstractContextManager[None]:
    return scope


@types.coroutine
def _resume_inside(scope: AbstractContextManager[None], running: Any) -> Generator[Any, Any, Any]:
    """Drives a generator or a coroutine. The scope is closed while other code has the thread."""
    resume, value = running.send, None
    while True:
        try:
            with scope:
                value = resume(value)
        except StopIteration as end:
            return end.value
        try:
            resume, value = running.send, (yield value)
        except BaseException as error:
            resume, value = running.throw, error


def run_inside(scope: AbstractContextManager[None], function: Function) -> Function:
    if isinstance(function, (staticmethod, classmethod)):
        return cast(Function, type(function)(run_inside(scope, function.__func__)))
    # A wrapper would not behave like a class, a property or a module.
    if not isinstance(function, (types.FunctionType, types.MethodType, types.BuiltinFunctionType)):
        notice(f"only a function can be decorated with a scope, not a {type(function).__name__}")
        return function

    def plain(*args: Any, **kwargs: Any) -> Any:
        with _unless_compiling(scope):
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _resume_inside(scope, function(*args, **kwargs)))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _resume_inside(scope, function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        running = function(*args, **kwargs)
        resume, value = running.asend, None
        while True:
            try:
                value = await _resume_inside(scope, resume(value))
            except StopAsyncIteration:
                return
            try:
                resume, value = running.asend, (yield value)
            except BaseException as error:
                resume, value = running.athrow, error

    wrapper: Callable[..., Any] = plain
    if inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    # torch.compile allows each code object only a few versions.
    wrapper.__code__ = wrapper.__code__.replace()
    return cast(Function, functools.wraps(function)(wrapper))
