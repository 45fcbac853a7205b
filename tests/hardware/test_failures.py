"""Evidence survives a hang, a time limit and a kill."""

import os
import random
import signal
import tarfile

import pytest
from runner.results import Results

# It ignores SIGTERM, holds the test's output open, and has a child in a session of its own.
HANG = 'trap "" TERM; setsid sleep 1000 & touch "$HANGING"; sleep 1000'
FIRST, HUNG, LAST = (
    "tests/TheExampleHasEachKernelUnderItsScopeAndOnItsDevice",
    "tests/RecordInjectsTheLibrary",
    "tests/EachReplayOfAGraphHasAllItsNodes",
)
THREE_TESTS = f"--only={FIRST},{HUNG},{LAST}"


@pytest.fixture
def hanging(trial):
    """The second of the three tests hangs, and creates this file once it does."""
    sign = trial.folder / "hanging"
    trial.wrap("tests/cuda_scenarios", f'HANGING="{sign}"; [[ $1 == launches ]] && {{ {HANG}; }}')
    return sign


def traced_steps(trial):
    traces = trial.unpack("traces.tar.gz")
    return {name for name in trial.steps("smoke") if any((traces / name).rglob("*.gpuscope.pb"))}


def test_a_hung_test_is_killed_with_all_its_processes_and_the_next_still_runs(trial, hanging):
    output = trial.run("results", THREE_TESTS, "--step-limit=10", status=1)
    assert hanging.exists()
    steps = trial.steps("smoke")
    assert steps[HUNG]["reason"] == "killed after 10 s"
    assert steps[FIRST]["result"] == steps[LAST]["result"] == "passed"
    assert ": sleep 1000" in output
    assert traced_steps(trial) == {FIRST, LAST}


def test_a_doctor_that_runs_out_of_time_keeps_its_answers_and_traces(trial):
    trial.wrap("lib/gpuscope/probe", "[[ $1 == graph-allocation ]] && sleep 1000")
    trial.run("results", "--only=doctor", "--step-limit=10", status=1)
    assert trial.steps("smoke")["doctor"]["reason"] == "killed after 10 s"
    doctor = trial.json("doctor.json")
    assert not doctor["complete"] and not doctor["ok"]
    assert (doctor["checks"][-1]["name"], doctor["checks"][-1]["result"]) == ("linked", "ok")
    assert doctor["questions"]["virtual_memory_records"]["answered"]
    assert traced_steps(trial) == {"doctor"}


def test_the_deadline_ends_a_run_and_names_what_it_left_undone(trial, hanging):
    trial.run("results", f"--only={HUNG},{LAST}", "--deadline=8", status=1)
    steps = trial.steps("smoke")
    assert steps[HUNG]["reason"].startswith("killed after")
    assert steps[LAST]["reason"] == "not started: no time was left"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_ended_midway_says_so_and_leaves_no_process(trial, hanging, number):
    trial.start("results", THREE_TESTS)
    trial.wait_until(hanging.exists)
    trial.process.send_signal(number)
    assert trial.process.communicate()[0].splitlines()[-1].startswith("INTERRUPTED after")
    trial.wait_until(lambda: not trial.processes())
    trial.expect_nothing_left()
    assert trial.steps("smoke")[HUNG]["reason"] == "interrupted"
    assert traced_steps(trial) == {FIRST}


def test_a_run_whose_processes_are_all_killed_at_once_leaves_whole_files(trial):
    sign = trial.folder / "hanging"
    trial.wrap("tests/cuda_scenarios", f'touch "{sign}"; sleep 1000')
    trial.start("results", THREE_TESTS)
    trial.wait_until(sign.exists)
    os.killpg(trial.process.pid, signal.SIGKILL)
    trial.process.communicate()
    trial.expect_files_within_limits()
    assert trial.json("smoke.json")["verdict"] == "unfinished"
    steps = trial.steps("smoke")
    assert (steps[FIRST]["result"], steps[HUNG]["result"]) == ("passed", "running")
    assert (trial.results / "log.txt").read_text().endswith(f"== {HUNG}\n")
    assert trial.report(next(trial.unpack("traces.tar.gz").rglob("*.gpuscope.pb")))["complete"]


# Stands in for Python with PyTorch. Its third argument is the mode.
DECODE_WORKER = """
[[ $1 == -c ]] && exec echo True
[[ $3 == torch_profiler ]] && kill -SEGV $$
tokens=110 number=0
[[ $3 == bare_cupti ]] && tokens=100
while read -r order _; do
  reply={}
  if [[ $order == time ]]; then
    [[ $3 == bare_cupti ]] && mkdir "$0.hung" && sleep 1000
    turn='{"tokens": '$tokens', "seconds": 1}'
    reply='{"eager": '$turn', "graphed": '$turn'}'
  fi
  echo '{"'$((number++))'": '"$reply}"
done
"""


def test_modes_that_crash_or_hang_are_named_and_the_others_keep_their_rounds(trial):
    python = trial.script(trial.folder / "python", DECODE_WORKER)
    options = "--rounds=3", "--modes=bare_cupti,torch_profiler", "--python", python
    output = trial.run("cost", "results", *options, status=1)
    assert output.count("torch_profiler failed: python died of Segmentation fault") == 2
    summary = trial.json("cost.json")
    assert summary["rounds"][0]["bare_cupti"]["failure"].startswith("hung")
    rows = {row["mode"]: row for row in summary["rows"]}
    assert {mode: row["rounds"] for mode, row in rows.items()} == {"unprofiled": 3, "bare_cupti": 2}
    assert rows["bare_cupti"]["added_percent"]["low"] == pytest.approx(10)


def test_what_does_not_fit_is_named_and_the_rest_is_kept(trial):
    traces = trial.folder / "traces"
    traces.mkdir()
    for name, size_mib in ("a", 10), ("b", 1), ("c", 9):
        (traces / name).write_bytes(random.Random(name).randbytes(size_mib << 20))
    results = Results(trial.results, "cost")
    results.archive("cost.tar.gz", traces, "step", "*")
    for _ in range(20):
        results.log(bytes(1 << 20))
    trial.expect_files_within_limits()
    with tarfile.open(trial.results / "cost.tar.gz") as archive:
        assert archive.getnames() == ["step/b", "step/c"]
    assert [what.partition(":")[0] for what in results.left_out] == ["step/a", "the end of the log"]
