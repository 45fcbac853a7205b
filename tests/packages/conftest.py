"""Each test works in a folder of its own, outside the checkout, as a user would."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
BUILD = CHECKOUT / "build"
TOOLKIT = Path(os.environ["GPUSCOPE_TEST_TOOLKIT"])
NVCC = TOOLKIT / "bin/nvcc"
JOBS = f"-j{len(os.sched_getaffinity(0))}"
CACHED = [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("C", "CXX", "CUDA")]
# The simulator stands in for the shared runtime only.
WITH_CUDA = [
    f"-DCUDAToolkit_ROOT={TOOLKIT}",
    f"-DCMAKE_CUDA_COMPILER={NVCC}",
    "-DCMAKE_CUDA_ARCHITECTURES=75",
    "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared",
]


def run(*command, status=0, **settings):
    """Returns stdout, or stderr if it is to fail. `settings` go in the environment."""
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == status, f"{command}\n{done.stdout[-6000:]}{done.stderr[-6000:]}"
    return done.stdout if status == 0 else done.stderr


def configure(source, *options, status=0):
    return run("cmake", "-GNinja", "-S", source, "-B", "build", *CACHED, *options, status=status)


def trace(*command, libraries=None):
    """Runs a command on the simulator, and returns the folder of its trace."""
    folder = Path(f"{Path(command[-1]).name}.traces").resolve()
    search_path = ":".join(str(path) for path in (BUILD / "sim", libraries) if path)
    run(*command, GPUSCOPE=1, GPUSCOPE_OUTPUT=folder, LD_LIBRARY_PATH=search_path)
    return folder


def report(gpuscope, traces):
    figures = json.loads(run(gpuscope, "report", "--json", traces))
    assert figures["complete"]
    return figures


def scopes(figures):
    return {row["path"]: (row["count"], row["kernels"]) for row in figures["scopes"]}


def check_trace_of_app(gpuscope, traces):
    assert scopes(report(gpuscope, traces)) == {"step": (3, 6), "step/attention": (3, 6)}
    assert "Attend" in run(gpuscope, "report", traces)


def check_exports(library):
    """A name that leaves this list breaks programs that are already built."""
    exported = run("nm", "-Dj", "--defined-only", library).split()
    assert sorted(exported) == (HERE / "exported_symbols.txt").read_text().split()


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """Holds a copy of the users' projects. The compiler's cache sees only paths relative to it."""
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.py*"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CCACHE_BASEDIR", str(tmp_path))
    monkeypatch.setenv("CCACHE_INODECACHE", "1")


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """Of a repository with the checkout's files, committed yet or not."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "-C", CHECKOUT, "ls-files", "-z", "-co", "--exclude-standard")
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot")
    return folder.as_uri()
