"""Has ./dev build the library and the program, and puts them into the wheel."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeFiles(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("gpuscope cannot be installed as editable, since most of it is compiled")
        # pip hides the installed packages in this way, which would break the tools that ./dev runs.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        if subprocess.run(
            ["bash", "dev", "wheel-files"], cwd=self.root, env=environment
        ).returncode:
            sys.exit("gpuscope: the build failed; the lines above say why")
        build_data["force_include"][str(Path(self.root, "build/wheel-files"))] = "gpuscope"
        # The package uses ctypes, so it suits any Python, but only one kind of machine.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
