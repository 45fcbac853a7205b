"""The cost run: tokens a second of a decode loop, in each mode.

A round starts a new process for every mode. They then take turns on the GPU, in a shuffled order
and back again, which cancels a steady drift. Only rounds count as independent samples.
"""

from __future__ import annotations

import contextlib
import os
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

from runner import estimates, machine, processes
from runner.child import Failed, Json
from runner.common_steps import kernels_under, losses_in
from runner.modes import COUNTED_TOKENS, LOOPS, MODES
from runner.steps import Run, Skipped, Step

MAX_ROUNDS = 30
TURN_MS = 500
ROUND_LIMIT_S = 400
START_LIMIT_S = 120
ORDER_LIMIT_S = 30
# A mode that has hung or crashed this often is not tried again.
MAX_CRASHES = 2
MIN_FULL_ROUNDS = 4


class Worker:
    """A process of decode_worker.py. `facts` gathers what is learned about it."""

    def __init__(self, step: Step, name: str, facts: Json) -> None:
        self.step = step
        self.name = name
        self.mode = MODES[name]
        self.facts = facts
        self.traces = step.folder / name
        self._orders = 0
        # PyTorch brings its own runtime and CUPTI, and the library uses those that it finds loaded.
        environment = machine.callers_environment()
        environment.pop("GPUSCOPE_CUPTI", None)
        paths = [str(machine.BUNDLE), *filter(None, [environment.get("PYTHONPATH")])]
        settings = {"PYTHONPATH": ":".join(paths), "OMP_NUM_THREADS": "1", **self.mode.settings}
        if self.mode.client == "gpuscope":
            # As `gpuscope record` sets them; its own process would take the signals.
            settings["GPUSCOPE_OUTPUT"] = str(self.traces)
            for variable in "CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH":
                settings[variable] = str(machine.LIBRARY)
        size = "tiny" if step.run.options.quick else "full"
        command = [step.run.options.python, "-m", "runner.decode_worker", name, size]
        self.child = step.start(command, settings, environment)
        assert self.child.process.stdin is not None
        self.stdin = self.child.process.stdin

    @contextlib.contextmanager
    def may_fail(self) -> Iterator[None]:
        """A failure ends this worker alone, unless the round's time is up."""
        try:
            yield
        except Failed as reason:
            if self.step.seconds_left() <= 0:
                raise
            self.facts["failure"] = str(reason)
            self.step.run.say(f"{self.name} failed: {reason}")
            processes.send(self.child.tree(), signal.SIGKILL)
        finally:
            self.step.run.save()

    def await_or_fail(self, key: str | None, limit_s: float) -> None:
        """Waits for the reply with that key, or for the end of the process."""
        child = self.child
        if not self.step.wait_until(lambda: child.has_ended() or key in child.facts(), limit_s):
            self.step.run.say(processes.describe(child.tree()))
            raise Failed(f"hung, and was killed after {limit_s:.0f} s")
        child.check()

    def ask(self, order: str, limit_s: float = ORDER_LIMIT_S) -> Json:
        """Between orders it is stopped, so that its threads do not disturb another's turn."""
        key, self._orders = str(self._orders), self._orders + 1
        self.child.process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            self.stdin.write(f"{order}\n".encode())
        self.await_or_fail(key, limit_s)
        self.child.process.send_signal(signal.SIGSTOP)
        reply: Json | None = self.child.facts().get(key)
        if reply is None:
            raise Failed(f"ended without an answer to {order}")
        return reply

    def count(self) -> None:
        counts = self.ask("count")
        self.facts["kernels_per_token"] = {
            loop: count / COUNTED_TOKENS
            for loop, count in counts.items()
            if loop == "eager" or not self.mode.whole_graphs
        }

    def begin_exit(self) -> None:
        self.stdin.close()
        self.child.process.send_signal(signal.SIGCONT)

    def check_trace(self, report: Json) -> None:
        """A mode that records less than it should would look cheap, and so fails."""
        self.facts["losses"] = losses_in(report)
        per_token = self.facts["kernels_per_token"]
        for loop in ["eager"] if self.mode.whole_graphs else LOOPS:
            per_token[loop] = kernels_under(report, f"counted_{loop}") / COUNTED_TOKENS
        if self.facts["losses"]:
            raise Failed(f"its trace has losses: {self.facts['losses']}")
        if self.mode.whole_graphs:
            check_replays(report, is_snapshot=self.mode.settings["GPUSCOPE"] == "flight")
        if self.mode.settings["GPUSCOPE"] != "1":
            return
        for loop, kernels in per_token.items():
            expected = kernels * sum(turn[loop]["tokens"] for turn in self.facts["turns"])
            if (found := kernels_under(report, f"timed_{loop}")) != expected:
                raise Failed(f"its {loop} turns have {found} kernels, not {expected:.0f}")


