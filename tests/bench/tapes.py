"""Writes the API calls and kernels that flusher_bench plays, one to a line, in order of ending."""

import gzip
import json
import random
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

KINDS = {"kernel": "kernel", "cuda_runtime": "runtime", "cuda_driver": "driver"}


class Record(NamedTuple):
    kind: str
    start_ns: int
    duration_ns: int
    correlation: int
    lane: int  # a thread or a stream
    name: str
    shape: tuple[int, ...] = (0,) * 8  # grid, block, registers, shared bytes


def from_kineto(path: Path) -> Iterator[Record]:
    for event in json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]:
        if event.get("ph") != "X" or event.get("cat") not in KINDS:
            continue
        args = event["args"]
        times = round(event["ts"] * 1000), round(event["dur"] * 1000)
        lane = int(event["tid"]) % 2**32
        record = Record(KINDS[event["cat"]], *times, args["correlation"], lane, event["name"])
        if record.kind == "kernel":
            resources = args["registers per thread"], args["shared memory"]
            record = record._replace(shape=(*args["grid"], *args["block"], *resources))
        yield record


def made_up() -> Iterator[Record]:
    """Forty layers of sixty launches, with mangled names as long as those of PyTorch's kernels."""
    draw = random.Random(1)
    names = [f"_Z8kernel{number:02}I{'fLi128E' * draw.randrange(1, 50)}Evi" for number in range(40)]
    layer = [
        (draw.choice(names), (draw.randrange(1, 4096), 1, 1, 128, 1, 1, 32, 0)) for _ in range(60)
    ]
    now_ns = 0
    for correlation, (name, shape) in enumerate(layer * 40, start=1):
        now_ns += draw.randrange(15_000, 30_000)
        call_ns, kernel_ns = draw.randrange(3000, 6000), draw.randrange(1000, 12_000)
        yield Record("runtime", now_ns, call_ns, correlation, 1, "cudaLaunchKernel")
        yield Record("kernel", now_ns + call_ns + 2000, kernel_ns, correlation, 7, name, shape)


def write(source: Iterator[Record], path: Path) -> int:
    """Times and ids count from the first. Returns how many records there are."""
    records = sorted(source, key=lambda record: record.start_ns + record.duration_ns)
    first_ns = min(record.start_ns for record in records)
    first_id = min(record.correlation for record in records) - 1
    with path.open("w") as out:
        for kind, start_ns, duration_ns, correlation, lane, name, shape in records:
            numbers = start_ns - first_ns, duration_ns, correlation - first_id, lane, *shape
            print(kind, *numbers, name, file=out)
    return len(records)
