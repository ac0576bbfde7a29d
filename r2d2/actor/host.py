"""Hosts an actor, or another part of a run, in its own process. Nothing here loads TensorFlow."""

import contextlib
import gc
import os
import time
from collections.abc import Iterator
from typing import Any

from r2d2.devices import machine
from r2d2.envs.hosts import watchdog
from r2d2.envs.hosts.payload import Payload
from r2d2.pipeline.rollout import Width


class ActorHost:
    """Once a call has raised, all later ones raise the same."""

    notes = 2  # The file descriptor for the cause of a hang.
    has_simulators = True  # They may need a GPU, and see those that the learner does.
    _error: Exception | None = None

    def build(self, payload: Payload, gpu: machine.Gpu | None) -> None:
        os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
        with self._guard():
            if gpu or not self.has_simulators:  # Asking Ray for none does not hide them.
                machine.show_only(gpu)
            make, settings = payload.open()
            watchdog.watch(settings, self.notes)
            self._hosted = make()
            gc.freeze()  # Each collection would walk all that was imported again.
            gc.set_threshold(20_000)  # A step of many environments passes the default.

    def call(self, method: str, *arguments: Any) -> Any:
        with self._guard():
            return getattr(self._hosted, method)(*arguments)

    def ready(self) -> None:
        with self._guard():
            pass

    def follow(self, store: Any) -> None:
        self._store = store

    def rollout(self, least_version: int, places: Any, width: Width) -> Any:
        with self._guard():
            self._hosted.places = places
            # The weights may still be on their way, and a store that was restarted is empty.
            pause = 0.001
            while True:
                if newer := self._newer_weights(self._store, self._hosted.version):
                    self._hosted.adopt(newer)
                if self._hosted.version >= least_version:
                    self._hosted = self._hosted.at_width(width)
                    return self._hosted.rollout()
                time.sleep(pause := min(2 * pause, 0.1))

    def close(self) -> None:
        self._hosted.close()

    def _newer_weights(self, store: Any, version: int) -> Any:
        return store.newer_than(version)

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        if self._error:
            raise self._error
        try:
            yield
        except Exception as error:
            self._error = error
            raise
