"""gpuscope beside torch.profiler, on the simulator: python pytorch.py BUILD_FOLDER"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from figures import require, show

PROGRAM = Path(__file__).resolve().parents[1] / "pytorch/capture_decode.py"
TOKENS = 100
ROUNDS = 3
CAPTURES = 3
MIB = 2**20


@dataclass(frozen=True)
class Setup:
    name: str
    profiler: str
    formats: str = ""


UNPROFILED = Setup("No profiler", "none")
SETUPS = [
    Setup("gpuscope, protobuf", "gpuscope", "pb"),
    Setup("gpuscope, protobuf and JSON", "gpuscope", "pb,json"),
    Setup("torch.profiler, CUDA", "torch-cuda"),
    Setup("torch.profiler, CPU and CUDA", "torch"),
    Setup("torch.profiler, with Python stacks", "torch-stacks"),
]


@dataclass
class Cost:
    cpu_s: float
    save_s: float
    peak_bytes: int
    file_bytes: int = 0
    gzipped_bytes: int = 0
    kernels: int = 0


def measure(gpuscope: Path, setup: Setup) -> Cost:
    """Times are the least of one process's captures. The rest is from its first capture."""
    environment = {key: text for key, text in os.environ.items() if not key.startswith("GPUSCOPE")}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(PROGRAM), setup.profiler, folder, f"--tokens={TOKENS}"]
        command += ["eager"] * CAPTURES
        if setup.profiler == "gpuscope":
            command = [str(gpuscope), "record", "-o", folder, "--", *command]
            environment |= {"GPUSCOPE": "manual", "GPUSCOPE_FORMAT": setup.formats}
        run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise SystemExit(f"{setup.name} failed:\n{run.stderr}")
        captures = [json.loads(line) for line in run.stdout.splitlines()]
        cost = Cost(
            min(capture["cpu_s"] for capture in captures),
            min(capture["save_s"] for capture in captures),
            captures[0]["peak_bytes"],
            captures[0]["folder_bytes"],
        )
        if setup == UNPROFILED:
            return cost
        written_bytes = sum(file.stat().st_size for file in Path(folder).iterdir())
        require("the size when saving ended", captures[-1]["folder_bytes"], written_bytes)
        report = json.loads(subprocess.check_output([gpuscope, "report", "--json", folder]))
        require("what was lost", report["losses"], [])
        cost.kernels = report["counts"]["kernel"]
        if setup.profiler != "gpuscope":
            cost.gzipped_bytes = len(gzip.compress(Path(folder, "0.json").read_bytes(), 6))
        return cost


def main() -> None:
    gpuscope = Path(sys.argv[1], "bin/gpuscope")
    # The set-ups take turns, so that a busy spell on the machine hits them alike.
    costs: dict[Setup, list[Cost]] = {setup: [] for setup in (UNPROFILED, *SETUPS)}
    for _ in range(ROUNDS):
        for setup, runs in costs.items():
            runs.append(measure(gpuscope, setup))

    kernels = costs[SETUPS[0]][0].kernels
    print(f"\n{TOKENS} tokens of decode.py on the simulator: {kernels // CAPTURES:,} kernels")
    unprofiled_s = sorted(cost.cpu_s for cost in costs[UNPROFILED])
    unprofiled_bytes = min(cost.peak_bytes for cost in costs[UNPROFILED])
    show(f"{UNPROFILED.name}: CPU time", unprofiled_s[0] * 1e3, "ms")
    show("  more in the next best process", (unprofiled_s[1] - unprofiled_s[0]) * 1e3, "ms")
    for setup in SETUPS:
        runs = costs[setup]
        require(f"the kernels of {setup.name}", {cost.kernels for cost in runs}, {kernels})
        added_s = min(cost.cpu_s for cost in runs) - unprofiled_s[0]
        added_bytes = min(cost.peak_bytes for cost in runs) - unprofiled_bytes
        show(f"{setup.name}: CPU time added", added_s * 1e3, "ms")
        show("  time to stop and save", min(cost.save_s for cost in runs) * 1e3, "ms")
        show("  peak memory added", added_bytes / MIB, "MiB")
        show("  files", runs[0].file_bytes / MIB, "MiB")
        if runs[0].gzipped_bytes:
            show("  gzipped", runs[0].gzipped_bytes / MIB, "MiB")


if __name__ == "__main__":
    main()
