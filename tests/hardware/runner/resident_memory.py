"""Does a process that is traced for minutes keep growing? Three loads run side by side."""

from __future__ import annotations

import statistics

from runner import machine
from runner.child import Child, Command, Failed, Json
from runner.common_steps import kernels_under, losses_in, recorded
from runner.steps import Step

FLIGHT = {"GPUSCOPE": "flight", "GPUSCOPE_FORMAT": "pb"}
LOADS = {
    "bare/discarding": {},
    "library/flight": FLIGHT,
    "library/flight_lean": {**FLIGHT, "GPUSCOPE_DETAIL": "lean"},
}


def growth(samples: list[Json]) -> Json:
    """Over the last third, by when pools and rings should have filled."""
    late = samples[len(samples) * 2 // 3 :]
    if len(late) < 2:
        return {}

    def slope(key: str) -> float:
        mean = statistics.fmean(sample[key] for sample in late)
        squares = sum((sample[key] - mean) ** 2 for sample in late)
        first_bytes = late[0]["resident_bytes"]
        products = sum((s[key] - mean) * (s["resident_bytes"] - first_bytes) for s in late)
        return float(products / squares)

    return {
        "growth_bytes_per_s": slope("elapsed_ns") * 1e9,
        "growth_bytes_per_kernel": slope("kernels"),
        "last_resident_bytes": late[-1]["resident_bytes"],
    }


def start_load(step: Step, name: str, seconds: float) -> Child:
    client = name.partition("/")[0]
    probe: Command = [machine.PROBE, "steady-load", client, f"{seconds * 1000:.0f}"]
    return step.start(recorded(step.folder / name, probe) if LOADS[name] else probe, LOADS[name])


def measure(answers: dict[str, Json], seconds: float, step: Step) -> None:
    """Each answer gets its samples as they come, and then `finished` or a `reason`."""
    children = {name: start_load(step, name, seconds) for name in LOADS}

    def collect() -> None:
        for name, child in children.items():
            facts = child.facts()
            answers[name].update(growth(facts.get("samples", [])), **facts)
        step.run.save()

    step.collect = collect
    failed = []
    for name, answer in answers.items():
        try:
            step.wait(children[name])
            if LOADS[name]:
                report = step.report(step.folder / name)
                answer["copes"] = report["complete"] and kernels_under(report, "step") > 0
                answer["losses"] = losses_in(report)
            answer["finished"] = True
        except Failed as reason:
            answer["reason"] = str(reason)
        if not answer.get("copes", "finished" in answer):
            failed.append(name)
    if failed:
        raise Failed(f"in {', '.join(failed)}")
