"""The cores, GPUs and memory that this process may use. A scheduler can limit each."""

import contextlib
import ctypes
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
import pynvml

from r2d2.errors import InputError

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SHARED = Path("/dev/shm")
CORES_VARIABLE = "R2D2_CORES"  # How a sweep gives a trial its share.
_ALL_GPUS = "R2D2_HOST_GPUS"  # What a process saw before `show_only`.
_COUNT_GPUS = """
import ctypes
cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
print(0 if cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)) else count.value)
"""


def _limits(*names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group above us that has them all."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        for folder in (Path(path.lstrip("/")), *Path(path.lstrip("/")).parents):
            try:
                texts = [(CGROUPS / controllers / folder / name).read_text() for name in names]
                yield [int(word) for text in texts for word in text.split()]
            except (OSError, ValueError):  # No such file, or "max".
                continue


def cores(ranks: int = 1) -> int:
    """This process's part of the cores that it has with the other `ranks` of its host.

    A launcher may have bound it to its part already, which must not be divided again.
    """
    own = _allowed(0)
    pool = len(own | _allowed(os.getppid())) if ranks > 1 else len(own)
    if "SLURM_STEP_ID" in os.environ:
        pool = int(os.environ.get("SLURM_CPUS_ON_NODE") or pool)
    quotas = [*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    quotas.append([int(os.environ.get(CORES_VARIABLE) or 0), 1])
    pool = min([pool] + [math.ceil(quota / period) for quota, period in quotas if quota > 0])
    return max(1, min(len(own), pool // ranks))


def _allowed(process: int) -> set[int]:
    try:
        return os.sched_getaffinity(process)
    except (AttributeError, OSError):  # Not Linux, or a parent outside this container.
        return set(range(os.cpu_count() or 1))


class Gpu(NamedTuple):
    place: int
    # By the user, among all that the job has on the host. Otherwise it counts among those that the
    # process sees, and wraps around.
    named: bool


def show_only(gpu: Gpu | None) -> None:
    """Hides all other GPUs from this process and its children. It must not have used one yet.

    TensorFlow's own switch would not hold for its optimizer's clusters, or for a simulator.
    """
    shown = _visible_gpus() if gpu else []
    if gpu and gpu.named:
        shown = os.environ.get(_ALL_GPUS, "").split() or shown
        if gpu.place >= len(shown):
            raise InputError(f"actors.gpu is {gpu.place}, but the host has {len(shown)}. Lower it.")
    os.environ.setdefault(_ALL_GPUS, " ".join(shown))
    if gpu is None or shown:
        os.environ["CUDA_VISIBLE_DEVICES"] = shown[gpu.place % len(shown)] if gpu else ""


def _visible_gpus() -> list[str]:
    """Another process asks the driver, which reads CUDA_VISIBLE_DEVICES only once."""
    done = subprocess.run([sys.executable, "-ISc", _COUNT_GPUS], capture_output=True, text=True)
    count, shown = int(done.stdout or 0), os.environ.get("CUDA_VISIBLE_DEVICES")
    return (shown.split(",") if shown else list(map(str, range(count))))[:count]


def gpus() -> int:
    """Asks the system, not TensorFlow, which sees no GPU when it lacks the libraries for one."""
    shown = os.environ.get("CUDA_VISIBLE_DEVICES")
    if shown is not None and shown.strip() in ("", "-1", "NoDevFiles"):
        return 0
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:  # A GPU whose driver is broken still counts.
        count = len(list(Path("/dev").glob("nvidia[0-9]*")))
    return count if shown is None else min(count, len(shown.split(",")))


def gpus_to_hand_out() -> int:
    """As the driver counts them. One that it cannot use counts too, so that its user says why."""
    return len(_visible_gpus()) or gpus()


def memory() -> int:
    """All that this process and its children could have."""
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total] + [limit for (limit,) in limits])


def free_memory() -> int:
    return min(psutil.virtual_memory().available, memory() - psutil.Process().memory_info().rss)


def give_back_memory() -> None:
    """Compiling frees hundreds of megabytes, which glibc would keep."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def shared_memory() -> int | None:
    """The free bytes of /dev/shm, if there is one."""
    return shutil.disk_usage(SHARED).free if SHARED.is_dir() else None
