"""Runs clang-tidy on every C and C++ file of a build: BUILD_FOLDER CACHE_FOLDER.

A file is skipped if it passed before with the same flags, rules and included text.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def clang_flags(command: str, source: Path, folder: Path) -> list[str]:
    """Keeps what changes the meaning of the source; gcc's and nvcc's other flags confuse clang."""
    words: list[str] = []
    for word in shlex.split(command):
        is_response_file = word.endswith(".rsp")
        words += shlex.split((folder / word).read_text()) if is_response_file else [word]
    flags: list[str] = []
    for previous, word in zip(["", *words], words, strict=False):
        if word.startswith(("-D", "-I", "-std=", "-isystem")) or previous == "-isystem":
            flags.append(word.replace("-isystem=", "-isystem"))
    if source.suffix == ".cu":
        flags += ["-xcuda", "--cuda-host-only", "-nocudainc", "-nocudalib"]
        flags += ["-include", str(ROOT / "scripts/tidy_cuda.h")]
    return flags


@cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@cache
def tidy_version() -> bytes:
    """Without the host's CPU, which it also prints."""
    lines = subprocess.check_output(["clang-tidy", "--version"]).splitlines()
    return b"".join(line for line in lines if b"version" in line)


def fingerprint(source: Path, flags: list[str], rules: bytes) -> str:
    listing = subprocess.run(
        ["clang", "-M", "-w", *flags, str(source)], capture_output=True, text=True, check=False
    ).stdout
    key = hashlib.sha256(rules + " ".join(flags).replace(str(ROOT), "").encode())
    for path in [str(source), *shlex.split(listing.replace("\\\n", " "))[1:]]:
        key.update(digest(path))
    return key.hexdigest()


def passes(source: Path, flags: list[str], passed: Path) -> bool:
    rules = subprocess.check_output(["clang-tidy", "--dump-config", str(source), "--"])
    stamp = passed / fingerprint(source, flags, tidy_version() + rules)
    if stamp.exists():
        return True
    result = subprocess.run(
        ["clang-tidy", "--quiet", str(source), "--", *flags],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(build: Path, passed: Path) -> int:
    passed.mkdir(parents=True, exist_ok=True)
    flags_by_source: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if not source.is_relative_to(build):
            flags = clang_flags(entry["command"], source, Path(entry["directory"]))
            flags_by_source.setdefault(source, flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(
            pool.map(lambda file: passes(file, flags_by_source[file], passed), flags_by_source)
        )
    print(f"clang-tidy: {results.count(True)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
