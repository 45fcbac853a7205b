"""The smoke run: does gpuscope work here, and what does CUPTI really send?"""

from __future__ import annotations

import json
import re
from functools import partial

from runner import machine
from runner.child import Command, Failed
from runner.common_steps import build_with_plain_nvcc, record_plain_nvcc, recorded, run_doctor
from runner.steps import Run, Step

HARDWARE_TESTS = machine.TESTS / "hardware_tests"
SCENARIOS = machine.TESTS / "cuda_scenarios"

RECORDINGS: dict[str, tuple[Command, dict[str, str]]] = {
    "known-work": ([machine.PROBE, "known-work"], {}),
    "known-work-lean": ([machine.PROBE, "known-work"], {"GPUSCOPE_DETAIL": "lean"}),
    "decode": ([machine.BUNDLE / "examples/decode"], {}),
    "graph": ([SCENARIOS, "replayed_graph"], {}),
    "allocations": ([SCENARIOS, "allocations"], {}),
    "waits": ([SCENARIOS, "syncs_and_polls"], {"GPUSCOPE_API_CALLS": "all"}),
}


def record_raw_buffers(name: str, step: Step) -> None:
    """Leaves NAME.jsonl, and beside it the trace that the library made of the same records."""
    command, settings = RECORDINGS[name]
    recording, traces = step.folder / f"{name}.jsonl", step.folder / "traces"
    tap = {"GPUSCOPE_CUPTI": str(machine.TESTS / "cupti_tap.so"), "CUPTI_RECORDING": str(recording)}
    try:
        step.call(recorded(traces, command), {**settings, **tap, "GPUSCOPE_FORMAT": "pb"})
        with recording.open() as lines:
            records = sum(len(json.loads(line).get("records", [])) for line in lines)
    finally:
        for trace in traces.glob("*.gpuscope.pb"):
            trace.rename(step.folder / f"{name}.gpuscope.pb")
        step.run.results.archive("recordings.tar.gz", step.folder, "recordings", f"{name}.*")
    step.run.say(f"{records} records")
    if records == 0:
        raise Failed("CUPTI gave no records")


def try_plain_nvcc(step: Step) -> None:
    answer = step.run.summary["plain_nvcc"] = record_plain_nvcc(step, build_with_plain_nvcc(step))
    step.run.say(json.dumps(answer))
    if not answer["copes"]:
        raise Failed("the trace does not have each launch")


def list_tests(names: list[str], step: Step) -> None:
    suite = ""
    for line in step.call([HARDWARE_TESTS, "--gtest_list_tests"]).output().splitlines():
        if match := re.match(r"(  )?(\S+)( +#.*)?$", line):
            if match[1]:
                names.append(suite + match[2])
            else:
                suite = match[2]
    if not names:
        raise Failed("there are no tests; see GTEST_FILTER")


def run_test(name: str, step: Step) -> None:
    """A process for each test, so that one that hangs or crashes costs no other."""
    command: Command = [HARDWARE_TESTS, f"--gtest_filter={name}", "--gtest_brief=1"]
    child = step.start(command, {"GPUSCOPE_TEST_KEEP": str(step.folder)})
    child.echoes_stdout = True
    step.wait(child)


def run_all(run: Run) -> None:
    """What is hardest to do without comes first."""
    run.optional_step("doctor", 100, lambda step: run_doctor(step, "doctor.json", ["--rounds=0"]))
    with run.within(80):
        for name in RECORDINGS:
            run.optional_step(f"recordings/{name}", 25, partial(record_raw_buffers, name))
    run.optional_step("nvcc", 60, try_plain_nvcc)
    tests: list[str] = []
    run.step("list of tests", 15, partial(list_tests, tests))
    with run.within(180):
        for name in tests:
            run.optional_step(f"tests/{name.partition('.')[2]}", 40, partial(run_test, name))
    sizes = ["--rounds=2", "--loop-ms=1"] if run.options.quick else ["--rounds=3"]
    run.optional_step("overhead", 240, lambda step: run_doctor(step, "overhead.json", sizes))
