"""Each worker process leaves a whole trace, however it is started and ended."""

import pytest
from conftest import GPUSCOPE, PROGRAMS, READABLE, UNREADABLE, python

# The thread comes first, as it does when NumPy is imported before gpuscope.
WORK = """
    import multiprocessing, os, signal, sys, threading, time
    threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
    import cuda, gpuscope

    def work(*_):
        with gpuscope.scope("work"):
            cuda.launch(1000)
            cuda.runtime.cudaDeviceSynchronize()
        return os.getpid()
    """


def check_workers(recording):
    pids = [int(word) for word in recording.output.split()]
    assert pids
    assert recording.report()["complete"]
    rows = recording.query(
        """SELECT pid, c.source LIKE 'work at app.py:%' FROM operations o
           JOIN traces t ON t.id = o.trace
           JOIN calls c ON c.trace = t.id AND c.name = 'cudaDeviceSynchronize'
           WHERE o.path = 'work' GROUP BY o.id"""
    )
    assert sorted(rows) == [(pid, 1) for pid in sorted(pids)]
    assert not [line for line in recording.notices if line.startswith("gpuscope")]


@pytest.mark.parametrize("version", [READABLE[0], READABLE[-1]])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_processes_that_return_and_a_pool_that_is_terminated(run, script, version, method):
    app = script(
        WORK
        + """
    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        workers = [context.Process(target=work) for _ in range(2)]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
        with context.Pool(1) as pool:
            print(*pool.map(work, range(2)), *(worker.pid for worker in workers))
    """
    )
    check_workers(run(python(version), app, method))


@pytest.mark.parametrize("version", READABLE + UNREADABLE)
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_program_that_does_not_import_the_package(run, script, version, method):
    app = script("""
        import multiprocessing, sys, cuda
        def work(*_):
            cuda.launch(1000)
            cuda.runtime.cudaDeviceSynchronize()
        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            (worker := context.Process(target=work)).start()
            worker.join()
            with context.Pool(1) as pool:
                pool.map(work, [0])
            print("gpuscope" in sys.modules)
        """)
    command = [GPUSCOPE, "record", "--", python(version), app, method]
    recording = run(*command, GPUSCOPE_PYTHON_IMPORT=1)
    report = recording.report()
    assert (report["complete"], len(report["processes"]), report["counts"]["kernel"]) == (
        True,
        2,
        2,
    )
    assert recording.output == "False\n"


def test_a_package_that_cannot_be_imported_changes_nothing(run, script):
    app = script("import cuda; cuda.launch(1000); print('ran')")
    recording = run(
        GPUSCOPE, "record", "--", python(), app, GPUSCOPE_PYTHON_IMPORT=1, PYTHONPATH=PROGRAMS
    )
    assert (recording.output, recording.notices) == ("ran\n", [])


def test_a_plain_fork_that_ends_at_once(run, script):
    app = script(
        WORK
        + """
    if (pid := os.fork()) == 0:
        work()
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    print(pid, work())
    """
    )
    check_workers(run(python(), app))


@pytest.mark.parametrize(
    ("set_up", "status"),
    [
        ("pass", -15),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))", 3),
        # Exit itself then waits for CUPTI in vain, so the kernel has to end the process.
        ("os.environ['GPUSCOPE_SIM_FORCED_FLUSH'] = 'blocks'; cuda.launch(10**11)", -15),
    ],
)
def test_a_terminated_worker_ends_as_it_would_have(run, script, set_up, status):
    app = script(
        WORK
        + f"""
    def serve(ready):
        {set_up}
        with gpuscope.scope("serve"):
            ready.set()
            time.sleep(1000)

    context = multiprocessing.get_context("fork")
    worker = context.Process(target=serve, args=[ready := context.Event()])
    worker.start()
    ready.wait()
    worker.terminate()
    worker.join()
    print(worker.exitcode)
    """
    )
    assert run(python(), app).output == f"{status}\n"
