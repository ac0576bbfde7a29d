"""Builds Horovod's last release for the installed TensorFlow."""

import hashlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from r2d2.devices.cache import cache_root
from r2d2.errors import InputError, RunError
from r2d2.files.paths import checked_output

VERSION = "0.28.1"
SHA256 = "92a43f5a94c43907a56805bad15f19700c62ffc83b7ca483f9e104e229f67ef0"
_REVISION = 2  # Of `adjust`. It is part of the cache's key.
_BUILD_NEEDS = ("setuptools", "wheel", "packaging", "cloudpickle", "psutil", "pyyaml")
_CHECK = "from r2d2.cluster.horovod_group import built_backends as f; print(*f(), sep=', ')"


def switches(environ: Mapping[str, str]) -> dict[str, str]:
    """Gloo for TensorFlow alone, under whatever HOROVOD_* the user has set."""
    ours = ["WITH_TENSORFLOW", "WITH_GLOO", "WITHOUT_MPI", "WITHOUT_PYTORCH", "WITHOUT_MXNET"]
    theirs = {name: value for name, value in environ.items() if name.startswith("HOROVOD_")}
    named = {name.split("_", 2)[-1] for name in theirs if name.startswith("HOROVOD_WITH")}
    if any(name.startswith("HOROVOD_GPU_") and value == "MPI" for name, value in theirs.items()):
        named.add("MPI")
    return {f"HOROVOD_{name}": "1" for name in ours if name.split("_")[1] not in named} | theirs


def missing_tools(chosen: Mapping[str, str]) -> list[str]:
    tools = {
        os.environ.get("CXX", "c++").split()[0]: "a C++ compiler (Debian: g++)",
        chosen.get("HOROVOD_CMAKE", "cmake"): "CMake 3.13 or later (Debian: cmake)",
        "make": "make",
    }
    if chosen.get("HOROVOD_WITH_MPI") == "1":
        tools["mpicxx"] = "MPI's compiler wrapper (Debian: libopenmpi-dev)"
    if any(name.startswith("HOROVOD_GPU_") for name in chosen):
        home = chosen.get("HOROVOD_CUDA_HOME")
        tools[f"{home}/bin/nvcc" if home else "nvcc"] = "nvcc (or set HOROVOD_CUDA_HOME)"
    return [what for command, what in tools.items() if not shutil.which(command)]


def adjust(source: Path) -> None:
    # Only the opt-in XLA ops for GPUs. They use parts of TensorFlow that are gone.
    (source / "horovod/tensorflow/xla_mpi_ops.cc").write_text("")
    # In a GPU build, Horovod declares a function that TensorFlow no longer exports.
    _replace(
        source / "horovod/tensorflow/mpi_ops.cc",
        "GpuStreamHandle AsGpuStreamValue(Stream* stream);",
        "template <class S> GpuStreamHandle AsGpuStreamValue(S* s) "
        "{ return static_cast<GpuStreamHandle>(s->platform_specific_handle().stream); }",
    )
    _replace(
        source / "horovod/common/ops/cuda/CMakeLists.txt", "CUDA_STANDARD 11", "CUDA_STANDARD 17"
    )
    # It would also build debug symbols, and forms of Gloo that nothing links.
    project = source / "CMakeLists.txt"
    _replace(project, '"${CMAKE_CXX_FLAGS_RELWITHDEBINFO}"', '"${CMAKE_CXX_FLAGS_RELEASE}"')
    for gloo in "third_party/gloo", "third_party/compatible_gloo":
        _replace(project, f"add_subdirectory({gloo})", f"add_subdirectory({gloo} EXCLUDE_FROM_ALL)")


