"""Installs the named components into the cache if they are missing, and prints their environment for a shell."""

import fcntl
import os
import shlex
import subprocess
import sys
from collections.abc import Callable

import native
from cache import CACHE, Environment

import ros

COMPONENTS: dict[str, Callable[[], Environment]] = {
    "onnxruntime": native.onnxruntime,
    "nvrtc": native.nvrtc,
    "libtorch": native.libtorch,
    "libtorch-cuda": native.libtorch_cuda,
    "librealsense": native.librealsense,
    "gazebo": native.gazebo,
    "ros": ros.jazzy,
    "test-tools": ros.test_tools,
}


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    exports: dict[str, str] = {}
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in sys.argv[1:]:
            try:
                environment = COMPONENTS[name]()
            except (OSError, subprocess.CalledProcessError) as error:
                sys.exit(f"error: cannot set up {name}: {error}")
            for key, value in environment.items():
                if isinstance(value, list):
                    inherited = exports.get(key, os.environ.get(key, "")).split(":")
                    exports[key] = ":".join(dict.fromkeys(filter(None, [*map(str, value), *inherited])))
                else:
                    exports[key] = str(value)
    for key, text in exports.items():
        print(f"export {key}={shlex.quote(text)}")


if __name__ == "__main__":
    main()
