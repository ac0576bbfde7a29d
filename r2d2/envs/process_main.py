"""The program of an environment's own process."""

import dataclasses
import os
import pickle
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

from r2d2.envs.failures import GaveUp
from r2d2.envs.game import NotForGames
from r2d2.envs.plain_step import MARK, OneEnv
from r2d2.envs.process import Reset
from r2d2.envs.simulator import Simulator
from r2d2.system.errors import InputError, RunError


def _replies(line: Connection) -> Iterator[Any]:
    """The first request is a payload. Each later one is an action or a Request. None closes."""
    settings, index = line.recv().open()
    # The actor does the restarts, each in a new process.
    simulator, batch = Simulator(dataclasses.replace(settings, max_failures=1), index), None
    simulator.build()
    if simulator.is_game():
        raise NotForGames("env.processes", "Raise actors.count for more processes")
    yield None
    while True:
        data = line.recv_bytes()
        received: Any = (data, None) if data.startswith(MARK) else pickle.loads(data)
        if received is None:
            break
        request, directions = received
        resetting = isinstance(request, Reset)
        batch = batch or OneEnv(settings, [simulator], request.seed)
        if resetting and (request.masked or (request.trial and batch.try_out(False).masked)):
            batch.expect_masks()
        if directions:
            batch.direct(directions)
        row = batch.reset([request.seed]) if resetting else batch.step_bytes(request)
        if isinstance(row, bytes):
            yield row
        else:
            yield row, batch.rewards, batch.outcomes(), batch.spec if resetting else None
    simulator.close()


def serve(line: Connection, notes: int) -> None:
    try:
        for reply in _replies(line):
            line.send_bytes(reply if isinstance(reply, bytes) else pickle.dumps(reply))
    except GaveUp as error:
        os.write(notes, error.cause.encode())
    except (InputError, RunError) as error:  # A restart would not mend it.
        line.send(error)
