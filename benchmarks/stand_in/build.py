"""Builds the stand-in GPU of driver.c. It needs gcc, nm, and two of NVIDIA's packages from PyPI."""

import hashlib
import importlib.metadata
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import filelock

DRIVER = Path(__file__).with_name("driver.c")
LIBRARIES = (
    "cuda.1 cudart.12 cublas.12 cublasLt.12 cudnn.9 cufft.11 cusolver.11 cusparse.12 nvidia-ml.1"
)
# The function of driver.c that answers for each library function whose whole name matches.
ANSWERS = {
    "launch": r"cudaLaunchKernel\w*|cuLaunchKernelEx|cublas\w*[gG]em[mv]\w*|cublasLtMatmul"
    r"|cudnnBackendExecute|cu(da)?Memset\w*",
    "new_handle": r"cu(Stream|Event|Graph|Mem)Create(WithPriority)?|cublas\w*Create(_v2)?"
    r"|cudnnCreate\w*|cuModule(Load\w+|GetFunction)|cudaGetFuncBySymbol",
    "zero": r"cuDeviceCanAccessPeer",
    "zero_of": r"cu(da)?StreamIsCapturing|cublasGet(Math|Pointer)Mode(_v2)?",
    "version": r"cu(da)?(Driver|Runtime)GetVersion",
    "two_blocks": r"cu(da)?OccupancyMaxActiveBlocks\w+",
    "a_moment": r"cuEventElapsedTime(_v2)?",
    "name_error": r"cuGetError(Name|String)",
    "error_text": r"(cuda|cudnn)GetError(Name|String)|nvmlErrorString",
}


def environment() -> dict[str, str]:
    """The variables under which TensorFlow finds the stand-in. The first call builds it."""
    sources = DRIVER.read_bytes() + Path(__file__).read_bytes()
    key = f"{importlib.metadata.version('tensorflow')}-{hashlib.sha256(sources).hexdigest()[:8]}"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "r2d2", "stand-in")
    folder, toolkit = cache / key, cache / "nvidia"
    (folder / "kernels").mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache / "lock"):
        if not toolkit.exists():
            packages = "nvidia-cuda-runtime-cu12==12.9.*", "nvidia-cuda-nvcc-cu12==12.9.*"
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target"]
            subprocess.run([*pip, cache, *packages], check=True)
        if not (folder / "libcuda.so.1").exists():
            _compile(folder, toolkit)
    flags = f"cuda_data_dir={toolkit}/cuda_nvcc", "autotune_level=0", "enable_command_buffer="
    flags += ("disable_gpuasm_optimizations=true",)  # No kernel runs.
    return {
        "LD_LIBRARY_PATH": str(folder),
        "XLA_FLAGS": " ".join(f"--xla_gpu_{flag}" for flag in flags),
        "TF_JIT_CACHE_DIR": str(folder / "kernels"),  # Or each process compiles every op's anew.
        "TF_CUDNN_USE_AUTOTUNE": "0",
        "TF_DISABLE_RZ_CHECK": "1",
    }


def _compile(folder: Path, toolkit: Path) -> None:
    package = Path(str(importlib.util.find_spec("tensorflow").origin)).parent
    symbols = subprocess.check_output(
        ["nm", "-D", *package.glob("libtensorflow_*.so.2")], text=True
    )
    wanted = r" T (_*cuda\w+|cu[A-Z]\w+|(?:cublas|cudnn|cufft|cusparse|cusolver|nvml)\w+)"
    lines = [f'#include "{DRIVER}"', "long succeed(void) { return 0; }"]
    written = set(re.findall(r"(?m)^\w+ \*?(\w+)\(", DRIVER.read_text()))
    for name in sorted(set(re.findall(wanted, symbols)) - written):
        answer = next((k for k, names in ANSWERS.items() if re.fullmatch(names, name)), "succeed")
        lines.append(f'asm(".globl {name}\\n.set {name}, {answer}");')
    (folder / "all.c").write_text("\n".join(lines))
    includes = [f"-I{toolkit}/{name}/include" for name in ("cuda_runtime", "cuda_nvcc")]
    gcc = ["gcc", "-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic", *includes, "all.c", "-o", "all.so"]
    subprocess.run(gcc, cwd=folder, check=True)
    for name, version in (library.split(".") for library in reversed(LIBRARIES.split())):
        (folder / f"lib{name}.so.{version}").symlink_to("all.so")
