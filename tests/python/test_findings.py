"""Which line of Python a finding names."""

import re

import pytest
from conftest import BUILD, GPUSCOPE, READABLE, line_of, python

RECORD = [GPUSCOPE, "record", "--"]


def places(report, kind):
    return [
        (row["stack"][0]["function"], row["stack"][0]["line"])
        for row in report["findings"]
        if row["kind"] == kind
    ]


def test_each_line_that_waits_is_a_finding_of_its_own(run, script):
    app = script("""
        import time, cuda, gpuscope
        def step():
            cuda.launch(20_000_000)
            cuda.runtime.cudaDeviceSynchronize()  # first
            time.sleep(0.008)
            cuda.launch(20_000_000)
            cuda.runtime.cudaDeviceSynchronize()  # second
            time.sleep(0.008)
            cuda.launch(20_000_000)
        for _ in range(12):
            with gpuscope.scope("step"):
                step()
        """)
    found = places(run(python(), app).report(), "sync_stall")
    assert sorted(found) == [("step", line_of(app, mark)) for mark in ("# first", "# second")]


PACKAGE = """
    import time, cuda
    def generate(steps):
        for _ in range(steps):
            cuda.launch(20_000_000)
            cuda.runtime.cudaDeviceSynchronize()  # in the package
            time.sleep(0.008)
            cuda.launch(20_000_000)
    """


def test_the_users_line_leads_and_the_packages_follows(run, script):
    package = script(PACKAGE, "site-packages/engine/loop.py")
    app = script(f"""
        import sys
        sys.path.append({str(package.parents[1])!r})
        from engine import loop
        loop.generate(12)  # the user's
        """)
    recording = run(*RECORD, python(), app)
    (frame,) = recording.report()["findings"][0]["stack"]
    own, inner = line_of(app, "# the user's"), line_of(package, "# in the package")
    assert (frame["file"], frame["line"]) == (str(app), own)
    assert (frame["inside"]["file"], frame["inside"]["line"]) == (str(package), inner)
    assert (
        f"Where: <module> at app.py:{own} Inside: generate at engine/loop.py:{inner}"
        in recording.text_report()
    )


def test_a_packages_own_command_is_not_the_users_code(run, script):
    package = script(PACKAGE, "site-packages/engine/loop.py")
    source = f"import sys; sys.path.append({str(package.parents[1])!r}); import engine.loop as e"
    command = script(source + "; e.generate(12)", "bin/engine")
    found = places(run(*RECORD, python(), command).report(), "sync_stall")
    assert found == [("generate", line_of(package, "# in the package"))]


@pytest.mark.parametrize("folder", ["project", "site-packages"])
def test_native_code_leads_only_if_it_is_the_users(run, script, tmp_path, folder):
    extension = tmp_path / folder / "extension.so"
    extension.parent.mkdir()
    extension.write_bytes((BUILD / "tests/libpython_extension.so").read_bytes())
    app = script(f"import ctypes; ctypes.CDLL({str(extension)!r}).AllocateInExtension()")
    (holder,) = run(*RECORD, python(), app).report()["memory_by_stack"]
    assert holder["stack"][-1]["file"] == str(app)
    first = holder["stack"][0]
    if folder == "project":
        assert first["function"] == "AllocateInExtension"
    else:
        assert (first["file"], first["inside"]["function"]) == (str(app), "AllocateInExtension")


@pytest.mark.parametrize("version", READABLE)
def test_each_gap_is_placed_where_its_time_goes(run, script, version):
    app = script("""
        import time, cuda
        def count(seconds):
            end = time.monotonic() + seconds
            while time.monotonic() < end: pass  # computes
        def tokenize():
            time.sleep(0.0001)
            time.sleep(0.025)  # sleeps
        for _ in range(20):
            tokenize()
            cuda.launch(1_000_000)
            cuda.runtime.cudaDeviceSynchronize()
            count(0.015)
            cuda.launch(1_000_000)
            cuda.runtime.cudaStreamSynchronize(None)
        """)
    recording = run(*RECORD, python(version), app)
    assert sorted(places(recording.report(), "host_gap")) == [
        ("count", line_of(app, "# computes")),
        ("tokenize", line_of(app, "# sleeps")),
    ]
    assert "samples of the thread" in recording.text_report()


def test_gaps_shorter_than_the_time_between_samples_are_placed_too(run, script):
    app = script("""
        import time, cuda
        for _ in range(300):
            time.sleep(0.003)  # here
            cuda.launch(100_000)
            cuda.runtime.cudaDeviceSynchronize()
        """)
    found = places(run(*RECORD, python(), app).report(), "host_gap")
    assert found == [("<module>", line_of(app, "# here"))]


