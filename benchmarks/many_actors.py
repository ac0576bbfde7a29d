"""What one reader and the parameter store spend on each rollout of 64 light actors on Ray.

The actors stand in for real ones: they take new weights, sleep, and send the same segments again.
They share the cores, so the limits come from CPU time and not from the rate.
"""

import argparse
import contextlib
import os
import time
from functools import partial
from typing import Any

import numpy as np
import psutil

from r2d2.actor import pool
from r2d2.actor.assignment import Assignment
from r2d2.cluster.private_ray import PrivateRay
from r2d2.config.environment import EnvSettings
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.devices.tensorflow_start import import_tensorflow
from r2d2.pipeline.rollout import PolicyWeights, Rollout
from r2d2.ranks.group import Group

SHAPES = {"cartpole": ((4,), "float32", 1, 64), "pong": ((84, 84), "uint8", 4, 1024)}
WEIGHTS = {"cartpole": 42_000, "pong": 3_800_000}


def segment_spec(kind: str) -> SegmentSpec:
    shape, dtype, stack, state = SHAPES[kind]
    leaves = (
        Leaf((), "box", shape, dtype, (0,), (255,)),
        Leaf((), "discrete", (), "int64", (0,), (1,)),
    )
    return SegmentSpec(EnvSpec(leaves[:1], leaves[1:], None, stack), 0, 20, 20, state, {})


class StandIn:
    version = -1

    def __init__(self, spec: SegmentSpec, envs: int, seconds: float) -> None:
        self._segments = {name: field.zeros(envs) for name, field in spec.fields().items()}
        self._seconds, self._random = seconds, np.random.default_rng()

    def adopt(self, newest: PolicyWeights) -> None:
        self.version = newest.version

    def rollout(self) -> Rollout:
        time.sleep(self._seconds * self._random.uniform(0.5, 1.5))
        return Rollout(self._segments, [], [], {})

    def close(self) -> None:
        pass


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def measure(actors: Any, spec: SegmentSpec, kind: str, options: argparse.Namespace) -> None:
    import_tensorflow()
    from r2d2.pipeline.queue import SegmentQueue

    queue, own = SegmentQueue(spec, "fifo", 4 * options.envs, 0, 0), psutil.Process()
    weights = np.zeros(WEIGHTS[kind], np.float32)
    actors.publish(PolicyWeights(0, weights, {}), True)
    actors.expect(0, True)
    (store,) = [x for x in own.children(True) if "ray::ParameterStore" in " ".join(x.cmdline())]
    reader, *others = own.cpu_affinity()  # As on a cluster, the reader has a core to itself.
    for process in own, *own.children(True):
        for thread in process.threads():
            os.sched_setaffinity(thread.id, [reader] if process is own else others)
    version = 0
    for _ in range(4):
        began, count, published = time.monotonic(), 0, 0.0
        before = cpu_seconds(own), cpu_seconds(store)
        while (seconds := time.monotonic() - began) < 4:
            if rollout := actors.next_rollout(0.2):
                queue.put(rollout.segments)
                queue.take(options.envs)
                count += 1
            if seconds - published > 1 / options.publications:
                version, published = version + 1, seconds
                actors.publish(PolicyWeights(version, weights, {}), False)
        spent = (np.array([cpu_seconds(own), cpu_seconds(store)]) - before) / count * 1e3
        print(
            f"{count / seconds:.0f} rollouts a second, with {spent[0]:.2f} ms in the reader and "
            f"{spent[1]:.2f} ms in the store for each"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=list(SHAPES), help="the size of segments and weights")
    parser.add_argument("--actors", type=int, default=64)
    parser.add_argument("--envs", type=int, default=32, help="of each")
    parser.add_argument("--rate", type=float, default=400, help="rollouts a second that they offer")
    parser.add_argument("--publications", type=float, default=5, help="in a second")
    options, group = parser.parse_args(), Group()
    spec = segment_spec(options.kind)
    stand_in = partial(StandIn, spec, options.envs, options.actors / options.rate)
    pool._actor_maker = lambda assignment, restarts: stand_in  # type: ignore[assignment]
    env = EnvSettings(id="CartPole-v1")
    assignments = [Assignment(env, range(n, n + 1), 0) for n in range(options.actors)]
    with contextlib.ExitStack() as stack:
        private = stack.enter_context(contextlib.closing(PrivateRay(2)))
        from r2d2.cluster.ray_connection import connection
        from r2d2.cluster.ray_transport import RayTransport

        stack.enter_context(connection(private.address(), False, group))
        actors = pool.ActorPool(RayTransport(False, group), 2, assignments, None, False)
        measure(stack.enter_context(contextlib.closing(actors)), spec, options.kind, options)


if __name__ == "__main__":
    main()
