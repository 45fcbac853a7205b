"""Did the library cope? Each judge sets a report against what the probe says that it did."""

from __future__ import annotations

from collections.abc import Callable

from runner.child import Json
from runner.common_steps import kernels_under

# From the probe's facts and the report of its traces. The result has "copes".
Judge = Callable[[Json, Json], Json]


def has_kernels(path: str, expected: int | None = None) -> Judge:
    """By default, as many as the probe says that it launched."""

    def judge(facts: Json, report: Json) -> Json:
        found = kernels_under(report, path)
        return {"copes": found == (expected or facts["launched"]), "recorded": found}

    return judge


def has_both_streams(facts: Json, report: Json) -> Json:
    answer = has_kernels("busy")(facts, report)
    long_kernels = kernels_under(report, "long")
    return {**answer, "copes": answer["copes"] and long_kernels == 1, "long_kernels": long_kernels}


def has_two_captures(path: str) -> Judge:
    def judge(facts: Json, report: Json) -> Json:
        answer, captures = has_kernels(path)(facts, report), len(report["processes"])
        return {**answer, "copes": answer["copes"] and captures == 2, "captures": captures}

    return judge


def has_every_kernel(facts: Json, report: Json) -> Json:
    found = report["counts"]["kernel"]
    return {"copes": found == facts.get("launched"), "recorded": found}


def counts_memory_once(facts: Json, report: Json) -> Json:
    rows = [row for row in report["memory"] if row["kind"] == "vmm"]
    found = [{key: row[key] for key in ("allocations", "live_bytes")} for row in rows]
    return {"copes": found == [{"allocations": 1, "live_bytes": 0}], "vmm": found}


def shows_no_leak(facts: Json, report: Json) -> Json:
    rows = [row for row in report["memory"] if row["kind"] == "stream-ordered"]
    live_bytes = sum(row["live_bytes"] for row in rows)
    return {
        "copes": live_bytes == 0 and report["counts"]["kernel"] == facts["replays"],
        "allocations": sum(row["allocations"] for row in rows),
        "live_bytes": live_bytes,
    }
