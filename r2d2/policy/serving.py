"""Inference beside the learner, for actors that only simulate (after Espeholt et al. 2020)."""

import contextlib
import multiprocessing
import threading
from collections import defaultdict
from collections.abc import Mapping
from multiprocessing.connection import Connection, wait
from typing import Protocol

import numpy as np

from r2d2.data.spec import Arrays
from r2d2.devices.tensorflow_start import cause_of
from r2d2.errors import RunError
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import Runtime
from r2d2.policy.slots import SLOT, resident, with_slot

_POLL_SECONDS = 0.05  # For new actors, and for the end.


class SlotRuntime(Runtime, Protocol):
    def release(self, slots: list[int]) -> None:
        """Their streams have ended."""


class ServedRuntime:
    """An actor's end. It acts with whatever weights the server has."""

    def __init__(self, line: Connection, graph: PolicyGraph) -> None:
        self._line, self._policy, self.inputs = line, graph.env.policy, with_slot(graph)
        self._sent = self.inputs.keys() - resident(graph).keys()

    def set_weights(self, flat: np.ndarray) -> None:
        pass

    def run(self, inputs: Arrays) -> Arrays:
        self._line.send((self._policy, {name: inputs[name] for name in self._sent}))
        if isinstance(reply := self._line.recv(), Exception):
            raise reply
        return reply


class InferenceServer:
    """All requests that came while the device was busy make its next batch."""

    def __init__(self, policies: PolicySet, runtimes: Mapping[str, SlotRuntime]) -> None:
        self._policies, self._runtimes = policies, runtimes
        self._slots: dict[Connection, dict[str, list[int]]] = {}  # Each actor's, by policy.
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="inference", daemon=True)
        self._thread.start()

    def line(self) -> Connection:
        """For one actor. Its state is forgotten when it closes this."""
        ours, theirs = multiprocessing.Pipe()
        self._slots[ours] = defaultdict(list)
        return theirs

    def set_weights(self, flat: np.ndarray) -> None:
        for name, own in self._policies.parts(flat).items():
            self._runtimes[name].set_weights(own)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for line in self._slots:
            line.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            requests = defaultdict[str, dict[Connection, Arrays]](dict)
            for line in wait(list(self._slots), _POLL_SECONDS):
                assert isinstance(line, Connection)
                try:
                    policy, inputs = line.recv()
                    requests[policy][line] = inputs
                except (EOFError, OSError):
                    for name, slots in self._slots.pop(line).items():
                        self._runtimes[name].release(slots)
                    line.close()
            for policy, own in requests.items():
                for line, reply in zip(own, self._replies(policy, own), strict=True):
                    with contextlib.suppress(OSError):  # It has died, which the next read shows.
                        line.send(reply)

    def _replies(self, policy: str, requests: dict[Connection, Arrays]) -> list[Arrays | RunError]:
        parts = list(requests.values())
        try:
            batch = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            outputs = self._runtimes[policy].run(batch)
        except Exception as error:
            text = (
                f"Acting on the learner's device failed: {cause_of(error)} Set actors.device=cpu."
            )
            return [RunError(text)] * len(parts)
        replies, start = list[Arrays | RunError](), 0
        for line, part in requests.items():
            own = {name: x[start : start + len(part[SLOT])] for name, x in outputs.items()}
            self._slots[line][policy] += own[f"next_{SLOT}"][part[SLOT] == 0].tolist()
            replies.append(own)
            start += len(part[SLOT])
        return replies
