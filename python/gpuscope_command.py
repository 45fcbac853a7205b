"""Starts the gpuscope program. It is outside the package, which would record this process."""

import importlib.util
import os
import signal
import sys


def main() -> None:
    package = importlib.util.find_spec("gpuscope")
    if package is None or package.origin is None:
        sys.exit("gpuscope: the package of that name is missing; install it again")
    program = os.path.join(os.path.dirname(package.origin), "bin", "gpuscope")
    if sys.argv[1:2] == ["record"]:
        os.environ.setdefault("GPUSCOPE_PYTHON_IMPORT", "1")
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"gpuscope: cannot run {program}: {error.strerror}")
