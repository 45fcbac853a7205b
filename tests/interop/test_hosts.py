"""The installed library inside a host that has another Protocol Buffers."""

import json
import os
import subprocess
from pathlib import Path

from conftest import BUILD, GPUSCOPE

STAGE = BUILD / "stage"


def test_host_with_the_newest_protobuf_and_abseil(tmp_path):
    prefix = Path(os.environ["GPUSCOPE_TEST_PROTOBUF"])
    folders = [STAGE, prefix]
    subprocess.run(
        ["g++", "-std=c++17", "-DNDEBUG", "-o", tmp_path / "host"]
        + [Path(__file__).with_name("protobuf_host.cc")]
        + [
            flag
            for f in folders
            for flag in (f"-I{f}/include", f"-L{f}/lib", f"-Wl,-rpath,{f}/lib")
        ]
        + ["-lgpuscope", "-lprotobuf", *prefix.glob("lib/libabsl_*.so")],
        check=True,
    )
    output = subprocess.check_output(["./host"], cwd=tmp_path, env={"GPUSCOPE": "1"})
    values, version = map(int, output.split())
    assert values == 2000
    assert version >= 6_000_000
    report = json.loads(subprocess.check_output([GPUSCOPE, "report", "--json", tmp_path]))
    assert report["complete"]
    assert [(row["path"], row["count"]) for row in report["scopes"]] == [("round trip", 2000)]
