"""From rounds of the decode loop to intervals, and to a verdict on the aims."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from typing import Any

from runner.modes import LOOPS, MODES

Json = dict[str, Any]
# Tokens a second, by mode and loop. A mode that failed in the round is missing.
Round = dict[str, dict[str, float]]

LEAN_MODES = "lean", "flight_lean"
LEAN_AIM_PERCENT = 0.5
STUDENT_95 = 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228


def interval(samples: list[float]) -> Json:
    """The mean and its 95% interval, by Student's t. That takes two samples."""
    mean = statistics.fmean(samples) if samples else None
    freedom = len(samples) - 1
    if mean is None or freedom < 1:
        return {"mean": mean, "low": None, "high": None}
    # Past the table, this series is within 0.001.
    t = STUDENT_95[freedom - 1] if freedom <= 10 else 1.96 + 2.372 / freedom + 3 / freedom**2
    margin = t * statistics.stdev(samples) / math.sqrt(len(samples))
    return {"mean": mean, "low": mean - margin, "high": mean + margin}


def percent_slower(rounds: list[Round], loop: str, mode: str, other: str) -> Json:
    """The time that a token takes, over its time in the other mode in the same round."""
    both = [speeds for speeds in rounds if mode in speeds and other in speeds]
    return interval([100 * (speeds[other][loop] / speeds[mode][loop] - 1) for speeds in both])


def rows(rounds: list[Round]) -> list[Json]:
    return [
        {
            "loop": loop,
            "mode": mode,
            "rounds": len(samples),
            "tokens_per_s": interval(samples),
            "added_percent": percent_slower(rounds, loop, mode, "unprofiled"),
        }
        for loop in LOOPS
        for mode in MODES
        if (samples := [speeds[mode][loop] for speeds in rounds if mode in speeds])
    ]


def judge(percent: Json, limit: float) -> str:
    if percent["low"] is None:
        return "cannot tell"
    return (
        "met" if percent["high"] < limit else "missed" if percent["low"] > limit else "cannot tell"
    )


def aim(rounds: list[Round], cases: Iterable[tuple[str, str]], other: str, limit: float) -> Json:
    judged = []
    for loop, mode in cases:
        percent = percent_slower(rounds, loop, mode, other)
        verdict = judge(percent, limit)
        judged.append({"loop": loop, "mode": mode, "percent": percent, "verdict": verdict})
    verdicts = {case["verdict"] for case in judged}
    worst = next(verdict for verdict in ("missed", "cannot tell", "met") if verdict in verdicts)
    return {"verdict": worst, "over": other, "limit_percent": limit, "cases": judged}


def aims(rounds: list[Round]) -> Json:
    lean = [("graphed", mode) for mode in LEAN_MODES]
    ours = [(loop, mode) for loop in LOOPS for mode in MODES if MODES[mode].client == "gpuscope"]
    return {
        "lean_on_graphs": aim(rounds, lean, "unprofiled", LEAN_AIM_PERCENT),
        "less_than_torch_profiler": aim(rounds, ours, "torch_profiler", 0),
    }


def interval_text(estimate: Json, spec: str) -> str:
    margin = "?" if estimate["low"] is None else f"{estimate['high'] - estimate['mean']:.2f}"
    return "-" if estimate["mean"] is None else f"{estimate['mean']:{spec}} +- {margin}"


def table(all_rows: list[Json]) -> str:
    lines = [f"{'loop':8} {'mode':18} {'rounds':>6} {'tokens a second':>20} {'added %':>20}"]
    for row in all_rows:
        speed = interval_text(row["tokens_per_s"], ".2f")
        added = interval_text(row["added_percent"], "+.2f")
        lines.append(f"{row['loop']:8} {row['mode']:18} {row['rounds']:6} {speed:>20} {added:>20}")
    return "\n".join(lines)