def check_replays(report: Json, is_snapshot: bool) -> None:
    """Each token of the graphed loop is one replay, but a snapshot may begin inside a token."""
    tokens = sum(row["count"] for row in report["scopes"] if row["path"].endswith("_graphed"))
    replays = sum(row["count"] for row in report["whole_graphs"])
    if replays < max(tokens - int(is_snapshot), COUNTED_TOKENS):
        raise Failed(f"its trace has {replays} whole graphs for {tokens} tokens")


def alive(workers: list[Worker]) -> Iterator[Worker]:
    return (worker for worker in workers if "failure" not in worker.facts)


def start_workers(step: Step, facts: Json) -> list[Worker]:
    """As many at a time as there are cores, so that the limit on starting holds on any machine."""
    workers: list[Worker] = []
    names, cores = [*facts], len(os.sched_getaffinity(0))
    for first in range(0, len(names), cores):
        ready_by = time.monotonic() + START_LIMIT_S
        workers += [Worker(step, name, facts[name]) for name in names[first : first + cores]]
        for worker in workers[first:]:
            with worker.may_fail():
                worker.facts.update(worker.ask("describe", max(ready_by - time.monotonic(), 1)))
    return workers


def take_turns(workers: list[Worker], turn_ms: int) -> None:
    for worker in alive(workers):
        with worker.may_fail():
            if worker.mode.paused:
                worker.count()
    for worker in alive([*workers, *reversed(workers)]):
        with worker.may_fail():
            worker.facts.setdefault("turns", []).append(worker.ask(f"time {turn_ms}"))
    for worker in alive(workers):
        with worker.may_fail():
            if not worker.mode.paused:
                worker.count()


def check_traces(step: Step, workers: list[Worker]) -> None:
    recorders = [w for w in alive(workers) if w.mode.client == "gpuscope" and not w.mode.waiting]
    for worker, child in [(worker, step.start_report(worker.traces)) for worker in recorders]:
        with worker.may_fail():
            worker.check_trace(step.read_report(child))


def kernel_counts(rounds: list[Json]) -> Json:
    """Kernels a token, as each client counted them. All that counted must agree."""
    counts: dict[str, dict[str, list[float]]] = {loop: {} for loop in LOOPS}
    for facts_by_mode in rounds:
        for mode, facts in facts_by_mode.items():
            for loop, count in facts.get("kernels_per_token", {}).items():
                counts[loop][mode] = sorted({count, *counts[loop].get(mode, [])})
    distinct = [{n for seen in by_mode.values() for n in seen} for by_mode in counts.values()]
    agree = all(len(values) <= 1 and 0 not in values for values in distinct)
    return {"agree": agree if any(distinct) else None, **counts}


def speeds(facts_by_mode: Json) -> estimates.Round:
    return {
        mode: {
            loop: sum(turn[loop]["tokens"] for turn in facts["turns"])
            / sum(turn[loop]["seconds"] for turn in facts["turns"])
            for loop in LOOPS
        }
        for mode, facts in facts_by_mode.items()
        if len(facts.get("turns", [])) == 2
    }


