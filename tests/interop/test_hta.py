"""Holistic Trace Analysis stands for the tools that read PyTorch's traces."""

import pytest
from hta.trace_analysis import TraceAnalysis


@pytest.fixture(autouse=True)
def keep_nanoseconds(monkeypatch):
    monkeypatch.setenv("HTA_DISABLE_NS_ROUNDING", "1")


def kernel_us(analysis):
    _, kernels = analysis.get_gpu_kernel_breakdown(
        visualize=False, duration_ratio=1.0, num_kernels=10_000, include_memory_kernels=False
    )
    return kernels["sum (us)"].sum()


def test_agrees_on_kernel_time_of_a_real_trace(replay_real):
    recording = replay_real("recsys_graph_nccl_v100")
    analysis = TraceAnalysis(trace_dir=str(recording.folder))
    assert kernel_us(analysis) == recording.report()["kernel_sum_ns"] / 1000


def test_reads_the_rank_and_joins_launches_of_the_example(record):
    recording = record("examples/decode", RANK="3")
    analysis = TraceAnalysis(trace_dir=str(recording.folder))
    assert kernel_us(analysis) == pytest.approx(recording.report()["kernel_sum_ns"] / 1000)
    launches = analysis.get_cuda_kernel_launch_stats(ranks=[3], visualize=False)[3]
    assert len(launches) == 4 * 17 + 35  # eager kernels, copies and the memset
