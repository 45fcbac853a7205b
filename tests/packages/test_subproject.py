"""gpuscope built inside another project, with shared Protocol Buffers and Abseil."""

import json
import os
import shutil
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    CHECKOUT,
    JOBS,
    WITH_CUDA,
    check_exports,
    check_trace_of_app,
    configure,
    report,
    run,
    scopes,
    trace,
)

GPUSCOPE = BUILD / "stage/bin/gpuscope"
NEWEST = Path(os.environ["GPUSCOPE_TEST_PROTOBUF"])
# The options, and where the libraries must then come from.
PROVIDERS = {
    "debian": ([], "/lib/x86_64-linux-gnu/"),
    "conda": ([f"-DCMAKE_PREFIX_PATH={NEWEST}", "-DCMAKE_CXX_STANDARD=20"], f"{NEWEST}/lib/"),
}
ONLY_FOR_THE_PROGRAM = ("CLI11", "nlohmann_json", "simdjson", "SQLite3", "GTest")
# Besides gpuscope's own: what FetchContent and the searches for packages leave behind.
MAY_APPEAR = ("gpuscope_", "fetchcontent_", "git_", "protobuf_", "absl_dir", "utf8_range_dir")
MAY_APPEAR += ("zlib_", "find_package_message_details_", "__cmake_")


def variables(path):
    return dict(line.rsplit(" ", 1) for line in Path(path).read_text().splitlines())


def check_nothing_leaks():
    before, after = variables("build/before.txt"), variables("build/after.txt")
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    assert "GPUSCOPE_BUILD_TESTS" in changed
    assert [name for name in changed if not name.lower().startswith(MAY_APPEAR)] == []
    assert "CMAKE_BUILD_TYPE:STRING=\n" in Path("build/CMakeCache.txt").read_text()

    entries = json.loads(Path("build/compile_commands.json").read_text())
    sources = Path("parent/gpuscope").resolve()

    def flags(target):
        (command,) = (entry["command"] for entry in entries if f"/{target}.dir" in entry["command"])
        return set(command.split(" -o ")[0].split())

    assert flags("with_gpuscope") ^ flags("without_gpuscope") == {f"-I{sources}/include"}
    objects = (entry["command"].split(" -o ")[1] for entry in entries)
    assert {o.split("/")[1] for o in objects if o.startswith("gpuscope/")} == {"lib", "proto"}
    assert not Path("build/gpuscope/bin").exists()
    run("cmake", "--install", "build", "--prefix", "installed_parent")
    assert [path.name for path in Path("installed_parent").rglob("*")] == ["bin", "app"]


@pytest.mark.parametrize("route", ["fetch_content", "add_subdirectory"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_builds_only_the_library_and_leaks_nothing(git_url, provider, route):
    """With FetchContent gpuscope finds the libraries; with add_subdirectory the parent has them."""
    options, origin = PROVIDERS[provider]
    if route == "fetch_content":
        options = [*options, f"-DURL={git_url}"]
    else:
        run("git", "clone", git_url, "parent/gpuscope")
        shutil.copy(CHECKOUT / "tests/interop/protobuf_host.cc", ".")
        options = [*options, "-DOWN_PROTOBUF=ON"]
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ONLY_FOR_THE_PROGRAM]
    configure("parent", *WITH_CUDA, *options, *hidden, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    run("ninja", "-C", "build", JOBS)

    library = "build/gpuscope/lib/libgpuscope.so"
    loaded = run("ldd", library)
    assert f"{origin}libprotobuf-lite.so" in loaded
    assert f"{origin}libabsl_status.so" in loaded
    check_exports(library)
    check_nothing_leaks()
    check_trace_of_app(GPUSCOPE, trace("build/app"))
    if route == "add_subdirectory":
        figures = report(GPUSCOPE, trace("build/protobuf_host"))
        assert scopes(figures) == {"round trip": (2000, 0)}


def test_parent_need_not_use_cxx(git_url):
    run("git", "clone", git_url, "gpuscope")
    configure("plain_c", *WITH_CUDA, f"-DSOURCES={Path('gpuscope').resolve()}")
    assert "libgpuscope.so" in run("ninja", "-C", "build", "-t", "commands", "app").splitlines()[-1]
