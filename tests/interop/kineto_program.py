"""Plays out a host thread and one GPU stream, and writes them as PyTorch's profiler would."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Program:
    """Times are in microseconds."""

    def __init__(self) -> None:
        self.events: list[dict[str, object]] = []
        self.now = 1000
        self.gpu_free = 0

    def _add(self, category: str, name: str, start: int, length: int, **arguments: object) -> None:
        times = {"ts": start, "dur": length, "pid": 1, "tid": 1}
        self.events.append({"ph": "X", "cat": category, "name": name, "args": arguments, **times})

    def call(self, name: str, length: int) -> int:
        correlation = len(self.events) + 1
        self._add("cuda_runtime", name, self.now, length, correlation=correlation)
        self.now += length
        return correlation

    def kernel(self, name: str, length: int) -> None:
        correlation = self.call("cudaLaunchKernel", 5)
        start = max(self.now + 2, self.gpu_free)
        self._add("kernel", name, start, length, correlation=correlation, device=0, stream=7)
        self.gpu_free = start + length

    def sync(self) -> None:
        self.call("cudaStreamSynchronize", max(self.gpu_free - self.now, 1))

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        start = self.now
        self.now += 1
        yield
        self.now += 1
        self._add("user_annotation", name, start, self.now - start)

    def write(self, path: Path, **header: object) -> Path:
        """A lone surrogate in a name stands for the invalid byte."""
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps({**header, "traceEvents": self.events}, ensure_ascii=False)
        path.write_bytes(text.encode(errors="surrogateescape"))
        return path
