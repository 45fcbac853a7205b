"""Runs the bundle on the simulator. `./dev check bundle` sets the variables that are read here."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

BUILD = Path(os.environ["GPUSCOPE_TEST_BUILD"])


class Trial:
    """A copy of the bundle, which cannot lean on the build tree, and which a test may spoil."""

    def __init__(self, folder):
        self.folder = folder
        self.build = BUILD
        self.bundle = folder / "a bundle"
        self.results = folder / "results"
        self.python = os.environ["GPUSCOPE_TEST_PYTHON"]
        self.process = None
        shutil.copytree(BUILD / "gpu-bundle", self.bundle, symlinks=True)
        (folder / "scratch").mkdir()
        self.environment = {
            "PATH": f"{os.environ['GPUSCOPE_TEST_TOOLKIT']}/bin:/usr/bin:/bin",
            "TMPDIR": str(folder / "scratch"),
            "LD_LIBRARY_PATH": os.environ["GPUSCOPE_TEST_LIBRARY_PATH"],
            # The static runtime asks the driver for private tables, which the simulator lacks.
            "NVCC_APPEND_FLAGS": "-cudart shared",
        }

    def start(self, *arguments, **variables):
        self.process = subprocess.Popen(
            [self.bundle / "run", *arguments],
            cwd=self.folder,
            env={**self.environment, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, status=0, **variables):
        """Returns what it printed."""
        self.start(*arguments, **variables)
        output = self.process.communicate()[0]
        assert self.process.returncode == status, output
        self.expect_nothing_left()
        return output

    def expect_nothing_left(self):
        assert self.processes() == []
        assert list((self.folder / "scratch").iterdir()) == []
        self.expect_files_within_limits()

    def expect_files_within_limits(self):
        files = list(self.results.glob("*"))
        assert len(files) <= 8
        for file in files:
            assert file.is_file() and re.fullmatch(r"[A-Za-z0-9._-]+", file.name)
            assert file.stat().st_size <= 16 << 20

    def processes(self):
        """The live ones that this trial started: only they have its folder for temporary files."""
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"TMPDIR={self.folder}/scratch".encode() in environ.read_bytes():
                    found.append(int(environ.parent.name))
        return found

    def wait_until(self, done):
        deadline = time.monotonic() + 200
        while not done():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def wrap(self, program, shell_code):
        """Has a program of the bundle run that code first."""
        path = self.bundle / program
        path.rename(f"{path}.real")
        self.script(path, f'{shell_code}\nexec "$0.real" "$@"')

    def script(self, path, shell_code):
        path.write_text(f"#!/bin/bash\n{shell_code}\n")
        path.chmod(0o755)
        return path

    def json(self, name):
        return json.loads((self.results / name).read_text())

    def steps(self, run):
        return {step["name"]: step for step in self.json(f"{run}.json")["steps"]}

    def unpack(self, name):
        folder = self.folder / "unpacked" / name
        with tarfile.open(self.results / name) as archive:
            archive.extractall(folder)
        return folder

    def report(self, traces):
        return json.loads(
            subprocess.check_output([BUILD / "bin/gpuscope", "report", "--json", traces])
        )


@pytest.fixture
def trial(tmp_path):
    trial = Trial(tmp_path)
    yield trial
    if trial.process is not None and trial.process.poll() is None:
        os.killpg(trial.process.pid, signal.SIGKILL)
    shutil.rmtree(trial.bundle)
