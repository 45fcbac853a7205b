"""The questions run: what does CUPTI do here, and does the library cope?

Each question has a `bare` part, from a CUPTI client with nothing else in it, and a `library` part,
from gpuscope on the same work. A part has `answered`, and a `reason` if it is false.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import partial

from runner import common_steps, cost, machine, resident_memory
from runner.child import Command, Failed, Json
from runner.common_steps import losses_in, recorded
from runner.judges import (
    Judge,
    counts_memory_once,
    has_both_streams,
    has_every_kernel,
    has_kernels,
    has_two_captures,
    shows_no_leak,
)
from runner.steps import Run, Skipped, Step

Ask = Callable[[Step, Json], None]

DOCTOR_FILE = "questions-doctor.json"
LEAN = {"GPUSCOPE_DETAIL": "lean"}
MANUAL = {"GPUSCOPE": "manual"}
KNOWN_KERNELS = 3  # under "device 0/kernels" in the probe's known work
ASKED_OF_THE_DOCTOR = {
    "long_kernel/bare/forced_flush": "forced_flush",
    "long_kernel/bare/plain_flush_while_busy": "plain_flush_while_busy",
    "attaching/bare/injection_set_in_process": "injection_set_in_process",
    "exit_flush/library/attached_as_cuda_starts": "exit_flush",
    "exit_flush/library/attached_before_cuda": "exit_flush_attached_before_cuda",
    "memory_records/bare/virtual_memory": "virtual_memory_records",
    "memory_records/bare/graph_allocation": "graph_allocation_records",
    "ids/bare/across_instantiation": "graph_ids",
    "ids/bare/without_api_tracing": "ids_without_api_tracing",
}


def bare(*task: str) -> Ask:
    def ask(step: Step, answer: Json) -> None:
        child = step.start([machine.PROBE, *task])
        step.collect = lambda: answer.update(child.facts())
        step.wait(child)

    return ask


def library(
    task: list[str], judge: Judge, settings: Mapping[str, str] | None = None, injected: bool = True
) -> Ask:
    def ask(step: Step, answer: Json) -> None:
        traces = step.folder / "traces"
        probe: Command = [machine.PROBE, *task]
        defaults = {"GPUSCOPE": "1", "GPUSCOPE_FORMAT": "pb", "GPUSCOPE_OUTPUT": str(traces)}
        child = step.start(
            recorded(traces, probe) if injected else probe, {**defaults, **(settings or {})}
        )
        step.collect = lambda: answer.update(child.facts())
        facts, report = step.wait(child).facts(), step.report(traces)
        answer.update(judge(facts, report), losses=losses_in(report))
        answer["copes"] = answer["copes"] and report["complete"]

    return ask


def bare_with_plain_nvcc(step: Step, answer: Json) -> None:
    program = common_steps.build_with_plain_nvcc(step)
    answer.update(step.call([program, machine.BARE_CUPTI]).facts())
    answer["works"] = answer["delivered"] == answer["launched"]


def library_with_plain_nvcc(step: Step, answer: Json) -> None:
    answer.update(common_steps.record_plain_nvcc(step, common_steps.build_with_plain_nvcc(step)))


class Questions:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.answers: Json = {}
        run.summary["questions"] = self.answers

    def part(self, path: str) -> Json:
        """`path` is QUESTION/CLIENT/PART."""
        question, client, name = path.split("/")
        answer: Json = {"answered": False, "reason": "unfinished"}
        self.answers.setdefault(question, {}).setdefault(client, {})[name] = answer
        return answer

    def settle(self, answer: Json, reason: str | None) -> None:
        if reason is None:
            answer["answered"] = True
            del answer["reason"]
        else:
            answer["reason"] = reason
        self.run.say(json.dumps({key: answer[key] for key in answer if key != "samples"}))
        self.run.save()

    def ask(self, path: str, ask: Ask, limit_s: float = 30) -> None:
        """Any fact is an answer, but a library that does not cope fails the run."""
        if not self.run.wants(path):
            return
        answer = self.part(path)

        def work(step: Step) -> None:
            ask(step, answer)
            if answer.get("copes") is False:
                raise Failed("the library does not cope")

        entry = self.run.step(path, limit_s, work)
        self.settle(answer, None if "copes" in answer else entry.get("reason"))

    def ask_the_doctor(self) -> None:
        if not any(map(self.run.wants, ASKED_OF_THE_DOCTOR)):
            return
        work = partial(common_steps.run_doctor, file_name=DOCTOR_FILE, options=["--rounds=0"])
        self.run.step("doctor", 80, work)
        answers = common_steps.doctors_answers(self.run, DOCTOR_FILE)
        for path, question in ASKED_OF_THE_DOCTOR.items():
            self.ask(path, partial(copy_answer, answers.get(question)))

    def ask_about_a_long_kernel(self) -> None:
        length_ms = "1000" if self.run.options.quick else "5000"
        for buffers in "shared", "per-thread":
            path = f"long_kernel/bare/{buffers.replace('-', '_')}"
            self.ask(path, bare("long-kernel", buffers, length_ms))
            self.ask(f"{path}_flushed", bare("long-kernel", buffers, length_ms, "flush"))
        task = ["long-kernel", "library", length_ms]
        self.ask("long_kernel/library/default", library(task, has_both_streams))
        self.ask("long_kernel/library/lean", library(task, has_both_streams, LEAN))

    def ask_about_pauses(self) -> None:
        launches = {"GPUSCOPE_API_CALLS": "launches"}
        for question, task, scope, settings in (
            ("two_captures", "two-captures", "second", {"default": {}, "lean": LEAN}),
            (
                "profiler_start_twice",
                "profiler-start-twice",
                "captured",
                {"launches": launches, "lean": LEAN},
            ),
        ):
            self.ask(f"{question}/bare/kinds_switched", bare(task, "bare"))
            for name, more in settings.items():
                ask = library([task, "library"], has_two_captures(scope), {**MANUAL, **more})
                self.ask(f"{question}/library/{name}", ask)

    def ask_about_attaching(self) -> None:
        for when in "before", "after":
            self.ask(f"attaching/bare/{when}_cuda", bare("attach", when))
            self.ask(f"exit_flush/bare/registered_{when}_cuda", partial(ask_about_exit, when))
        judge = has_kernels("device 0/kernels", KNOWN_KERNELS)
        self.ask("attaching/library/injected", library(["known-work"], judge))
        self.ask("attaching/library/linked", library(["known-work"], judge, injected=False))
        # With the variable taken, the library attaches as it is loaded.
        taken = {"CUDA_INJECTION64_PATH": "none"}
        self.ask("attaching/library/before_cuda", library(["known-work"], judge, taken, False))

    def ask_about_programs(self) -> None:
        self.ask("static_runtime/bare/plain_nvcc", bare_with_plain_nvcc, 60)
        self.ask("static_runtime/library/plain_nvcc", library_with_plain_nvcc, 60)
        task = "flush-during-capture"
        for flush in "plain", "forced":
            self.ask(f"flush_during_capture/bare/{flush}", bare(task, flush))
        self.ask("flush_during_capture/library/flush", library([task, "library"], has_every_kernel))

    def ask_about_records(self) -> None:
        for path, task, judge in (
            ("memory_records/library/virtual_memory", "virtual-memory", counts_memory_once),
            ("memory_records/library/graph_allocation", "graph-allocation", shows_no_leak),
            ("ids/library/across_instantiation", "graph-instances", has_kernels("replay/captured")),
        ):
            self.ask(path, library([task, "library"], judge))
        no_calls = {"GPUSCOPE_API_CALLS": "none"}
        ask = library(["graph-instances"], has_every_kernel, no_calls)
        self.ask("ids/library/without_api_tracing", ask)
        self.ask("ids/bare/with_calls_enabled_by_id", bare("calls-by-id"))
        ask = library(["known-work"], has_kernels("device 0/kernels", KNOWN_KERNELS), LEAN)
        self.ask("ids/library/with_calls_enabled_by_id", ask)

    def ask_about_speed(self) -> None:
        """One round, and so no intervals: those are the cost run's work."""
        if not self.run.wants("decode_loop"):
            return
        answer: Json = {"answered": False}
        self.answers["decode_loop"] = answer
        if self.run.step("pytorch", 30, partial(cost.find_pytorch, Skipped))["result"] == "passed":
            cost.Measurement(self.run, answer).run_rounds("decode_loop", 1)
        answer["answered"] = bool(answer.get("rows"))
        if "reason" in (entry := self.run.steps[-1]):
            answer["reason"] = entry["reason"]

    def ask_about_memory(self) -> None:
        if not self.run.wants("resident_memory"):
            return
        seconds = 1 if self.run.options.quick else max(min(180, self.run.seconds_left() - 25), 1)
        answers = {name: self.part(f"resident_memory/{name}") for name in resident_memory.LOADS}
        work = partial(resident_memory.measure, answers, seconds)
        entry = self.run.step("resident_memory", seconds + 30, work)
        for answer in answers.values():
            reason = entry.get("reason") if answer["reason"] == "unfinished" else answer["reason"]
            self.settle(answer, None if answer.pop("finished", False) else reason)


