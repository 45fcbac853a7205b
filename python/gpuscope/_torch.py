"""Scopes for PyTorch's modules, and counters for its caching allocator."""

from __future__ import annotations

import functools
import threading
import time
import weakref
from contextlib import ExitStack
from typing import Any

from ._library import Library, library
from ._scopes import begin_parameters, counter

# Reading the allocator takes at most one part in this many of a thread's time.
_PAUSE_FOR_EACH_BUSY_NS = 200


class _OpenModules(threading.local):
    def __init__(self) -> None:
        self.stack: list[tuple[int, int]] = []  # the module's id, and its scope's token


class _Hooks:
    """Global hooks leave the modules as they are, so that they still pickle and take fast paths."""

    def __init__(self, loaded: Library, torch: Any) -> None:
        self._library = loaded
        self._cuda = torch.cuda
        self._is_compiling = torch.compiler.is_compiling
        self._open = _OpenModules()
        # By id, since a module need not be hashable: its scope, and a weak reference that removes
        # the entry.
        self._known: dict[int, Any] = {}
        self._allocator_due_ns = 0

    def _learn(self, root: Any) -> None:
        for path, module in root.named_modules(prefix=type(root).__name__):
            key = id(module)
            self._known[key] = (
                begin_parameters(type(module).__name__, None, 0, {"module": path}),
                weakref.ref(module, functools.partial(self._known.pop, key)),
            )

    def before(self, module: Any, _inputs: object) -> None:
        if self._is_compiling():
            return
        if id(module) not in self._known:
            self._learn(module)
        stack = self._open.stack
        if stack and stack[0][0] == id(module):  # its last call was interrupted
            self._close_through(module)
        stack.append((id(module), self._library.scope_begin(*self._known[id(module)][0])))

    def _close_through(self, module: Any) -> None:
        """After a KeyboardInterrupt, PyTorch runs no hook for the modules that it ended."""
        key = None
        while key != id(module):
            key, token = self._open.stack.pop()
            self._library.scope_end(token)

    def after(self, module: Any, _inputs: object, _output: object) -> None:
        if self._is_compiling():
            return
        stack = self._open.stack
        # An earlier hook may have raised before ours ran.
        if not stack or (stack[-1][0] != id(module) and id(module) not in dict(stack)):
            return
        self._close_through(module)
        if not stack:
            self._read_allocator()

    def _read_allocator(self) -> None:
        start_ns = time.monotonic_ns()
        if start_ns < self._allocator_due_ns or not self._cuda.is_initialized():
            return
        for device in range(self._cuda.device_count()):
            figures = self._cuda.memory_stats_as_nested_dict(device)
            reserved = figures["reserved_bytes"]["all"]
            if reserved["peak"] == 0:
                continue
            allocated = figures["allocated_bytes"]["all"]
            counter(f"torch cuda:{device} allocated bytes", allocated["current"])
            counter(f"torch cuda:{device} peak allocated bytes", allocated["peak"])
            counter(f"torch cuda:{device} reserved bytes", reserved["current"])
        busy_ns = time.monotonic_ns() - start_ns
        self._allocator_due_ns = start_ns + min(busy_ns * _PAUSE_FOR_EACH_BUSY_NS, 10**9)


_installed: list[_Hooks] = []


def trace_torch() -> ExitStack:
    """Gives each call of an nn.Module a scope, and records what the caching allocator holds.

    It applies to every model of the process, until the result is closed or its `with` block ends.
    """
    removal = ExitStack()
    if library is None or _installed:
        return removal
    import torch

    hooks, modules = _Hooks(library, torch), torch.nn.modules.module
    _installed.append(hooks)
    removal.callback(_installed.clear)
    removal.enter_context(modules.register_module_forward_pre_hook(hooks.before))
    removal.enter_context(modules.register_module_forward_hook(hooks.after, always_call=True))
    return removal
