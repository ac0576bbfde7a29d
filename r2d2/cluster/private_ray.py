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

import psutil

from r2d2.cluster.ray_switches import import_ray_to_start_a_node
from r2d2.system.errors import RunError
from r2d2.system.processes import adopt_orphans, end_descendants

_ADDRESS = "r2d2-ray-address "
_MOST_STORE_BYTES = 8 * 2**30


class PrivateRay:
    def __init__(self, workers: int, gpus: int = 0) -> None:
        """Returns at once. `workers` processes are started ahead, to become actors."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(workers), str(gpus)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )

    def address(self) -> str:
        """Waits until Ray is up."""
        printed = ""
        for line in self._process.stdout or []:
            if line.startswith(_ADDRESS):
                return line.removeprefix(_ADDRESS).strip()
            printed += line
        raise RunError(f"Ray did not start. actors.count=0 runs without it.\n{printed}")

    def close(self) -> None:
        self._process.communicate()


def short_temp_dir() -> str:
    """Ray puts sockets in it, whose paths must fit in 107 bytes."""
    return tempfile.mkdtemp(prefix="r2d2-", dir="/tmp" if len(tempfile.gettempdir()) > 20 else None)


def _keep(workers: int, gpus: int) -> None:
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
            object_store_memory=min(_MOST_STORE_BYTES, psutil.virtual_memory().total // 10),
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
