"""Keeps gpuscope's calls from breaking the graphs of torch.compile, without importing PyTorch."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def _nothing(*args: object, **kwargs: object) -> "nullcontext[None]":
    return nullcontext()


def left_out_of_compiled_code(function: Function) -> Function:
    """The compiler traces the function that this attribute names, in place of the real one."""
    function._torchdynamo_inline = _nothing  # type: ignore[attr-defined]
    return function
