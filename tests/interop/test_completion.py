"""Presses Tab in real shells on a real terminal, with the scripts as they are installed."""

import os
import pty
import re
import select
import subprocess

import pytest
from conftest import GPUSCOPE

SHARE = GPUSCOPE.parents[1] / "share"
SHELLS = {
    "bash": (["--norc"], f"source {SHARE}/bash-completion/completions/gpuscope"),
    "zsh": (["-f"], f"fpath+=({SHARE}/zsh/site-functions); autoload compinit; compinit -uD"),
    "fish": (["--no-config"], f"source {SHARE}/fish/vendor_completions.d/gpuscope.fish"),
}
PATIENCE_S = 120


class Shell:
    def __init__(self, name, folder, set_up=None):
        (folder / "bin").mkdir()
        stand_in = folder / "bin/gpuscope"
        stand_in.write_text('#!/bin/sh\necho "RAN:$*:END"\n')
        stand_in.chmod(0o755)
        (folder / "bin/zebra-server").symlink_to(stand_in)
        (folder / "run/traces").mkdir(parents=True)
        (folder / "run/trap door.json").touch()
        self.terminal, inner = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", name, *SHELLS[name][0]],
            cwd=folder / "run",
            env={"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": str(folder), "TERM": "vt100"},
            stdin=inner,
            stdout=inner,
            stderr=inner,
        )
        os.close(inner)
        self.type(f"{set_up or SHELLS[name][1]}; gpuscope")

    def type(self, keys):
        """Returns the arguments that the line came to."""
        os.write(self.terminal, f"{keys}\n".encode())
        screen = b""
        while not (ran := re.search(rb"RAN:(.*):END", screen)):
            assert select.select([self.terminal], [], [], PATIENCE_S)[0], screen
            screen += os.read(self.terminal, 4096)
        return ran[1].decode().rstrip("/")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_options_values_and_files(name, tmp_path):
    with Shell(name, tmp_path) as shell:
        for keys, line in {
            "rep\t--js\t": "report --json",
            "--vers\t": "--version",
            "--color ne\tdo\t--overh\t": "--color never doctor --overhead",
            "export --format perf\t": "export --format perfetto",
            "export --format=sq\t": "export --format=sqlite",
            "diff trap\t": "diff trap door.json",
            "diff a trac\t": "diff a traces",
            "report --html trap\t": "report --html trap door.json",
            "record -o tra\t": "record -o traces",
            "record -- zebra-\t": "record -- zebra-server",
            "record -- zebra-server trap\t": "record -- zebra-server trap door.json",
            "help exp\t": "help export",
            "completion fi\t": "completion fish",
            # Nothing fits these.
            "report --step trac\t": "report --step trac",
            "report --markd\t": "report --markd",
            "record -- zebra-server --outp\t": "record -- zebra-server --outp",
        }.items():
            assert shell.type(f"gpuscope {keys}") == line


@pytest.mark.parametrize("name", SHELLS)
def test_every_option_in_the_help_completes_after_the_set_up_that_it_gives(name, tmp_path):
    def help_of(*command):
        return subprocess.check_output([GPUSCOPE, "help", *command], text=True)

    [example] = re.findall(rf"^  (.*completion {name}.*?) +#", help_of("completion"), re.M)
    set_up = example.replace("gpuscope", str(GPUSCOPE))
    if name == "zsh":
        set_up = f"autoload compinit; compinit -uD; {set_up}"
    commands = re.findall(r"^  (\w+)   ", help_of(), re.M)
    assert len(commands) >= 7
    with Shell(name, tmp_path, set_up) as shell:
        for command in commands:
            options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(command), re.M)
            assert "--color" in options
            for option in options:
                line = shell.type(f"gpuscope {command} {option[:-1]}\t")
                assert line.rstrip("=") == f"{command} {option}"
