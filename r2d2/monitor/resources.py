"""What this process and its children use."""

import contextlib
import sys

import psutil

_MB = 2**20


def resources() -> dict[str, float]:
    """The children are its actors, and a private Ray. Memory that they share is left out."""
    process, children = psutil.Process(), 0
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            memory = child.memory_info()
            children += memory.rss - getattr(memory, "shared", 0)
    used = {
        "memory/learner_mb": process.memory_info().rss / _MB,
        "memory/children_mb": children / _MB,
        "process/threads": process.num_threads(),
        "process/open_files": process.num_fds(),
    }
    tf = sys.modules.get("tensorflow")
    if tf and tf.config.get_visible_devices("GPU"):
        used["memory/gpu_mb"] = tf.config.experimental.get_memory_info("GPU:0")["current"] / _MB
    return used
