"""How fast `gpuscope` reads traces, and in how much memory: python reading.py BUILD_FOLDER"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from figures import real_trace, require, show, skip
from wide_traces import many_devices, many_paths

ROUNDS = 3
KINETO_TRACE = "recsys_graph_nccl_v100.json.gz"
KINETO_COPIES = 8

HTA = """
import sys
from hta.trace_analysis import TraceAnalysis

analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir="/")
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
_, kernels = analysis.get_gpu_kernel_breakdown(visualize=False, num_kernels=10_000)
assert kernels["sum (us)"].sum() > 0
"""

# A child's peak memory starts at its parent's, so the parent must be a small process.
MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
wall_s = time.perf_counter() - start
print(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""

Command = list[str | Path]


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_bytes: int


def measure(command: Command, output: Path) -> Cost:
    with output.open("wb") as out:
        run = subprocess.run(
            [sys.executable, "-IS", "-c", MEASURE, *command],
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    if run.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{run.stderr}")
    wall_s, cpu_s, peak_kib = run.stderr.splitlines()[-1].split()
    return Cost(float(wall_s), float(cpu_s), int(peak_kib) * 1024)


def best_of(*jobs: Callable[[], Cost]) -> list[Cost]:
    """The jobs take turns, so that a busy spell on the machine hits them alike."""
    rounds = [[job() for job in jobs] for _ in range(ROUNDS)]
    return [
        Cost(
            min(cost.wall_s for cost in costs),
            min(cost.cpu_s for cost in costs),
            max(cost.peak_bytes for cost in costs),
        )
        for costs in zip(*rounds, strict=True)
    ]


def show_ratios(what: str, one: Cost, other: Cost, unit: str, **target: float) -> None:
    show(f"{what}, wall time", one.wall_s / other.wall_s, unit, **target)
    show(f"{what}, CPU time", one.cpu_s / other.cpu_s, unit, **target)


def check_own(report: dict[str, Any], made: dict[str, int]) -> None:
    device = report["devices"][0]
    found = {
        "steps": report["processes"][0]["steps"]["count"],
        "scopes": sum(scope["count"] for scope in report["scopes"]),
        "calls": report["counts"]["runtime"],
        "kernels": report["counts"]["kernel"],
        "copies": report["counts"]["memcpy"],
        "kernel_sum_ns": report["kernel_sum_ns"],
    }
    for key, value in found.items():
        require(key, value, made[key])
    if made["scopes"] > 0:
        step = next(scope for scope in report["scopes"] if scope["path"] == "decode")
        require("the kernels under decode", step["kernels"], made["kernels"])
    require("idle time", sum(device["idle"].values()), device["span_ns"] - device["busy_ns"])
    require("losses", report["losses"], [])


def enlarge(source: Path, target: Path) -> None:
    """Repeats the events of a Kineto file, each time later and with other ids."""
    text = gzip.decompress(source.read_bytes()).decode()
    first = text.index("[", text.index('"traceEvents"'))
    _, end = json.JSONDecoder().raw_decode(text, first)
    pieces = re.split(r'("(?:ts|correlation|id|External id)": )(\d+)', text[first + 1 : end - 1])
    numbers = [int(number) for number in pieces[2::3]]
    with gzip.open(target, "wt", compresslevel=6) as out:
        out.write(text[: first + 1])
        for copy in range(KINETO_COPIES):
            pieces[2::3] = [str(number + copy * 10_000_000) for number in numbers]
            out.write(("," if copy else "") + "".join(pieces))
        out.write(text[end - 1 :])


class Bench:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch

    def report(self, trace: Path, check: Callable[[Any], None], *options: str) -> Cost:
        output = self.scratch / "report.json"
        cost = measure([self.build / "bin/gpuscope", "report", "--json", trace, *options], output)
        check(json.loads(output.read_text()))
        return cost

    def make(self, mix: str, records: int) -> tuple[Path, dict[str, int]]:
        path = self.scratch / f"{records}.gpuscope.pb"
        program = self.build / "tests/bench/make_trace"
        return path, json.loads(subprocess.check_output([program, mix, str(records), path]))

    def own_format(self, mix: str) -> None:
        small_path, small_made = self.make(mix, 1_000_000)
        path, made = self.make(mix, 10_000_000)
        small, large = best_of(
            lambda: self.report(small_path, lambda report: check_own(report, small_made)),
            lambda: self.report(path, lambda report: check_own(report, made)),
        )
        what = f"report, 10 million records, {mix}"
        show(f"{what}, wall time", large.wall_s, "s")
        show(f"{what}, memory", large.peak_bytes / made["records"], "bytes a record", at_most=100)
        show_ratios(what, large, small, "times 1 million", at_most=12)
        if mix == "eager":
            self.stretch(path, made["duration_ns"], large)

    def stretch(self, path: Path, duration_ns: int, whole: Cost) -> None:
        options = ["--from", f"{duration_ns // 2}ns", "--to", f"{duration_ns * 51 // 100}ns"]
        # A pipe is read in full, and then cut.
        piped = subprocess.check_output(
            [self.build / "bin/gpuscope", "report", "--json", "/dev/stdin", *options],
            input=path.read_bytes(),
        )

        def check(report: dict[str, Any]) -> None:
            report["processes"][0]["file"] = "/dev/stdin"
            require("being the same as a cut of the whole", report == json.loads(piped), True)

        (part,) = best_of(lambda: self.report(path, check, *options))
        show("report, 1% of it by --from and --to, CPU time", 100 * part.cpu_s / whole.cpu_s, "%")

    def run(self, *arguments: str | Path) -> Cost:
        return measure([self.build / "bin/gpuscope", *arguments], self.scratch / "output")

    def scope_paths(self) -> None:
        count = 200_000
        # Every kernel differs between the two, so the diff has a cause for each path.
        before = many_paths(self.scratch / "before.json", count, kernel_us=3)
        after = many_paths(self.scratch / "after.json", count, kernel_us=4)
        forms: dict[str, list[str]] = {"text": [], "JSON": ["--json"], "HTML": ["--html", "-"]}
        for form, options in forms.items():
            report, diff = best_of(
                partial(self.run, "report", before, *options),
                partial(self.run, "diff", before, after, *options),
            )
            if form == "JSON":
                causes = json.loads((self.scratch / "output").read_text())["causes"]
                slower = sum(cause["kind"] == "kernel_slower" for cause in causes)
                require("most kernels being slower", slower > count / 2, True)
            what = f"diff as {form}, {count:,} scope paths"
            show_ratios(what, diff, report, "times report", at_most=3)
            show(f"{what}, memory", diff.peak_bytes / report.peak_bytes, "times report", at_most=3)

    def devices(self) -> None:
        few = many_devices(self.scratch / "few.json", 5_000)
        many = many_devices(self.scratch / "many.json", 20_000)
        found = subprocess.check_output([self.build / "bin/gpuscope", "report", "--json", few])
        require("devices", len(json.loads(found)["devices"]), 5_000)
        commands: dict[str, Callable[[Path], Cost]] = {
            "report": partial(self.run, "report"),
            "diff": lambda trace: self.run("diff", trace, trace),
        }
        for name in ("chrome", "perfetto", "sqlite"):
            commands[f"export as {name}"] = partial(self.run, "export", "--format", name, "-o", "-")
        for name, command in commands.items():
            small, large = best_of(partial(command, few), partial(command, many))
            # Linear growth gives 4, and quadratic growth 16.
            what, unit = f"{name}, 20,000 devices", "times 5,000"
            show(f"{what}, CPU time", large.cpu_s / small.cpu_s, unit, at_most=6)
            show(f"{what}, memory", large.peak_bytes / small.peak_bytes, unit, at_most=6)

    def kineto(self, source: Path) -> None:
        events = json.loads(gzip.decompress(source.read_bytes()))["traceEvents"]
        kernels_us = [event["dur"] for event in events if event.get("cat", "").lower() == "kernel"]

        def report(trace: Path, copies: int) -> Cost:
            def check(found: dict[str, Any]) -> None:
                require("kernels", found["counts"]["kernel"], copies * len(kernels_us))
                require("kernel_sum_ns", found["kernel_sum_ns"], copies * sum(kernels_us) * 1000)
                require("losses", found["losses"], [])

            return self.report(trace, check)

        nowhere = Path(os.devnull)
        hta, ours = best_of(
            lambda: measure([sys.executable, "-c", HTA, source.resolve()], nowhere),
            lambda: report(source, 1),
        )
        show("Holistic Trace Analysis on recsys, wall time", hta.wall_s, "s")
        show_ratios("report on recsys", hta, ours, "times faster", at_least=15)
        memory = ours.peak_bytes / hta.peak_bytes
        show("report on recsys, memory", memory, "of its", at_most=0.5)
        large = self.scratch / "large.json.gz"
        enlarge(source, large)
        unpacking, ours = best_of(
            lambda: measure(["gzip", "-dc", large], nowhere), lambda: report(large, KINETO_COPIES)
        )
        what = f"report on recsys {KINETO_COPIES} times over"
        show_ratios(what, ours, unpacking, "times gzip -dc", at_most=1.5)


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(scratch))
        for mix in ("eager", "graphs", "scopes", "waits", "repeats"):
            bench.own_format(mix)
        bench.scope_paths()
        bench.devices()
        if source := real_trace(KINETO_TRACE):
            bench.kineto(source)
        else:
            skip("report against Holistic Trace Analysis")
            skip("report against gzip -dc")


if __name__ == "__main__":
    main()
