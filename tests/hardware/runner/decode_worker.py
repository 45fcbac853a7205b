"""python -m runner.decode_worker MODE tiny|full: the decode loop, in one mode.

It answers each line of stdin with a line of JSON: "describe", "time MILLISECONDS" and "count".
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from runner import machine, qwen
from runner.modes import COUNTED_TOKENS, LOOPS, MODES, Mode

WARM_UP_TOKENS = 3


class Text(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t)]


class Client:
    """No profiler, and the base of those that are one."""

    def timing(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def count(self, decode: Callable[[str], None]) -> dict[str, int]:
        """Calls `decode` for each loop. Returns its kernels, if this process can know them."""
        return {}


class BareCupti(Client):
    def __init__(self, mode: Mode) -> None:
        self.paused = mode.paused
        self.library = ctypes.CDLL(str(machine.BARE_CUPTI))
        self.library.bare_cupti_end_count.restype = ctypes.c_uint64
        self.library.bare_cupti_attach(mode.whole_graphs)

    def count(self, decode: Callable[[str], None]) -> dict[str, int]:
        kernels: dict[str, int] = {}
        for loop in LOOPS:
            self.library.bare_cupti_begin_count()
            decode(loop)
            kernels[loop] = self.library.bare_cupti_end_count() - sum(kernels.values())
        if self.paused:
            self.library.bare_cupti_pause()
        return kernels


class Gpuscope(Client):
    """The driver loads the library. The kernels are counted in its trace."""

    def __init__(self, mode: Mode) -> None:
        self.mode = mode

    def count(self, decode: Callable[[str], None]) -> dict[str, int]:
        library = ctypes.CDLL(str(machine.LIBRARY))
        if self.mode.paused:
            library.gpuscope_start()
        for loop in LOOPS:
            decode(loop)
        if self.mode.paused:
            library.gpuscope_stop()
        library.gpuscope_snapshot(Text(b"count", 5))
        library.gpuscope_flush()
        if self.mode.paused:
            time.sleep(1)  # CUPTI is paused once the capture is written
        return {}


class TorchProfiler(Client):
    def __init__(self) -> None:
        # Attached before the graph is made, as the others are.
        with self.timing():
            torch.zeros(1, device="cuda").item()

    def timing(self) -> Any:
        activities = torch.profiler.ProfilerActivity
        return torch.profiler.profile(activities=[activities.CPU, activities.CUDA])

    def count(self, decode: Callable[[str], None]) -> dict[str, int]:
        kernels = {}
        for loop in LOOPS:
            with self.timing() as profile:
                # It drops a kernel that a skew of the clocks puts outside its window.
                time.sleep(0.02)
                decode(loop)
                time.sleep(0.02)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "trace.json")
                profile.export_chrome_trace(str(path))
                events = json.loads(path.read_text(errors="replace"))["traceEvents"]
            kernels[loop] = sum(event.get("cat") == "kernel" for event in events)
        return kernels


def attach(mode: Mode) -> Client:
    if mode.client == "bare":
        return BareCupti(mode)
    if mode.client == "gpuscope":
        return Gpuscope(mode)
    return TorchProfiler() if mode.client == "torch" else Client()


@contextlib.contextmanager
def without_garbage_collection() -> Iterator[None]:
    gc.disable()
    yield
    gc.enable()


class Worker:
    def __init__(self, mode: Mode, shape: qwen.Shape) -> None:
        self.client = attach(mode)
        self.decoder = qwen.Decoder(shape)
        # PyTorch asks for a warm-up on another stream before a capture.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.decoder.step()
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.decoder.step()
        for loop in LOOPS:
            self.decode(loop, "warm_up", WARM_UP_TOKENS)

    def decode(self, loop: str, label: str, tokens: int) -> None:
        """As in a server, the host waits for each token."""
        step = self.decoder.step if loop == "eager" else self.graph.replay
        for _ in range(tokens):
            torch.cuda.nvtx.range_push(f"{label}_{loop}")
            step()
            self.decoder.token.item()
            torch.cuda.nvtx.range_pop()

    def time(self, duration_s: float) -> dict[str, Any]:
        """Starting and stopping a profiler is not timed."""
        turn = {}
        for loop in LOOPS:
            with self.client.timing(), without_garbage_collection():
                self.decode(loop, "warm_up", WARM_UP_TOKENS)
                start, tokens = time.perf_counter(), 0
                while (seconds := time.perf_counter() - start) < duration_s or tokens == 0:
                    self.decode(loop, "timed", 1)
                    tokens += 1
            turn[loop] = {"tokens": tokens, "seconds": seconds}
        return turn

    def count(self) -> dict[str, int]:
        return self.client.count(lambda loop: self.decode(loop, "counted", COUNTED_TOKENS))


def describe_process() -> dict[str, Any]:
    paths = {line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return {
        "torch": torch.__version__,
        "gpu": torch.cuda.get_device_name(),
        "libraries": sorted(p for p in paths if "libcupti" in p or "libcudart" in p),
    }


def main() -> None:
    faulthandler.enable()
    torch.set_grad_enabled(False)
    worker = Worker(MODES[sys.argv[1]], qwen.TINY if sys.argv[2] == "tiny" else qwen.QWEN3_0_6B)
    for number, line in enumerate(sys.stdin):
        order, *arguments = line.split()
        if order == "time":
            reply = worker.time(int(arguments[0]) / 1000)
        else:
            reply = worker.count() if order == "count" else describe_process()
        # A profiler may have left a line unfinished.
        print("\n" + json.dumps({str(number): reply}), flush=True)


if __name__ == "__main__":
    main()
