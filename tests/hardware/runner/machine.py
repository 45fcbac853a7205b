"""Where the bundle's parts and this machine's CUDA are."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent.parent
GPUSCOPE = BUNDLE / "bin/gpuscope"
LIBRARY = BUNDLE / "lib/libgpuscope.so.1"
PROBE = BUNDLE / "lib/gpuscope/probe"
TESTS = BUNDLE / "tests"
BARE_CUPTI = TESTS / "bare_cupti.so"

# Containers often mount the driver here and leave it off the loader's path.
DRIVER_FOLDER = Path("/usr/local/nvidia/lib64")


def with_library_folder(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """At the end, so that what the caller chose is kept."""
    folders = [entry for entry in environment.get("LD_LIBRARY_PATH", "").split(":") if entry]
    return {**environment, "LD_LIBRARY_PATH": ":".join(dict.fromkeys([*folders, str(folder)]))}


def callers_environment() -> dict[str, str]:
    """Without the settings that choose what is recorded, since each step chooses its own."""
    kept = re.compile(r"GPUSCOPE_(CUPTI|MEMORY|SIM_.*)|(?!GPUSCOPE|(CUDA|NVTX)_INJECTION64).*")
    environment = {name: value for name, value in os.environ.items() if kept.fullmatch(name)}
    if (DRIVER_FOLDER / "libcuda.so.1").exists():
        return with_library_folder(environment, DRIVER_FOLDER)
    return environment


def toolkits() -> list[Path]:
    """Best first. NVIDIA's Python packages count as one."""
    roots = [Path(os.environ[n]) for n in ("CUDA_HOME", "CONDA_PREFIX") if os.environ.get(n)]
    roots += [Path(folder, "nvidia/cu13") for folder in sys.path if folder]
    local = Path("/usr/local")
    return [*roots, local / "cuda", *sorted(local.glob("cuda-13*")), Path("/opt/cuda")]


def find_library(soname: str, loaders_cache: str) -> Path | None:
    """`loaders_cache` is what `ldconfig -p` printed."""
    folders = [Path(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]
    folders += [root / way for root in toolkits() for way in ("lib64", "lib", "extras/CUPTI/lib64")]
    files = [folder / soname for folder in folders]
    files += map(Path, re.findall(rf"{re.escape(soname)} .*=> (.*)", loaders_cache))
    return next((file for file in files if os.path.exists(file)), None)


def hold_gpus_open() -> int:
    """With no process on a GPU, the driver shuts it down, and the next takes seconds to start it.

    The files stay open as long as this process. Returns how many there are.
    """
    held = 0
    for device in Path("/dev").glob("nvidia[0-9]*"):
        with contextlib.suppress(OSError):
            os.open(device, os.O_RDONLY)
            held += 1
    return held


def find_nvcc() -> str | None:
    folders = [*os.get_exec_path(), *(str(root / "bin") for root in toolkits())]
    return shutil.which("nvcc", path=":".join(folders))
