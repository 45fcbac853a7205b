"""Measures what recording costs, against its targets; see docs/internals/performance.md."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import tapes
from figures import real_trace, require, show, skip
from runs import Run, run

ON = {"GPUSCOPE": "1"}
WITH_JSON = ON | {"GPUSCOPE_FORMAT": "pb,json"}
WITH_CRASH_FILE = {"GPUSCOPE": "flight", "GPUSCOPE_TRIGGER": "crash"}
SCOPE_NAMES = {
    "Scope/": "scope",
    "ScopeWithNumber/": "scope_with_number",
    "Nvtx/": "self_attention.forward",
}
MIB = 2**20


def run_host(
    build: Path, names: str, repetitions: int, settings: dict[str, str], *, counted: bool = False
) -> Run:
    command = ["host_bench", f"--benchmark_filter=^({names})"]
    command.append(f"--benchmark_repetitions={repetitions}")
    command.append(f"--benchmark_enable_random_interleaving={str(not counted).lower()}")
    result = run(build, command, settings, callgrind=["--collect-atstart=no"] if counted else None)
    if not result.report:
        return result
    recorded = {scope["path"]: scope["count"] for scope in result.report["scopes"]}
    for name, path in SCOPE_NAMES.items():
        turns = sum(row["iterations"] for row in result.named(name))
        require(f"the count of {path}", recorded.get(path, 0), turns)
    calls = sum(row["iterations"] for row in result.named("BlockingCall/"))
    require("the count of calls with a stack", result.calls_with_stack, calls)
    return result


def run_feed(
    build: Path,
    tape: Path,
    records: int,
    settings: dict[str, str],
    *,
    rate_hz: int = 0,
    counted: bool = False,
) -> Run:
    command = ["flusher_bench", str(tape), str(records), str(rate_hz)]
    settings = settings | {"GPUSCOPE_API_CALLS": "all"}
    result = run(build, command, settings, callgrind=[] if counted else None)
    if not result.report:
        return result
    fed, counts = result.rows[0], result.report["counts"]
    require("the count of kernels", counts["kernel"], fed["kernels"])
    require("the count of calls", counts["runtime"] + counts["driver"], records - fed["kernels"])
    require("the kernels' time", result.report["kernel_sum_ns"], fed["kernel_sum_ns"])
    if "json" in settings.get("GPUSCOPE_FORMAT", ""):
        drawn = sum(result.json_events[category] for category in tapes.KINDS)
        require("the count of JSON events", drawn, records)
    return result


def count_scope_instructions(build: Path) -> list[bool]:
    names = "(Floor|Scope|ScopeWithNumber|Nvtx|BlockingCall)/.*threads:1"
    on = run_host(build, names, 2, ON, counted=True)
    off = run_host(build, "Scope/.*threads:1", 2, {}, counted=True)
    crash = run_host(build, "Scope/.*threads:1", 2, WITH_CRASH_FILE, counted=True)

    def each(result: Run, name: str) -> float:
        return round(result.instructions[name] / int(result.named(f"{name}/")[0]["iterations"]), 1)

    return [
        show("Floor", each(on, "Floor"), "instructions"),
        show("Scope, on", each(on, "Scope"), "instructions", at_most=50),
        show("Scope, with a crash file", each(crash, "Scope"), "instructions", at_most=50),
        show("Scope, off", each(off, "Scope"), "instructions", at_most=8),
        show("Scope with a number", each(on, "ScopeWithNumber"), "instructions"),
        show("NVTX push and pop", each(on, "Nvtx"), "instructions", at_most=250),
        show("Blocking call with its stack", each(on, "BlockingCall"), "instructions"),
    ]


def count_flusher_instructions(build: Path, name: str, tape: Path) -> list[bool]:
    records = 200_000

    def each(settings: dict[str, str]) -> float:
        return run_feed(build, tape, records, settings, counted=True).instructions[""] / records

    unit = "instructions a record"
    return [
        show(f"Buffer to protobuf, {name}", each(ON), unit, at_most=800),
        show(f"Buffer to protobuf and JSON, {name}", each(WITH_JSON), unit, at_most=2800),
    ]


def time_host(build: Path) -> None:
    result = run_host(build, "Floor|Scope|Nvtx|Backtrace|BlockingCall|Launch", 15, ON)

    def cpu_ns(name: str, threads: int = 1) -> float:
        rows = result.named(f"{name}/.*threads:{threads}")
        return float(statistics.median(row["cpu_time"] for row in rows))

    floor_ns = cpu_ns("Floor")
    unit = "times the floor"
    show("Floor", floor_ns, "ns")
    show("Scope, on", cpu_ns("Scope") / floor_ns, unit, at_most=1.2)
    show("Scope, on, two threads", cpu_ns("Scope", 2) / cpu_ns("Floor", 2), unit, at_most=1.2)
    show("Scope with a number", cpu_ns("ScopeWithNumber") / floor_ns, unit)
    show("NVTX push and pop", cpu_ns("Nvtx") / floor_ns, unit, at_most=3)
    callbacks = sum(row["callbacks"] for row in result.named("Launch/"))
    show("Plain launch", callbacks, "callbacks", at_most=0)
    share = cpu_ns("BlockingCall") / cpu_ns("Backtrace")
    show("Blocking call with its stack", share, "of backtrace", at_most=0.2)
    result = run_host(build, "(Floor|Scope)/.*threads:1", 15, WITH_CRASH_FILE)
    show("Scope, with a crash file", cpu_ns("Scope") / cpu_ns("Floor"), unit, at_most=1.2)


def count_stop_instructions(build: Path) -> None:
    def after(records: int) -> float:
        result = run_host(build, f"Stop/{records}/", 1, {"GPUSCOPE": "manual"}, counted=True)
        require("the count of calls", result.report["counts"]["runtime"], records)
        return result.instructions["Stop"]

    short = after(200_000)
    show("Stop, after 200,000 records", short, "instructions")
    show("Stop, after 2 million records", after(2_000_000), "instructions", at_most=short)


def time_stop(build: Path) -> None:
    result = run_host(build, "Stop/", 7, {"GPUSCOPE": "manual"})
    short, long = result.named("Stop/200000/"), result.named("Stop/2000000/")
    calls = len(short) * 200_000 + len(long) * 2_000_000
    require("the count of calls", result.report["counts"]["runtime"], calls)

    def median_us(rows: list[dict[str, float]], key: str) -> float:
        return statistics.median(row[key] for row in rows) / 1000

    for records, rows in (("200,000", short), ("2 million", long)):
        show(f"Stop, after {records} records", median_us(rows, "real_time"), "us")
        show("  until Flush has the file complete", median_us(rows, "written_ns") / 1000, "ms")
    growth = median_us(long, "real_time") / median_us(short, "real_time")
    show("Stop, after ten times the records", growth, "times as long", at_most=2)


def load_flusher(build: Path, name: str, tape: Path) -> None:
    paced = run_feed(build, tape, 10_000_000, ON, rate_hz=2_010_000)
    unit = "million records/s"
    show(f"Sustained with no loss, {name}", 1000 / paced.rows[0]["real_time"], unit, at_least=2)
    flat_out = run_feed(build, tape, 10_000_000, ON)
    show("  as fast as it takes them", 1000 / flat_out.rows[0]["real_time"], unit)
    with_json = run_feed(build, tape, 2_000_000, WITH_JSON)
    show("  with JSON", 1000 / with_json.rows[0]["real_time"], unit)
    off_bytes = run_feed(build, tape, 1000, {}).rows[0]["peak_bytes"]
    for what, result in (
        ("Memory, 10 million records at that rate", paced),
        ("  as fast as it takes them", flat_out),
        ("  2 million, with JSON", with_json),
    ):
        show(what, (result.rows[0]["peak_bytes"] - off_bytes) / MIB, "MiB", at_most=64)


def measure_all(build: Path, folder: Path) -> None:
    count_scope_instructions(build)
    time_host(build)
    count_stop_instructions(build)
    time_stop(build)
    loaded = "made up", folder / "made up"
    count_flusher_instructions(build, *loaded)
    for name in ("recsys_graph_nccl_v100", "llm_qwen_h100"):
        trace = real_trace(f"{name}.json.gz")
        if trace is None:
            skip(name)
            continue
        loaded = name, folder / name
        records = tapes.write(tapes.from_kineto(trace), folder / name)
        count_flusher_instructions(build, *loaded)
        size_bytes = run_feed(build, folder / name, records, ON).trace_bytes
        show(f"File size, {name}", size_bytes / records, "bytes a record", at_most=7)
    load_flusher(build, *loaded)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument(
        "--guard", action="store_true", help="only count instructions, and fail above a target"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        tape = Path(name, "made up")
        tapes.write(tapes.made_up(), tape)
        if not options.guard:
            measure_all(options.build, Path(name))
            return 0
        met = count_scope_instructions(options.build)
        return 0 if all(met + count_flusher_instructions(options.build, "made up", tape)) else 1


if __name__ == "__main__":
    sys.exit(main())
