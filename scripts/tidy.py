"""Runs clang-tidy on every translation unit of a build: BUILD_FOLDER CACHE_FOLDER.

A unit is skipped if it passed before with the same flags, rules and included text.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).resolve().parent.parent
UNITY_PREFIX = "UnifiedSource_"  # see cmake/Unity.cmake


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


def members(source: Path, flags: list[str]) -> list[Path]:
    """The files that a unity file includes, or else the file itself."""
    if not source.name.startswith(UNITY_PREFIX):
        return [source]
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    return [
        next(folder / name for folder in folders if (folder / name).exists())
        for name in re.findall(r"<(.*)>", source.read_text())
    ]


def run_tidy(files: list[Path], flags: list[str], rules: str) -> str | None:
    """Returns the complaints, if any, about the files joined into one.

    They are joined, not included, since the analyzer and some checks see only the main file.
    """
    texts = [file.read_text() for file in files]
    origins = [
        f"{file}:{line + 1}"
        for file, text in zip(files, texts, strict=True)
        for line in range(text.count("\n") + 1)
    ]
    with NamedTemporaryFile("w", suffix=files[0].suffix) as joined:
        joined.write("\n".join(texts))
        joined.flush()
        command = ["clang-tidy", "--quiet", f"--config={rules}", joined.name, "--", *flags]
        result = subprocess.run(
            [*command, "-iquote", str(files[0].parent)], capture_output=True, text=True, check=False
        )
    if result.returncode == 0:
        return None
    place = re.escape(joined.name) + r":(\d+)"
    return re.sub(place, lambda found: origins[int(found[1]) - 1], result.stdout or result.stderr)


def passes(source: Path, flags: list[str], passed: Path) -> bool:
    files = members(source, flags)
    rules = subprocess.check_output(["clang-tidy", "--dump-config", str(files[0]), "--"])
    stamp = passed / fingerprint(source, flags, tidy_version() + rules)
    if stamp.exists():
        return True
    complaints = run_tidy(files, flags, rules.decode())
    if complaints is None:
        stamp.touch()
    else:
        print(complaints, flush=True)
    return complaints is None


def main(build: Path, passed: Path) -> int:
    passed.mkdir(parents=True, exist_ok=True)
    flags_by_source: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.name.startswith(UNITY_PREFIX) or not source.is_relative_to(build):
            flags = clang_flags(entry["command"], source, Path(entry["directory"]))
            flags_by_source.setdefault(source, flags)
    # The largest first, so that none is left to run alone at the end.
    units = sorted(flags_by_source.items(), key=lambda unit: -len(members(*unit)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit[0], unit[1], passed), units))
    print(f"clang-tidy: {results.count(True)} of {len(results)} translation units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
