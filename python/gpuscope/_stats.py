"""The live figures of gpuscope/stats_c_api.h."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator
from ctypes import create_string_buffer, string_at
from typing import Any, Literal, NamedTuple

from ._library import library


class TimeStats(NamedTuple):
    count: int  # type: ignore[assignment]  # hides the method of tuples
    total_ns: int
    p50_ns: int
    p99_ns: int


class ScopeStats(NamedTuple):
    path: str
    kind: Literal["scope", "range", "others"]
    host: TimeStats
    gpu: TimeStats


class DeviceStats(NamedTuple):
    name: str
    index: int  # type: ignore[assignment]  # likewise
    traced_ns: int
    busy_ns: int
    allocated_bytes: int
    used_bytes: int
    used_is_device_wide: bool
    capacity_bytes: int

    @property
    def busy_share(self) -> float:
        return self.busy_ns / self.traced_ns if self.traced_ns > 0 else 0.0


class LossStats(NamedTuple):
    reason: str
    count: int  # type: ignore[assignment]  # likewise
    recent_count: int


class LiveStats(NamedTuple):
    state: Literal["off", "starting", "ready"]
    note: str
    window_ns: int = 0
    age_ns: int = 0
    scopes: tuple[ScopeStats, ...] = ()
    devices: tuple[DeviceStats, ...] = ()
    losses: tuple[LossStats, ...] = ()

    def find(self, path: str) -> ScopeStats | None:
        return next((scope for scope in self.scopes if scope.path == path), None)


def _read(reader: Any, fields: str, *which: int | None) -> tuple[Any, ...] | None:
    """Each structure is a text and then `fields`, as the struct module spells them."""
    layout = struct.Struct(f"PN{fields}")
    out = create_string_buffer(layout.size)
    if reader(*which, out, layout.size) == 0:
        return None
    address, size, *numbers = layout.unpack(out.raw)
    return string_at(address, size).decode(errors="replace"), *numbers


def _rows(reader: Any, fields: str, reading: int | None) -> Iterator[tuple[Any, ...]]:
    rows = itertools.count()
    return iter(lambda: _read(reader, fields, reading, next(rows)), None)


def stats() -> LiveStats:
    """The figures of the last few seconds, without waiting. The first call starts them."""
    if library is None:
        return LiveStats("off", "gpuscope is not recording in this process")
    states: Any = ("off", "starting", "ready")
    kinds: Any = ("scope", "range", "others")
    reading = library.stats_take()
    try:
        note, window_ns, age_ns, state = _read(library.read_summary, "qqQ", reading) or ()
        scopes = tuple(
            ScopeStats(path, kinds[kind], TimeStats(*times[:4]), TimeStats(*times[4:]))
            for path, kind, *times in _rows(library.read_scope, "QQqqqQqqq", reading)
        )
        devices = tuple(map(DeviceStats._make, _rows(library.read_device, "QqqQQ?Q", reading)))
        losses = tuple(map(LossStats._make, _rows(library.read_loss, "QQ", reading)))
        return LiveStats(states[state], note, window_ns, age_ns, scopes, devices, losses)
    finally:
        library.stats_release(reading)
