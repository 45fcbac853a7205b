"""The metrics file, read by Prometheus's own promtool."""

import os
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


@pytest.fixture
def files(tmp_path):
    """What two copies of one program write to one folder, once all their work is in it."""
    settings = {
        "LD_LIBRARY_PATH": str(BUILD / "sim"),
        "GPUSCOPE": "1",
        "GPUSCOPE_FORMAT": "pb",
        "GPUSCOPE_METRICS": "metrics",
        "GPUSCOPE_METRICS_PERIOD": "100ms",
    }
    command = [BUILD / "tests/cuda_scenarios", "live_many_names", str(NAMES)]
    programs = [subprocess.Popen(command, cwd=tmp_path, env=settings) for _ in range(2)]
    try:
        for _ in range(800):
            texts = [path.read_bytes() for path in tmp_path.glob("metrics/*.prom")]
            if [total(text, b"gpuscope_scope_host_seconds_count") for text in texts] == [RUNS] * 2:
                return texts
            time.sleep(0.05)
        pytest.fail("the metrics never held every run")
    finally:
        (tmp_path / "end").touch()
        assert [program.wait() for program in programs] == [0, 0]


def test_promtool_accepts_hostile_names(files):
    for text in files:
        assert b'scope="a \\"quote\\""' in text
        assert b'scope="new\\nline"' in text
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
