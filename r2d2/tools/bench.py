"""Measures the whole pipeline, and each of its parts alone."""

import contextlib
import dataclasses
import time
from typing import Any

from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.settings import Config
from r2d2.config.supervision import StopSettings
from r2d2.envs.registry import is_atari
from r2d2.messages import say
from r2d2.processes.signals import Signals
from r2d2.run.assembly.placement import place
from r2d2.run.start.ranks import agree_on, join
from r2d2.run.start.request import checked_config, hardware_of
from r2d2.run.start.resume import Origin
from r2d2.tools.bottleneck import diagnose

_WARM_UP_UPDATES = 3


def bench(source: ConfigSource, overrides: Overrides, seconds: float) -> dict[str, Any] | None:
    """Rates are environment steps per second over all ranks. Only rank 0 gets the result."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(Signals().installed())
        group = join(stack, source, overrides)
        config, _ = agree_on(
            group, lambda: (checked_config(source, overrides, hardware_of(group)), None)
        )
        if config.learner.asynchronous:
            say("This measures one learner. `time/train` in a run shows how busy async ones are.")
        at_once = [0] * config.learner.widen_at.count(0)  # It keeps its shape.
        config = dataclasses.replace(
            config,
            learner=dataclasses.replace(config.learner, mode="allreduce", widen_at=at_once),
            stop=StopSettings(),
            replay=dataclasses.replace(config.replay, save=False),
            eval=dataclasses.replace(config.eval, every=None),
            log=dataclasses.replace(config.log, every_seconds=0.25 * seconds, episodes=False),
        )
        tell = say if group.rank == 0 else lambda text: None
        placement = place(config, group, 0, stack)
        tell("\n".join(group.gather(placement.plan.describe(group))))

        from r2d2.run.assembly.assemble import assemble
        from r2d2.tools import bench_parts

        parts = assemble(config, group, placement, lambda _: None, 0, Origin(), stack, tell)
        timer = _Timer(seconds)
        parts.learner.run(timer)
        result = timer.result()
        parts.learner.feed.close()
        time.sleep(1)  # The actors finish what they had credit for.
        per_update = result["pipeline"] / result["updates_per_second"]
        result |= bench_parts.learner(parts, per_update, seconds / 2, group)
        if not config.offline:
            placement.actors.close()  # There may be licences for no more simulators than theirs.
            result |= bench_parts.actor(placement, parts, seconds / 2, group)
        if not config.offline and result["pipeline"]:
            costs = sum(result[f"cpu_seconds_per_step_{x}"] for x in bench_parts.PARTS)
            result["cpu_limit"] = sum(group.gather(placement.plan.cores)) / costs
            actor = result.pop("cpu_seconds_per_step_actor")
            result["actor_cores_needed"] = result["learner_alone"] * actor / group.size
        spec = parts.learner.trainer.spec
        result["bytes_per_step"] = sum(f.nbytes for f in spec.fields().values()) / spec.stride
        result["device"] = placement.plan.device
        result["acts_centrally"] = placement.plan.acts_centrally(parts.graph.size)
        result["frames_per_step"] = _frames_per_step(config)
        result |= diagnose(result, config, placement.plan)._asdict()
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

    def updated(self) -> None:
        pass

    def called_off(self) -> bool:
        return False

    def saving(self) -> dict[str, float]:
        return {}

    def save(self, vote: Any, begin: bool) -> None:
        pass

    def result(self) -> dict[str, Any]:
        first, *rest = self._records
        elapsed = rest[-1]["seconds"] - first["seconds"]
        return {
            "pipeline": (rest[-1]["env_steps"] - first["env_steps"]) / elapsed,
            "updates_per_second": (rest[-1]["updates"] - first["updates"]) / elapsed,
        } | {
            name: sum(record.get(f"time/{name}", 0) for record in rest) / len(rest)
            for name in ("waiting_for_data", "publishing", "mix", "stage")
        }


def _frames_per_step(config: Config) -> int:
    env = config.env
    return env.kwargs.get("frameskip", 4) if env.id and is_atari(env.id) else env.action_repeat