COLLECT_ELSEWHERE = "threading.Thread(target=gc.collect).start()"


@pytest.mark.parametrize("collect", ["gc.collect()", COLLECT_ELSEWHERE])
def test_collections_are_one_finding_and_blame_no_line(run, script, collect):
    app = script(f"""
        import gc, threading, cuda, gpuscope
        gc.disable()
        heap = [[n] for n in range(1_000_000)]
        for turn in range(40):
            with gpuscope.scope("step"):
                with gpuscope.scope("even" if turn % 2 == 0 else "odd"):
                    if turn % 5 == 3: {collect}
                cuda.launch(5_000_000)
                cuda.runtime.cudaDeviceSynchronize()
        """)
    findings = run(python(), app).report()["findings"]
    (finding,) = [row for row in findings if row["kind"] != "host_descheduled"]  # a busy machine's
    assert finding["scope"] == "gc"
    assert (finding["kind"], finding["count"], finding["stack"]) == ("host_gap", 8, [])
    assert "gc.freeze()" in finding["advice"]


def test_a_gap_that_is_spread_over_several_lines_names_them(run, script):
    app = script("""
        import time, cuda
        def pause(ms): time.sleep(ms / 1000)
        for _ in range(30):
            pause(20)  # most
            pause(15)  # less
            pause(14)  # least
            cuda.launch(1_000_000)
            cuda.runtime.cudaDeviceSynchronize()
            cuda.launch(1_000_000)
            cuda.runtime.cudaStreamSynchronize(None)
            pause(25)  # apart
            cuda.launch(1_000_000)
            cuda.runtime.cudaDeviceSynchronize()
        """)
    findings = run(*RECORD, python(), app).report()["findings"]
    spread, apart = [row for row in findings if row["kind"] == "host_gap"]
    named = spread["message"] + f" app.py:{spread['stack'][0]['line']}"
    assert all(f"app.py:{line_of(app, mark)}" in named for mark in ("# most", "# less", "# least"))
    assert [frame["line"] for frame in apart["stack"]] == [3, line_of(app, "# apart")]


def test_a_wait_for_a_queue_is_shown_as_one(run, script):
    app = script("""
        import contextlib, json, queue, cuda
        def fetch(turn):
            if turn == 39: return json.dumps([[n] for n in range(50_000)], indent=1)
            with contextlib.suppress(queue.Empty): queue.Queue().get(timeout=0.03)
        for turn in range(40):
            fetch(turn)
            cuda.launch(1_000_000)
            cuda.runtime.cudaDeviceSynchronize()
        """)
    finding = run(*RECORD, python(), app).report()["findings"][0]
    assert (finding["stack"][0]["line"], finding["stack"][0]["inside"]["function"]) == (5, "wait")
    assert "that is no fault" in finding["advice"]


@pytest.mark.parametrize("version", READABLE)
def test_a_wait_for_the_gil_blames_no_line(run, script, version):
    app = script("""
        import sys, threading, cuda
        def detokenize():
            while True: sum(range(1000))
        sys.setswitchinterval(0.02)
        threading.Thread(target=detokenize, daemon=True).start()
        for _ in range(20):
            cuda.launch(1_000_000)
            cuda.runtime.cudaDeviceSynchronize()
        """)
    findings = run(*RECORD, python(version), app).report()["findings"]
    (finding,) = [row for row in findings if row["kind"] == "host_gap"]
    assert ("GIL" in finding["message"], finding["stack"]) == (True, [])


def test_a_helper_that_two_lines_call_does_not_blame_just_one(run, script):
    app = script("""
        import time, cuda, gpuscope
        def part():
            cuda.launch(20_000_000)
            cuda.runtime.cudaDeviceSynchronize()
            time.sleep(0.008)
        for _ in range(12):
            with gpuscope.scope("step"):
                part()
                part()
        """)
    text = run(python(), app).text_report()
    assert re.search(r"Where: part at app.py:5, from <module> at app.py:\d+ and elsewhere", text)


@pytest.mark.parametrize(("trigger", "kind"), [("hang>1s", "hang"), ("step>1s", "slow_step")])
def test_a_snapshot_names_the_line_that_took_the_time(run, script, trigger, kind):
    app = script("""
        import time, cuda, gpuscope
        def slow_path():
            time.sleep(2)  # here
        for turn in range(30):
            with gpuscope.scope("step"):
                cuda.launch(1_000_000)
                cuda.runtime.cudaDeviceSynchronize()
                if turn == 25: slow_path()
        """)
    report = run(python(), app, GPUSCOPE="flight", GPUSCOPE_TRIGGER=trigger).report()
    assert places(report, kind) == [("slow_path", line_of(app, "# here"))]
