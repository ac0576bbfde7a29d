"""A process with a keeper beside it, so that neither it nor what it starts outlives its use.

The keeper ends it when the keeper's input closes, which it does however the parent ends. When it
is gone, for whatever reason, the keeper ends every process that it left.
"""

import contextlib
import faulthandler
import importlib
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from r2d2.processes.descendants import adopt_orphans, end_descendants


class _Orders(NamedTuple):
    module: str
    descriptors: Sequence[int]  # The line, the notes and those that are shared.
    scratch: str
    behind_a_decoy: bool


class KeptProcess:
    # Ray kills the children of an actor that it ends, so there the keeper must be a grandchild.
    behind_a_decoy = False

    def __init__(self, module: str, *shared: int, scratch: str = "") -> None:
        """The module's `serve` gets its end of `line`, a file for notes, and these descriptors.

        The keeper deletes the folder `scratch` at the end.
        """
        self.line, theirs = multiprocessing.Pipe()
        self._notes = tempfile.TemporaryFile()  # noqa: SIM115
        descriptors = theirs.fileno(), self._notes.fileno(), *shared
        orders = _Orders(module, descriptors, scratch, self.behind_a_decoy)
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, json.dumps(orders)],
                stdin=subprocess.PIPE,
                stdout=2,  # Standard output is for results.
                pass_fds=descriptors,
                start_new_session=True,
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                | dict(os.environ, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path))),
            )

    def send(self, request: Any) -> None:
        """Bytes go as they are, and all else as a pickle."""
        with contextlib.suppress(OSError):  # It has died, which the next read shows.
            (self.line.send_bytes if type(request) is bytes else self.line.send)(request)

    def close(self, deadline: float = 0) -> str:
        """Ends it if it has not ended by then. The first call gives what it noted."""
        if self._notes.closed:
            return ""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._keeper.wait(max(0, deadline - time.monotonic()))
        with contextlib.suppress(subprocess.TimeoutExpired):  # Stuck in the kernel.
            self._keeper.communicate(timeout=10)
        with self.line, self._notes:
            self._notes.seek(0)
            return self._notes.read().decode(errors="replace").strip()


def _keep(child: int, notes: int) -> None:
    ended_by_us = threading.Event()

    def end_when_input_closes() -> None:
        os.read(0, 1)
        ended_by_us.set()
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGUSR2)  # It notes where it hangs.
            time.sleep(0.1)
            os.kill(child, signal.SIGKILL)

    for number in signal.SIGINT, signal.SIGTERM:  # A scheduler may signal all of a job.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=end_when_input_closes, daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass  # An orphan of the child's.
    code = os.waitstatus_to_exitcode(ended[1])
    if code and not (ended_by_us.is_set() and code in (-signal.SIGKILL, -signal.SIGUSR2)):
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        os.write(notes, f"\nThe process died: {how}.".encode())
    end_descendants()


def _serve(module: str, line: int, notes: int, *shared: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(line, False)
    faulthandler.enable(notes)
    faulthandler.register(signal.SIGUSR2, notes)
    connection = Connection(line)  # It stays open until the cause of a failure is noted.
    try:
        importlib.import_module(module).serve(connection, notes, *shared)
        sys.stdout.flush()
    except BaseException:
        os.write(notes, traceback.format_exc().encode())


def _main(orders: _Orders) -> None:
    line, notes, *_ = orders.descriptors
    if orders.behind_a_decoy and (keeper := os.fork()):
        os.close(line)
        os.waitpid(keeper, 0)
        os._exit(0)
    adopt_orphans()
    if child := os.fork():
        os.close(line)
        _keep(child, notes)
        if orders.scratch:
            shutil.rmtree(orders.scratch, ignore_errors=True)
    else:
        _serve(orders.module, *orders.descriptors)
    os._exit(0)


if __name__ == "__main__":
    _main(_Orders(*json.loads(sys.argv[1])))
