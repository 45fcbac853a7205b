"""gpuscope.load has the report's rows, and writes them as Parquet safely and in bounded memory."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from conftest import gpuscope, nearest_rank, python

from gpuscope import IncompleteWarning, TraceError, load, query

REAL = Path(os.environ.get("GPUSCOPE_TEST_TRACES", "/nonexistent"))
NAMES = ["steps", "scopes", "kernels", "findings", "traces"]


def write_kineto(path, steps=20, kernel="gemm", rank=None, ahead_us=0, **header):
    """Each step runs one kernel, and then idles. Rank 1 is late, and rank 0 waits for it."""
    events, end_us = [], 10_000 + ahead_us

    def add(category, name, start_us, duration_us, **arguments):
        event = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9, "args": arguments}
        events.append(event | {"ts": start_us, "dur": duration_us})

    for step in range(steps):
        length_us = 1000 + step * step * 37 % 400
        launch_us = end_us + (600 if rank == 1 else 100)
        end_us += length_us
        add("user_annotation", f"ProfilerStep#{step}", end_us - length_us, length_us)
        add("cuda_runtime", "cudaLaunchKernel", launch_us, 5, correlation=2 * step + 1)
        add("kernel", kernel, launch_us + 10, end_us - launch_us - 30, correlation=2 * step + 1)
        waits_us = end_us - launch_us - 25
        add(
            "cuda_runtime",
            "cudaDeviceSynchronize",
            launch_us + 10,
            waits_us,
            correlation=2 * step + 2,
        )
    if rank is not None:
        header |= {"host_name": f"node{rank}", "distributedInfo": {"rank": rank, "world_size": 2}}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(header | {"traceEvents": events}))
    return path


def rows(table, *columns):
    return list(zip(*(table[column].to_pylist() for column in columns), strict=True))


def check_against_report(tables, *arguments):
    """For one trace or one job. The report merges the findings of unrelated traces."""
    report = json.loads(gpuscope("report", "--json", *arguments))
    keys = tables.traces["trace"].to_pylist()
    assert rows(tables.traces, "pid", "start_ns") == [
        (process["pid"], process["start_ns"]) for process in report["processes"]
    ]
    for key, process in zip(keys, report["processes"], strict=True):
        steps = [step for step in tables.steps.to_pylist() if step["trace"] == key]
        steady_ns = [step["duration_ns"] for step in steps if step["whole"] and not step["warm_up"]]
        assert [step["step"] for step in steps] == list(range(process["steps"]["count"]))
        assert {step["name"] for step in steps} <= {process["steps"]["name"]}
        assert sum(step["warm_up"] for step in steps) == process["steps"]["warm_up"]
        assert nearest_rank(steady_ns, 50) == process["steps"]["p50_ns"]
        assert nearest_rank(steady_ns, 99) == process["steps"]["p99_ns"]
    totals = tables.kernels.group_by("name").aggregate([("duration_ns", "sum"), ("name", "count")])
    assert sorted(rows(totals, "name", "name_count", "duration_ns_sum")) == sorted(
        (kernel["name"], kernel["count"], kernel["total_ns"]) for kernel in report["kernels"]
    )
    same = ("id", "kind", "count", "gain_ns", "gain_low_ns", "gain_high_ns", "gain_per_step_ns")
    same += ("message", "advice")
    assert sorted(rows(tables.findings, *same, "trace", "other_traces")) == sorted(
        (
            *map(finding.get, same),
            keys[finding["process"]],
            [keys[n] for n in finding["other_processes"]],
        )
        for finding in report["findings"]
    )
    return report


def counts(folder):
    return [query(folder, name).num_rows for name in NAMES]


def test_a_recording_has_the_rows_of_its_report(run, script):
    app = script("""
        import gc, time, cuda, gpuscope
        gc.callbacks.clear()  # a collection is a scope with an argument
        for turn in range(12):
            with gpuscope.scope("step", batch=turn % 2, rate=0.5):
                with gpuscope.scope("layer", user="ann"):
                    cuda.launch(1000 + turn)
                cuda.runtime.cudaDeviceSynchronize()
                time.sleep(0.005)
        """)
    traces = run(python(), app).traces
    tables = load(traces)
    assert check_against_report(tables, traces)["findings"]
    assert list(tables) == NAMES
    assert all(getattr(tables, name) is tables[name] for name in NAMES)
    assert tables.get("kernel") is None
    assert tables.batches("kernels").read_all() == tables.kernels
    assert [dict(pairs) for pairs in tables.steps["arguments"].to_pylist()] == [
        {"batch": str(turn % 2), "rate": "0.5", "user": "ann"} for turn in range(12)
    ]
    scopes = tables.scopes.to_pylist()
    for turn, kernel in enumerate(tables.kernels.to_pylist()):
        layer = scopes[kernel["scope"]]
        assert (kernel["step"], kernel["path"]) == (turn, "step/layer")
        assert (layer["gpu_ns"], layer["arguments"]) == (1000 + turn, [("user", "ann")])
        assert layer["parent"] == tables.steps["scope"][turn].as_py()


@pytest.mark.skipif(not REAL.exists(), reason="needs the real traces")
@pytest.mark.parametrize(
    "pattern", ["alexnet*", "dlrm_rank*", "llm_decode_graph*", "video_diffusion_2gpu_before*"]
)
def test_traces_of_pytorch_and_nsight_have_the_rows_of_their_reports(pattern):
    files = sorted(REAL.glob(pattern))
    assert check_against_report(load(files), *files)["kernels"]


def test_ranks_are_analysed_together_and_keep_their_own_clocks(tmp_path):
    files = [
        write_kineto(
            tmp_path / f"{rank}.json", 40, "ncclDevKernel_AllReduce_Sum", rank, 5000 * rank
        )
        for rank in (0, 1)
    ]
    job = load(files)
    assert "straggler" in [f["kind"] for f in check_against_report(job, *files)["findings"]]
    alone = load(files[1])
    for name in ("steps", "scopes", "kernels"):
        assert job[name].slice(40) == alone[name]


def test_overlapping_snapshots_are_one_trace_with_the_finding_of_each(run, script):
    app = script("""
        import time, cuda, gpuscope
        for turn in range(40):
            with gpuscope.scope("step"):
                cuda.launch(1_000_000)
                cuda.runtime.cudaDeviceSynchronize()
                if turn in (15, 30):
                    with gpuscope.scope(f"pause{turn}"):
                        time.sleep(1.5)
        """)
    settings = {
        "GPUSCOPE_TRIGGER": "step>1s",
        "GPUSCOPE_COOLDOWN": "1ms",
        "GPUSCOPE_WINDOW": "600s",
    }
    traces = run(python(), app, GPUSCOPE="flight", **settings).traces
    (process,) = check_against_report(load(traces), traces)["processes"]
    assert process["merged_snapshots"] >= 2


def test_hostile_text_stays_text(run, script, tmp_path):
    app = script(r"""
        import cuda, gpuscope
        arguments = {'"k\\': b"\xfe\0", "big": 2**64 - 1, "x": float("nan")}
        for turn in range(3):
            with gpuscope.scope("a'; --\"", **arguments):
                cuda.launch(1000, b"spin\xff\n")
                cuda.runtime.cudaDeviceSynchronize()
        """)
    host = os.fsdecode(b"../=\xff")
    traces = run(python(), app, SLURM_PROCID=0, SLURMD_NODENAME=host).traces
    folder = tmp_path / "it's [a] *"
    load(os.fsencode(traces.rename(tmp_path / os.fsdecode(b"-\xff")))).write_parquet(folder)
    assert set(rows(query(folder, "kernels"), "host", "path", "name")) == {
        ("../=\ufffd", "a'; --\"", "spin\ufffd\n")
    }
    for name in ("steps", "scopes"):
        arguments = dict(
            query(folder, f"SELECT * FROM {name} WHERE name != 'gc'")["arguments"][0].as_py()
        )
        assert (arguments['"k\\'], arguments["x"]) == ("\ufffd\ufffd", "nan")
        assert int(arguments["big"], 0) == 2**64 - 1


def test_bad_input_names_its_cause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = write_kineto(tmp_path / "--help")
    Path("empty").mkdir()
    Path("bad.json").write_text("garbage")
    for given, cause in [
        ("missing.pb", "missing.pb: .*No such file"),
        ("empty", "empty: no .gpuscope.pb file in it"),
        ([good, "bad.json"], "bad.json: "),
        ([], "is empty"),
        ("", "is empty"),
    ]:
        with pytest.raises(TraceError, match=cause):
            load(given)
    tables = load("--help")
    for release, cause in [("", "null"), ("Null", "null"), ("/" * 99, "long"), ("\udcff", "valid")]:
        with pytest.raises(ValueError, match=cause):
            tables.write_parquet("out", release=release)
    with pytest.raises(NotADirectoryError, match="bad.json"):
        tables.write_parquet("bad.json")
    with pytest.raises(FileNotFoundError, match="out: it has no tables"):
        query("out", "slowest_hosts")
    tables.write_parquet("out")
    with pytest.raises(ValueError, match="there are .*slowest_hosts"):
        query("out", "slow_hosts")


def test_what_is_missing_is_listed_until_it_is_mended(tmp_path):
    traces, folder = tmp_path / "traces", tmp_path / "out"
    write_kineto(traces / "a.json")
    (traces / "b.json").write_text("garbage")
    cut = write_kineto(traces / "c.json", steps=30)
    cut.write_text(cut.read_text()[:-900])
    with pytest.warns(
        IncompleteWarning, match="files: 1, .*b.json.*losses: 1, .*c.json: cut_short"
    ):
        load(traces).write_parquet(folder)
    sql = "SELECT complete, losses, error IS NOT NULL AS failed FROM traces ORDER BY file"
    assert rows(query(folder, sql), "complete", "losses", "failed") == [
        (True, [], False),
        (False, [("unreadable_file", 1)], True),
        (False, [("cut_short", 1)], False),
    ]
    load(write_kineto(traces / "b.json", steps=25)).write_parquet(folder)
    assert query(folder, sql)["complete"].to_pylist() == [True, True, False]


def test_writing_again_does_not_double_rows(tmp_path):
    first = write_kineto(tmp_path / "in/a.json", baseTimeNanoseconds=1_700_000_000 * 10**9)
    write_kineto(tmp_path / "in/b.json")
    write_kineto(tmp_path / "in/c.json", steps=21)  # it has b's pid and start, and no host either
    folder = tmp_path / "out"
    tables = load(tmp_path / "in")
    tables.write_parquet(folder, release="v1")
    expected = [tables[name].num_rows for name in NAMES]
    assert counts(folder) == expected and expected[0] == 61
    tables.write_parquet(folder, release="v1")
    load(shutil.copy(first, tmp_path / "renamed.json")).write_parquet(folder, release="v2")
    assert counts(folder) == expected
    assert sorted(rows(pq.read_table(folder / "traces"), "release", "date")) == [
        ("v1", "unknown"),
        ("v1", "unknown"),
        ("v2", "2023-11-14"),
    ]


def test_copies_that_are_loaded_together_count_as_in_the_report(tmp_path):
    files = [write_kineto(tmp_path / name) for name in ("a.json", "b.json")]
    load(files).write_parquet(tmp_path / "out")
    report = json.loads(gpuscope("report", "--json", *files))
    assert query(tmp_path / "out", "kernels").num_rows == report["counts"]["kernel"] == 40


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_write_leaves_only_whole_traces(run, script, tmp_path, is_killed):
    small = write_kineto(tmp_path / "in/a.json")
    large = write_kineto(tmp_path / "in/b.json", steps=5000)
    app = script(f"""
        import resource, signal, gpuscope
        tables = gpuscope.load({str(tmp_path / "in")!r})
        if {is_killed}: signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        tables.write_parquet({str(tmp_path / "out")!r})
        """)
    (tmp_path / "tmp").mkdir()
    status = -signal.SIGXFSZ if is_killed else 1
    ended = run(sys.executable, app, status=status, GPUSCOPE=None, TMPDIR=tmp_path / "tmp")
    assert is_killed or "File too large" in ended.notices[-1]
    assert counts(tmp_path / "out") == [table.num_rows for table in load(small).values()]
    assert pq.read_table(tmp_path / "out/steps").num_rows == 20
    assert bool(list((tmp_path / "out").rglob(".*.tmp"))) == is_killed
    assert not os.listdir(tmp_path / "tmp")
    load(large).write_parquet(tmp_path / "out")
    assert counts(tmp_path / "out")[0] == 5020


def test_memory_grows_with_neither_rows_nor_traces(run, script, tmp_path):
    app = script("""
        import re, sys, gpuscope
        gpuscope.load(sys.argv[1]).write_parquet(sys.argv[2])
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        """)

    def peak_bytes(traces, steps):
        folder = tmp_path / f"{traces}x{steps}"
        for pid in range(traces):
            write_kineto(folder / f"{pid}.json", steps, "k" * 8000, ahead_us=pid)
        ended = run(sys.executable, app, folder, folder / "out", GPUSCOPE=None)
        assert query(folder / "out", "SELECT step FROM kernels").num_rows == traces * steps
        shutil.rmtree(folder)
        return int(ended.output) << 10

    # The names of the 16,000 further kernels take 128 MB.
    limit_bytes = peak_bytes(1, 8000) + (48 << 20)
    assert peak_bytes(1, 24_000) < limit_bytes
    assert peak_bytes(24, 1000) < limit_bytes


def test_loading_records_nothing_and_needs_no_cuda(run, script, tmp_path):
    app = script(f"""
        import gpuscope
        assert gpuscope.load({str(write_kineto(tmp_path / "a.json"))!r}).steps.num_rows == 20
        print(open("/proc/self/maps").read())
        """)
    maps = run(sys.executable, app, GPUSCOPE=None, LD_LIBRARY_PATH=None).output
    assert "libarrow" in maps and "libgpuscope" not in maps and "libcuda" not in maps


def test_the_package_works_without_pyarrow(run):
    program = """if True:
        import sys
        from gpuscope import *
        assert not {"sqlite3", "subprocess", "gpuscope.tables"} & set(sys.modules)
        load("trace")"""
    ended = run(python("3.9"), "-c", program, status=1, GPUSCOPE=None)
    assert "gpuscope.load needs pyarrow" in ended.notices[-1] and "[arrow]" in ended.notices[-1]


def test_the_step_can_be_named(run, script):
    app = script("""
        import cuda, gpuscope
        for turn in range(4):
            with gpuscope.scope("request"):
                for token in range(5):
                    with gpuscope.scope("token"):
                        cuda.launch(100_000)
                        cuda.runtime.cudaDeviceSynchronize()
        """)
    traces = run(python(), app).traces
    for step, count in [("request", 4), ("token", 20)]:
        tables = load(traces, step=step)
        check_against_report(tables, traces, "--step", step)
        assert tables.steps.num_rows == count
    with pytest.raises(TraceError, match="no scope or function has the name or path tokn"):
        load(traces, step="tokn")
