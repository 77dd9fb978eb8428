"""Puts the program together with what it needs elsewhere.

package.py runtime FOLDER             ONNX Runtime, for the folder that the program is in
package.py tarball PROGRAM FOLDER     that, the program and the manual
package.py gpu-check PROGRAM FOLDER   the program, with ONNX Runtime, PyTorch and their libraries for CUDA
"""

import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import native
from cache import CHECKOUT, component, conda, pip_install

DOCUMENTS = ("README.md", "CHANGELOG.md", "LICENSE", "docs", "launch", "calibration", "demo")
GPU_PACKAGES = (native.TORCH, "torchvision", f"onnxruntime-gpu=={native.ONNXRUNTIME}")


def copy_runtime(folder: Path) -> None:
    wheel = native.onnxruntime_for_cpu() / "onnxruntime"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy2(wheel / f"capi/libonnxruntime.so.{native.ONNXRUNTIME}", folder / "libonnxruntime.so")
    for notice in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copy2(wheel / notice, folder / f"onnxruntime-{notice}")


def tarball(program: Path, out: Path) -> Path:
    version = subprocess.check_output([program, "--version"], text=True).split()[-1]
    name = f"tomatobot-{version}-{platform.machine()}"
    with (
        tempfile.TemporaryDirectory() as staging,
        tarfile.open(out / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive,
    ):
        copy_runtime(Path(staging))
        shutil.copy2(program, staging)
        Path(staging).chmod(0o755)
        archive.add(staging, name)
        for path in [*(CHECKOUT / document for document in DOCUMENTS), *sorted(CHECKOUT.glob("models/*.md"))]:
            archive.add(path, f"{name}/{path.relative_to(CHECKOUT)}")
    return out / f"{name}.tar.gz"


def gpu_check(program: Path, out: Path) -> Path:
    python = conda("gpu-check", "python 3.11.*", "pip")

    def install(_: Path) -> None:
        pip_install(python / "bin/python", *GPU_PACKAGES)
        pip_install(python / "bin/python", "--no-deps", native.NVRTC)
        native.name_cudnn(python / "lib/python3.11/site-packages")

    component("gpu-check/packages", GPU_PACKAGES, install)
    parts = {
        "python": python,
        "tomatobot": program,
        "check": CHECKOUT / "setup/gpu-check",
        "peers.py": CHECKOUT / "tests/speed_peers.py",
    }
    with tarfile.open(out / "tomatobot-gpu-check.tar", "w") as archive:
        for name, path in parts.items():
            archive.add(path, f"tomatobot-gpu-check/{name}")
    return out / "tomatobot-gpu-check.tar"


if __name__ == "__main__":
    paths = map(Path, sys.argv[2:])
    if sys.argv[1] == "runtime":
        copy_runtime(*paths)
    else:
        print({"tarball": tarball, "gpu-check": gpu_check}[sys.argv[1]](*paths))
