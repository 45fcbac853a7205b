"""Installs one conda-forge package without its dependencies: SPEC FOLDER."""

import asyncio
import os
import sys

import rattler


async def install(spec: str, folder: str) -> None:
    found = await rattler.Gateway().query(["conda-forge"], ["linux-64"], [spec], recursive=False)
    records = [record for source in found for record in source]
    if not records:
        sys.exit(f"conda-forge has no package that matches {spec}")
    await rattler.install([max(records)], folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
