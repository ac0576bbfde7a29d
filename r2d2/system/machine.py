"""The cores, GPUs and memory that this process may use. A scheduler can limit each."""

import contextlib
import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import psutil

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


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    quotas.append([int(os.environ.get(CORES_VARIABLE) or 0), 1])
    return min([allowed or 1] + [math.ceil(q / period) for q, period in quotas if q > 0])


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


def free_memory() -> int:
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available] + [limit - used for (limit,) in limits])


def shared_memory() -> int | None:
    """The free bytes of /dev/shm, if there is one."""
    return shutil.disk_usage(SHARED).free if SHARED.is_dir() else None
