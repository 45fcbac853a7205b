"""A misplaced end silently gives a wrong duration, so every slice is compared with the JSON's."""

import json
import subprocess
from collections import Counter
from decimal import Decimal

import pytest
from conftest import GPUSCOPE
from perfetto_engine import query
from test_perfetto import COMPLAINTS, ENGINES

SLICES = """select category, case when name glob 'ProfilerStep*' then 'step' else name end name,
            ts, dur from slice"""
PROCESS_OF = """(select t.id, coalesce(
    (select upid from thread_track join thread using (utid) where thread_track.id = t.id),
    (select upid from process_track where process_track.id = t.id)) upid from track t)"""
ARROWS = f"""select a.name caller, b.name gpu, count(*) n from flow
             join slice o on o.id = slice_out join slice i on i.id = slice_in
             join {PROCESS_OF} ot on ot.id = o.track_id join process a on a.upid = ot.upid
             join {PROCESS_OF} it on it.id = i.track_id join process b on b.upid = it.upid
             where o.category glob 'cuda_*' and extract_arg(o.arg_set_id, 'debug.correlation')
                   = extract_arg(i.arg_set_id, 'debug.correlation')
             group by 1, 2"""
COUNTS = "select (select count(*) from flow) a, (select count(*) from counter) b"


def export(output, *arguments):
    subprocess.run([GPUSCOPE, "export", *arguments, "-o", output], check=True)
    return output


def slices_in(chrome):
    def nanoseconds(micros):
        return int(micros * 1000)

    slices, begins = Counter(), {}
    for event in chrome["traceEvents"]:
        if event["ph"] == "b":
            begins[event["pid"], event["id2"]["local"]] = event["ts"]
        if event["ph"] not in "Xie":
            continue
        start = begins[event["pid"], event["id2"]["local"]] if event["ph"] == "e" else event["ts"]
        duration = event.get("dur", event["ts"] - start)
        name = "step" if "ProfilerStep" in event["name"] else event["name"] or "(unnamed)"
        start_ns = chrome["baseTimeNanoseconds"] + nanoseconds(start)
        slices[event["cat"], name, start_ns, nanoseconds(duration)] += 1
    return slices


@pytest.fixture(params=ENGINES, ids=lambda engine: engine.name.split("-")[0])
def check(request, tmp_path):
    def run(arguments, *more):
        native = export(tmp_path / "out.pftrace", *arguments, "--format", "perfetto")
        text = export(tmp_path / "out.json", *arguments).read_text()
        chrome = json.loads(text, parse_float=Decimal)
        phases = Counter(event["ph"] for event in chrome["traceEvents"])
        slices, complaints, counts, *results = query(
            request.param, native, SLICES, COMPLAINTS, COUNTS, *more
        )
        assert slices
        assert Counter(slices) == slices_in(chrome)
        assert complaints == []
        assert counts == [(phases["f"], phases["C"])]
        return results

    return run


@pytest.mark.parametrize(
    "name",
    [
        "alexnet_syncs_a100.json.gz",
        "llm_moe_eager_b200.json.gz",
        "mlp_eager_rtx5080.json.gz",
        "recsys_graph_nccl_v100.json.gz",
        "resnet50_schema2021_v100.json.gz",
        "video_diffusion_2gpu_before.sqlite",
    ],
)
def test_real_trace(check, real, name):
    with open(real("expected.json")) as file:
        raw = json.load(file)[name]["raw"]
    kernels = "select count(*) n, sum(dur) total from slice where category = 'kernel'"
    assert check([real(name)], kernels) == [[(raw["counts"]["kernel"], raw["kernel_sum_ns"])]]


def test_a_stretch_of_a_real_trace(check, real):
    arguments = [real("mlp_graph_rtx5080.json.gz"), "--from", "2ms", "--to", "5ms"]
    span = "select count(*) n, max(ts) - min(ts + dur) span from slice where category = 'kernel'"
    [[(kernels, span_ns)]] = check(arguments, span)
    assert kernels > 1 and span_ns < 3_000_000


def test_merged_ranks_keep_their_own_arrows_and_state_their_clocks(check, real):
    ranks = [real(f"dlrm_rank{rank}_v100.json.gz") for rank in (0, 1)]
    clock = "select str_value from metadata where name = 'cr-gpuscope-1-clock'"
    bounds = "select end_ts - start_ts span from trace_bounds"
    arrows, [(note,)], [(span_ns,)] = check(ranks, ARROWS, clock, bounds)
    assert span_ns < 10**9
    assert [count for _, _, count in arrows] == [261, 262]
    assert all(gpu.endswith(f" of {caller}") for caller, gpu, _ in arrows)
    assert "within" in note


def test_example(check, record):
    check([record("examples/decode").folder])


def test_awkward_program(check, awkward_recording):
    check([awkward_recording.folder])
