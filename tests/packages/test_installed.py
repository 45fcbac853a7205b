"""What `cmake --install`, the tarball and the .deb leave, each moved to a folder of the user's."""

import re
import shlex
from pathlib import Path

import pytest
from conftest import (
    BUILD,
    CHECKOUT,
    NVCC,
    TOOLKIT,
    WITH_CUDA,
    check_exports,
    check_trace_of_app,
    configure,
    report,
    run,
    scopes,
    trace,
)

RUNTIMES = {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "ld-linux-x86-64.so.2"}
CUDART = [f"-I{TOOLKIT}/include", f"-L{TOOLKIT}/lib64", "-lcudart"]
COMPILED_IN = {"abseil", "protobuf", "libzstd", "libunwind", "cli11", "nlohmann-json3", "simdjson"}


def package(pattern):
    (path,) = (BUILD / "packages").glob(pattern)
    return path


def unpack(route):
    """Returns the prefix, which has a space in its name."""
    Path("first").mkdir()
    if route == "install":
        run("cmake", "--install", BUILD, "--prefix", "first/prefix")
    elif route == "tarball":
        run("tar", "-xf", package("*.tar.gz"), "-C", "first")
    else:
        run("dpkg-deb", "--extract", package("*.deb"), "first")
    (top,) = Path("first").iterdir()
    return top.rename("my tools").resolve()


def dynamic_entries(file, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "--dynamic", file))


def pkg_config(prefix, *options):
    return shlex.split(
        run("pkg-config", *options, "gpuscope", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    )


def check_trace_of_c_app(prefix, traces):
    figures = report(prefix / "bin/gpuscope", traces)
    assert scopes(figures) == {"step": (3, 0)}
    assert figures["counts"]["memset"] == 3
    assert figures["scopes"][0]["gpu_ns"] > 0


@pytest.mark.parametrize("route", ["install", "tarball", "deb"])
def test_find_package(route):
    prefix = unpack(route)
    configure("installed", *WITH_CUDA, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("ninja", "-C", "build")
    assert str(prefix / "lib/libgpuscope.so.1") in run("ldd", "build/app")
    check_trace_of_app(prefix / "bin/gpuscope", trace("build/app"))


def test_find_package_in_a_c_project():
    prefix = unpack("install")
    configure("plain_c", *WITH_CUDA, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("ninja", "-C", "build")
    check_trace_of_c_app(prefix, trace("build/app"))
    assert report(prefix / "bin/gpuscope", trace("build/unmarked"))["counts"]["memset"] == 1


def test_pkg_config_with_nvcc():
    prefix = unpack("install")
    run(NVCC, "-cudart", "shared", "app.cu", *pkg_config(prefix, "--cflags", "--libs"), "-o", "app")
    check_trace_of_app(prefix / "bin/gpuscope", trace("./app", libraries=prefix / "lib"))
    assert pkg_config(prefix, "--modversion")[0] in run(prefix / "bin/gpuscope", "--version")


def test_pkg_config_with_a_c_compiler():
    prefix = unpack("tarball")
    run("cc", "plain_c/app.c", *pkg_config(prefix, "--cflags", "--libs"), *CUDART, "-o", "app")
    check_trace_of_c_app(prefix, trace("./app", libraries=prefix / "lib"))


@pytest.mark.parametrize("route", ["tarball", "deb"])
def test_record_and_doctor_find_the_rest_of_the_package(route):
    prefix = unpack(route)
    gpuscope = prefix / "bin/gpuscope"
    run("cc", "plain_c/unmarked.c", *CUDART, "-o", "bare")
    assert report(gpuscope, trace(gpuscope, "record", "--", "./bare"))["counts"]["memset"] == 1
    assert "gpuscope works" in run(gpuscope, "doctor", LD_LIBRARY_PATH=BUILD / "sim")


@pytest.mark.parametrize("route", ["tarball", "deb"])
def test_library_has_a_soname_its_own_exports_and_needs_only_the_runtimes(route):
    library = unpack(route) / "lib/libgpuscope.so"
    assert dynamic_entries(library, "SONAME") == ["libgpuscope.so.1"]
    assert {"libc.so.6"} <= set(dynamic_entries(library, "NEEDED")) <= RUNTIMES
    assert re.search(r"FLAGS_1.*NOW NODELETE", run("readelf", "--dynamic", library))
    check_exports(library)


@pytest.mark.parametrize("route", ["tarball", "deb"])
def test_nothing_leads_back_to_this_machine(route):
    for file in (path for path in unpack(route).rglob("*") if path.is_file()):
        content = file.read_bytes()
        if content.startswith(b"\x7fELF"):
            for folders in dynamic_entries(file, "R(?:UN)?PATH"):
                assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), file
        else:
            assert bytes(CHECKOUT) + b"/" not in content, file


def licences(prefix):
    folder = prefix / "share/doc/gpuscope/third-party"
    assert "Apache License" in (folder / "../copyright").read_text()
    for file in folder.glob("*.txt"):
        for common in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", file.read_text()):
            assert (folder / common).is_file(), f"{file.name} refers to it"
    return {file.name.split("_")[0] for file in folder.glob("*.txt")}


def test_tarball_brings_the_programs_libraries_and_all_licences():
    prefix = unpack("tarball")
    loaded = dict(re.findall(r"(\S+) => (.*) \(", run("ldd", prefix / "bin/gpuscope")))
    assert {name for name, path in loaded.items() if not path.startswith(f"{prefix}/")} <= RUNTIMES
    assert licences(prefix) >= COMPILED_IN | {"elfutils", "sqlite3", "zlib", "xz-utils", "bzip2"}


def test_deb_names_its_dependencies_and_brings_its_licences():
    deb = package("*.deb")
    assert run("dpkg-deb", "--field", deb, "Package") == "gpuscope\n"
    depends = run("dpkg-deb", "--field", deb, "Depends")
    for name in ("libc6", "libstdc++6", "libdw1", "libsimdjson", "libsqlite3"):
        assert name in depends
    assert not re.search("protobuf|absl|unwind|zstd|cuda", depends)
    assert run("dpkg-deb", "--info", deb, "shlibs").startswith("libgpuscope 1 gpuscope (>= ")
    assert "ldconfig" in run("dpkg-deb", "--info", deb, "postinst")
    for line in run("dpkg-deb", "--contents", deb).splitlines():
        assert re.match(r"(drwxr-xr-x|-rw.r-.r-.|lrwxrwxrwx) root/root .* \./(usr/|$)", line)
    prefix = unpack("deb")
    assert not list(prefix.glob("lib/gpuscope/lib*"))
    assert licences(prefix) == COMPILED_IN
