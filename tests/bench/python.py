"""The cost of Python's frames and scopes: python python.py BUILD_FOLDER INTERPRETER..."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from figures import show


def measure(build: str, interpreter: str, **settings: str) -> dict[str, float]:
    command = [interpreter, "-B", str(Path(__file__).with_name("python_costs.py")), build]
    environment = {"PYTHONPATH": f"{build}/python", **settings}
    costs: dict[str, float] = json.loads(subprocess.check_output(command, env=environment))
    return costs


def main() -> None:
    build, *interpreters = sys.argv[1:]
    met = True
    for interpreter in interpreters:
        print("\n" + subprocess.check_output([interpreter, "-V"], text=True), end="")
        off = measure(build, interpreter)
        met &= show(
            "A known stack of 50 frames, as in a model", off["model_ns"], "ns", at_most=1000
        )
        show("  all of different functions and files", off["distinct_ns"], "ns")
        show("An empty with block", off["empty_ns"], "ns")
        for name, key in (("A scope", "scope_ns"), ("  with an argument", "argument_ns")):
            met &= show(f"{name}, off", off[key] / off["empty_ns"], "empty blocks", at_most=2)
        with tempfile.TemporaryDirectory() as folder:
            on = measure(
                build,
                interpreter,
                LD_LIBRARY_PATH=f"{build}/sim",
                GPUSCOPE="flight",
                GPUSCOPE_OUTPUT=folder,
            )
        show("A scope, on", on["scope_ns"], "ns")
        show("  with an argument", on["argument_ns"], "ns")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
