"""Starts, stops and saves captures."""

from ._library import library
from ._values import to_text


def start() -> None:
    """Begins a capture, unless one is running."""
    if library is not None:
        library.start()


def stop() -> None:
    """Ends the running capture. Its files are finished in the background."""
    if library is not None:
        library.stop()


def flush() -> bool:
    """Waits up to 5 s until what has been recorded is in the file, and returns whether it is."""
    return library is not None and library.flush() != 0


def snapshot(reason: str = "") -> None:
    """With GPUSCOPE=flight, saves the recent past as a trace, in the background."""
    if library is not None:
        library.snapshot(to_text(reason))
