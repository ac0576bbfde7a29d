"""The program of a simulator's own process."""

import dataclasses
import os
import pickle
from multiprocessing.connection import Connection

from r2d2.envs.hosts import plain_pickle
from r2d2.envs.hosts.process import Call
from r2d2.envs.hosts.simulator import Simulator
from r2d2.errors import InputError, RunError
from r2d2.processes.supervisor import GaveUp


def serve(line: Connection, notes: int) -> None:
    """The first message says what to build, each later one is a request, and an empty one ends."""
    try:
        payload, seed = line.recv()
        settings, index, make = payload.open()
        settings = dataclasses.replace(settings, max_failures=1)  # A restart takes a new process.
        simulator = Simulator(settings, index, make, seed)
        simulator.built()
        line.send(None)
        while data := line.recv_bytes():
            if type(request := pickle.loads(data)) is Call:
                line.send(request.function(simulator))
            else:
                line.send_bytes(plain_pickle.dumps(simulator.advance(request)))
        simulator.close()
    except GaveUp as error:
        os.write(notes, error.cause.encode())
    except (InputError, RunError) as error:  # A restart would not mend it.
        line.send(error)
