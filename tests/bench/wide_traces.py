"""Writes PyTorch traces that are wide rather than long: many scope paths, or many devices."""

import json
from pathlib import Path
from typing import Any

HOST_PID = 1_000_000
TURN_US = 12


def event(category: str, name: str, start_us: int, duration_us: int, **args: int) -> dict[str, Any]:
    place = {"pid": args.get("device", HOST_PID), "tid": args.get("stream", 1)}
    return dict(ph="X", cat=category, name=name, ts=start_us, dur=duration_us, args=args, **place)


def launch(turn: int, device: int, duration_us: int) -> list[dict[str, Any]]:
    now_us, ids = TURN_US * turn, {"correlation": 2 * turn + 1}
    return [
        event("cuda_runtime", "cudaLaunchKernel", now_us + 1, 2, **ids),
        event("kernel", "gemm", now_us + 4, duration_us, device=device, stream=7, **ids),
    ]


def write(path: Path, events: list[dict[str, Any]], turns: int, steps: int) -> Path:
    step_us = TURN_US * turns // steps
    for step in range(steps):
        events.append(event("user_annotation", f"ProfilerStep#{step}", step * step_us, step_us))
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def many_paths(path: Path, count: int, kernel_us: int) -> Path:
    """Ten steps with `count` scopes in all, each with a name of its own, a kernel and a sync."""
    events = []
    for turn in range(count):
        # Letters, since the importer merges names that differ only in a number.
        name = "r_" + "".join(chr(ord("g") + int(digit)) for digit in str(turn))
        now_us = TURN_US * turn
        events += launch(turn, 0, kernel_us)
        events.append(event("cuda_runtime", "cudaStreamSynchronize", now_us + 5, 4))
        events.append(event("user_annotation", name, now_us, TURN_US - 1))
    return write(path, events, count, 10)


def many_devices(path: Path, count: int) -> Path:
    """Four steps, in each of which one thread launches a kernel on each of `count` devices."""
    events = [row for turn in range(4 * count) for row in launch(turn, turn % count, 3)]
    return write(path, events, 4 * count, 4)
