"""The frames in a trace are those that sys._getframe gives, and reading them harms no program."""

import json
from collections import Counter

import pytest
from conftest import BUILD, GPUSCOPE, PROGRAMS, PYTHONS, READABLE, UNREADABLE, python

STACKS = PROGRAMS / "stacks.py"
RECORD = [GPUSCOPE, "record", "--"]
EMBEDDED = BUILD / "tests/embedded_python"
SCENARIOS = "calls generators coroutines threads long_functions names traced collections".split()


def recorded_stacks(recording):
    stacks = Counter()
    for row in recording.report()["memory_by_stack"]:
        frames = tuple((frame["function"], frame["file"], frame["line"]) for frame in row["stack"])
        stacks[frames] += row["allocations"]
    return stacks


def check_stacks(recording, at_least):
    expected = Counter(tuple(map(tuple, stack)) for stack in json.loads(recording.output))
    assert expected.total() >= at_least
    assert recorded_stacks(recording) == expected
    assert recording.notices == []


def libpython(version):
    return PYTHONS / version / f"lib/libpython{version}.so.1.0"


@pytest.mark.parametrize("version", READABLE)
def test_static_build(run, version):
    check_stacks(run(*RECORD, python(version), STACKS, *SCENARIOS), at_least=2000)


@pytest.mark.parametrize("version", READABLE)
def test_shared_build(run, version):
    command = [*RECORD, EMBEDDED, libpython(version), STACKS, *SCENARIOS]
    check_stacks(run(*command, PYTHONHOME=PYTHONS / version), at_least=2000)


@pytest.mark.parametrize("version", READABLE)
def test_code_that_is_freed_and_made_again(run, version):
    check_stacks(run(*RECORD, python(version), STACKS, "remade_code"), at_least=1000)


def test_an_interpreter_that_is_loaded_after_cuda_has_started(run):
    command = [*RECORD, EMBEDDED, "--cuda-first", libpython("3.12"), STACKS, "pause", "generators"]
    check_stacks(run(*command, PYTHONHOME=PYTHONS / "3.12"), at_least=100)


def test_stacks_that_find_no_room_in_the_table_are_still_whole(run):
    command = [*RECORD, python(), STACKS, "calls", "long_functions", "remade_code"]
    check_stacks(run(*command, GPUSCOPE_MEMORY="16MiB"), at_least=2000)


def test_a_function_that_finds_no_room_says_so_and_its_callers_stay(run, script):
    app = script("""
        import ctypes, cuda
        block = ctypes.byref(ctypes.c_void_p())
        for turn in range(1000):
            exec(compile("cuda.runtime.cudaMalloc(block, 256)", f"{turn:01000}.py", "exec"))
        """)
    stacks = recorded_stacks(run(*RECORD, python(), app, GPUSCOPE_MEMORY="16MiB"))
    assert {stack[-1] for stack in stacks} == {("<module>", str(app), 5)}
    named = [stack[0] for stack in stacks if stack[0][1] is not None]
    assert 100 < len(named) < 1000
    assert named and all(file.endswith(".py") and line == 1 for _, file, line in named)
    assert any("raise GPUSCOPE_MEMORY" in stack[0][0] for stack in stacks)


def test_a_deep_stack_keeps_its_innermost_frames(run, script):
    app = script("""
        import ctypes, cuda
        def recurse(depth):
            if depth: return recurse(depth - 1)
            cuda.runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 256)
        recurse(900)
        """)
    (stack,) = recorded_stacks(run(*RECORD, python(), app))
    assert [line for _, _, line in stack] == [5] + [4] * 255


def test_a_crash_file_has_the_frames(run, script):
    app = script("""
        import ctypes, os, cuda, gpuscope
        cuda.runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 256)
        gpuscope.flush()
        os.kill(os.getpid(), 9)
        """)
    recording = run(python(), app, status=-9, GPUSCOPE="flight", GPUSCOPE_TRIGGER="crash")
    assert list(recorded_stacks(recording)) == [(("<module>", str(app), 3),)]


def check_native_only(recording, reason):
    (notice,) = recording.notices
    assert "only native frames" in notice and reason in notice
    report = recording.report()
    assert reason in report["processes"][0]["python"]["problem"]
    assert reason in recording.text_report()
    frames = [frame for row in report["memory_by_stack"] for frame in row["stack"]]
    assert frames and all(frame["module"] for frame in frames)


@pytest.mark.parametrize(
    ("version", "reason"), list(zip(UNREADABLE, ["free-threaded", "3.9 to 3.14"], strict=True))
)
def test_another_build_gets_native_frames_and_a_note(run, version, reason):
    check_native_only(run(*RECORD, python(version), STACKS, "threads"), reason)


@pytest.mark.parametrize(
    ("version", "fault", "reason"),
    [
        *[("3.13.1", fault, "laid out") for fault in ("thread", "frame", "code", "type", "names")],
        ("3.12.1", "none", "laid out"),
        ("3.13.0a1", "none", "alpha"),
        ("3.1.0", "none", "3.9 to 3.14"),
        ("", "none", "3.9 to 3.14"),
    ],
)
def test_a_build_that_is_not_what_it_claims(run, version, fault, reason):
    check_native_only(run(*RECORD, BUILD / "tests/false_python", version, fault), reason)


def test_the_setting_leaves_python_out(run):
    report = run(*RECORD, python(), STACKS, "generators", GPUSCOPE_SKIP="python").report()
    assert [row["what"] for row in report["left_out"]] == ["python"]
    frames = [frame for row in report["memory_by_stack"] for frame in row["stack"]]
    assert frames and all(frame["module"] for frame in frames)


@pytest.mark.parametrize("version", READABLE)
def test_threads_that_come_and_go_and_outlive_the_interpreter(run, script, version):
    app = script("""
        import threading, time, cuda
        def recurse(depth):
            return recurse(depth - 1) if depth else cuda.runtime.cudaDeviceSynchronize()
        def work(turns):
            for turn in range(turns):
                exec(f"recurse({turn % 400})")
        cuda.launch(1000)
        for _ in range(3):
            threading.Thread(target=work, args=[10**9], daemon=True).start()
        for _ in range(30):
            thread = threading.Thread(target=work, args=[5])
            thread.start()
            thread.join()
        """)
    recording = run(*RECORD, python(version), app, MALLOC_PERTURB_=165)
    assert recording.notices == []
    assert recording.report()["counts"]["kernel"] == 1
