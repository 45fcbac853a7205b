"""The files that a run leaves. Each is whole, and within the limits, at every moment."""

from __future__ import annotations

import gzip
import io
import json
import os
import tarfile
from pathlib import Path
from typing import Any

# The log, the summary, the traces, and any others. With the partial file that a killed run may
# leave, there must be at most 8.
FILE_NAMES = {
    "smoke": (
        *("log.txt", "smoke.json", "traces.tar.gz"),
        *("doctor.json", "overhead.json", "recordings.tar.gz"),
    ),
    "questions": ("questions.txt", "questions.json", "questions.tar.gz", "questions-doctor.json"),
    "cost": ("cost.txt", "cost.json", "cost.tar.gz"),
}
MAX_FILE_BYTES = 16 << 20
MAX_LOG_BYTES = 4 << 20
LOG_FULL = b"\n[the log is full; the rest is left out]\n"
TAR_END = gzip.compress(bytes(2 * tarfile.BLOCKSIZE))


def tar_member(path: Path, name: str) -> bytes:
    """Compressed by itself: gzip streams can be joined, and so its cost is known beforehand."""
    data = path.read_bytes()
    info = tarfile.TarInfo(name)
    info.size, info.mtime = len(data), int(path.stat().st_mtime)
    padding = bytes(-len(data) % tarfile.BLOCKSIZE)
    return gzip.compress(info.tobuf() + data + padding, compresslevel=1)


class Results:
    """Removes what an earlier run of the same kind left, so that none of it passes for new."""

    def __init__(self, folder: Path, run: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.left_out: list[str] = []
        log_name, self.summary_name, self.traces_name, *_ = self._names = FILE_NAMES[run]
        self._partial = folder / f"{run}.partial"
        for path in self._partial, *(folder / name for name in self._names):
            path.unlink(missing_ok=True)
        self._archives: dict[str, bytes] = {}
        self._log = io.FileIO(folder / log_name, "w")
        self._log_bytes = 0

    def log(self, text: bytes) -> None:
        room = MAX_LOG_BYTES - self._log_bytes
        self._log_bytes += len(text)
        if room >= 0:
            self._log.write(text if len(text) <= room else text[:room] + LOG_FULL)
        if 0 <= room < len(text):
            self.left_out.append("the end of the log: it is full")

    def leave_out(self, what: str, why: str) -> None:
        if f"{what}: {why}" not in self.left_out:
            self.left_out.append(f"{what}: {why}")
            self.log(f"left out {what}: {why}\n".encode(errors="replace"))

    def write(self, name: str, data: bytes) -> None:
        """Replaces the file in one step. If the new one is too large, the old one stays."""
        assert name in self._names
        if len(data) > MAX_FILE_BYTES:
            self.leave_out(name, "it is over 16 MiB")
        else:
            self._partial.write_bytes(data)
            os.replace(self._partial, self.folder / name)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=1).encode() + b"\n")

    def archive(self, name: str, folder: Path, prefix: str, pattern: str) -> None:
        """Adds the files under `folder` that match, smallest first, as far as they fit."""
        before = members = self._archives.get(name, b"")
        files = [path for path in folder.rglob(pattern) if path.is_file()]
        for path in sorted(files, key=lambda path: path.stat().st_size):
            inside = f"{prefix}/{path.relative_to(folder)}"
            # Compressing a huge file only to find that it does not fit would use up the run's time.
            member = tar_member(path, inside) if path.stat().st_size < 8 * MAX_FILE_BYTES else None
            if member is None or len(members) + len(member) + len(TAR_END) > MAX_FILE_BYTES:
                self.leave_out(inside, f"{name} has no room for its {path.stat().st_size} bytes")
            else:
                members += member
        if members is not before or name not in self._archives:
            self._archives[name] = members
            self.write(name, members + TAR_END)
