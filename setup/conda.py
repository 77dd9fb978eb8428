"""Creates a conda-forge environment without conda: conda.py PREFIX SPEC..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def create(prefix: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # rattler's worker threads can outlive the interpreter's shutdown.
    os._exit(0)
