"""The cores and memory that this process may use, which a scheduler can set below the host's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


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
    return min([allowed or 1] + [math.ceil(q / period) for q, period in quotas if q > 0])


def free_memory() -> int:
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available] + [limit - used for (limit,) in limits])
