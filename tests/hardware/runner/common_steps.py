"""The steps that more than one run takes."""

from __future__ import annotations

import json
import platform
import shutil
from pathlib import Path

from runner import machine
from runner.child import Command, Failed, Json
from runner.steps import Run, Skipped, Step


def describe_machine(step: Step) -> None:
    system = " ".join([platform.system(), platform.release(), platform.machine()])
    libc = " ".join(platform.libc_ver())
    facts: Json = {"system": system, "libc": libc, "python": platform.python_version()}
    facts["gpus_held_open"] = machine.hold_gpus_open()
    step.run.summary["machine"] = facts
    if nvidia_smi := shutil.which("nvidia-smi"):
        query = "--query-gpu=name,driver_version,memory.total,memory.used,compute_mode"
        child = step.start([nvidia_smi, query, "--format=csv,noheader"])
        step.wait_until(child.has_ended, limit_s=10)
        facts["gpus"] = child.output().strip()
    step.run.say(json.dumps(facts))


def find_libraries(step: Step) -> None:
    ldconfig = shutil.which("ldconfig") or shutil.which("/sbin/ldconfig")
    loaders_cache = step.call([ldconfig, "-p"]).output() if ldconfig else ""
    for soname in "libcudart.so.13", "libcupti.so.13":
        path = machine.find_library(soname, loaders_cache)
        if path is None:
            raise Failed(
                f"no {soname}: pip install 'nvidia-cuda-runtime==13.*' 'nvidia-cuda-cupti==13.*',"
                " or add its folder to LD_LIBRARY_PATH"
            )
        step.run.say(f"using {path}")
        step.run.environment = machine.with_library_folder(step.run.environment, path.parent)


def prepare(run: Run) -> None:
    run.step("machine", 30, describe_machine)
    run.step("libraries", 15, find_libraries)


def run_doctor(step: Step, file_name: str, options: Command) -> None:
    """Copies each version of the JSON that the doctor saves as it goes."""
    copied = b""

    def copy() -> None:
        nonlocal copied
        for saved in step.folder.glob("gpuscope-doctor-*/doctor.json"):
            if (text := saved.read_bytes()) != copied:
                step.run.results.write(file_name, text)
                copied = text

    step.collect = copy
    step.call(
        [machine.GPUSCOPE, "doctor", "--json", "--timeout", "30", "-o", step.folder, *options]
    )


def doctors_answers(run: Run, file_name: str) -> Json:
    path = run.results.folder / file_name
    answers: Json = json.loads(path.read_text())["questions"] if path.exists() else {}
    return answers


def recorded(traces: Path, command: Command) -> Command:
    return [machine.GPUSCOPE, "record", "-o", traces, "--", *command]


def kernels_under(report: Json, path: str) -> int:
    return sum(scope["kernels"] for scope in report["scopes"] if scope["path"] == path)


def losses_in(report: Json) -> dict[str, int]:
    return {loss["reason"]: loss["count"] for loss in report["losses"]}


def build_with_plain_nvcc(step: Step) -> Path:
    nvcc = machine.find_nvcc()
    if nvcc is None:
        raise Skipped("no nvcc on PATH or in a toolkit's usual places")
    program = step.folder / "plain_nvcc"
    step.run.say(f"using {nvcc}")
    step.call([nvcc, machine.TESTS / "plain_nvcc.cu", "-o", program])
    return program


def record_plain_nvcc(step: Step, program: Path) -> Json:
    traces = step.folder / "traces"
    facts = step.call(recorded(traces, [program]), {"GPUSCOPE_FORMAT": "pb"}).facts()
    report = step.report(traces)
    kernels = sum(row["count"] for row in report["kernels"] if "add_one" in row["name"])
    calls = sum(row["count"] for row in report["api"] if "cudaLaunchKernel" in row["name"])
    return {
        **facts,
        "copes": kernels == calls == facts["launched"] and report["complete"],
        "recorded": kernels,
        "launch_calls": calls,
        "losses": losses_in(report),
    }
