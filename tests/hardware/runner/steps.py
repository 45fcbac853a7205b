"""Runs programs within time limits, and saves what they give as it comes."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import re
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from runner import machine, processes
from runner.child import Child, Command, Failed, Json
from runner.results import Results


class Interrupted(BaseException):
    pass


class Skipped(Exception):
    """This machine lacks what the step needs."""


class Step:
    def __init__(self, run: Run, name: str, folder: Path, limit_s: float) -> None:
        self.run = run
        self.name = name
        self.folder = folder
        self.limit_s = limit_s
        self.deadline = time.monotonic() + limit_s
        self.children: list[Child] = []
        # Called often while the step waits, and once more when all its processes are gone.
        self.collect: Callable[[], None] = lambda: None

    def start(
        self,
        command: Command,
        settings: Mapping[str, str] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Child:
        variables = {**(environment or self.run.environment), **(settings or {})}
        variables["TMPDIR"] = str(self.folder)
        child = Child(command, variables, self.folder / f"output{len(self.children)}")
        self.children.append(child)
        return child

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def poll(self) -> None:
        for child in self.children:
            self.run.echo(child.new_output())
        self.collect()

    def wait_until(self, done: Callable[[], bool], limit_s: float = float("inf")) -> bool:
        """Returns false after `limit_s`, and raises Failed at the step's own limit."""
        start = next_poll = time.monotonic()
        while not done():
            now = time.monotonic()
            if now > self.deadline:
                self.run.say(processes.describe(processes.descendants(os.getpid())))
                raise Failed(f"killed after {self.limit_s:.0f} s")
            if now - start > limit_s:
                return False
            if now >= next_poll:
                self.poll()
                next_poll = now + 0.25
            time.sleep(0.01)
        return True

    def wait(self, child: Child) -> Child:
        self.wait_until(child.has_ended)
        child.check()
        return child

    def call(self, command: Command, settings: Mapping[str, str] | None = None) -> Child:
        return self.wait(self.start(command, settings))

    def report(self, traces: Path) -> Json:
        return self.read_report(self.start_report(traces))

    def start_report(self, traces: Path) -> Child:
        return self.start([machine.GPUSCOPE, "report", "--json", traces])

    def read_report(self, child: Child) -> Json:
        report: Json = json.loads(self.wait(child).output())
        return report


class Run:
    """`summary` becomes NAME.json, which is written again after every change."""

    def __init__(self, options: argparse.Namespace, results: Results, scratch: Path) -> None:
        self.options = options
        self.results = results
        self.started = time.monotonic()
        self.deadline: float = self.started + options.deadline
        self.environment = machine.callers_environment()
        self.unmatched = set(options.only)
        self.steps: list[Json] = []
        self.summary: Json = {
            "schema": 1,
            "run": options.run,
            "quick": options.quick,
            "verdict": "unfinished",
            "left_out": results.left_out,
            "steps": self.steps,
        }
        self._folders = (scratch / str(number) for number in itertools.count())
        self._saved = ""
        # A reader that has stalled must not hold up the run. Opened anew, since the flag would
        # otherwise reach the caller too.
        self._console = sys.stdout.fileno()
        if Path("/dev/stdout").is_fifo():
            with contextlib.suppress(OSError):
                self._console = os.open("/dev/stdout", os.O_WRONLY | os.O_NONBLOCK)

    def echo(self, text: bytes) -> None:
        self.results.log(text)
        with contextlib.suppress(OSError):
            os.write(self._console, text)

    def say(self, line: str) -> None:
        self.echo(f"{line}\n".encode(errors="replace"))

    def save(self) -> None:
        if (text := repr(self.summary)) != self._saved:
            self.results.write_json(self.results.summary_name, self.summary)
            self._saved = text

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextlib.contextmanager
    def within(self, limit_s: float) -> Iterator[None]:
        """Bounds a group of steps, so that those after it still get their turn."""
        deadline = self.deadline
        self.deadline = min(deadline, time.monotonic() + limit_s)
        try:
            yield
        finally:
            self.deadline = deadline

    def wants(self, name: str) -> bool:
        """Whether --only asks for this step."""
        matches = {start for start in self.options.only if name.lower().startswith(start)}
        self.unmatched -= matches
        return bool(matches) or not self.options.only

    def optional_step(self, name: str, limit_s: float, work: Callable[[Step], None]) -> None:
        if self.wants(name):
            self.step(name, limit_s, work)

    def step(self, name: str, limit_s: float, work: Callable[[Step], None]) -> Json:
        """Whatever `work` does, its processes end and its traces are kept. Returns its entry."""
        entry: Json = {"name": name, "result": "running"}
        self.steps.append(entry)
        self.say(f"== {name}")
        self.save()
        start = time.monotonic()
        limit_s = min(limit_s, self.options.step_limit, self.seconds_left())
        step = Step(self, name, next(self._folders), limit_s)
        step.folder.mkdir()
        try:
            if self.seconds_left() < 1:
                raise Failed("not started: no time was left")
            work(step)
            entry["result"] = "passed"
        except Skipped as reason:
            entry.update(result="skipped", reason=str(reason))
        except Failed as reason:
            entry.update(result="failed", reason=str(reason))
        except Interrupted:
            entry.update(result="failed", reason="interrupted")
            raise
        except Exception as error:
            self.say(traceback.format_exc())
            entry.update(result="failed", reason=f"the runner failed: {error!r}")
        finally:
            self._clean_up(step, entry)
            entry["seconds"] = round(time.monotonic() - start, 1)
            if "reason" in entry:
                self.say(f"{name} {entry['result']}: {entry['reason']}")
            self.save()
        return entry

    def _clean_up(self, step: Step, entry: Json) -> None:
        if stuck := processes.kill_descendants():
            self.say(f"these outlast SIGKILL:\n{processes.describe(stuck)}")
        try:
            step.poll()
            prefix = re.sub(r"[^A-Za-z0-9/._-]+", "-", step.name)
            self.results.archive(self.results.traces_name, step.folder, prefix, "*.gpuscope.pb")
        except Exception as error:
            self.say(traceback.format_exc())
            entry.update(result="failed", reason=entry.get("reason", f"saving failed: {error!r}"))
        shutil.rmtree(step.folder, ignore_errors=True)

    def finish(self, complete: bool) -> int:
        """Says the verdict, and returns the exit status."""
        failed = [entry["name"] for entry in self.steps if entry["result"] == "failed"]
        if complete:
            failed += [f"no step begins with {start!r}" for start in sorted(self.unmatched)]
        skipped = [entry["name"] for entry in self.steps if entry["result"] == "skipped"]
        verdict = "interrupted" if not complete else "failed" if failed else "passed"
        self.summary["verdict"] = verdict
        self.save()
        seconds = f"{time.monotonic() - self.started:.0f} s"
        parts = [f"{verdict.upper()} {'in' if verdict == 'passed' else 'after'} {seconds}"]
        parts[0] += f": {', '.join(failed)}" if failed else ""
        parts += [f"skipped {', '.join(skipped)}"] if skipped else []
        parts += [f"left out {'; '.join(self.results.left_out)}"] if self.results.left_out else []
        self.say("; ".join([*parts, f"see {self.results.folder}"]))
        return 0 if verdict == "passed" else 1
