"""The program of an environment's own process. It forks into a keeper and the simulator.

The keeper ends the simulator when its input closes, which it does however the actor ends. When the
simulator is gone, for whatever reason, the keeper ends every process that it left.
"""

import contextlib
import dataclasses
import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

from r2d2.system.errors import InputError, RunError
from r2d2.system.processes import adopt_orphans, end_descendants


def _replies(line: Connection) -> Iterator[Any]:
    """The first request is a payload. Each later one is a seed or an action, and None closes."""
    from r2d2.envs.simulator import Simulator
    from r2d2.envs.sync_batch import SyncBatch

    settings, index = line.recv().open()
    # The actor does the restarts, each in a new process.
    simulator, batch = Simulator(dataclasses.replace(settings, max_failures=1), index), None
    simulator.build()
    yield None
    while (request := line.recv()) is not None:
        resetting = isinstance(request, int)
        batch = batch or SyncBatch(settings, [simulator], request)
        row = batch.reset([request]) if resetting else batch.step(request)
        yield row, batch.rewards, batch.outcomes(), batch.spec if resetting else None
    simulator.close()


def _simulate(line: Connection, notes: int) -> None:
    from r2d2.envs.failures import GaveUp

    faulthandler.enable(notes)
    faulthandler.register(signal.SIGUSR2, notes)
    try:
        for reply in _replies(line):
            line.send(reply)
    except GaveUp as error:
        os.write(notes, error.cause.encode())
    except (InputError, RunError) as error:  # A restart would not mend it.
        line.send(error)
    except BaseException:
        os.write(notes, traceback.format_exc().encode())


def _keep(simulator: int, notes: int) -> None:
    ended_by_us = threading.Event()

    def end_when_input_closes() -> None:
        os.read(0, 1)
        ended_by_us.set()
        with contextlib.suppress(ProcessLookupError):
            os.kill(simulator, signal.SIGUSR2)  # It notes where it hangs.
            time.sleep(0.1)
            os.kill(simulator, signal.SIGKILL)

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=end_when_input_closes, daemon=True).start()
    while (ended := os.wait())[0] != simulator:
        pass  # An orphan of the simulator's.
    code = os.waitstatus_to_exitcode(ended[1])
    if code and not (ended_by_us.is_set() and code in (-signal.SIGKILL, -signal.SIGUSR2)):
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        os.write(notes, f"\nThe simulator's process died: {how}.".encode())
    end_descendants()


def main(line: int, notes: int) -> None:
    """Both are file descriptors. `notes` takes the cause of a failure."""
    if keeper := os.fork():  # When Ray ends an actor, it kills the actor's own children.
        os.close(line)
        os.waitpid(keeper, 0)
        os._exit(0)
    adopt_orphans()
    simulator = os.fork()
    if simulator:
        os.close(line)
        _keep(simulator, notes)
    else:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.set_inheritable(line, False)
        _simulate(Connection(line), notes)
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
