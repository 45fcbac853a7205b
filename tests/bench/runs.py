"""Runs a benchmark program against the library, and checks the trace that it leaves."""

import json
import os
import re
import sqlite3
import subprocess
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from figures import require


@dataclass
class Run:
    rows: list[dict[str, Any]]  # Google Benchmark's, one for each repetition
    instructions: dict[str, int]  # by callgrind's dump; "" is the rest of the process
    report: dict[str, Any] = field(default_factory=dict)
    trace_bytes: int = 0
    json_events: Counter[str] = field(default_factory=Counter)  # by category
    calls_with_stack: int = 0

    def named(self, name: str) -> list[dict[str, Any]]:
        return [row for row in self.rows if re.match(name, row["name"])]


def read_dumps(folder: Path) -> dict[str, int]:
    """A later dump replaces one of the same name, which held the warm-up."""
    counts = {}
    for dump in sorted(folder.glob("callgrind*"), key=lambda path: (len(path.name), path.name)):
        text = dump.read_text()
        name = re.search(r"^desc: Trigger: Client Request: (.*)", text, re.MULTILINE)
        counts[name[1] if name else ""] = int(text.rsplit("totals:", 1)[1])
    return counts


def count_json_events(folder: Path) -> Counter[str]:
    categories: Counter[str] = Counter()
    for part in folder.glob("*.json"):
        categories.update(
            event.get("cat") for event in json.loads(part.read_bytes())["traceEvents"]
        )
    return categories


def count_calls_with_stack(build: Path, folder: Path) -> int:
    file = folder / "calls.sqlite"
    command = [build / "bin/gpuscope", "export", folder, "--format=sqlite", "-o", file]
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    with closing(sqlite3.connect(file)) as database:
        return int(database.execute("SELECT count(source) FROM calls").fetchone()[0])


def run(
    build: Path, command: list[str], settings: dict[str, str], *, callgrind: list[str] | None = None
) -> Run:
    """`callgrind`: its options, to count instructions. Ends the benchmarks if anything was lost."""
    environment = {key: text for key, text in os.environ.items() if not key.startswith("GPUSCOPE")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment |= {"GPUSCOPE_OUTPUT": name, "GPUSCOPE_FORMAT": "pb"} | settings
        words = [str(build / "tests/bench" / command[0]), *command[1:], "--benchmark_format=json"]
        if callgrind is not None:
            # Without fair turns the main thread would starve the flusher.
            options = [f"--callgrind-out-file={folder}/callgrind", "--fair-sched=yes", *callgrind]
            words = ["valgrind", "--tool=callgrind", "--quiet", *options, *words]
            # Callgrind would count the one instruction `rep stosb` again for each byte it clears.
            environment["GLIBC_TUNABLES"] = f"glibc.cpu.x86_rep_stosb_threshold={2**30}"
        ended = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
        if ended.returncode != 0:
            raise SystemExit(f"{command[0]} failed: {ended.stderr.strip()}")
        rows = [
            row for row in json.loads(ended.stdout)["benchmarks"] if "aggregate_name" not in row
        ]
        result = Run(rows, read_dumps(folder), json_events=count_json_events(folder))
        result.trace_bytes = sum(path.stat().st_size for path in folder.glob("*.pb"))
        require(
            "whether there is a trace",
            result.trace_bytes > 0,
            settings.get("GPUSCOPE", "flight") != "flight",
        )
        if result.trace_bytes > 0:
            report = subprocess.check_output([build / "bin/gpuscope", "report", "--json", folder])
            result.report = json.loads(report)
            require("what was lost", result.report["losses"], [])
        if result.named("BlockingCall/"):
            result.calls_with_stack = count_calls_with_stack(build, folder)
        return result
