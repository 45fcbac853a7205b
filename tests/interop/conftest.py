import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"
GPUSCOPE = BUILD / "stage/bin/gpuscope"


class Recording:
    """One run under the installed `gpuscope record`, on the simulator."""

    def __init__(self, folder, program, *arguments, **settings):
        self.folder = folder
        subprocess.run(
            [GPUSCOPE, "record", "-o", folder, "--", BUILD / program, *arguments],
            env={"LD_LIBRARY_PATH": str(BUILD / "sim"), **settings},
            check=True,
        )
        self.protobuf = sorted(folder.glob("*.gpuscope.pb"))
        self.chrome = sorted(folder.glob("*.json"))
        assert self.protobuf

    def gpuscope(self, command, *options):
        return subprocess.check_output([GPUSCOPE, command, self.folder, *options])

    def report(self):
        return json.loads(self.gpuscope("report", "--json"))


@pytest.fixture
def record(tmp_path):
    def run(*command, **settings):
        return Recording(tmp_path / "traces", *command, **settings)

    return run


@pytest.fixture(
    params=[
        "tests/cuda_scenarios hostile_names",
        "tests/cuda_scenarios leaked_scopes",
        "tests/host_scenarios arguments",
        "tests/host_scenarios ranges",
        "tests/host_scenarios out_of_order",
        "tests/host_scenarios marks_and_counters",
        "tests/host_scenarios flush_then_vanish",
    ]
)
def awkward_recording(request, record):
    return record(*request.param.split())


@pytest.fixture
def real():
    """Gives the path of a trace from a real GPU."""
    folder = os.environ.get("GPUSCOPE_TEST_TRACES")
    if not folder:
        pytest.skip("it needs the real traces in GPUSCOPE_TEST_TRACES")
    return lambda name: f"{folder}/{name}"


@pytest.fixture
def replay_real(record, real):
    return lambda name: record("sim/sim_replay", real(f"{name}.json.gz"))


@pytest.fixture
def replay_events(record, tmp_path):
    """Replays (category, name, start_us, duration_us, correlation) tuples."""

    def run(events, base_ns=1_800_000_000_000_000_000, **settings):
        listed = []
        for category, name, start_us, duration_us, correlation in events:
            arguments = {"correlation": correlation}
            if category == "kernel":
                arguments |= {"device": 0, "context": 1, "stream": 7}
            times = {"ts": start_us, "dur": duration_us}
            listed.append(
                {"ph": "X", "cat": category, "name": name, "tid": 9, "args": arguments} | times
            )
        path = tmp_path / "kineto"
        path.write_text(json.dumps({"baseTimeNanoseconds": base_ns, "traceEvents": listed}))
        return record("sim/sim_replay", path, **settings)

    return run
