"""The metrics file, read by Prometheus's own promtool."""

import bisect
import collections
import json
import math
import os
import random
import re
import subprocess
import time

import pytest
from conftest import BUILD

NAMES = 1000
# The scenario's 14 hostile names, each as a scope and a range, and its two nested scopes.
RUNS = NAMES + 2 * 14 + 2


def promtool(text):
    command = [os.environ["GPUSCOPE_TEST_PROMTOOL"], "check", "metrics"]
    return subprocess.run(command, input=text, capture_output=True, check=False)


def samples(text):
    lines = [line for line in text.split(b"\n") if line and not line.startswith(b"#")]
    return [line.rsplit(b" ", 1) for line in lines]


def total(text, name):
    return sum(float(value) for series, value in samples(text) if series.startswith(name + b"{"))


def metrics_of(folder, scenario, arguments, is_complete):
    """What a copy of the scenario for each argument writes, once all their work is in it."""
    settings = {
        "LD_LIBRARY_PATH": str(BUILD / "sim"),
        "GPUSCOPE": "1",
        "GPUSCOPE_FORMAT": "pb",
        "GPUSCOPE_METRICS": "metrics",
        "GPUSCOPE_METRICS_PERIOD": "100ms",
    }
    command = [BUILD / "tests/cuda_scenarios", scenario]
    programs = [subprocess.Popen([*command, one], cwd=folder, env=settings) for one in arguments]
    try:
        for _ in range(800):
            texts = [path.read_bytes() for path in folder.glob("metrics/*.prom")]
            if len(texts) == len(programs) and is_complete(texts):
                return texts
            time.sleep(0.05)
        pytest.fail("the metrics never held every run")
    finally:
        (folder / "end").touch()
        assert [program.wait() for program in programs] == [0] * len(programs)


@pytest.fixture
def files(tmp_path):
    def is_complete(texts):
        return all(total(text, b"gpuscope_scope_host_seconds_count") == RUNS for text in texts)

    return metrics_of(tmp_path, "live_many_names", [str(NAMES)] * 2, is_complete)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The files of two fast hosts and a slow one, and the GPU seconds of all their steps."""
    folder = tmp_path_factory.mktemp("fleet")
    seeded = random.Random(1)
    pooled_ns = []
    for host, (steps, median_ns) in enumerate([(2000, 1e5), (2000, 2e5), (200, 3e6)]):
        times_ns = [round(median_ns * seeded.lognormvariate(0, 0.6)) for _ in range(steps)]
        (folder / str(host)).write_text(" ".join(map(str, times_ns)))
        pooled_ns += times_ns

    def is_complete(texts):
        return total(b"".join(texts), b"gpuscope_scope_gpu_seconds_count") == len(pooled_ns)

    texts = metrics_of(folder, "live_host_of_a_fleet", ["0", "1", "2"], is_complete)
    return texts, sorted(ns / 1e9 for ns in pooled_ns)


def is_within(folder, texts, query, low, high):
    """Whether Prometheus answers in [low, high], if each series grows by its value a minute."""
    series = [
        {"series": name.decode(), "values": f"0+{value.decode()}x10"}
        for text in texts
        for name, value in samples(text)
        if b"_bucket{" in name
    ]
    check = {
        "expr": f"count(({query}) >= {low} <= {high})",
        "eval_time": "10m",
        "exp_samples": [{"labels": "{}", "value": 1}],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (folder / "test.json").write_text(json.dumps({"tests": [test]}))
    command = [os.environ["GPUSCOPE_TEST_PROMTOOL"], "test", "rules", folder / "test.json"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("quantile", [0.5, 0.9, 0.99])
def test_the_guides_query_gives_the_quantile_of_all_hosts(fleet, tmp_path, quantile):
    texts, pooled = fleet
    guide = (BUILD / "checkout/docs/guides/prometheus.md").read_text()
    query = re.findall(r"```promql\n(.*?)```", guide, re.DOTALL)[0].replace("0.99", str(quantile))
    truth = pooled[math.ceil(quantile * len(pooled)) - 1]
    assert is_within(tmp_path, texts, query, truth * 0.9, truth * 1.1)
    assert not is_within(tmp_path, texts, query, truth * 1.1, truth * 100)


def test_each_bucket_counts_the_runs_up_to_its_bound(fleet):
    texts, pooled = fleet
    buckets = collections.Counter()
    for text in texts:
        for bound, runs in re.findall(rb'gpu_duration_seconds_bucket\{.*le="(.*)"\} (\d+)', text):
            buckets[float(bound)] += int(runs)
    assert len(buckets) == 44
    assert buckets == {bound: bisect.bisect_right(pooled, bound) for bound in buckets}


def test_counters_and_tracked_memory_have_their_last_values(fleet):
    steps = []
    for text in fleet[0]:
        checked = promtool(text)
        assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")
        values = dict(re.findall(rb'gpuscope_value\{.*name="(\w+)"\} (.*)', text))
        steps.append(int(values.pop(b"steps")))
        assert float(values.pop(b"third")) == 1 / 3
        assert values == {b"nan": b"NaN", b"high": b"+Inf", b"low": b"-Inf"}
        assert re.search(rb'gpuscope_tracked_bytes\{.*allocator="kv_cache"\} 8192\n', text)
        assert re.search(rb"gpuscope_tracked_incomplete\{.*\} 0\n", text)
    assert sorted(steps) == [200, 2000, 2000]


def test_promtool_accepts_hostile_names(files):
    for text in files:
        assert b'scope="a \\"quote\\""' in text
        for label in (b"scope", b"name", b"allocator"):
            assert label + b'="new\\nline"' in text
        checked = promtool(text)
        assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")
    assert promtool(files[0].replace(b'\\"quote', b'"quote')).returncode != 0


def test_no_series_occurs_twice_in_the_folder(files):
    series = [name for text in files for name, _ in samples(text)]
    assert len(series) == len(set(series))


def test_names_are_capped_and_the_rest_is_shown(files):
    text = files[0]
    counts = re.findall(rb'host_seconds_count\{.*kind="(\w+)"\} (\d+)\n', text)
    assert len(counts) == 256 + 1
    assert counts[-1][0] == b"others"
    assert int(counts[-1][1]) == total(text, b"gpuscope_scope_overflow_runs_total") > 700
