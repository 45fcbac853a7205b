"""Takes the place of `vllm serve`, which cannot run on the simulator.

It has what the guide relies on: it loads the plugins, forks an engine that never imports gpuscope,
calls cudaProfilerStart if asked to, and shuts the engine down with SIGTERM.
"""

import importlib.metadata
import multiprocessing
import sys
import time
from multiprocessing.synchronize import Event

import torch


def run_engine(done: Event) -> None:
    model = torch.nn.Linear(8, 8, device="cuda")
    if "--profiler-config.profiler" in sys.argv:
        torch.cuda.profiler.start()
    for _ in range(20):
        model(torch.zeros(1, 8, device="cuda")).cpu()
    done.set()
    time.sleep(1000)


for plugin in importlib.metadata.entry_points(group="vllm.general_plugins"):
    plugin.load()()
context = multiprocessing.get_context("fork")
served = context.Event()
engine = context.Process(target=run_engine, args=[served])
engine.start()
served.wait(200)
engine.terminate()
engine.join()
