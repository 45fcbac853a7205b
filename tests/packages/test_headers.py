"""The public headers under users' compilers and warnings."""

import shutil
from pathlib import Path

import pytest
from conftest import BUILD, NVCC, run

WARNINGS = "-Wall -Wextra -Wshadow -Wconversion -Wsign-conversion -Wcast-qual -Wdouble-promotion"
# The code that nvcc generates has all of these.
STRICT = f"{WARNINGS} -Wpedantic -Wundef -Wold-style-cast -Wzero-as-null-pointer-constant"


@pytest.fixture(autouse=True)
def headers(workplace):
    # Not as system headers, whose warnings are hidden.
    shutil.copytree(BUILD / "stage/include", "include")


def compile_cxx(compiler, standard, *host_flags):
    if compiler == "nvcc":
        host = [f"-Xcompiler={flag}" for flag in (*WARNINGS.split(), *host_flags, "-Werror")]
        command = [NVCC, "--Werror=all-warnings", *host, shutil.copy("every_call.cc", "calls.cu")]
    else:
        command = [compiler, *STRICT.split(), *host_flags, "-Werror", "every_call.cc"]
    run("ccache", *command, f"-std=c++{standard}", "-O2", "-Iinclude", "-c", "-o", "calls.o")
    return run("nm", "--undefined-only", "calls.o")


@pytest.mark.parametrize("exceptions", ["-fexceptions", "-fno-exceptions"])
@pytest.mark.parametrize("standard", [17, 20])
@pytest.mark.parametrize("compiler", ["g++", "clang++", "nvcc"])
def test_cxx_has_no_warnings(compiler, standard, exceptions):
    assert "gpuscope_site_begin" in compile_cxx(compiler, standard, exceptions)


@pytest.mark.parametrize("compiler", ["g++", "clang++", "nvcc"])
def test_disabled_has_no_warnings_and_needs_no_library(compiler):
    assert "gpuscope" not in compile_cxx(compiler, 17, "-DGPUSCOPE_DISABLE")


@pytest.mark.parametrize("header", ["c_api.h", "stats_c_api.h"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_c99_has_no_warnings(compiler, header):
    Path("only.c").write_text(f"#include <gpuscope/{header}>\n")
    flags = [*WARNINGS.split(), "-Wpedantic", "-Wstrict-prototypes", "-Werror"]
    run(compiler, "-std=c99", *flags, "-Iinclude", "-fsyntax-only", "only.c")
