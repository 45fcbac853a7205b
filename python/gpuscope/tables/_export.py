"""Has the gpuscope program turn traces into an SQLite database."""

from __future__ import annotations

import subprocess
from pathlib import Path

from .._fleet import TraceError

PROGRAM = Path(__file__).parents[1] / "bin/gpuscope"


def export(paths: list[str], step: str | None, output: Path) -> None:
    if not paths:
        raise TraceError("the list of traces is empty")
    if "" in paths:
        raise TraceError("the path of a trace is empty")
    # Absolute, so that no name is taken for an option, and the tables say where each file was.
    inputs = [path if path == "-" else str(Path(path).absolute()) for path in paths]
    command = [str(PROGRAM), "export", *inputs, "--color=never", "--output", str(output)]
    if step:
        command += ["--step", step]
    try:
        ended = subprocess.run(
            command,
            stderr=subprocess.PIPE,
            close_fds=False,  # a path such as /dev/fd/63 names one
        )
    except OSError as error:
        raise TraceError(f"cannot run {PROGRAM}: {error.strerror}") from error
    if ended.returncode < 0:
        raise TraceError(f"gpuscope export was killed by signal {-ended.returncode}")
    if ended.returncode > 0:
        # The lines before the last are notices.
        cause = ended.stderr.decode(errors="replace").rstrip("\n").rpartition("\n")[2]
        raise TraceError(cause.removeprefix("gpuscope: "))
