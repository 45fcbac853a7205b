"""The command line, and the watchdog that keeps a run to its deadline."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from runner import common_steps, cost, processes, questions, smoke
from runner.modes import MODES
from runner.results import Results
from runner.steps import Interrupted, Run

RUNS = {"smoke": smoke.run_all, "questions": questions.run_all, "cost": cost.run_all}
INTERRUPTIONS = signal.SIGHUP, signal.SIGINT, signal.SIGTERM
MAX_DEADLINE_S = 450
# After the deadline: the time to save the last step, and then the time to act on SIGTERM.
GRACE_S = 10


def number_up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
        return int(text)

    return parse


def words_in(text: str) -> list[str]:
    if not (words := text.lower().replace(",", " ").split()):
        raise argparse.ArgumentTypeError("the list is empty")
    return words


def mode_names(text: str) -> list[str]:
    names = words_in(text)
    if unknown := [name for name in names if name not in MODES]:
        raise argparse.ArgumentTypeError(f"no mode {unknown[0]!r}; there are {', '.join(MODES)}")
    return list(dict.fromkeys(["unprofiled", *names]))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        usage="run [smoke|questions|cost] [FOLDER] [OPTION...]",
        description="Tries gpuscope on this machine's GPUs, in under 8 minutes. The default run is"
        " smoke, and results go to FOLDER (default gpuscope-results)."
        " See docs/internals/testing.md.",
    )
    add = parser.add_argument
    seconds, rounds = number_up_to(MAX_DEADLINE_S), number_up_to(cost.MAX_ROUNDS)
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("--quick", action="store_true", help="use the smallest sizes; the times then mean little")
    add("--only", type=words_in, default=[], metavar="A,B", help="the steps that begin so")
    add("--deadline", type=seconds, default=MAX_DEADLINE_S, metavar="S", help="for the whole run")
    add("--step-limit", type=seconds, default=MAX_DEADLINE_S, metavar="S", help="for any one step")
    add("--python", default=sys.executable, metavar="PATH", help="the Python that has PyTorch")
    add("--modes", type=mode_names, default=[*MODES], metavar="A,B", help="of the decode loop")
    add("--rounds", type=rounds, default=cost.MAX_ROUNDS, metavar="N", help="at most, for cost")
    options = parser.parse_intermixed_args()
    words = options.words
    options.run = words.pop(0).strip().lower() if words and words[0].strip().lower() in RUNS else ""
    if len(words) > 1:
        parser.error(
            "too many folders"
            if options.run
            else f"no run named {words[0]!r}; there are {', '.join(RUNS)}"
        )
    options.run = options.run or "smoke"
    if options.run == "cost" and options.only:
        parser.error("--only does not apply to cost; use --modes and --rounds")
    options.folder = Path(words[0] if words else "gpuscope-results").absolute()
    return options


def interrupt(_number: int, _frame: object) -> None:
    for number in INTERRUPTIONS:
        signal.signal(number, signal.SIG_IGN)
    raise Interrupted


def work(options: argparse.Namespace, results: Results, scratch: Path) -> int:
    processes.adopt_orphans()
    run = Run(options, results, scratch)
    try:
        for number in INTERRUPTIONS:
            # Under nohup, a hang-up stays ignored.
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, interrupt)
        processes.signal_when_parent_dies(signal.SIGTERM)
        run.say(f"the {options.run} run; results go to {options.folder}")
        common_steps.prepare(run)
        RUNS[options.run](run)
        return run.finish(complete=True)
    except Interrupted:
        processes.kill_descendants()
        return run.finish(complete=False)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def watch(worker: int, deadline_s: float) -> int | None:
    """Returns the worker's exit status, or None if it had none to give."""
    for number in INTERRUPTIONS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: processes.send([worker], signal.SIGTERM))
    start = time.monotonic()
    while (late_s := time.monotonic() - start - deadline_s) < 2 * GRACE_S:
        pid, status = os.waitpid(worker, os.WNOHANG)
        if pid == worker:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else None
        if late_s > GRACE_S:
            processes.send([worker], signal.SIGTERM)
        time.sleep(0.05)
    return None


def main() -> int:
    """One process works and one watches. If either is killed, the other ends all their children."""
    options = parse_options()
    try:
        results = Results(options.folder, options.run)
        scratch = Path(tempfile.mkdtemp(prefix="gpuscope-run-"))
    except OSError as error:
        print(f"run: cannot write to {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, statuses would be lost
    processes.adopt_orphans()
    worker = os.fork()
    if worker == 0:
        try:
            os._exit(work(options, results, scratch))
        except BaseException:
            results.log(traceback.format_exc().encode())
            traceback.print_exc()
            os.kill(os.getpid(), signal.SIGKILL)
    status = watch(worker, options.deadline)
    processes.kill_descendants()
    shutil.rmtree(scratch, ignore_errors=True)
    if status is None:
        verdict = f"FAILED: the runner died or overran its deadline; see {options.folder}"
        with contextlib.suppress(OSError):
            results.log(f"{verdict}\n".encode(errors="replace"))
        print(verdict, file=sys.stderr)
    return 1 if status is None else status
