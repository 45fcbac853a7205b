"""The questions run."""


def parts(questions):
    return {
        f"{question}/{client}/{name}": answer
        for question, clients in questions.items()
        if question != "decode_loop"
        for client, answers in clients.items()
        for name, answer in answers.items()
    }


def test_each_question_is_answered_for_a_bare_client_and_for_the_library(trial):
    trial.run("questions", "results", "--quick", "--python", trial.python, "--modes=manual_paused")
    questions = trial.json("questions.json")["questions"]
    speeds = {(row["loop"], row["mode"]) for row in questions.pop("decode_loop")["rows"]}
    assert {("eager", "manual_paused"), ("graphed", "manual_paused")} < speeds
    assert set(questions) == {
        *("long_kernel", "two_captures", "profiler_start_twice", "attaching", "exit_flush"),
        *("static_runtime", "flush_during_capture", "memory_records", "ids", "resident_memory"),
    }
    assert all(set(clients) == {"bare", "library"} for clients in questions.values())
    answers = parts(questions)
    for path, answer in answers.items():
        assert answer["answered"], path
        assert "/bare/" in path or answer["copes"], path
    assert answers["long_kernel/bare/shared_flushed"]["delivered_while_running"] == 0
    assert answers["long_kernel/bare/per_thread_flushed"]["delivered_while_running"] > 0
    # A very busy machine can make the pause miss the wait.
    paused = answers["two_captures/bare/kinds_switched"]
    assert not (paused["paused_inside_a_wait"] and paused["ids_stay_distinct"])
    assert not answers["profiler_start_twice/bare/kinds_switched"]["sees_second_start"]
    assert answers["long_kernel/bare/shared"]["missing_at_the_end"] == 0
    assert answers["exit_flush/bare/registered_after_cuda"]["delivers_last_kernels"]
    assert answers["flush_during_capture/bare/forced"]["capture_survives"]
    assert answers["static_runtime/bare/plain_nvcc"]["works"]
    assert answers["ids/bare/with_calls_enabled_by_id"]["works"]
    assert answers["resident_memory/library/flight"]["last_resident_bytes"] > 0


def test_a_crash_of_cupti_is_an_answer_but_a_library_that_loses_records_fails(trial):
    only = "--only=exit_flush/bare,attaching/library/injected,decode_loop"
    faults = {"GPUSCOPE_SIM_LATE_FLUSH": "aborts", "GPUSCOPE_SIM_DROPPED": "5"}
    output = trial.run("questions", "results", only, status=1, **faults)
    assert ": attaching/library/injected; skipped pytorch;" in output.splitlines()[-1]
    questions = trial.json("questions.json")["questions"]
    assert "has no PyTorch" in questions["decode_loop"]["reason"]
    answers = parts(questions)
    assert not answers["exit_flush/bare/registered_before_cuda"]["survives"]
    assert answers["exit_flush/bare/registered_after_cuda"]["survives"]
    assert answers["attaching/library/injected"]["losses"] == {"cupti_dropped": 5}
