"""PyTorch's profiler is a CUPTI client that is known to work on GPUs. It must see what we see."""

import json
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("capture_decode.py")
CAPTURES = ["eager", "graph", "eager"]
LOOPS = ["{traces}", *CAPTURES, "--tokens=5"]

KERNELS = """SELECT o.name, o.grid, o.block, c.name FROM operations o
             JOIN calls c ON c.id = o.call JOIN traces t ON t.id = o.trace
             WHERE o.kind = 'kernel' AND {} ORDER BY o.start_ns"""


@pytest.fixture(scope="module")
def theirs(run):
    return run(PROGRAM, "torch", *LOOPS, record=False)


@pytest.fixture(scope="module")
def ours(run):
    return run(PROGRAM, "gpuscope", *LOOPS, GPUSCOPE="manual")


def events_by_category(theirs, capture):
    events = json.loads((theirs.traces / f"{capture}.json").read_text())["traceEvents"]
    categories = {}
    for event in sorted(events, key=lambda event: event["ts"]):
        categories.setdefault(event.get("cat"), []).append(event)
    return categories


@pytest.mark.parametrize("capture", range(len(CAPTURES)))
def test_the_kernels_are_equal_name_for_name(theirs, ours, capture):
    expected = [event["name"] for event in events_by_category(theirs, capture)["kernel"]]
    assert len(expected) > 500
    found = ours.query(KERNELS.format(f"t.capture = {capture}"))
    assert [name for name, *_ in found] == expected


@pytest.mark.parametrize("capture", range(len(CAPTURES)))
def test_gpuscope_reads_their_file_as_it_reads_its_own(theirs, ours, capture):
    assert theirs.report()["losses"] == ours.report()["losses"] == []
    imported = theirs.query(KERNELS.format(f"t.file LIKE '%{capture}.json'"))
    assert imported == ours.query(KERNELS.format(f"t.capture = {capture}"))


@pytest.mark.parametrize("capture", [0, 2])
def test_their_launches_lie_inside_the_operators_that_made_them(theirs, capture):
    """This takes CUPTI's external ids, and its records on the profiler's own clock."""
    events = events_by_category(theirs, capture)
    operators = {event["args"]["External id"]: event for event in events["cpu_op"]}
    launches = [event for event in events["cuda_runtime"] if "LaunchKernel" in event["name"]]
    assert launches
    slack_us = 100
    for launch in launches:
        operator = operators[launch["args"]["External id"]]
        assert -slack_us < launch["ts"] - operator["ts"] < operator["dur"] + slack_us
