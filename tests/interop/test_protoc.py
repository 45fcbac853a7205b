"""A trace is readable with nothing but trace.proto, protoc and zstd."""

import codecs
import re
import subprocess

from conftest import BUILD


def decode(message, data):
    schema = BUILD / "stage/share/gpuscope"
    command = ["protoc", f"--decode=gpuscope.pb.{message}", "-I", schema, "trace.proto"]
    return subprocess.check_output(command, input=data).decode()


def test_the_whole_file_and_each_chunk_parse(record):
    recording = record("tests/cuda_scenarios", "launches", "5000")
    text = decode("TraceFile", recording.protobuf[0].read_bytes())
    packed = re.findall(r'zstd_chunk: "(.*)"', text)
    assert len(packed) == text.count("frames {") > 1
    chunks = [
        decode("Chunk", subprocess.check_output(["zstd", "-d"], input=codecs.escape_decode(p)[0]))
        for p in packed
    ]
    rows = [int(n) for chunk in chunks for n in re.findall(r"operations {\s+rows: (\d+)", chunk)]
    assert sum(rows) == 5000
    assert ["finished: true" in chunk for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert not any(re.search(r"^\s*\d+[: ]", part, re.MULTILINE) for part in [text, *chunks])
