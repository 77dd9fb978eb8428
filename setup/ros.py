"""ROS 2 Jazzy without root: community wheels, on Python and libclang from conda-forge.

This serves tests and trials. A robot builds against its own ROS installation.
"""

import hashlib
import os
import re
import shlex
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from cache import CACHE, CHECKOUT, Environment, call, component, conda, pip_install

CONDA_SPECS = ("python 3.11.*", "libclang 18.*", "clang-18")
TEST_PACKAGES = (
    "ruff==0.17.8",
    "mypy==2.5.0",
    "pytest==9.2.0",
    "pillow==13.1.0",
    "pycocotools==2.0.11",
    "onnx==1.24.0",
    "pyrealsense2==2.56.5.9235",
    "rosbags==0.11.11",
    "colcon-core==0.21.4",
    "colcon-cmake==0.2.30",
    "colcon-ros==0.5.0",
)
SITE_PACKAGES = "lib/python3.11/site-packages"
STAND_INS = [CHECKOUT / "ros/stand_ins" / name for name in ("tf2_msgs", "vision_msgs", "control_msgs")]
INTERFACE_PACKAGES = [*STAND_INS, CHECKOUT / "ros/tomatobot_msgs"]
DEPENDENCIES = [str(entry.text) for entry in ElementTree.parse(CHECKOUT / "ros/tomatobot/package.xml").iter("depend")]
BOUND_PACKAGES = ";".join(name for name in DEPENDENCIES if name.endswith(("_msgs", "_srvs")))


def install_wheels(tools: Path, requirements: Path, prefix: Path) -> None:
    call(tools / "bin/python", "-m", "venv", prefix)
    pip_install(prefix / "bin/python", "--no-deps", "--requirement", requirements)
    # The exported CMake targets point into the container that built the wheels.
    for export in prefix.glob("share/*/cmake/*_generator_pyExport.cmake"):
        export.write_text(re.sub(r'(INTERFACE_INCLUDE_DIRECTORIES )"/opt/python/[^"]*"', r'\1""', export.read_text()))
    # The C libraries depend on their Python bindings, which load only inside Python.
    patchelf = prefix / "bin/patchelf"
    for library in prefix.glob("lib/lib*.so"):
        if library.is_symlink() or library.name.endswith("_generator_py.so"):
            continue
        for needed in subprocess.check_output([patchelf, "--print-needed", library], text=True).split():
            if needed.endswith("_generator_py.so"):
                call(patchelf, "--remove-needed", needed, library)
    # r2r links the middleware switch, which these Fast DDS-only wheels leave out.
    (prefix / "lib/librmw_implementation.so").symlink_to("librmw_fastrtps_cpp.so")


def environment(prefix: Path, overlay: Path) -> dict[str, str]:
    libraries = [overlay / "lib", prefix / "lib", *sorted((prefix / SITE_PACKAGES).glob("ros_*.libs"))]
    return {
        "ROS_DISTRO": "jazzy",
        "ROS_VERSION": "2",
        "ROS_PYTHON_VERSION": "3",
        "AMENT_PREFIX_PATH": f"{overlay}:{prefix}",
        "CMAKE_PREFIX_PATH": f"{overlay}:{prefix}",
        "PYTHONPATH": str(overlay / SITE_PACKAGES),
        "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
        # Otherwise a hook in the wheels restarts every Python process.
        "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1",
    }


def build_interfaces(prefix: Path, overlay: Path) -> None:
    env = {**os.environ, **environment(prefix, overlay), "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
    for package in INTERFACE_PACKAGES:
        build = overlay / "build" / package.name
        options = [
            "-DBUILD_TESTING=OFF",
            f"-DCMAKE_INSTALL_PREFIX={overlay}",
            f"-DPython3_EXECUTABLE={prefix / 'bin/python'}",
        ]
        call(prefix / "bin/cmake", "-S", package, "-B", build, "-GNinja", *options, env=env)
        call(prefix / "bin/ninja", "-C", build, "install", env=env)


def jazzy() -> Environment:
    requirements = CHECKOUT / "setup/ros-requirements.txt"
    tools = conda("ros-tools", *CONDA_SPECS)
    version = (CONDA_SPECS, requirements.read_text())
    prefix = component("ros", version, lambda folder: install_wheels(tools, requirements, folder))
    # r2r regenerates its bindings when the prefix path changes, so the interfaces' content names the folder.
    sources = sorted(file for package in INTERFACE_PACKAGES for file in package.rglob("*") if file.is_file())
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:12]
    overlay = component(f"ros-interfaces-{digest}", version, lambda folder: build_interfaces(prefix, folder))
    variables = environment(prefix, overlay)
    return {
        **variables,
        "LD_LIBRARY_PATH": [Path(folder) for folder in variables["LD_LIBRARY_PATH"].split(":")],
        "IDL_PACKAGE_FILTER": BOUND_PACKAGES,
        "LIBCLANG_PATH": tools / "lib",
        "BINDGEN_EXTRA_CLANG_ARGS": shlex.quote(f"-resource-dir={tools / 'lib/clang/18'}"),
        "TOMATOBOT_PYTHON": prefix / "bin/python",
    }


def test_tools() -> Environment:
    """Linters and independent readers, beside rclpy. Only after `jazzy`."""
    python = CACHE / "ros/bin/python"
    component("ros/test-tools", TEST_PACKAGES, lambda _: pip_install(python, *TEST_PACKAGES))
    return {}
