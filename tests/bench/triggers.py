"""Plants faults in a server on the simulator, and counts those that the trigger `slow` catches and
that the report of its snapshot explains."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from figures import require, show

FAULTS_PER_RUN = 60
SEEDS = range(1, 7)
# A step ends this long after its fault at most, since the host runs a step ahead of the GPU.
SLACK_NS = 40_000_000
MODES = {
    "with scopes": ("marked", "full"),
    "with scopes, lean": ("marked", "lean"),
    "no scopes": ("unmarked", "full"),
}


@dataclass
class Planted:
    kind: str
    start_ns: int
    end_ns: int


def alarms(build: Path, folder: Path) -> list[tuple[int, str | None]]:
    """The time and the cause of each snapshot, each read alone."""
    found = []
    for file in folder.glob("*.pb"):
        command = [str(build / "bin/gpuscope"), "report", "--json", str(file)]
        report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        (snapshot,) = report["snapshots"]
        require("the trigger", snapshot["trigger"], "slow_step")
        found.append((snapshot["time_ns"], (snapshot["cause"] or {}).get("cause")))
    return found


def serve(build: Path, folder: Path, marks: str, detail: str, seed: int) -> str:
    settings = {
        "LD_LIBRARY_PATH": str(build / "sim"),
        "GPUSCOPE": "flight",
        "GPUSCOPE_TRIGGER": "slow",
        "GPUSCOPE_DETAIL": detail,
        "GPUSCOPE_WINDOW": "1s",
        "GPUSCOPE_COOLDOWN": "1ms",
        "GPUSCOPE_FORMAT": "pb",
        "GPUSCOPE_OUTPUT": str(folder),
    }
    program = str(build / "tests/serving_scenarios")
    command = [program, "serve", marks, str(seed), str(FAULTS_PER_RUN), "1"]
    return subprocess.run(command, env=settings, check=True, capture_output=True, text=True).stdout


def score(output: str, found: list[tuple[int, str | None]], *, is_marked: bool) -> Counter[str]:
    *planted, last = (Planted(k, int(a), int(b)) for k, a, b in map(str.split, output.splitlines()))
    counts = Counter({"steps": last.start_ns, "alarms": len(found), "false": len(found)})
    for fault in planted:
        causes = [cause for ns, cause in found if fault.start_ns <= ns <= fault.end_ns + SLACK_NS]
        if fault.kind == "load":
            counts.update({"long prompts": 1, "alarms on long prompts": len(causes)})
            continue
        # With no scope, nothing says that a pause in the host's code is a garbage collection.
        is_unnamed = fault.kind == "garbage_collection" and not is_marked
        counts["faults"] += 1
        if causes:
            right = ("host_code" if is_unnamed else fault.kind) in causes
            counts.update({"caught": 1, "false": -1, "right": int(right)})
            if not right:
                counts[f"wrong: {fault.kind} as {causes[0]}"] += 1
        else:
            counts[f"missed: {fault.kind}"] += 1
    return counts


def measure(build: Path, marks: str, detail: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(2) as pool:
        folders = {seed: Path(root, str(seed)) for seed in SEEDS}
        # No report runs beside the servers, since it would make them wait for a CPU.
        outputs = list(pool.map(lambda s: serve(build, folders[s], marks, detail, s), SEEDS))
        found = pool.map(lambda seed: alarms(build, folders[seed]), SEEDS)
        scores = (
            score(*run, is_marked=marks == "marked") for run in zip(outputs, found, strict=True)
        )
        return sum(scores, Counter())


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    met = []
    for name, (marks, detail) in MODES.items():
        counts = measure(build, marks, detail)
        print(
            f"{name}: {counts['faults']} faults and {counts['long prompts']} long prompts "
            f"in {counts['steps']:,} steps"
        )
        caught, false, right = (100 * counts[key] for key in ("caught", "false", "right"))
        met += [
            show("  caught", caught / counts["faults"], "% of faults", at_least=99),
            show("  false alarms", false / max(counts["alarms"], 1), "% of alarms", at_most=2),
            show("  right cause", right / counts["faults"], "% of faults", at_least=95),
        ]
        for key in sorted(counts):
            if key.startswith(("wrong", "missed", "alarms on")):
                show(f"  {key}", counts[key], "")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
