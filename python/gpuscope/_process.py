"""What the package does to a process that records, with no call from the program."""

from __future__ import annotations

import functools
import gc
import os
from typing import NoReturn

from ._library import Library
from ._library import library as loaded


@functools.cache
def set_up() -> None:
    """Also the plugin that vLLM runs in each of its processes, which do not import the package."""
    if loaded is not None:
        gc.callbacks.append(loaded.on_collection)
        _finish_in_workers(loaded)


def _finish_in_workers(library: Library) -> None:
    """A forked worker ends with os._exit and a pool's with SIGTERM, which skip exit handlers."""
    import multiprocessing.util  # slow, so only for a process that records

    exit_at_once = os._exit

    @functools.wraps(exit_at_once, assigned=["__name__", "__qualname__", "__doc__"])
    def finish_and_exit(status: int) -> NoReturn:
        try:
            library.finish()
        finally:
            exit_at_once(status)

    finish_and_exit.__module__ = "os"  # so that it still pickles
    os._exit = finish_and_exit

    multiprocessing.util.register_after_fork(library, lambda _: library.finish_on_sigterm())
    # A spawned worker imports the main module before it knows its parent.
    is_starting = getattr(multiprocessing.current_process(), "_inheriting", False)
    if is_starting or multiprocessing.parent_process() is not None:
        library.finish_on_sigterm()
