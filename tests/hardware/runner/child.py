"""A program that a step has started, and what it has said so far."""

from __future__ import annotations

import contextlib
import json
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Union

from runner import processes

Json = dict[str, Any]
Command = Sequence[Union[str, Path]]  # noqa: UP007 (Python 3.9 evaluates this line)

# A program that prints without end must leave room in the log for the others.
MAX_ECHO_BYTES = 64 << 10


class Failed(Exception):
    pass


class Child:
    """Its output goes to files, which unlike pipes never block it and need no end."""

    def __init__(self, command: Command, environment: Mapping[str, str], prefix: Path) -> None:
        self.name = Path(command[0]).name
        self.echoes_stdout = False
        self._out, self._err = prefix.with_suffix(".out"), prefix.with_suffix(".err")
        self._echoed_bytes = {self._out: 0, self._err: 0}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=err,
                    bufsize=0,
                    env=environment,
                )
            except OSError as error:
                raise Failed(f"cannot start {command[0]}: {error.strerror}") from error

    def output(self) -> str:
        return self._out.read_text(errors="replace")

    def facts(self) -> Json:
        """The members of each line of JSON that it has printed so far."""
        facts: Json = {}
        for line in self.output().splitlines():
            if line.startswith("{"):
                with contextlib.suppress(ValueError):
                    facts.update(json.loads(line))
        return facts

    def new_output(self) -> bytes:
        """What it has printed for the log since the last call."""
        news = b""
        for path in (self._out, self._err) if self.echoes_stdout else (self._err,):
            with path.open("rb") as file:
                file.seek(self._echoed_bytes[path])
                text = file.read(MAX_ECHO_BYTES - self._echoed_bytes[path])
            self._echoed_bytes[path] += len(text)
            news += text
            if text and self._echoed_bytes[path] == MAX_ECHO_BYTES:
                news += f"\n[the rest of what {self.name} prints is left out]\n".encode()
        return news

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def check(self) -> None:
        """Raises Failed if it ended badly."""
        status = self.process.poll()
        if not status:
            return
        if "error" in (facts := self.facts()):
            raise Failed(facts["error"])
        how = f"exited with {status}" if status > 0 else f"died of {signal.strsignal(-status)}"
        last_words = self._err.read_text(errors="replace").strip().rpartition("\n")[2]
        raise Failed(f"{self.name} {how}" + (f": {last_words[:300]}" if last_words else ""))

    def tree(self) -> list[int]:
        if self.has_ended():
            return []
        return [self.process.pid, *processes.descendants(self.process.pid)]
