"""What the package does to a process that records, with no call from the program."""

from __future__ import annotations

import functools
import gc
import os
from typing import NoReturn

from ._library import Library
from ._library import library as loaded
from ._scopes import begin_parameters


@functools.cache
def set_up() -> None:
    """Also the plugin that vLLM runs in each of its processes, which do not import the package."""
    if loaded is not None:
        _watch_garbage_collections(loaded)
        _finish_in_workers(loaded)


def _watch_garbage_collections(library: Library) -> None:
    parameters = [begin_parameters("gc", None, 0, {"generation": n}) for n in range(3)]
    token = 0  # Python runs one collection at a time

    def on_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal token
        if phase == "start":
            token = library.scope_begin(*parameters[info["generation"]])
        else:
            library.scope_end(token)
            token = 0

    gc.callbacks.append(on_collection)


def _finish_in_workers(library: Library) -> None:
    """A forked worker ends with os._exit and a pool's with SIGTERM, which skip exit handlers."""
    import multiprocessing.util  # slow, so only for a process that records

    exit_at_once = os._exit

    def finish_and_exit(status: int) -> NoReturn:
        try:
            library.finish()
        finally:
            exit_at_once(status)

    os._exit = finish_and_exit

    multiprocessing.util.register_after_fork(library, lambda _: library.finish_on_sigterm())
    # A spawned worker imports the main module before it knows its parent.
    is_starting = getattr(multiprocessing.current_process(), "_inheriting", False)
    if is_starting or multiprocessing.parent_process() is not None:
        library.finish_on_sigterm()
