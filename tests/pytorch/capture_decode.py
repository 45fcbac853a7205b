"""Captures the loop of examples/pytorch/decode.py with one profiler, and prints what that cost.

Each capture gives one line of JSON. For gpuscope, run this under `gpuscope record` with
GPUSCOPE=manual.
"""

import argparse
import ctypes
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity
from transformers import AutoModelForCausalLM, AutoTokenizer

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/pytorch"))
import decode  # noqa: E402

# Stops the capture, and returns once its files are written.
Save = Callable[[], None]


def start_torch(activities: list[ProfilerActivity], file: Path, with_stack: bool = False) -> Save:
    profile = torch.profiler.profile(activities=activities, with_stack=with_stack)
    profile.start()

    def save() -> None:
        profile.stop()
        profile.export_chrome_trace(str(file))

    return save


def start_gpuscope() -> Save:
    library = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
    torch.cuda.profiler.start()

    def save() -> None:
        torch.cuda.profiler.stop()
        if not library.gpuscope_flush():
            raise SystemExit("gpuscope did not finish its files")

    return save


PROFILERS: dict[str, Callable[[Path], Save]] = {
    "none": lambda _: lambda: None,
    "gpuscope": lambda _: start_gpuscope(),
    "torch": lambda file: start_torch([ProfilerActivity.CPU, ProfilerActivity.CUDA], file),
    "torch-stacks": lambda file: start_torch(
        [ProfilerActivity.CPU, ProfilerActivity.CUDA], file, with_stack=True
    ),
    "torch-cuda": lambda file: start_torch([ProfilerActivity.CUDA], file),
}


def peak_memory_bytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiler", choices=PROFILERS)
    parser.add_argument("folder", type=Path, help="where the traces go")
    parser.add_argument("captures", nargs="+", choices=["eager", "graph"])
    parser.add_argument("--tokens", type=int, required=True)
    options = parser.parse_args()

    prompt = AutoTokenizer.from_pretrained(decode.MODEL).encode(decode.PROMPT)
    model = AutoModelForCausalLM.from_pretrained(decode.MODEL).to("cuda")
    decode.decode(model, prompt, options.tokens, graph=False)
    # Forgets the peak that loading the model reached.
    Path("/proc/self/clear_refs").write_text("5")

    for number, kind in enumerate(options.captures):
        start_cpu_s = time.process_time()
        save = PROFILERS[options.profiler](options.folder / f"{number}.json")
        decode.decode(model, prompt, options.tokens, graph=kind == "graph")
        loop_cpu_s = time.process_time() - start_cpu_s
        stop_s = time.perf_counter()
        save()
        cost = {
            "save_s": time.perf_counter() - stop_s,
            "loop_cpu_s": loop_cpu_s,
            "cpu_s": time.process_time() - start_cpu_s,
            "peak_bytes": peak_memory_bytes(),
            "folder_bytes": sum(file.stat().st_size for file in options.folder.iterdir()),
        }
        print(json.dumps(cost), flush=True)
        del save  # What the profiler holds is freed outside the next capture.


if __name__ == "__main__":
    main()
