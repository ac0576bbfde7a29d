"""Tries a config for the doctor: its environment, demonstrations, network and memory."""

import contextlib
from pathlib import Path
from typing import Any

from r2d2.actor.actor import make_actor
from r2d2.actor.assignment import Assignment
from r2d2.actor.local import NoActors
from r2d2.config.settings import Config
from r2d2.config.widening import from_step
from r2d2.data.datasets import read_episodes, spec_of
from r2d2.data.segment import SegmentSpec
from r2d2.devices import machine
from r2d2.errors import RunError
from r2d2.learner.state import Policies
from r2d2.loop.publisher import Publisher
from r2d2.messages import say
from r2d2.monitor.health import never_changed
from r2d2.ranks.group import Group
from r2d2.run.assembly import policies
from r2d2.run.assembly.plan import Plan, uses_ray
from r2d2.run.assembly.scoring import choose_scoring
from r2d2.run.assembly.simulators import check_simulator
from r2d2.run.assembly.stores import replay_size

_TRIAL_STEPS = 200
# Measured with the CartPole and Pong presets.
_LEARNER_BYTES, _RAY_BYTES, _ACTOR_BYTES = 1.0e9, 0.3e9, 0.15e9


def dry_run(config: Config, group: Group, plan: Plan) -> tuple[str, list[str]]:
    """What it has found, and its warnings."""
    lines, warnings = list[str](), list[str]()
    indices = range(group.rank, group.rank + 1)
    with contextlib.ExitStack() as stack:
        actor: Any = NoActors(lambda: spec_of(config.demos, config.env))
        if config.env.id:
            assignment = Assignment(
                config.env,
                indices,
                0,
                serial=True,
                players=config.players,
                costs=tuple(config.constraints),
                relabel=config.relabel * config.uses_replay,
            )
            actor = stack.enter_context(contextlib.closing(make_actor(assignment)))
        probe = actor.probe(config.sequence.period)
        check_simulator(config, probe, lines.append)
        choose_scoring(config, probe.specs, None, lines.append)
        state = Policies(config.for_policies, probe.specs, "CPU:0")
        graph = policies.convert(config, state, policies.trace(config, state), lines.append)
        spec = policies.segment_spec(config, graph)
        if config.env.id:
            actor.start(graph, spec)
            actor.adopt(Publisher(state, graph, group.size).snapshot(0))
            rollouts = [actor.rollout() for _ in range(-(-_TRIAL_STEPS // spec.stride))]
            steps = sum(spec.steps_taken(rollout.segments) for rollout in rollouts)
            episodes = sum(len(rollout.outcomes) for rollout in rollouts)
            lines.insert(0, f"{config.env.id} took {steps} steps and ended {episodes} episodes")
            if names := [name for name, _ in rollouts[-1].constants]:
                warnings.append(str(never_changed(names, steps)))
    demos = config.demos
    for path in demos.paths if config.uses_demos and group.rank == 0 else []:
        read = read_episodes(Path(path), spec.env, config.env, demos, say)
        lengths = [len(episode.rewards) for episode in read]
        lines.append(f"{len(lengths)} demonstrations with {sum(lengths):,} steps")
    lines.append(f"The network has {graph.size:,} weights. A segment holds:")
    lines += [f"  {name:28} {field.describe()}" for name, field in spec.fields().items()]

    needs = _memory(config, group, plan, spec, probe.packed_row_bytes)
    needs["weights and optimizer"] = 2.0 * sum(array.nbytes for array in state.save().values())
    total, parts = sum(needs.values()), ", ".join(f"{k} {v / 1e9:.2f}" for k, v in needs.items())
    lines.append(f"Memory, without activations: about {total / 1e9:.1f} GB ({parts})")
    if (total - _LEARNER_BYTES) * group.local_size > machine.free_memory():
        raise RunError(
            "\n      ".join([*lines, "That is more than is free. Lower the largest part."])
        )
    return "\n      ".join(lines), warnings


def _memory(
    config: Config, group: Group, plan: Plan, spec: SegmentSpec, packed_row_bytes: float
) -> dict[str, float]:
    envs = plan.envs
    segment = sum(field.nbytes for field in spec.fields().values())
    batches = (plan.prefetch + 3) * from_step(plan.shapes, 0)[0].batch_size + config.queue_capacity
    needs = {
        "processes": _LEARNER_BYTES
        + _RAY_BYTES * uses_ray(config)
        + _ACTOR_BYTES * len(plan.actors),
        "segments in flight": segment * (group.share(batches) + envs * (plan.credits + 2)),
    }
    if config.learner.asynchronous and not config.ray.address:
        needs["learners and store"] = _LEARNER_BYTES * (1 + (config.learner.count or 2))
    if config.uses_replay:
        steps = group.share(config.replay.capacity)
        needs["replay"] = replay_size(spec, steps, envs, packed_row_bytes)[1]
    return needs
