"""What runs inside Ray's worker processes. Nothing here loads TensorFlow."""

import contextlib
import uuid
from typing import Any

from r2d2.actor.host import ActorHost
from r2d2.cluster.ray_switches import import_ray
from r2d2.processes.kept import KeptProcess

ray = import_ray()

# A gradient is read once. Through the object stores of two hosts, it would take several times as
# long as in the call itself.
_LIMITS = ("RAY_max_direct_call_object_size", "RAY_task_rpc_inlined_bytes_limit")
_INLINE = {"env_vars": dict.fromkeys(_LIMITS, str(128 * 2**20))}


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


class Worker(ActorHost):
    runtime_env = None

    def __init__(self) -> None:
        KeptProcess.behind_a_decoy = True

    def _newer_weights(self, store: Any, version: int) -> Any:
        with contextlib.suppress(ray.exceptions.RayActorError):
            return next(map(ray.get, ray.get(store.newer_than.remote(version))), None)


class Learner(ActorHost):
    """An asynchronous one. Ray names a process after its class."""

    runtime_env, has_simulators = _INLINE, False


class OptimizerStore(ActorHost):
    """Theirs."""

    runtime_env, has_simulators = _INLINE, False
