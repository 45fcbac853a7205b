"""import gpuscope"""

import json

import pytest
from conftest import BUILD, GPUSCOPE, READABLE, UNREADABLE, line_of, python

EVERY_CALL = """
    import cuda, gpuscope, threading

    @gpuscope.scope("layer", kind="mlp")
    def layer(value):
        cuda.launch(1000)
        return value

    @gpuscope.scope
    def head():
        cuda.launch(1000)

    request = gpuscope.range("request", id=7)
    for step in range(3):
        with gpuscope.scope("step", name="decode", batch=step):
            assert layer(value=step) == step
            head()
        gpuscope.counter("queue", step + 0.5)
    try:
        with gpuscope.scope("fails"), gpuscope.range("fails too"):
            raise KeyError
    except KeyError:
        gpuscope.mark("caught", again=False)
    ender = threading.Thread(target=request.end)
    ender.start()
    ender.join()
    request.end()
    gpuscope.snapshot("why")
    print(layer.__name__, gpuscope.flush(), gpuscope.stats().state != "off")
    """


def scopes(recording):
    rows = recording.report()["scopes"]
    return {row["path"]: (row["count"], row["kernels"]) for row in rows if "gc" not in row["path"]}


@pytest.mark.parametrize("version", READABLE + UNREADABLE)
def test_every_call(run, script, version):
    recording = run(python(version), script(EVERY_CALL))
    assert recording.output == "layer True True\n"
    assert scopes(recording) == {
        "step": (3, 6),
        "step/layer": (3, 3),
        "step/head": (3, 3),
        "request": (1, 0),
        "fails": (1, 0),
        "fails too": (1, 0),
    }
    report = recording.report()
    assert report["complete"]
    assert report["counters"] == [
        {"process": 0, "name": "queue", "count": 3, "min": 0.5, "max": 2.5, "last": 2.5}
    ]
    assert recording.query("SELECT kind FROM scopes WHERE name = 'caught'") == [("mark",)]


@pytest.mark.parametrize("setting", [None, "", "0", "off"])
def test_switched_off_nothing_happens(run, script, setting):
    app = script(EVERY_CALL + "import gc, os; print(gc.callbacks, type(os._exit).__name__)")
    recording = run(python(), app, GPUSCOPE=setting)
    assert recording.output == "layer False False\n[] builtin_function_or_method\n"
    assert (recording.notices, recording.traces.exists()) == ([], False)


def test_a_library_that_cannot_be_loaded_leaves_the_program_running(run, script, tmp_path):
    for source in (BUILD / "python/gpuscope").glob("*.py"):
        script(source.read_text(), f"gpuscope/{source.name}")
    recording = run(python(), script(EVERY_CALL))
    assert recording.output == "layer False False\n"
    (notice,) = recording.notices
    assert str(tmp_path / "gpuscope/lib/libgpuscope.so.1") in notice


def test_arguments_keep_their_values_and_no_tensor_is_read(run, script):
    app = script("""
        import dataclasses, enum, fractions, gpuscope, uuid

        class Tensor:
            shape = ()
            def read(self): raise SystemExit("a tensor was read")
            __repr__ = __str__ = __int__ = __index__ = __float__ = read

        class Broken:
            def __str__(self): raise ValueError

        Batch = dataclasses.make_dataclass("Batch", ["tokens"])
        gpuscope.mark(
            "all", negative=-2**63, huge=2**70, flag=True, half=fractions.Fraction(1, 2),
            text="é\\ud800", raw=b"raw", nothing=None, ids=[1, 2], shape=(3, Tensor()),
            tensor=Tensor(), batch=Batch(Tensor()), broken=Broken(), id=uuid.UUID(int=1),
            mode=enum.Enum("Mode", "decode").decode,
        )
        for _ in range(2):
            gpuscope.counter("loss", Tensor())
        """)
    recording = run(python(), app)
    assert dict(
        recording.query("SELECT name, value FROM arguments WHERE name != 'generation'")
    ) == {
        "negative": -(2**63),
        "huge": str(2**70),
        "flag": 1,
        "half": 0.5,
        "text": "é\\ud800",
        "raw": "raw",
        "nothing": "None",
        "ids": "1,2",
        "shape": "3,<Tensor>",
        "tensor": "<Tensor>",
        "batch": "<Batch>",
        "broken": "<Broken>",
        "id": "00000000-0000-0000-0000-000000000001",
        "mode": "Mode.decode",
    }
    (notice,) = recording.notices
    assert "a Tensor was left out" in notice


@pytest.mark.parametrize("version", [READABLE[0], READABLE[-1]])
def test_decorated_generators_and_coroutines_are_charged_for_their_own_work(run, script, version):
    app = script("""
        import asyncio, cuda, gpuscope

        @gpuscope.scope("generator")
        def generator():
            cuda.launch(1000)
            try:
                assert (yield 1) == "sent"
                yield 2
            except KeyError:
                cuda.launch(1000)
                return "returned"

        @gpuscope.scope("stream")
        async def stream():
            try:
                for token in range(9):
                    await asyncio.sleep(0)
                    cuda.launch(1000)
                    yield token
            finally:
                print("closed")

        @gpuscope.scope("coroutine")
        async def coroutine(turns):
            for _ in range(turns):
                await asyncio.sleep(0)
                cuda.launch(1000)
            await asyncio.sleep(0 if turns else 100)
            return turns

        async def read():
            tokens = stream()
            async for token in tokens:
                cuda.launch(1000)
                if token == 3: break
            await tokens.aclose()

        async def main():
            endless = asyncio.create_task(coroutine(0))
            print(await asyncio.gather(coroutine(5), read()))
            endless.cancel()
            await asyncio.wait([endless])
            print(endless.cancelled())

        running = generator()
        print(next(running), cuda.launch(1000), running.send("sent"))
        try:
            running.throw(KeyError())
        except StopIteration as end:
            print(end.value)
        asyncio.run(main())
        """)
    recording = run(python(version), app)
    assert recording.output == "1 None 2\nreturned\nclosed\n[5, None]\nTrue\n"
    assert recording.output == run(python(version), app, GPUSCOPE=None).output
    kernels = {path: kernels for path, (_, kernels) in scopes(recording).items()}
    assert kernels == {"generator": 2, "stream": 4, "coroutine": 5}


