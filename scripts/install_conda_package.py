"""Installs a package from conda-forge into a folder."""

import argparse
import asyncio
import os
import sys

import rattler

CHANNELS = ["conda-forge"]


async def install(spec: str, folder: str, with_dependencies: bool) -> None:
    if with_dependencies:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(CHANNELS, [spec], virtual_packages=machine)
    else:
        found = await rattler.Gateway().query(CHANNELS, ["linux-64"], [spec], recursive=False)
        records = sorted(record for source in found for record in source)[-1:]
    if not records:
        sys.exit(f"conda-forge has no package that matches {spec}")
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with-dependencies", action="store_true")
    parser.add_argument("spec")
    parser.add_argument("folder")
    asyncio.run(install(**vars(parser.parse_args())))
    # Skips the interpreter's shutdown, which rattler's threads do not wait for.
    os._exit(0)
