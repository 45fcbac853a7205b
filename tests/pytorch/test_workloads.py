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


def test_pytorch_copies_between_devices_with_peer_access(recording):
    rows = recording.query("SELECT name, device FROM operations WHERE path = 'two_devices'")
    assert ("Memcpy PtoP (Device -> Device)", 0) in rows
    assert {device for _, device in rows} == {0, 1}
