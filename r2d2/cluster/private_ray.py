"""A Ray of the run's own, on loopback.

It lives in a keeper process. So it starts while TensorFlow loads, a Ctrl-C does not reach it before
the checkpoint is saved, and it is cleaned up even when the learner is killed.
"""

import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable

from r2d2.cluster.ray_switches import import_ray_to_start_a_node
from r2d2.cluster.ray_token import make_token
from r2d2.system import machine
from r2d2.system.errors import RunError
from r2d2.system.messages import say
from r2d2.system.processes import adopt_orphans, end_descendants

_ADDRESS = "r2d2-ray-address "
_ATTEMPTS = 3
_PATIENCE = {  # Ray's own limits are for a machine that has nothing else to do.
    "RAY_raylet_start_wait_time_s": "120",
    "RAY_py_gcs_connect_timeout_s": "120",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}
_LEAST_STORE_BYTES, _MOST_STORE_BYTES = 200 * 2**20, 8 * 2**30


class PrivateRay:
    def __init__(self, workers: int, gpus: int = 0, ranks: int = 1) -> None:
        """Returns at once. `workers` processes are started ahead, to become actors.

        Each of a host's `ranks` has its own Ray, whose workers inherit that rank's cores and GPU.
        """
        make_token()
        self._sizes = workers, gpus, object_store_bytes(ranks, say)
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *map(str, self._sizes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            env=_PATIENCE | os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )

    def address(self) -> str:
        """Waits until Ray is up."""
        for attempt in range(_ATTEMPTS):
            if attempt:
                say("Ray did not start, as happens on a busy machine. Trying again.")
                self.close()
                self._start()
            printed = ""
            for line in self._process.stdout or []:
                if line.startswith(_ADDRESS):
                    return line.removeprefix(_ADDRESS).strip()
                printed += line
        cause = printed.strip().rpartition("\n")[2]
        raise RunError(
            f"Ray did not start in {_ATTEMPTS} tries ({cause}). Check the machine's load, and that "
            "/tmp and /dev/shm have room."
        )

    def close(self) -> None:
        self._process.communicate()


def object_store_bytes(ranks: int, warn: Callable[[str], None]) -> int:
    """Ray moves all of its store to the disk unless all of it fits in /dev/shm."""
    size = max(min(_MOST_STORE_BYTES, machine.memory() // 10 // ranks), _LEAST_STORE_BYTES)
    free = machine.shared_memory()
    room = size if free is None else int(0.9 * free) // ranks
    if free is not None and room < _LEAST_STORE_BYTES:
        needed = ranks * _LEAST_STORE_BYTES / 0.9
        warn(
            f"/dev/shm has {free / 1e6:.0f} MB free and Ray needs {needed / 1e6:.0f}, so it passes "
            "segments through the disk. In Docker, add --shm-size=4g."
        )
        return size
    return min(size, room)


def short_temp_dir() -> str:
    """Ray puts sockets in it, whose paths must fit in 107 bytes."""
    return tempfile.mkdtemp(prefix="r2d2-", dir="/tmp" if len(tempfile.gettempdir()) > 20 else None)


def _keep(workers: int, gpus: int, store_bytes: int) -> None:
    """Runs Ray until standard input closes, which it does however the learner ends."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    adopt_orphans()
    ray, folder = import_ray_to_start_a_node(), short_temp_dir()
    try:
        ray.init(
            address="local",
            num_cpus=workers,
            num_gpus=gpus,
            resources={"TPU": 0},  # Detecting them asks a metadata service.
            object_store_memory=store_bytes,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=folder,
            _system_config={
                "enable_metrics_collection": False,
                "task_events_report_interval_ms": 0,
            },
        )
        signal.signal(signal.SIGTERM, lambda *_: None)
        print(_ADDRESS + ray.get_runtime_context().gcs_address, flush=True)
        sys.stdin.read()
    finally:
        end_descendants()
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # Ray's own exit would look for the daemons.


if __name__ == "__main__":
    _keep(*map(int, sys.argv[1:]))
