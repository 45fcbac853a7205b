"""Finds, describes and kills whole trees of processes."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans() -> None:
    """From now on no descendant can leave this process's tree, even as a daemon."""
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def signal_when_parent_dies(number: int) -> None:
    prctl(PR_SET_PDEATHSIG, number)


def read_if_there(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def descendants(root: int) -> list[int]:
    """The live ones, parents first."""
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        fields = read_if_there(Path("/proc", pid, "stat")).rpartition(")")[2].split()
        # A process whose first thread has ended shows as a zombie while its others run.
        if len(fields) > 17 and (fields[0] != "Z" or int(fields[17]) > 1):
            children.setdefault(int(fields[1]), []).append(int(pid))
    found = [root]
    for parent in found:
        found.extend(children.pop(parent, []))
    return found[1:]


def describe(pids: list[int]) -> str:
    """What each thread is waiting in: often all that can be learned about a hang."""
    lines = []
    for pid in pids:
        command = read_if_there(Path(f"/proc/{pid}/cmdline")).replace("\0", " ")
        lines.append(f"process {pid}: {command}")
        with contextlib.suppress(OSError):
            for task in sorted(Path(f"/proc/{pid}/task").iterdir()):
                name, wait, call = (read_if_there(task / f) for f in ("comm", "wchan", "syscall"))
                lines.append(f"  thread {task.name} {name} in {wait}: {call}")
    return "\n".join(lines)


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def kill_descendants() -> list[int]:
    """Returns those that are stuck in the kernel, and outlast even SIGKILL."""
    give_up_at = time.monotonic() + 3
    while (alive := descendants(os.getpid())) and time.monotonic() < give_up_at:
        send(alive, signal.SIGKILL)
        time.sleep(0.01)
    return alive