def _replace(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    assert old in text, f"{file} is not from Horovod {VERSION}"
    file.write_text(text.replace(old, new))


def _nccl_from_pypi(work: Path, chosen: Mapping[str, str]) -> dict[str, str]:
    """Points the build at the NCCL that the `gpu` extra installs, unless the user names one."""
    package = Path(sysconfig.get_path("purelib"), "nvidia", "nccl")
    named = any(name.startswith("HOROVOD_NCCL_") for name in chosen)
    if "NCCL" not in chosen.values() or named or not package.is_dir():
        return {}
    (work / "libnccl.so").symlink_to(package / "lib" / "libnccl.so.2")  # The linker's name for it.
    return {
        "HOROVOD_NCCL_INCLUDE": str(package / "include"),
        "HOROVOD_NCCL_LIB": str(work),
        "HOROVOD_NCCL_LINK": "SHARED",
        "LDFLAGS": f"{os.environ.get('LDFLAGS', '')} -Wl,-rpath,{package / 'lib'}",
    }


def cache_folder(chosen: Mapping[str, str]) -> Path:
    platform = [sys.implementation.cache_tag, sysconfig.get_platform()]
    if "NCCL" in chosen.values():
        platform.append(sys.prefix)  # The wheel holds the path of this environment's NCCL.
    built = sorted(x for x in chosen.items() if not x[0].startswith("HOROVOD_GLOO_"))  # For runs.
    key = hashlib.sha256(repr([_REVISION, platform, built]).encode()).hexdigest()
    tensorflow = importlib.metadata.version("tensorflow")
    return cache_root() / f"horovod-{VERSION}-tensorflow-{tensorflow}-{key[:12]}"


def install(say: Callable[[str], None], jobs: int, archive: Path | None, rebuild: bool) -> None:
    chosen = switches(os.environ)
    cache = cache_folder(chosen)
    wheel = None if rebuild else next(cache.glob("*.whl"), None)
    if wheel is None and (missing := missing_tools(chosen)):
        raise InputError(f"Building Horovod needs {'; '.join(missing)}. Install, then try again.")
    if archive:
        _verify(archive)
    if importlib.util.find_spec("pip") is None:
        raise InputError("Installing Horovod needs pip. Run: python -m ensurepip")
    checked_output(cache, "XDG_CACHE_HOME", folder=True)
    cache.mkdir(parents=True, exist_ok=True)
    log = cache / "build.log"

    def run(*arguments: object, **environ: str) -> None:
        with log.open("a") as file:
            command = [sys.executable, *map(str, arguments)]
            done = subprocess.run(command, stdout=file, stderr=file, env=os.environ | environ)
        if done.returncode:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-30:])
            raise RunError(f"{tail}\nInstalling Horovod failed. The whole log is in {log}")

    pip, bare = ("-m", "pip"), ("--no-deps", "--no-build-isolation")
    run(*pip, "install", *_BUILD_NEEDS)
    if wheel is None:
        say(f"Building Horovod {VERSION} with {jobs} jobs. It takes minutes. Log: {log}")
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            work = Path(folder)
            if archive is None:
                # With the hash, pip checks the archive before it runs any of its code.
                (work / "pin.txt").write_text(f"horovod=={VERSION} --hash=sha256:{SHA256}\n")
                run(
                    *pip,
                    "download",
                    *bare,
                    "--no-binary=horovod",
                    "-r",
                    work / "pin.txt",
                    "-d",
                    work,
                )
                archive = next(work.glob("*.tar.gz"))
            shutil.unpack_archive(archive, work, "gztar")  # Its hash is known, and so its paths.
            source = work / f"horovod-{VERSION}"
            adjust(source)
            environ = {
                "MAKEFLAGS": f"-j{jobs}",
                # GCC 13's headers no longer bring these two along.
                "CXXFLAGS": "-include cstdint -include string " + os.getenv("CXXFLAGS", ""),
                "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses Gloo's older one.
            }
            environ |= chosen | _nccl_from_pypi(work, chosen)
            run(*pip, "wheel", *bare, "--no-cache-dir", "-w", work, source, **environ)
            built = next(work.glob("*.whl"))
            wheel = built.replace(cache / built.name)
    run(*pip, "install", "--no-deps", "--force-reinstall", wheel)
    run("-c", _CHECK)
    backends = log.read_text(errors="replace").splitlines()[-1]
    say(f"Horovod {VERSION} is installed and loads, with: {backends}. Wheel: {wheel}")


def _verify(archive: Path) -> None:
    if not archive.is_file() or hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        raise InputError(f"{archive} is not horovod-{VERSION}.tar.gz with the SHA-256 {SHA256}.")
