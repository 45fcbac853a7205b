"""Other models, precisions and parts of torch.cuda run on the simulator, and are recorded whole."""

from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def recording(run):
    program = Path(__file__).with_name("workloads.py")
    return run(program, GPUSCOPE_SIM_DEVICES="2", USE_PYTORCH_KERNEL_CACHE="0")


def test_the_trace_is_complete(recording):
    recording.assert_complete()


def test_each_workload_is_charged_for_its_kernels(recording):
    kernels = {scope["path"]: scope["kernels"] for scope in recording.report()["scopes"]}
    workloads = recording.output.split()
    assert len(workloads) == 19
    assert [name for name in workloads if kernels[name] == 0] == []


def test_the_backward_pass_is_charged_to_the_scope_that_called_it(recording):
    attribution = recording.report()["attribution"]
    assert attribution["autograd_ns"] > 0
    reasons = {row["reason"] for row in attribution["unattributed"]}
    assert not reasons & {"thread_without_scopes", "unknown_backward_caller"}
    launched_elsewhere = recording.query(
        "SELECT DISTINCT s.path FROM calls c JOIN scopes s ON c.scope = s.id"
        " JOIN operations o ON o.call = c.id WHERE c.thread != s.thread"
    )
    assert {("train",), ("convolve",)} <= set(launched_elsewhere)


def test_pytorch_copies_between_devices_with_peer_access(recording):
    rows = recording.query("SELECT name, device FROM operations WHERE path = 'two_devices'")
    assert ("Memcpy PtoP (Device -> Device)", 0) in rows
    assert {device for _, device in rows} == {0, 1}
