"""What gpuscope costs the interpreter that runs this: python python_costs.py BUILD_FOLDER"""

from __future__ import annotations

import ctypes
import json
import marshal
import sys
import timeit
from typing import Any

import gpuscope

FRAMES = 50


def define(name: str, lines_before_call: int) -> Any:
    """A function in a file of its own, which calls the first of its argument with the rest."""
    source = f"def {name}(chain):\n" + "  x = min(len(chain), 4) + 1\n" * lines_before_call
    file = f"/opt/environment/lib/python3/site-packages/models/layers/{name}.py"
    code = compile(source + "  return chain[0](chain[1:])", file, "exec")
    names: dict[str, Any] = {}
    exec(marshal.loads(marshal.dumps(code)), names)  # as a module is loaded
    return names[name]


def time_stack(build: str, chain: list[Any]) -> float:
    module = ctypes.CDLL(f"{build}/tests/bench/libpython_stacks.so")
    module.TimeStacks.restype = ctypes.c_double
    frames = ctypes.c_int()
    # This function, its caller, the module and the lambda are frames too.
    first, *rest = *chain[: FRAMES - 4], lambda _: module.TimeStacks(20_000, ctypes.byref(frames))
    times_ns = []
    for _ in range(7):
        times_ns.append(first(rest))
    if frames.value != FRAMES or min(times_ns) < 0:
        sys.exit(f"wrong output: the stack has {frames.value} frames, or was not kept")
    return float(min(times_ns))


def time_stacks(build: str) -> dict[str, float]:
    functions = [define(f"forward_{n}", lines_before_call=10) for n in range(FRAMES)]
    # PyTorch enters each module's forward through two wrappers.
    wrappers = [define(name, lines_before_call=2) for name in ("wrapped_call", "call")]
    model = [function for forward in functions for function in (*wrappers, forward)]
    return {"model_ns": time_stack(build, model), "distinct_ns": time_stack(build, functions)}


class Empty:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def time_scopes(turns: int) -> dict[str, float]:
    statements = {
        "empty_ns": "with empty: pass",
        "scope_ns": "with gpuscope.scope('decode'): pass",
        "argument_ns": "with gpuscope.scope('decode', batch=n): pass",
    }
    names = {"gpuscope": gpuscope, "empty": Empty(), "n": 8}
    timers = {key: timeit.Timer(text, globals=names) for key, text in statements.items()}
    rounds = [{key: timer.timeit(turns) for key, timer in timers.items()} for _ in range(15)]
    return {key: min(times[key] for times in rounds) / turns * 1e9 for key in timers}


is_on = gpuscope.flush()
print(json.dumps(time_scopes(5_000) if is_on else time_scopes(100_000) | time_stacks(sys.argv[1])))
