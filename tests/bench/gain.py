#!/usr/bin/env python3
"""Compares the gain that a report predicts with the time that an example's --fixed really saves."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

EXAMPLES = ("hidden_sync", "graph_per_shape")


def run_ms(command: list[str], environment: dict[str, str]) -> float:
    """An example prints "took 12.3 ms", which leaves out starting CUDA and writing the trace."""
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed: {result.stderr.strip()}")
    return float(result.stdout.split()[1])


def predicted_ms(build: Path, program: str, environment: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        tracing = {"GPUSCOPE": "1", "GPUSCOPE_FORMAT": "pb", "GPUSCOPE_OUTPUT": folder}
        run_ms([program], environment | tracing)
        report = subprocess.check_output([build / "bin/gpuscope", "report", "--json", folder])
    findings = json.loads(report)["findings"]
    return float(findings[0]["gain_ns"] or 0) / 1e6 if findings else 0.0


def measure(build: Path, example: str, runs: int, environment: dict[str, str]) -> list[float]:
    """Medians of: untraced, untraced with --fixed, predicted. They take turns, against drift."""
    program = str(build / "examples" / example)
    rounds = [
        (
            run_ms([program], environment),
            run_ms([program, "--fixed"], environment),
            predicted_ms(build, program, environment),
        )
        for _ in range(runs)
    ]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--gpu", action="store_true", help="use the real GPU, not the simulator")
    options = parser.parse_args()
    build = options.build.resolve()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not (build / "examples" / EXAMPLES[0]).exists():
        parser.error(f"{build} has no examples; run ./dev build")
    environment = {key: value for key, value in os.environ.items() if key != "GPUSCOPE"}
    if not options.gpu:
        environment["LD_LIBRARY_PATH"] = str(build / "sim")
    print(f"Medians of {options.runs} runs on the {'GPU' if options.gpu else 'simulator'}, in ms")
    print(f"{'':16}{'as is':>10}{'--fixed':>10}{'saved':>10}{'predicted':>11}{'error':>9}")
    for example in EXAMPLES:
        before, after, predicted = measure(build, example, options.runs, environment)
        saved = before - after
        error = f"{predicted / saved - 1:+.1%}" if saved > 0 else "-"
        print(f"{example:16}{before:10.1f}{after:10.1f}{saved:10.1f}{predicted:11.1f}{error:>9}")


if __name__ == "__main__":
    main()
