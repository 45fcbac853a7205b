#!/usr/bin/env python3
"""Compares what `gpuscope whatif --fix 1` predicts with what making the fix really saves."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from figures import real_case, real_trace, show

EXAMPLES = ("hidden_sync", "graph_per_shape")
TWO_DEVICES = {"GPUSCOPE_SIM_DEVICES": "2"}
# The scenarios of tests/programs/fault_scenarios.cu, with the simulator's settings for each.
SCENARIOS = {
    "pageable_readback": {},
    "pinned_per_step": {},
    "polling_wait": {},
    "oversleeping_poll": {},
    "full_queue": TWO_DEVICES,
    "cpu_quota": {},
    "tiny_copies": {},
    "shared_default_stream": {},
    "tiny_grid": {},
    "staged_peer_copy": TWO_DEVICES,
    "compile_in_loop": {},
}
CURED_BY_SETTINGS = {"full_queue": {"GPUSCOPE_SIM_QUEUE_DEPTH": "16384"}}


@dataclass
class Case:
    name: str
    faulty: list[str]
    cured: list[str]
    settings: dict[str, str]
    cure_settings: dict[str, str] = field(default_factory=dict)


@dataclass
class Prediction:
    """Of the first finding. The gains are for one steady step."""

    kind: str = "no finding"
    gain_ms: float = 0
    low_ms: float = 0
    high_ms: float = 0
    steps: float = 0


def gpuscope(build: Path, *arguments: str | Path) -> Any:
    command = [build / "bin/gpuscope", *arguments, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"gpuscope {arguments[0]} failed: {result.stderr.strip()}")
    return json.loads(result.stdout)


def predict(build: Path, trace: Path) -> Prediction:
    findings = gpuscope(build, "report", trace)["findings"]
    if not findings or not findings[0]["gain_ns"]:
        return Prediction()
    said = gpuscope(build, "whatif", trace, "--fix", "1")
    gain, low, high = (
        (said["before_ns"] - said[key]) / 1e6 for key in ("after_ns", "high_ns", "low_ns")
    )
    steps = said["gain_ns"] / 1e6 / gain if gain else 0
    return Prediction(findings[0]["kind"], gain, low, high, steps)


def run(command: list[str], settings: dict[str, str]) -> tuple[float, int | None]:
    """A program prints "took 12.3 ms", which leaves out its start, and may add "for 30 steps"."""
    environment = {key: text for key, text in os.environ.items() if not key.startswith("GPUSCOPE")}
    result = subprocess.run(
        command, env=environment | settings, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed: {result.stderr.strip()}")
    words = result.stdout.split()
    return float(words[1]), int(words[4]) if len(words) > 4 else None


def measure_once(build: Path, case: Case) -> tuple[str, list[float]]:
    """The two forms are timed with no profiler, and a third run is traced."""
    before_ms, steps = run(case.faulty, case.settings)
    after_ms, _ = run(case.cured, case.settings | case.cure_settings)
    with tempfile.TemporaryDirectory() as folder:
        tracing = {"GPUSCOPE": "1", "GPUSCOPE_FORMAT": "pb", "GPUSCOPE_OUTPUT": folder}
        run(case.faulty, case.settings | tracing)
        said = predict(build, Path(folder))
    # Threads that step side by side save their time side by side too.
    in_a_row = min(steps or said.steps, said.steps)
    gains_ms = [gain * in_a_row for gain in (said.gain_ms, said.low_ms, said.high_ms)]
    return said.kind, [before_ms, before_ms - after_ms, *gains_ms]


def compare_programs(build: Path, cases: list[Case], runs: int) -> None:
    print(f"{'':22}{'first finding':17}{'as is':>7}{'saved':>8}{'predicted':>10}", end="")
    print(f"{'range':>17}{'error':>9}")
    errors = []
    for case in cases:
        kinds, rounds = zip(*(measure_once(build, case) for _ in range(runs)), strict=True)
        before, saved, predicted, low, high = map(statistics.median, zip(*rounds, strict=True))
        if saved <= 0:
            raise SystemExit(f"wrong output: the cure of {case.name} saves nothing")
        errors.append(predicted / saved - 1)
        print(
            f"{case.name:22}{statistics.mode(kinds):17}{before:7.0f}{saved:8.1f}{predicted:10.1f}"
            f"{f'{low:.1f} to {high:.1f}':>17}{errors[-1]:+9.1%}",
            flush=True,
        )
    show("Largest error of a gain", 100 * max(map(abs, errors)), "%", at_most=10)


@dataclass
class Pair:
    """Two times of the same work. `trace` holds it `repeats` times, and gains nowhere else."""

    name: str
    trace: Path
    before_ms: float
    after_ms: float
    repeats: int = 1


def real_pairs(build: Path) -> list[Pair]:
    def steps(trace: Path) -> Any:
        return gpuscope(build, "report", trace)["processes"][0]["steps"]

    pairs = []
    eager, graph = (real_trace(f"mlp_{form}_rtx5080.json.gz") for form in ("eager", "graph"))
    if eager and graph:
        sides = [steps(eager), steps(graph)]
        counts = [side["count"] - side["warm_up"] for side in sides]
        before, after = (side["steady_ns"] / 1e6 / n for side, n in zip(sides, counts, strict=True))
        pairs.append(Pair("one graph, a step", eager, before, after, counts[0]))
    blocking, overlapped, sums = (
        real_case(f"{name}.json.gz")
        for name in ("uploads_blocking", "uploads_overlapped", "sum_with_and_without_sync")
    )
    if blocking and overlapped and sums:
        before, after = (steps(trace)["steady_ns"] / 1e6 for trace in (blocking, overlapped))
        pairs.append(Pair("overlapped copies", blocking, before, after))
        phases = {phase["name"]: phase["total_ns"] / 1e6 for phase in steps(sums)["phases"]}
        pairs.append(Pair("a sum with no sync", sums, phases["first_sum"], phases["second_sum"]))
    return pairs


def compare_pairs(build: Path) -> None:
    pairs = real_pairs(build)
    if len(pairs) < 3:
        print(f"{3 - len(pairs)} skipped: they need GPUSCOPE_TEST_TRACES and GPUSCOPE_TEST_CASES")
    if not pairs:
        return
    print(f"{'':20}{'first finding':16}{'before':>8}{'after':>8}{'predicted':>10}", end="")
    print(f"{'range':>18}{'width':>7}{'error':>9}")
    errors = []
    inside = 0
    for pair in pairs:
        said = predict(build, pair.trace)
        predicted, low, high = (
            pair.before_ms - gain * said.steps / pair.repeats
            for gain in (said.gain_ms, said.high_ms, said.low_ms)
        )
        errors.append(predicted / pair.after_ms - 1)
        inside += low <= pair.after_ms <= high
        print(
            f"{pair.name:20}{said.kind:16}{pair.before_ms:8.2f}{pair.after_ms:8.2f}"
            f"{predicted:10.2f}{f'{low:.2f} to {high:.2f}':>18}"
            f"{(high - low) / pair.after_ms:7.0%}{errors[-1]:+9.1%}"
        )
    show("Median error of the time", 100 * statistics.median(map(abs, errors)), "%", at_most=10)
    show("Ranges that hold the measured time", inside, f"of {len(pairs)}", at_least=len(pairs))


def list_cases(build: Path, *, on_gpu: bool) -> list[Case]:
    """The scenarios' kernels take time only on the simulator."""
    simulator = {} if on_gpu else {"LD_LIBRARY_PATH": str(build / "sim")}
    cases = []
    for name in EXAMPLES:
        program = str(build / "examples" / name)
        cases.append(Case(name, [program], [program, "--fixed"], simulator))
    if not on_gpu:
        program = str(build / "tests/fault_scenarios")
        for name, settings in SCENARIOS.items():
            faulty, cured = ([program, name, form] for form in ("faulty", "cured"))
            cure_settings = CURED_BY_SETTINGS.get(name, {})
            cases.append(Case(name, faulty, cured, simulator | settings, cure_settings))
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--gpu", action="store_true", help="run only the examples, on a real GPU")
    options = parser.parse_args()
    build = options.build.resolve()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    cases = list_cases(build, on_gpu=options.gpu)
    for case in cases:
        if not Path(case.faulty[0]).exists():
            parser.error(f"there is no {case.faulty[0]}; run ./dev build")
    where = "GPU" if options.gpu else "simulator"
    print(f"Time that a fix saves, in ms: medians of {options.runs} runs on the {where}")
    compare_programs(build, cases, options.runs)
    print("\nTime after a fix on real GPUs, in ms. The width is a share of the measured time")
    compare_pairs(build)


if __name__ == "__main__":
    main()
