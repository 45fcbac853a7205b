"""The wheel of ./dev package, and those that pip builds itself."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import BUILD, HERE, check_exports, report, run, scopes, trace

PYTHONS = Path(os.environ["GPUSCOPE_TEST_PYTHONS"])
APP = HERE / "app.py"


def wheel():
    (path,) = (BUILD / "packages").glob("gpuscope-*.whl")
    return path


def install(python, requirement):
    """Returns the folder of commands of a new environment, which has a space in its name."""
    run(python, "-m", "venv", "my env")
    commands = Path("my env/bin").resolve()
    run(commands / "python", "-m", "pip", "install", "--no-compile", requirement)
    return commands


def check_recording(commands, reads_frames=True):
    figures = report(commands / "gpuscope", trace(commands / "python", APP))
    assert scopes(figures)["step/attention"] == (3, 0)
    assert figures["counts"]["memset"] == 3
    in_python = {row["stack"][0]["file"] == str(APP) for row in figures["memory_by_stack"]}
    assert in_python == {reads_frames}


@pytest.mark.parametrize("version", sorted(path.name for path in PYTHONS.glob("3.*")))
def test_one_wheel_serves_each_python(version):
    commands = install(PYTHONS / version / "bin/python", wheel())
    check_recording(commands, reads_frames=version not in ("3.14t", "3.15"))


def test_auditwheel_agrees_with_its_tag():
    tag = wheel().stem.rsplit("-", 1)[1]
    assert tag.startswith("manylinux_")
    verdict = " ".join(run("auditwheel", "show", wheel()).split())
    assert f'is consistent with the following platform tag: "{tag}"' in verdict


def test_the_command_and_the_library():
    commands = install(sys.executable, wheel())
    (package,) = commands.parent.glob("lib/*/site-packages/gpuscope")
    check_exports(package / "lib/libgpuscope.so.1")
    loaded = re.findall(r"(\S+) => (.*) \(", run("ldd", package / "bin/gpuscope"))
    from_system = {name for name, path in loaded if not path.startswith(str(package))}
    assert from_system == {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}

    simulator = {"LD_LIBRARY_PATH": BUILD / "sim"}
    gpuscope = commands / "gpuscope"
    run(gpuscope, "record", "-o", "out", "--", commands / "python", APP, GPUSCOPE=1, **simulator)
    assert len(report(gpuscope, "out")["processes"]) == 1  # the command recorded nothing of itself
    run(gpuscope, "record", "-o", "out", "--", "sh", "-c", "exit 7", status=7)
    ignored = ["record", "-o", "out", "--", "grep", "SigIgn", "/proc/self/status"]
    assert run(gpuscope, *ignored) == run(package / "bin/gpuscope", *ignored)
    run(gpuscope, "doctor", **simulator)


def test_it_is_typed():
    python = install(sys.executable, wheel()) / "python"
    mypy = ["mypy", "--strict", "--python-executable", python]
    shutil.copy(APP, "app.py")
    run(*mypy, "app.py")
    Path("app.py").write_text(APP.read_text() + "attend('many')\n")
    assert "incompatible type" in run("sh", "-c", '! "$@"', "sh", *mypy, "app.py")


@pytest.mark.parametrize(
    ("extra", "soname"), [("cu12", "libcupti.so.12"), ("cu13", "libcupti.so.13")]
)
def test_an_extra_brings_a_cupti_that_the_library_finds(extra, soname):
    commands = install(sys.executable, f"{wheel()}[{extra}]")
    (cupti,) = commands.parent.rglob(soname)
    # NVIDIA's file needs a real driver, so the simulator's takes its place.
    release = BUILD / "sim" / ("cupti-12.9" if extra == "cu12" else ".")
    shutil.copy(release / soname, cupti)
    shutil.copytree(release, "driver", ignore=shutil.ignore_patterns("*cupti*"))
    if extra == "cu12":  # the library tells an older driver by the name of its file
        Path("driver/libcuda.so.1").rename("driver/libcuda.so.550.54")
        Path("driver/libcuda.so.1").symlink_to("libcuda.so.550.54")
    program = "import ctypes, gpuscope; ctypes.CDLL('libcuda.so.1').cuInit(0)"
    program += "; print(open('/proc/self/maps').read())"
    # The loader's own cache, which is searched first, may list a toolkit's CUPTI.
    loader = ["/lib64/ld-linux-x86-64.so.2", "--inhibit-cache", "--argv0", commands / "python"]
    settings = {"GPUSCOPE": 1, "LD_LIBRARY_PATH": Path("driver").resolve()}
    assert str(cupti) in run(*loader, commands / "python", "-c", program, **settings)


def test_an_extra_brings_what_tables_and_queries_need_on_the_oldest_python():
    commands = install(PYTHONS / "3.9/bin/python", wheel())
    python = commands / "python"
    program = f"""import gpuscope
gpuscope.load({str(trace(python, APP))!r}).write_parquet("fleet")
print(gpuscope.query("fleet", "slowest_hosts")["traces"].to_pylist())"""
    assert "needs pyarrow" in run(python, "-c", program, status=1)
    run(python, "-m", "pip", "install", "--no-compile", f"{wheel()}[duckdb]")
    assert run(python, "-c", program) == "[1]\n"


def test_pip_builds_from_a_git_url(git_url):
    commands = install(sys.executable, f"git+{git_url}")
    check_recording(commands)
    (origin,) = commands.parent.rglob("gpuscope-*.dist-info/direct_url.json")
    assert json.loads(origin.read_text())["url"] == git_url
