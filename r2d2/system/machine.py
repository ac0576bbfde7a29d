"""The cores, GPUs and memory that this process may use. A scheduler can limit each."""

import contextlib
import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from r2d2.system.errors import InputError

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SHARED = Path("/dev/shm")
CORES_VARIABLE = "R2D2_CORES"  # How a sweep gives a trial its share.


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
    place: int  # Among those that a process sees.
    named: bool  # By the user. Otherwise it wraps around.


def show_only(gpu: Gpu | None) -> None:
    """Hides all other GPUs from this process, which must not have used one yet."""
    shown = os.environ.get("CUDA_VISIBLE_DEVICES")
    if gpu is None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif shown is None:
        place = gpu.place if gpu.named else gpu.place % (gpus() or gpu.place + 1)
        os.environ["CUDA_VISIBLE_DEVICES"] = str(place)
    elif gpu.named and gpu.place >= len(shown.split(",")):
        raise InputError(f"actors.gpu is {gpu.place}, but the actors see only {shown!r}. Lower it.")
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = (ids := shown.split(","))[gpu.place % len(ids)]


def gpus() -> int:
    """Asks the system, not TensorFlow, which sees no GPU when it lacks the libraries for one."""
    shown = os.environ.get("CUDA_VISIBLE_DEVICES")
    if shown is not None and shown.strip() in ("", "-1", "NoDevFiles"):
        return 0
    count = 0
    if shutil.which("nvidia-smi"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=20).stdout
            count = sum(line.startswith(b"GPU ") for line in listed.splitlines())
    count = count or len(list(Path("/dev").glob("nvidia[0-9]*")))
    return count if shown is None else min(count, len(shown.split(",")))


def memory() -> int:
    """All that this process and its children could have."""
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total] + [limit for (limit,) in limits])


def free_memory() -> int:
    return min(psutil.virtual_memory().available, memory() - psutil.Process().memory_info().rss)


def shared_memory() -> int | None:
    """The free bytes of /dev/shm, if there is one."""
    return shutil.disk_usage(SHARED).free if SHARED.is_dir() else None
