"""stacks.py SCENARIO...: allocates from many places, and prints the stacks that Python gives."""

from __future__ import annotations

import asyncio
import ctypes
import gc
import json
import marshal
import random
import sys
import threading
import time
import types
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from cuda import runtime

expected: list[list[tuple[str, str, int]]] = []


def own_stack() -> list[tuple[str, str, int]]:
    stack = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        stack.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return stack


def allocate(*_: object) -> int:
    block = ctypes.byref(ctypes.c_void_p())
    stack, error = own_stack(), runtime.cudaMalloc(block, ctypes.c_size_t(256))
    expected.append(stack)
    return int(error)


def calls() -> None:
    class Layer:
        def __init__(self) -> None:
            allocate()

        def __call__(self) -> None:
            allocate(
                allocate(),
                [allocate() for _ in range(2)],
            )

        def __getitem__(self, index: int) -> int:
            return allocate()

        def __del__(self) -> None:
            allocate()

        @property
        def size(self) -> int:
            return allocate()

    def recurse(depth: int) -> int:
        return recurse(depth - 1) if depth else allocate()

    # Often enough that the interpreter specialises these calls.
    for turn in range(100):
        layer = Layer()
        layer()
        sorted([layer[0], layer.size], key=lambda _: allocate())
        try:
            raise ValueError
        except ValueError:
            allocate()
        finally:
            recurse(turn % 3 * 100)
    del layer


def generators() -> None:
    def inner() -> Iterator[int]:
        try:
            yield allocate()
            yield allocate()
        finally:
            allocate()

    def outer() -> Any:
        yield from inner()

    for _ in range(30):
        sum(allocate() for _ in outer())
        closed, thrown = outer(), outer()
        next(closed), next(thrown)
        closed.close()
        try:
            thrown.throw(KeyError())
        except KeyError:
            pass


def coroutines() -> None:
    async def tokens() -> AsyncIterator[int]:
        for _ in range(10):
            await asyncio.sleep(0)
            yield allocate()

    async def request() -> None:
        async for _ in tokens():
            allocate()

    async def serve() -> None:
        await asyncio.gather(request(), request())
        await request()

    asyncio.run(serve())


def threads() -> None:
    def one() -> None:
        for _ in range(100):
            allocate()

    def other() -> None:
        while any(thread.is_alive() for thread in allocating):
            json.dumps([str(n) for n in range(100)])
            time.sleep(0)

    allocating = [threading.Thread(target=target) for target in (one, one, generators, coroutines)]
    everyone = [*allocating, threading.Thread(target=other)]
    for thread in everyone:
        thread.start()
    for thread in everyone:
        thread.join()


def define(source: str, file: str) -> Callable[[], None]:
    """Through marshal, as a module is loaded, so that its strings are new objects."""
    names: dict[str, Any] = {"allocate": allocate}
    exec(marshal.loads(marshal.dumps(compile(source, file, "exec"))), names)
    function: Callable[[], None] = names.popitem()[1]
    return function


def remade_code() -> None:
    """Each function differs from the one before in only one of the things that a frame shows."""
    dice = random.Random(1)
    choices, addresses = [0, 0, 0, 0], set()
    for turn in range(1000):
        choices[turn % 4] = dice.randrange(1, 10)
        name, file, above, inside = choices
        source = "\n" * above + f"def f{name}():\n  pass\n" + "\n" * (inside + 3) + "  allocate()"
        function = define(source, f"<made {file}>")
        addresses.add(id(function.__code__))
        function()
        del function
    if len(addresses) > 500:
        sys.exit("few addresses were used again, so this tests nothing")


def long_functions() -> None:
    dice = random.Random(2)
    source = "def long():\n"
    for _ in range(200):
        gap = "\n" * dice.choice([0, 0, 1, 2, 5, 40, 130, 300, 5000])
        filler = " + ".join(["len('')"] * dice.choice([1, 1, 10, 100]))
        source += f"  for x in [{filler}]:{gap}\n    allocate({gap}\n allocate())\n"
    define(source, "long.py")()


def names() -> None:
    class Path(str):
        pass

    for name, file in [("größe", "/tmp/é.py"), ("解码", '模型 "a".py'), ("f", "🚀.py")]:
        define(f"def {name}(): allocate()", file)()
    function = define("def f(): allocate()", "f.py")
    function.__code__ = function.__code__.replace(co_filename=Path("subclass.py"))
    function()


def traced() -> None:
    def tracer(*_: object) -> Any:
        return tracer

    sys.settrace(tracer)
    generators()
    sys.settrace(None)


def collections() -> None:
    """A collection can begin while a frame is being set up."""

    def closure(value: int) -> Iterator[Callable[[], int]]:
        yield lambda: value

    gc.callbacks.append(allocate)
    gc.set_threshold(1)
    kept = [list(closure(turn)) for turn in range(100)]
    gc.set_threshold(700)
    gc.callbacks.remove(allocate)
    del kept


for scenario in sys.argv[1:]:
    if scenario == "pause":
        runtime.cudaDeviceSynchronize()
        time.sleep(1)
    else:
        globals()[scenario]()
print(json.dumps(expected))
