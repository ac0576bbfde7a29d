"""Checks an installation and, given a config, its environment, network and memory."""

import contextlib
import importlib.metadata
import importlib.util
import shutil
import socket
import traceback
from collections.abc import Callable
from pathlib import Path

from r2d2.actor.actor import Actor, Post
from r2d2.cluster.private_ray import PrivateRay
from r2d2.config.errors import InputError, RunError
from r2d2.config.layers import Overrides, Source
from r2d2.config.settings import Config, Learner
from r2d2.data.datasets import read_episodes
from r2d2.data.segment import SegmentSpec
from r2d2.learner.group import Group
from r2d2.policy.tensorflow_start import import_tensorflow
from r2d2.run import machine
from r2d2.run.device import choose_device
from r2d2.run.plan import checked_config
from r2d2.run.shares import actors_for, shares_of
from r2d2.run.start import agree_on, join
from r2d2.run.stores import replay_size

_LEAST_SHARED_BYTES = 2**30
_TRIAL_STEPS = 200
# Measured with the CartPole and Pong presets.
_LEARNER_BYTES, _RAY_BYTES, _ACTOR_BYTES = 1.0e9, 0.3e9, 0.15e9


def doctor(source: Source | None, overrides: Overrides, show: Callable[[str], None]) -> int:
    """Gives the exit code. Under a launcher, every rank checks and rank 0 shows it all."""
    with contextlib.ExitStack() as stack:
        group, config = join(stack, source, overrides), None
        if source is not None:
            config, _ = agree_on(group, lambda: (checked_config(source, overrides), None))
        checks: dict[str, Callable[[], str]] = {
            "device": lambda: _device(config.learner if config else Learner(), group),
            "cores": lambda: f"{machine.cores()}, with {machine.free_memory() / 1e9:.1f} GB free",
            "shared memory": _shared_memory,
            "Ray": _ray,
            "Horovod": lambda: _horovod(group),
        }
        if config:
            envs = shares_of(config, group, actors_for(machine.cores(), False)).envs
            checks["config"] = lambda: _config(config, group, envs)
        lines, code = [f"Rank {group.rank} on {socket.gethostname()}"] * (group.size > 1), 0
        for name, check in checks.items():
            try:
                lines.append(f"ok    {name}: {check()}")
            except Exception as error:  # One failure must not hide the other checks.
                known = isinstance(error, InputError | RunError)
                lines.append(f"FAIL  {name}: {error if known else traceback.format_exc()}")
                code = 1
        reports = group.gather(("\n".join(lines), code))
        if group.rank == 0:
            show("\n".join(text for text, _ in reports))
        group.gather(None)
    return max(code for _, code in reports)


def _device(settings: Learner, group: Group) -> str:
    return f"{choose_device(settings, group)}, with TensorFlow {import_tensorflow().__version__}"


def _shared_memory() -> str:
    if not Path("/dev/shm").is_dir():
        return "no /dev/shm, so Ray keeps segments in its temporary folder"
    free = shutil.disk_usage("/dev/shm").free
    if free < _LEAST_SHARED_BYTES:
        raise RunError(
            f"/dev/shm has {free / 1e6:.0f} MB free, so Ray would pass segments through the disk. "
            "In Docker, add --shm-size=4g."
        )
    return f"{free / 1e9:.1f} GB free"


def _ray() -> str:
    with contextlib.closing(PrivateRay(0)) as ray:
        return f"{importlib.metadata.version('ray')} starts, at {ray.address()}"


def _horovod(group: Group) -> str:
    if group.size > 1:
        return f"{group.size} ranks, allreduce {group.backend}"
    if importlib.util.find_spec("horovod") is None:
        return "not installed; only several learners need it (r2d2 install-horovod)"
    from r2d2.cluster.horovod_group import built_backends

    return f"loads, with {', '.join(built_backends())}"


def _config(config: Config, group: Group, envs: int) -> str:
    from r2d2.learner.state import LearnerState
    from r2d2.learner.trace import trace_policy

    lines: list[str] = []
    with contextlib.closing(Actor(Post(config.env, range(group.rank, group.rank + 1), 0))) as actor:
        probe = actor.probe(config.sequence.stride or config.sequence.length)
        state = LearnerState(config, probe.spec, "CPU:0")
        graph = trace_policy(state.agent, config, lines.append)
        spec = SegmentSpec.of(probe.spec, config, graph.state_size, graph.extras)
        actor.start(graph, spec)
        actor.adopt(state.release(0, group.size))
        rollouts = [actor.rollout() for _ in range(-(-_TRIAL_STEPS // spec.stride))]
    steps = sum(spec.steps_taken(rollout.segments) for rollout in rollouts)
    episodes = sum(len(rollout.outcomes) for rollout in rollouts)
    lines.insert(0, f"{config.env.id} took {steps} steps and ended {episodes} episodes")
    if config.uses_demos and config.demos.path and group.rank == 0:
        demos = config.demos
        read = read_episodes(
            Path(str(demos.path)), spec.env, config.env, demos.limit, demos.preprocessed
        )
        lengths = [len(episode.rewards) for episode in read]
        lines.append(f"{len(lengths)} demonstrations with {sum(lengths):,} steps")
    lines.append(f"The network has {graph.size:,} weights. A segment holds:")
    lines += [f"  {name:28} {field.describe()}" for name, field in spec.fields().items()]

    segment = sum(field.nbytes for field in spec.fields().values())
    batches = (config.learner.prefetch + 3) * config.learner.batch_size + (
        config.queue.capacity or 0
    )
    needs = {
        "processes": _LEARNER_BYTES + _RAY_BYTES + _ACTOR_BYTES * -(-envs // config.actors.envs),
        "weights and optimizer": 2.0 * sum(array.nbytes for array in state.save().values()),
        "segments in flight": segment * (group.share(batches) + envs * (config.actors.credits + 2)),
    }
    if config.uses_replay:
        steps = group.share(config.replay.capacity)
        needs["replay"] = replay_size(spec, steps, envs, probe.packed_row_bytes)[1]
    total, parts = sum(needs.values()), ", ".join(f"{k} {v / 1e9:.2f}" for k, v in needs.items())
    lines.append(f"Memory, without activations: about {total / 1e9:.1f} GB ({parts})")
    if (total - _LEARNER_BYTES) * group.local_size > machine.free_memory():
        raise RunError(
            "\n      ".join([*lines, "That is more than is free. Lower the largest part."])
        )
    return "\n      ".join(lines)
