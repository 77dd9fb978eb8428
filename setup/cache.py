"""The folder outside the checkout where third-party components are installed."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Union

# A list is put in front of the search path of that name.
Environment = dict[str, Union[str, Path, list[Path]]]

CHECKOUT = Path(__file__).resolve().parent.parent
CACHE = Path(
    os.environ.get("TOMATOBOT_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tomatobot"
).resolve()


def call(*command: str | Path, env: Mapping[str, str] | None = None) -> None:
    """Runs a command and shows its output only if it fails."""
    done = subprocess.run(list(map(str, command)), check=False, stdin=subprocess.DEVNULL, capture_output=True, env=env)
    if done.returncode:
        sys.stderr.buffer.write(done.stdout + done.stderr)
    done.check_returncode()


def component(name: str, version: object, install: Callable[[Path], None]) -> Path:
    """The folder of a component, installed afresh if it is absent, half done or of another version."""
    folder = CACHE / name
    stamp = folder / ".installed"
    if not stamp.exists() or stamp.read_text() != str(version):
        print(f"Setting up {name} in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        folder.mkdir(exist_ok=True)
        stamp.write_text(str(version))
    return folder


def pip_install(python: str | Path, *arguments: str | Path) -> None:
    call(python, "-m", "pip", "install", "--disable-pip-version-check", "--no-compile", *arguments)


def python_with_pip() -> Path:
    if importlib.util.find_spec("pip"):
        return Path(sys.executable)
    if not importlib.util.find_spec("ensurepip"):
        sys.exit("error: this python3 has no pip (on Debian and Ubuntu, install python3-pip or python3-venv)")
    return component("pip", sys.version, lambda folder: call(sys.executable, "-m", "venv", folder)) / "bin/python"


def wheels(name: str, *arguments: str) -> Path:
    """Unpacks wheels into a component of their own."""
    return component(
        name,
        arguments,
        lambda folder: pip_install(python_with_pip(), "--only-binary=:all:", "--target", folder, *arguments),
    )


def conda(name: str, *specs: str) -> Path:
    """Installs conda-forge packages into a component of their own."""

    def create(folder: Path) -> None:
        rattler = wheels(f"rattler-{sys.implementation.cache_tag}", "py-rattler==0.30.*")
        environment = {**os.environ, "PYTHONPATH": str(rattler)}
        call(sys.executable, CHECKOUT / "setup/conda.py", folder, *specs, env=environment)

    return component(name, specs, create)
