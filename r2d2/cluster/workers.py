"""What runs inside Ray's worker processes. Nothing here loads TensorFlow."""

import contextlib
import gc
import os
import time
import uuid
from typing import Any

from r2d2.cluster.ray_switches import import_ray
from r2d2.envs import watchdog
from r2d2.envs.payload import Payload
from r2d2.system import machine

ray = import_ray()


class ParameterStore:
    """Holds a reference to the newest weights. Ray copies their bytes once to each host."""

    def __init__(self) -> None:
        self._version, self._weights = -1, list[Any]()
        self._life = uuid.uuid4().hex

    def put(self, version: int, weights: list[Any]) -> str:
        """The reference is in a list so that Ray does not fetch it here.

        The result changes when Ray has restarted the store.
        """
        if version >= self._version:  # A repeat of older ones may come after newer ones.
            self._version, self._weights = version, weights
        return self._life

    def newer_than(self, version: int) -> list[Any]:
        return self._weights if self._version > version else []


class Worker:
    """Hosts an Actor or an Evaluator. Once a call has raised, all later ones raise the same."""

    _error: Exception | None = None

    def build(self, payload: Payload, gpu: machine.Gpu | None) -> None:
        os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
        with self._guard():
            machine.show_only(gpu)  # Asking Ray for none does not hide them.
            make, settings = payload.open()
            watchdog.watch(settings)
            self._hosted = make()
            gc.freeze()  # Each collection would walk all of Ray's objects again.
            gc.set_threshold(20_000)  # A step of many environments passes the default.

    def call(self, method: str, *arguments: Any) -> Any:
        with self._guard():
            return getattr(self._hosted, method)(*arguments)

    def ready(self) -> None:
        with self._guard():
            pass

    def rollout(self, store: Any, least_version: int) -> Any:
        with self._guard():
            # The weights may still be on their way, and a store that was restarted is empty.
            pause = 0.001
            while self._update(store) < least_version:
                time.sleep(pause := min(2 * pause, 0.1))
            return self._hosted.rollout()

    def close(self) -> None:
        self._hosted.close()

    def _update(self, store: Any) -> int:
        with contextlib.suppress(ray.exceptions.RayActorError):
            if newer := ray.get(store.newer_than.remote(self._hosted.version)):
                self._hosted.adopt(ray.get(newer[0]))
        return self._hosted.version

    @contextlib.contextmanager
    def _guard(self) -> Any:
        if self._error:
            raise self._error
        try:
            yield
        except Exception as error:
            self._error = error
            raise