def copy_answer(doctors: Json | None, _step: Step, answer: Json) -> None:
    if doctors is None or not doctors["answered"]:
        raise Failed(doctors["reason"] if doctors else "the doctor did not get this far")
    answer.update({key: value for key, value in doctors.items() if key != "answered"})
    if "delivers_last_kernels" in doctors:
        answer["copes"] = doctors["delivers_last_kernels"]


def ask_about_exit(when: str, step: Step, answer: Json) -> None:
    """Here a crash or a hang in the exit handler is an answer."""
    child = step.start([machine.PROBE, "exit-flush", when])
    ended = step.wait_until(child.has_ended, limit_s=20)
    answer.update(child.facts())
    if "handler_ran" not in answer:
        step.wait(child)
    answer["survives"] = ended and child.process.returncode == 0
    answer.setdefault("delivers_last_kernels", False)


def run_all(run: Run) -> None:
    """Each group has a limit, so that one in which everything hangs leaves time for the rest."""
    questions = Questions(run)
    for limit_s, ask in (
        (90, questions.ask_about_a_long_kernel),
        (70, questions.ask_about_pauses),
        (90, questions.ask_the_doctor),
        (60, questions.ask_about_attaching),
        (80, questions.ask_about_programs),
        (50, questions.ask_about_records),
        (180, questions.ask_about_speed),
    ):
        with run.within(limit_s):
            ask()
    questions.ask_about_memory()
