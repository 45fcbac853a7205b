"""The ways in which the decode loop is run. gpuscope's are named as the doctor names them."""

from __future__ import annotations

from typing import NamedTuple


class Mode(NamedTuple):
    client: str  # "none", "bare", "gpuscope" or "torch"
    settings: dict[str, str]
    whole_graphs: bool = False  # a replay is one record, and its kernels cannot be counted
    paused: bool = False  # records only while its kernels are counted, before the timing
    waiting: bool = False  # never records


def gpuscope(mode: str, **more: str) -> dict[str, str]:
    return {"GPUSCOPE": mode, "GPUSCOPE_FORMAT": "pb", **more}


MODES = {
    "unprofiled": Mode("none", {}),
    # What it seems to cost is the noise of the method.
    "unprofiled_again": Mode("none", {}),
    "bare_cupti": Mode("bare", {}),
    "bare_cupti_lean": Mode("bare", {}, whole_graphs=True),
    "bare_cupti_paused": Mode("bare", {}, paused=True),
    "pb_json": Mode("gpuscope", {"GPUSCOPE": "1"}),
    "pb": Mode("gpuscope", gpuscope("1")),
    "lean": Mode("gpuscope", gpuscope("1", GPUSCOPE_DETAIL="lean"), whole_graphs=True),
    "whole_graphs": Mode("gpuscope", gpuscope("1", GPUSCOPE_GRAPHS="whole"), whole_graphs=True),
    "flight": Mode("gpuscope", gpuscope("flight")),
    "flight_lean": Mode("gpuscope", gpuscope("flight", GPUSCOPE_DETAIL="lean"), whole_graphs=True),
    "manual_waiting": Mode("gpuscope", gpuscope("manual"), waiting=True),
    "manual_paused": Mode("gpuscope", gpuscope("manual"), paused=True),
    "torch_profiler": Mode("torch", {}),
}

LOOPS = "eager", "graphed"
# The tokens of each loop whose kernels are counted.
COUNTED_TOKENS = 2
