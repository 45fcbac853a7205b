"""The cost run, and its statistics."""

import random

import pytest
from runner import cost, estimates
from runner.modes import LOOPS, MODES


def test_every_mode_has_a_speed_and_all_clients_count_the_same_kernels(trial):
    trial.run("cost", "results", "--quick", "--rounds=1", "--python", trial.python)
    summary = trial.json("cost.json")
    rows = {(row["loop"], row["mode"]): row for row in summary["rows"]}
    assert set(rows) == {(loop, mode) for loop in LOOPS for mode in MODES}
    assert all(row["tokens_per_s"]["mean"] > 0 for row in rows.values())
    counts = summary["kernels_per_token"]
    for loop in LOOPS:
        for mode in "bare_cupti", "pb_json", "pb", "flight", "manual_paused":
            assert counts[loop][mode] == counts[loop]["torch_profiler"] > [20]
    assert counts["eager"]["lean"] == counts["eager"]["torch_profiler"]
    # One round has no interval.
    assert {aim["verdict"] for aim in summary["aims"].values()} == {"cannot tell"}
    lean = trial.unpack("cost.tar.gz") / "round/1/lean"
    assert trial.report(lean)["whole_graphs"]


def test_a_trace_that_has_only_some_replays_fails():
    scopes = [{"path": "warm_up_graphed", "count": 3}, {"path": "timed_graphed", "count": 40}]
    cost.check_replays({"scopes": scopes, "whole_graphs": [{"count": 43}]}, is_snapshot=False)
    with pytest.raises(cost.Failed, match="3 whole graphs for 43 tokens"):
        cost.check_replays({"scopes": scopes, "whole_graphs": [{"count": 3}]}, is_snapshot=True)


def test_only_rounds_that_are_both_late_and_many_are_left_to_lean():
    every = [*MODES]
    assert cost.modes_of_round(every, 3, 0.9) == cost.modes_of_round(every, 9, 0.4) == every
    assert cost.modes_of_round(every, 4, 0.6) == [*every[:2], "lean", "flight_lean"]
    assert cost.modes_of_round(["unprofiled", "pb"], 4, 0.6) == ["unprofiled", "pb"]


def test_without_pytorch_it_says_so(trial):
    assert "has no PyTorch; name one" in trial.run("cost", "results", status=1)


def noisy_rounds(chance, count, lean_percent, noise_percent):
    """The machine drifts by a tenth from round to round. torch.profiler adds 30%."""
    added = {"unprofiled": 0, "torch_profiler": 30}

    def speed(mode, drift):
        percent = added.get(mode, lean_percent) + chance.gauss(0, noise_percent)
        return 200 * drift / (1 + percent / 100)

    drifts = [chance.uniform(0.9, 1.1) for _ in range(count)]
    return [{m: {loop: speed(m, drift) for loop in LOOPS} for m in MODES} for drift in drifts]


@pytest.mark.parametrize(
    ("lean_percent", "noise_percent", "verdicts"),
    [
        (0.1, 0.05, ["met", "met"]),
        (1, 0.05, ["missed", "met"]),
        (0.1, 3, ["cannot tell", "met"]),
        (40, 0.05, ["missed", "missed"]),
    ],
)
def test_the_verdicts_follow_a_planted_cost(lean_percent, noise_percent, verdicts):
    rounds = noisy_rounds(random.Random(1), 7, lean_percent, noise_percent)
    assert [aim["verdict"] for aim in estimates.aims(rounds).values()] == verdicts


@pytest.mark.parametrize("count", [2, 5, 12])
def test_an_interval_holds_the_planted_cost_19_times_in_20(count):
    chance, held = random.Random(count), 0
    for _ in range(1000):
        rounds = noisy_rounds(chance, count, 2, 0.5)
        percent = estimates.percent_slower(rounds, "graphed", "lean", "unprofiled")
        held += percent["low"] < 2 < percent["high"]
    assert 930 < held < 970


@pytest.mark.parametrize(("ours", "theirs", "agree"), [(7, 7, True), (6, 7, False), (0, 0, False)])
def test_kernel_counts_must_be_equal_and_not_zero(ours, theirs, agree):
    counted = {"pb": ours, "torch_profiler": theirs}
    facts = {mode: {"kernels_per_token": {"eager": count}} for mode, count in counted.items()}
    assert cost.kernel_counts([facts])["agree"] is agree
