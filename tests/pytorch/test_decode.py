"""gpuscope record -- python decode.py"""

import re
from pathlib import Path

import pytest

DECODE = Path(__file__).resolve().parents[2] / "examples/pytorch/decode.py"
# The prefill gives the first of the example's 100 tokens.
STEPS = 99
LAYERS = 6


@pytest.fixture(scope="module")
def eager(run):
    return run(DECODE)


@pytest.fixture(scope="module")
def graphed(run):
    return run(DECODE, "--graph")


def kernels_by_step(recording):
    rows = recording.query(
        """SELECT s.id, o.name FROM operations o
           JOIN calls c ON c.id = o.call JOIN scopes s ON s.id = c.scope
           WHERE o.kind = 'kernel' AND s.name = 'token' ORDER BY o.start_ns"""
    )
    steps = {}
    for step, name in rows:
        steps.setdefault(step, []).append(name)
    return list(steps.values())


def test_the_traces_are_complete(eager, graphed):
    for recording in (eager, graphed):
        assert recording.output.startswith("A profiler is a tool that")
        recording.assert_complete()


def test_each_token_is_a_step_that_runs_the_whole_model(eager):
    (process,) = eager.report()["processes"]
    assert (process["steps"]["name"], process["steps"]["count"]) == ("token", STEPS)
    steps = kernels_by_step(eager)
    assert len(steps) == STEPS
    for names in steps:
        # Two in each layer, and one after the last.
        assert sum("layer_norm" in name for name in names) == 2 * LAYERS + 1


def test_the_report_blames_the_host_for_eager_decoding(eager):
    # On a slow or busy machine, more of the gaps between launches count as long ones.
    assert re.search(r"Findings\n +1\. (launch_bound|host_gap) in token", eager.text_report())


def test_a_graph_replays_the_kernels_of_an_eager_step(graphed):
    first, *replays = kernels_by_step(graphed)
    assert replays == [first] * (STEPS - 1)
    calls = {row["name"]: row["count"] for row in graphed.report()["api"]}
    assert calls["cudaGraphLaunch"] == STEPS - 1
