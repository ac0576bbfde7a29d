"""Measures the whole pipeline, and each of its parts alone."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from r2d2.actor.actor import Actor, Post
from r2d2.actor.random_actions import RandomActions
from r2d2.config.layers import Overrides, Source
from r2d2.config.settings import Config, Stop
from r2d2.envs.choose import make_batch
from r2d2.envs.make import is_atari
from r2d2.learner.group import Group
from r2d2.learner.progress import Progress
from r2d2.monitor.display import say
from r2d2.run.placement import Placement, place
from r2d2.run.plan import checked_config
from r2d2.run.resume import Origin
from r2d2.run.signals import Signals
from r2d2.run.start import agree_on, join

if TYPE_CHECKING:
    from r2d2.run.assemble import Assembly

_WARM_UP_UPDATES = 3


def bench(source: Source, overrides: Overrides, seconds: float) -> dict[str, Any] | None:
    """Rates are environment steps per second over all ranks. Only rank 0 gets the result."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(Signals().installed())
        group = join(stack, source, overrides)
        config, _ = agree_on(group, lambda: (checked_config(source, overrides), None))
        config = dataclasses.replace(
            config,
            stop=Stop(),
            replay=dataclasses.replace(config.replay, save=False),
            eval=dataclasses.replace(config.eval, every=None),
            log=dataclasses.replace(config.log, every_seconds=0.25 * seconds, episodes=False),
        )
        tell = say if group.rank == 0 else lambda text: None
        placement = place(config, group, 0, stack)
        tell("\n".join(group.gather(placement.describe(config, group))))

        from r2d2.run.assemble import assemble

        parts = assemble(
            config, group, placement, Progress(config), lambda _: None, 0, Origin(), stack, tell
        )
        timer = _Timer(seconds)
        parts.learner.run(timer)
        result = timer.result()
        mixed = parts.stager.latest
        parts.learner.feed.close()
        per_update = result["pipeline"] / result["updates_per_second"]

        def update() -> float:
            parts.stager.stage(mixed)
            parts.learner.step()
            return 1

        time.sleep(1)  # The actors finish what they had credit for.
        updates = _rate(update, seconds / 2, group) / group.size
        result |= {"learner_alone": updates * per_update, "learner_updates_per_second": updates}
        if group.size > 1:
            result["allreduce_share"] = _allreduce_seconds(config, parts, group) * updates
            result["bytes_per_update"] = _gradient(config, parts).numpy().nbytes
        if not config.offline:
            result |= _actor_rates(config, placement, parts, seconds / 2, group)
        spec = parts.stager.spec
        result["bytes_per_step"] = sum(f.nbytes for f in spec.fields().values()) / spec.stride
        result["frames_per_step"] = _frames_per_step(config)
        result["bottleneck"] = "actors" if result["waiting_for_data"] > 0.25 else "learner"
        group.gather(None)
    return result if group.rank == 0 else None


class _Timer:
    """Hosts the learner's loop, and ends it some seconds after its warm-up."""

    signal = None

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._records: list[dict[str, Any]] = []

    def asked_to_stop(self) -> bool:
        records = self._records
        return (
            len(records) > 1
            and records[-1]["seconds"] - records[0]["seconds"] >= self._seconds
            and records[-1]["updates"] - records[0]["updates"] >= 8
        )

    def report(self, record: dict[str, Any]) -> None:
        if record["updates"] >= _WARM_UP_UPDATES:
            self._records.append(record)

    def checkpoint(self) -> None:
        pass

    def result(self) -> dict[str, Any]:
        first, *rest = self._records
        elapsed = rest[-1]["seconds"] - first["seconds"]
        return {
            "pipeline": (rest[-1]["env_steps"] - first["env_steps"]) / elapsed,
            "updates_per_second": (rest[-1]["updates"] - first["updates"]) / elapsed,
            "waiting_for_data": sum(x["time/waiting_for_data"] for x in rest) / len(rest),
        }


def _rate(work: Callable[[], float], seconds: float, group: Group) -> float:
    """Every rank makes the same number of calls, as `work` may be a collective."""
    began = time.perf_counter()
    work()
    work()
    calls = group.broadcast(max(3, int(2 * seconds / (time.perf_counter() - began))))
    began = time.perf_counter()
    done = sum(work() for _ in range(calls))
    return sum(group.gather(done / (time.perf_counter() - began)))


def _gradient(config: Config, parts: "Assembly") -> Any:
    import tensorflow as tf

    size = sum(weight.numpy().size for weight in parts.learner.state.agent.model.trainable)
    return tf.zeros([size], tf.float16 if config.learner.compression == "fp16" else tf.float32)


def _allreduce_seconds(config: Config, parts: "Assembly", group: Group) -> float:
    """The collectives of one train step, with nothing to compute between them."""
    import tensorflow as tf

    with tf.device(parts.stager.device):
        tensors = [_gradient(config, parts), tf.zeros([len(parts.learner.step.names)])]
        reduce = tf.function(lambda: [group.sum_tensor(tf.identity(x)) for x in tensors])
        reduce()
        return group.size / _rate(lambda: float(reduce()[1][0] + 1), 1.0, group)


def _actor_rates(
    config: Config, placement: Placement, parts: "Assembly", seconds: float, group: Group
) -> dict[str, float]:
    """For one actor on each rank, in the learner's process."""
    spec, shares = parts.stager.spec, placement.shares
    # Indices after the run's own, whose simulators still hold their ports.
    own = shares.actors[0]
    indices = range(own.start + shares.total_envs, own.stop + shares.total_envs, own.step)
    with contextlib.closing(make_batch(config.env, indices, 0)) as envs:
        row = envs.reset(list(indices))
        actions = [RandomActions(spec.env, seed).step(row)[0] for seed in range(spec.stride)]
        policy, varies = RandomActions(spec.env, 0), spec.env.mask or config.env.processes

        def simulate() -> float:
            nonlocal row
            steps = 0
            for chosen in actions:
                row = envs.step(policy.step(row)[0] if varies else chosen)
                steps += int((~row["first"]).sum())
            return steps

        rates = {"environments_alone": _rate(simulate, seconds, group)}
    with contextlib.closing(Actor(Post(config.env, indices, 0))) as actor:
        actor.start(parts.graph, spec)
        actor.adopt(parts.learner.state.release(0, 2 * shares.total_envs))
        rates["actor_alone"] = _rate(
            lambda: spec.steps_taken(actor.rollout().segments), seconds, group
        )
    return rates


def _frames_per_step(config: Config) -> int:
    return (
        config.env.kwargs.get("frameskip", 4) if is_atari(config.env) else config.env.action_repeat
    )
