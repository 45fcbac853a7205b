"""Marks regions of a Python program for gpuscope. Run the program with GPUSCOPE=1 to record them.

    with gpuscope.scope("decode", batch=n):
        model(tokens)  # this GPU work is charged to the scope

Without GPUSCOPE, the library is not loaded and those calls do nothing.

gpuscope.load reads recorded traces as Arrow tables.
"""

from . import _process
from ._control import flush, snapshot, start, stop
from ._fleet import IncompleteWarning, TraceError, load, query
from ._scopes import Range, Scope, counter, mark, scope
from ._scopes import range as range  # not in __all__, where it would hide the built-in
from ._stats import DeviceStats, LiveStats, LossStats, ScopeStats, TimeStats, stats
from ._torch import trace_torch

__all__ = [
    "DeviceStats",
    "IncompleteWarning",
    "LiveStats",
    "LossStats",
    "Range",
    "Scope",
    "ScopeStats",
    "TimeStats",
    "TraceError",
    "counter",
    "flush",
    "load",
    "mark",
    "query",
    "scope",
    "snapshot",
    "start",
    "stats",
    "stop",
    "trace_torch",
]

_process.set_up()
