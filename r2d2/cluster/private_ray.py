"""A Ray of the run's own, on loopback.

It lives in a kept process. So it starts while TensorFlow loads, a Ctrl-C does not reach it before
the checkpoint is saved, and it is cleaned up even when the learner is killed.
"""

import contextlib
import logging
import os
import signal
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from r2d2.cluster.ray_switches import import_ray_to_start_a_node
from r2d2.cluster.ray_token import make_token
from r2d2.devices import machine
from r2d2.errors import RunError
from r2d2.messages import say
from r2d2.processes.kept import KeptProcess
from r2d2.processes.supervisor import GaveUp, Role, Supervisor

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
        self._supervisor = Supervisor(Role("Ray", "", _ATTEMPTS), self._new_process)
        self._supervisor.start()

    def address(self) -> str:
        """Waits until Ray is up."""
        while True:
            process = self._supervisor.worker
            with contextlib.suppress(EOFError, OSError):
                return process.line.recv()
            self._try_again(process)

    def close(self) -> None:
        self._supervisor.retire()

    def _new_process(self, restarts: int) -> KeptProcess:
        folder = short_temp_dir()
        process = KeptProcess(__name__, scratch=folder)
        process.send((*self._sizes, folder))
        return process

    def _try_again(self, failed: KeptProcess) -> None:
        try:
            self._supervisor.lost(failed.close(time.monotonic() + 5))
        except GaveUp as error:
            cause = error.cause.rpartition("\n")[2]
            raise RunError(
                f"Ray did not start in {_ATTEMPTS} tries ({cause}). Check the machine's load, and "
                "that /tmp and /dev/shm have room."
            ) from None
        say("Ray did not start, as happens on a busy machine. Trying again.")
        self._supervisor.start()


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


def serve(line: Connection, notes: int) -> None:
    """Runs Ray until the line closes. The keeper then ends Ray's daemons."""
    for printed in 1, 2:
        os.dup2(notes, printed)
    for name, value in _PATIENCE.items():
        os.environ.setdefault(name, value)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For its workers.
    _outlast_signals()
    workers, gpus, store_bytes, folder = line.recv()
    ray = import_ray_to_start_a_node()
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
        _system_config={"enable_metrics_collection": False, "task_events_report_interval_ms": 0},
    )
    _outlast_signals()  # Ray has set its own handler.
    line.send(ray.get_runtime_context().gcs_address)
    line.poll(None)


def _outlast_signals() -> None:
    """With a handler, as Ray's daemons would inherit SIG_IGN."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
