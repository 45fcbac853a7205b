"""The commands and code of the guide to Python run as printed, with what pip installs."""

import json
import os
import re
import site
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
GUIDE = CHECKOUT / "docs/guides/python.md"


def blocks(language, page=GUIDE):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    assert found
    return found


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs commands in a folder that looks like the checkout, in an environment with PyTorch."""
    folder, commands = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("env") / "bin"
    for entry in CHECKOUT.iterdir():
        (folder / entry.name).symlink_to(entry)
    subprocess.run([sys.executable, "-m", "venv", commands.parent], check=True)
    (packages,) = commands.parent.glob("lib/*/site-packages")
    (packages / "pytorch.pth").write_text(site.getsitepackages()[0])
    stand_in = Path(__file__).with_name("stand_in_vllm.py")
    (commands / "vllm").write_text(f"#!{commands}/python\n{stand_in.read_text()}")
    (commands / "vllm").chmod(0o755)
    (folder / "serve.py").write_text("\n".join(blocks("python")))
    environment = os.environ | {
        "PATH": f"{commands}:{os.environ['PATH']}",
        "PYTHONPATH": "",
        "GPUSCOPE_SIM_KERNEL_EXTRA_NS": "2000000",
    }

    def run(script):
        command = ["bash", "-euc", script]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run.printed = run("".join(blocks("sh")))
    return run


def report(shell, folder):
    return json.loads(shell(f"gpuscope report --json {folder}"))


def test_the_readme_has_the_first_commands():
    assert blocks("bash", CHECKOUT / "README.md") == blocks("sh")[:1]


def test_the_findings_are_those_that_the_commands_print(shell):
    for shown in blocks("text")[:2]:
        places = re.findall(r"^ +((?:Where|Inside): .*)", shown, re.M)
        assert places
        for place in places:
            assert place in shell.printed


def test_the_marked_program(shell):
    figures = report(shell, "marked")
    assert figures["complete"]
    assert figures["processes"][0]["steps"]["name"] == "decode"
    assert "decode/Sequential/Linear" in {row["path"] for row in figures["scopes"]}
    assert "torch cuda:0 reserved bytes" in {row["name"] for row in figures["counters"]}


@pytest.mark.parametrize("folder", ["server", "window"])
def test_the_engine_of_a_server_leaves_a_whole_trace(shell, folder):
    figures = report(shell, folder)
    assert figures["complete"]
    assert {row["name"]: row["count"] for row in figures["api"]}["cudaStreamSynchronize"] == 20
