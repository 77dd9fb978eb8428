"""Native libraries, from wheels and conda-forge."""

import os
import platform
from pathlib import Path

from cache import CACHE, CHECKOUT, Environment, conda, wheels

ONNXRUNTIME = (CHECKOUT / "setup/onnxruntime.version").read_text().strip()
# Only the shared libraries of these wheels are used, so the machine's own Python version does not matter.
LIBRARIES_ONLY = ("--no-deps", "--python-version", "3.11")
TORCH = "torch==2.16.0"
CUDA_RUNTIME = "nvidia-cuda-runtime==13.2.86"
# A driver loads no PTX from a compiler newer than itself, so this is the first of CUDA 13.
NVRTC = "nvidia-cuda-nvrtc==13.0.88"
CUDA_LIBRARIES = (
    CUDA_RUNTIME,
    "nvidia-cublas==13.4.3.11",
    NVRTC,
    "nvidia-cudnn-cu13==9.28.1.4",
    "nvidia-cufft==12.2.0.57",
    "nvidia-curand==10.4.2.66",
    "nvidia-nvjitlink==13.2.86",
)
TORCH_CUDA_LIBRARIES = (
    "nvidia-cufile==1.17.1.22",
    "nvidia-cusolver==12.2.0.11",
    "nvidia-cusparse==12.7.10.12",
    "nvidia-cusparselt-cu13==0.8.1.post1",
    "nvidia-nccl-cu13==2.32.3",
    "nvidia-nvshmem-cu13==3.8.0",
)
HAS_GPU = Path("/dev/nvidiactl").exists() and platform.machine() == "x86_64"


def onnxruntime_for_cpu() -> Path:
    return wheels("onnxruntime", *LIBRARIES_ONLY, f"onnxruntime=={ONNXRUNTIME}")


def name_cudnn(packages: Path) -> Path:
    """ONNX Runtime asks for cuDNN by a name that its wheel lacks. Returns the library's folder."""
    cudnn = packages / "nvidia/cudnn/lib/libcudnn.so"
    if not cudnn.exists():
        cudnn.symlink_to("libcudnn.so.9")
    return cudnn.parent


def nvrtc() -> Environment:
    """CUDA's compiler, which the tests run without a GPU."""
    return {"LD_LIBRARY_PATH": [wheels("nvrtc", *LIBRARIES_ONLY, NVRTC) / "nvidia/cu13/lib"]}


def onnxruntime() -> Environment:
    """The CUDA build on a PC with an NVIDIA driver, otherwise the CPU build, unless the user has named one."""
    environment: Environment = {"ORT_DISABLE_TELEMETRY": "1"}
    if os.environ.get("ORT_DYLIB_PATH"):
        return environment
    if HAS_GPU:
        folder = wheels("onnxruntime-gpu", *LIBRARIES_ONLY, f"onnxruntime-gpu=={ONNXRUNTIME}", *CUDA_LIBRARIES)
        environment["LD_LIBRARY_PATH"] = [folder / "nvidia/cu13/lib", name_cudnn(folder)]
    else:
        folder = onnxruntime_for_cpu()
    return {**environment, "ORT_DYLIB_PATH": folder / f"onnxruntime/capi/libonnxruntime.so.{ONNXRUNTIME}"}


def libtorch() -> Environment:
    """The release that tch 0.28 binds. Its CPU library does not load without the two CUDA ones."""
    folder = wheels("torch", *LIBRARIES_ONLY, TORCH, CUDA_RUNTIME, "nvidia-cuda-cupti==13.2.86")
    return {"LIBTORCH": folder / "torch", "LD_LIBRARY_PATH": [folder / "torch/lib", folder / "nvidia/cu13/lib"]}


def libtorch_cuda() -> Environment:
    """What libtorch needs to train on a GPU, if there is one. The linker drops its CUDA half, so that is preloaded."""
    if not HAS_GPU:
        return {}
    folder = wheels("torch-cuda", *LIBRARIES_ONLY, *CUDA_LIBRARIES, *TORCH_CUDA_LIBRARIES)
    return {
        "LD_LIBRARY_PATH": sorted(folder.glob("nvidia/*/lib")),
        "TOMATOBOT_PRELOAD": CACHE / "torch/torch/lib/libtorch_cuda.so",
    }


def librealsense() -> Environment:
    """The release that realsense-sys binds. Its pkg-config file names a library folder that does not exist."""
    folder = conda("librealsense", "librealsense ==2.56.5 *cpu*", "pkg-config")
    return {
        "PKG_CONFIG": folder / "bin/pkg-config",
        "PKG_CONFIG_PATH": [folder / "lib/pkgconfig"],
        "LIBRARY_PATH": [folder / "lib"],
        "LD_LIBRARY_PATH": [folder / "lib"],
    }


def gazebo() -> Environment:
    """Harmonic, with Mesa's software renderer. Left free, the solver takes an sqlite that breaks its plugins."""
    folder = conda("gazebo", "gz-sim8 ==8.10.0", "mesalib ==26.2.3", "sqlite ==3.53.4", "pkg-config")
    return {
        "PKG_CONFIG": folder / "bin/pkg-config",
        "PKG_CONFIG_PATH": [folder / "lib/pkgconfig", folder / "share/pkgconfig"],
        "TOMATOBOT_GAZEBO": folder,
    }