def test_one_scope_object_serves_several_threads_and_itself(run, script):
    app = script("""
        import threading, cuda, gpuscope
        shared, both = gpuscope.scope("shared"), threading.Barrier(2, timeout=60)
        def work():
            for _ in range(50):
                with shared, shared:
                    both.wait()
                    cuda.launch(1000)
        cuda.launch(1000)
        other = threading.Thread(target=work)
        other.start()
        work()
        other.join()
        """)
    assert scopes(run(python(), app)) == {"shared": (100, 100), "shared/shared": (100, 100)}


def test_a_scope_has_its_line(run, script):
    app = script("""
        import gpuscope, time, cuda
        for _ in range(12):
            with gpuscope.scope("step"):
                with gpuscope.scope("load"):  # here
                    time.sleep(0.01)
                cuda.launch(1_000_000)
                cuda.runtime.cudaDeviceSynchronize()
        """)
    findings = run(python(), app, GPUSCOPE_DETAIL="lean").report()["findings"]
    (frame,) = next(row["stack"] for row in findings if row["scope"] == "step/load")
    assert (frame["file"], frame["line"]) == (str(app), line_of(app, "# here"))


def test_captures_and_snapshots(run, script):
    app = script("""
        import cuda, gpuscope
        for name in ("before", "first", "between", "second"):
            if name in ("first", "second"): gpuscope.start()
            with gpuscope.scope(name): pass
            gpuscope.stop()
        gpuscope.snapshot("asked for")
        gpuscope.flush()
        """)
    manual = run(python(), app, GPUSCOPE="manual")
    assert (set(scopes(manual)), len(manual.report()["processes"])) == ({"first", "second"}, 2)
    (snapshot,) = run(python(), app, GPUSCOPE="flight").report()["snapshots"]
    assert snapshot["reason"] == "asked for"


def test_live_figures(run, script):
    app = script("""
        import ctypes, json, cuda, gpuscope
        gpuscope.stats()
        cuda.runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 20)
        while not ((step := (live := gpuscope.stats()).find("step")) and step.gpu.count):
            with gpuscope.scope("step"):
                cuda.launch(5_000_000)
                cuda.runtime.cudaDeviceSynchronize()
        print(json.dumps([live.state, step.kind, step.gpu.p50_ns, live.devices[0]._asdict()]))
        """)
    state, kind, gpu_ns, device = json.loads(run(python(), app).output)
    assert (state, kind, gpu_ns) == ("ready", "scope", pytest.approx(5e6, rel=0.05))
    assert (device["index"], device["allocated_bytes"]) == (0, 1 << 20)
    assert device["used_is_device_wide"] is False
    assert device["capacity_bytes"] > 1 << 30 and 0 < device["busy_ns"] <= device["traced_ns"]


@pytest.mark.parametrize("version", READABLE)
def test_each_collection_is_a_scope(run, script, version):
    app = script("""
        import gc, gpuscope
        with gpuscope.scope("work"):
            before = sum(row["collections"] for row in gc.get_stats())
            heap = [[n] for n in range(50_000)]
            gc.collect()
            gc.disable()
            print(sum(row["collections"] for row in gc.get_stats()) - before)
        """)
    recording = run(python(version), app)
    rows = recording.query(
        "SELECT a.value FROM scopes s JOIN arguments a ON a.scope = s.id"
        " WHERE path = 'work/gc' ORDER BY start_ns"
    )
    assert len(rows) == pytest.approx(int(recording.output), abs=1) and len(rows) > 10
    assert rows[-1] == (2,)


def test_under_the_record_command_there_is_one_trace(run, script):
    recording = run(GPUSCOPE, "record", "--", python(), script(EVERY_CALL))
    assert len(recording.report()["processes"]) == 1
    assert scopes(recording)["step"] == (3, 6)


@pytest.mark.parametrize("version", READABLE)
def test_a_signal_during_a_collection_still_raises(run, script, version):
    app = script("""
        import gc, signal, time, gpuscope
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        heap = [[n] for n in range(1_000_000)]
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            gc.collect()
            time.sleep(5)
        except KeyboardInterrupt:
            print("interrupted")
        """)
    assert run(python(version), app).output == "interrupted\n"


def test_what_works_when_off_works_when_on(run, script):
    app = script("""
        import copy, functools, os, pickle, gpuscope
        class Model:
            @gpuscope.scope("size")
            @property
            def size(self): return 3
            @gpuscope.scope("make")
            @classmethod
            def make(cls): return cls()
        cached = gpuscope.scope("cached")(functools.cache(abs))
        cached.cache_clear()
        held = [gpuscope.scope("held", n=1), gpuscope.range("request")]
        for scope, request in (copy.deepcopy(held), pickle.loads(pickle.dumps(held))):
            with scope: request.end()
        print(Model.make().size, pickle.loads(pickle.dumps(os._exit)) is os._exit)
        """)
    assert run(python(), app).output == run(python(), app, GPUSCOPE=None).output == "3 True\n"
