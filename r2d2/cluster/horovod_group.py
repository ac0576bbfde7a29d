"""The group of learners, on Horovod."""

import atexit
import contextlib
import functools
import io
import os
import re
import socket
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from r2d2.cluster.ray_token import token_path
from r2d2.cluster.rendezvous import add_password
from r2d2.cluster.secret import Signer, run_secret
from r2d2.data.batch import Tensor
from r2d2.devices.tensorflow_start import cause_of, import_tensorflow
from r2d2.errors import InputError, RunError
from r2d2.processes.deadline import Deadline
from r2d2.ranks import wire
from r2d2.ranks.group import Group, T

_CHUNK_BYTES = 256 * 2**20
_PATIENT_TIMEOUTS = 15  # Also for the first update, which compiles.


def _import_horovod() -> Any:
    import_tensorflow()
    try:
        import horovod.tensorflow as hvd
    except Exception as error:
        raise InputError(
            f"Horovod does not load with this TensorFlow ({error}). Run `r2d2 install-horovod`."
        ) from error
    return hvd


def built_backends() -> list[str]:
    hvd = _import_horovod()
    return [name for name in ("Gloo", "MPI", "NCCL") if getattr(hvd, f"{name.lower()}_built")()]


def explain(error: Exception) -> str:
    """Why a collective has failed."""
    cause = cause_of(error)[:600]
    if "nccl" in cause.lower():
        return (
            f"NCCL failed: {cause}\nNCCL_DEBUG=WARN shows why. Check NCCL_SOCKET_IFNAME, the size "
            "of /dev/shm, and that each rank has a GPU of its own."
        )
    gone = re.search("has been shut down|Connection (closed|reset)|Timed out|Socket closed", cause)
    return f"another learner ended: {cause}" if gone else f"a collective failed: {cause}"


class HorovodGroup(Group):
    """Ranks exchange plain data, signed with the run's secret. Sums go as Horovod sends them."""

    def __init__(self, expected_size: int) -> None:
        # Horovod's own thread answers for a busy rank, so the timeout only covers the start-up
        # and hosts that vanish.
        os.environ.setdefault("HOROVOD_GLOO_TIMEOUT_SECONDS", "120")
        os.environ.setdefault("HOROVOD_STALL_CHECK_TIME_SECONDS", "600")
        if (os.cpu_count() or 1) <= 4:  # Its default, a round each millisecond, takes half a core.
            os.environ.setdefault("HOROVOD_CYCLE_TIME", "5")
        self._tf = import_tensorflow()
        hvd = _import_horovod()
        if os.environ.get("HOROVOD_CONTROLLER") == "gloo" and not hvd.gloo_built():
            raise InputError("This Horovod was built without Gloo. Run `r2d2 install-horovod`.")
        add_password()
        hvd.init()
        self._hvd = hvd
        self.rank, self.size = hvd.rank(), hvd.size()
        self.local_rank, self.local_size = hvd.local_rank(), hvd.local_size()
        self.host = os.environ.get("HOROVOD_HOSTNAME") or socket.gethostname()
        if self.size != expected_size:
            raise InputError(
                f"{expected_size} learners were launched, but Horovod sees {self.size}. Use "
                "horovodrun --gloo, or build with MPI: HOROVOD_WITH_MPI=1 r2d2 install-horovod."
            )
        self.backend = "MPI" if hvd.mpi_enabled() else "Gloo"
        self.nccl = bool(hvd.nccl_built())
        if self.nccl:
            self.backend = f"NCCL for GPUs, {self.backend} for CPUs"
        self._timeout = float(os.environ["HOROVOD_GLOO_TIMEOUT_SECONDS"])
        self._deadline, self._durations = Deadline(), deque[float](maxlen=100)
        # Horovod's own handler runs after this one, and waits for a thread that may be stuck.
        atexit.register(self._deadline.set, self._timeout, f"Rank {self.rank}: Horovod hangs.")

    @contextlib.contextmanager
    def bounded(self, patient: bool = False) -> Iterator[None]:
        """NCCL has no timeout, and neither has MPI."""
        seconds = self._timeout * (_PATIENT_TIMEOUTS if patient or not self._durations else 1)
        seconds += 3 * max(self._durations, default=0)
        message = (
            f"r2d2: Rank {self.rank} has waited {seconds:.0f} s for an allreduce, and "
            "ends. Another learner's host or GPU is lost or stuck; NCCL_DEBUG=WARN shows more. "
            "Resume from the last checkpoint. HOROVOD_GLOO_TIMEOUT_SECONDS sets the limit."
        )
        began = time.monotonic()
        with self._deadline.within(seconds, message):
            yield
        if not patient:
            self._durations.append(time.monotonic() - began)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
        except self._tf.errors.OpError as error:
            if "Horovod" not in str(error):
                raise
            raise RunError(f"Rank {self.rank} stops because {explain(error)}") from None

    def sum(self, values: np.ndarray) -> np.ndarray:
        with self._tf.device("CPU:0"):
            return self._hvd.allreduce(self._tf.constant(values), op=self._hvd.Sum).numpy()

    def sum_tensor(self, tensor: Tensor, name: str | None = None) -> Tensor:
        return self._hvd.allreduce(tensor, op=self._hvd.Sum, name=name)

    def broadcast(self, value: T) -> T:
        self._signer.next_round()
        data = self._signer.signed(0, wire.encode(value)) if self.rank == 0 else b""
        size, parts = int(self.sum(np.array([len(data)], np.int64))[0]), []
        with self._tf.device("CPU:0"):
            for start in range(0, size, _CHUNK_BYTES):
                length = min(_CHUNK_BYTES, size - start)
                chunk = np.frombuffer(data[start : start + length].ljust(length), np.uint8)
                parts.append(self._hvd.broadcast(self._tf.constant(chunk), 0).numpy().tobytes())
        return value if self.rank == 0 else wire.decode(self._signer.opened(0, b"".join(parts)))

    def gather(self, value: T) -> list[T]:
        self._signer.next_round()
        messages = self._gather_bytes(self._signer.signed(self.rank, wire.encode(value)))
        return [wire.decode(self._signer.opened(*pair)) for pair in enumerate(messages)]

    @functools.cached_property
    def _signer(self) -> Signer:
        """Before the first message, each rank proves that it has the secret.

        It waits until then because a collective is an op, which fixes TensorFlow's devices.
        """
        signer = Signer(run_secret(), self._gather_bytes(os.urandom(16)))
        proofs = self._gather_bytes(signer.signed(self.rank, b""))
        if strangers := [rank for rank, x in enumerate(proofs) if not signer.holds(rank, x)]:
            raise InputError(
                f"Rank {strangers[0]} has not the same secret as rank {self.rank}, so it may not "
                "join. Launch with `r2d2 horovodrun` or a script in launch/, or copy "
                f"{token_path()} from the first host to the others."
            )
        return signer

    def _gather_bytes(self, data: bytes) -> list[bytes]:
        """Each begins with its length, so that one collective is enough."""
        framed = np.frombuffer(len(data).to_bytes(8) + data, np.uint8)
        with self._tf.device("CPU:0"):
            stream = io.BytesIO(self._hvd.allgather(self._tf.constant(framed)).numpy())
        return [stream.read(int.from_bytes(stream.read(8))) for _ in range(self.size)]