def modes_of_round(modes: list[str], rounds_done: int, share_of_time_used: float) -> list[str]:
    """The aim for lean needs the narrowest interval, so the later rounds are for it alone."""
    lean = [name for name in modes if name in estimates.LEAN_MODES]
    if not lean or rounds_done < MIN_FULL_ROUNDS or share_of_time_used < 0.5:
        return modes
    return [name for name in modes if MODES[name].client == "none"] + lean


class Measurement:
    """Keeps `result` up to date with all that has been measured."""

    def __init__(self, run: Run, result: Json) -> None:
        self.run = run
        self.result = result
        self.rounds: list[Json] = []
        self.crashes: Counter[str] = Counter()
        result.update(model="tiny" if run.options.quick else "Qwen3-0.6B", aims={}, rows=[])
        result.update(kernels_per_token={}, rounds=self.rounds)

    def modes(self) -> list[str]:
        return [name for name in self.run.options.modes if self.crashes[name] < MAX_CRASHES]

    def update(self) -> None:
        timed = [speeds(facts_by_mode) for facts_by_mode in self.rounds]
        # The speed of a mode that lost records is shown, but settles no aim.
        sound = [
            {mode: speed for mode, speed in by_mode.items() if "failure" not in facts[mode]}
            for by_mode, facts in zip(timed, self.rounds)  # noqa: B905 (Python 3.9 has no strict)
        ]
        self.result.update(aims=estimates.aims(sound), rows=estimates.rows(timed))
        self.result["kernels_per_token"] = kernel_counts(self.rounds)

    def is_first_failure(self, mode: str) -> bool:
        failures = ["failure" in facts.get(mode, {}) for facts in self.rounds]
        return failures[-1] and not any(failures[:-1])

    def run_round(self, step: Step) -> None:
        share = 1 - self.run.seconds_left() / self.run.options.deadline
        facts: Json = {name: {} for name in modes_of_round(self.modes(), len(self.rounds), share)}
        self.rounds.append(facts)
        step.collect = self.update
        workers = start_workers(step, facts)
        random.Random(len(self.rounds)).shuffle(workers)
        take_turns(workers, 20 if self.run.options.quick else TURN_MS)
        for worker in alive(workers):
            worker.begin_exit()
        for worker in alive(workers):
            with worker.may_fail():
                worker.await_or_fail(None, ORDER_LIMIT_S)
        self.crashes.update(name for name in facts if "failure" in facts[name])
        check_traces(step, workers)
        # The first round's traces serve as examples, and a mode's first failure as evidence.
        for worker in workers:
            if len(self.rounds) > 1 and not self.is_first_failure(worker.name):
                shutil.rmtree(worker.traces, ignore_errors=True)
        if failed := [name for name in facts if "failure" in facts[name]]:
            raise Failed(f"in {', '.join(failed)}")

    def run_rounds(self, name: str, max_rounds: int) -> None:
        """Starts another only if there is time for it, going by the last."""
        for number in range(1, max_rounds + 1):
            entry = self.run.step(f"{name}/{number}", ROUND_LIMIT_S, self.run_round)
            if "unprofiled" not in self.modes() or self.run.seconds_left() < 1.2 * entry["seconds"]:
                break
        self.run.say(estimates.table(self.result["rows"]))


def find_pytorch(if_missing: type[Failed | Skipped], step: Step) -> None:
    """Without importing it, which takes seconds."""
    python = step.run.options.python
    code = "import importlib.util as util; print(util.find_spec('torch') is not None)"
    if "True" not in step.call([python, "-c", code]).output():
        raise if_missing(f"{python} has no PyTorch; name one that has with --python")


def compare_kernel_counts(counts: Json, _step: Step) -> None:
    if counts.get("agree") is False:
        raise Failed(f"the clients disagree: {counts}")


def run_all(run: Run) -> None:
    if run.step("pytorch", 30, partial(find_pytorch, Failed))["result"] != "passed":
        return
    with run.within(run.seconds_left() - 8):
        Measurement(run, run.summary).run_rounds("round", run.options.rounds)
    run.step("kernel counts", 1, partial(compare_kernel_counts, run.summary["kernels_per_token"]))
    for name, aim in run.summary["aims"].items():
        run.say(f"aim {name}: {aim['verdict']}")
