"""The installed library inside programs that are built apart from it."""

import json
import os
import re
import subprocess
from pathlib import Path

from conftest import BUILD, GPUSCOPE

STAGE = BUILD / "stage"
LIBRARY = STAGE / "lib/libgpuscope.so"


def test_library_shows_only_its_entry_points_and_needs_only_the_runtimes():
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARY], text=True).split()
    assert "gpuscope_scope_begin" in symbols
    foreign = [symbol for symbol in symbols if not symbol.startswith("gpuscope_")]
    assert foreign == [f"InitializeInjection{hook}" for hook in ("", "Nvtx2", "NvtxExtension")]
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", subprocess.getoutput(f"readelf -d {LIBRARY}"))
    assert "libc" in needed
    assert set(needed) <= {"libc", "libm", "libgcc_s", "libstdc++", "ld-linux-x86-64"}


def test_host_with_the_newest_protobuf_and_abseil(tmp_path):
    prefix = Path(os.environ["GPUSCOPE_TEST_PROTOBUF"])
    folders = [STAGE, prefix]
    subprocess.run(
        ["g++", "-std=c++17", "-DNDEBUG", "-o", tmp_path / "host"]
        + [Path(__file__).with_name("protobuf_host.cc")]
        + [
            flag
            for f in folders
            for flag in (f"-I{f}/include", f"-L{f}/lib", f"-Wl,-rpath,{f}/lib")
        ]
        + ["-lgpuscope", "-lprotobuf", *prefix.glob("lib/libabsl_*.so")],
        check=True,
    )
    output = subprocess.check_output(["./host"], cwd=tmp_path, env={"GPUSCOPE": "1"})
    values, version = map(int, output.split())
    assert values == 2000
    assert version >= 6_000_000
    report = json.loads(subprocess.check_output([GPUSCOPE, "report", "--json", tmp_path]))
    assert report["complete"]
    assert [(row["path"], row["count"]) for row in report["scopes"]] == [("round trip", 2000)]


def test_cmake_target_loads_the_library_into_a_program_with_no_scopes(tmp_path):
    (tmp_path / "main.cc").write_text("int main() {}")
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.22)
        project(host CXX)
        find_package(gpuscope REQUIRED)
        add_link_options(-Wl,--as-needed)
        add_executable(host main.cc)
        target_link_libraries(host gpuscope::gpuscope)"""
    )
    for command in (["cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={STAGE}", "."], ["ninja"]):
        subprocess.run(command, cwd=tmp_path, check=True)
    subprocess.run(["./host"], cwd=tmp_path, env={"GPUSCOPE": "1"}, check=True)
    assert len(list(tmp_path.glob("host.*.gpuscope.pb"))) == 1
