"""Decides where a rank's learner and actors run, and starts them there."""

import contextlib
import socket
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from r2d2.actor.actor import Post
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.local import LocalActors
from r2d2.cluster.private_ray import PrivateRay
from r2d2.config.settings import Config
from r2d2.learner.group import Group
from r2d2.run.device import choose_device, cores_per_rank, inference_device
from r2d2.run.shares import Shares, actors_for, shares_of


class Placement(NamedTuple):
    device: str
    shares: Shares
    actors: Any  # LocalActors or RayActors.
    threaded: bool

    def describe(self, config: Config, group: Group) -> str:
        shares = self.shares
        where = "serial" if not self.threaded else f"actors {len(shares.actors)}"
        data = "offline" if config.offline else f"{where}, environments {shares.envs}"
        text = f"training on {self.device}, {data}, batch {shares.batch_size}"
        if config.uses_replay:
            text += f", replay {group.share(config.replay.capacity):,} steps"
        if group.size == 1:
            return text[0].upper() + text[1:]
        return f"Rank {group.rank} on {socket.gethostname()}: {text}, allreduce {group.backend}"


@contextlib.contextmanager
def _then_meet(group: Group) -> Iterator[None]:
    yield  # After an error, the others may be gone.
    group.gather(None)


def place(
    config: Config, group: Group, seed: int, stack: contextlib.ExitStack, start: int = 0
) -> Placement:
    cores, serial = cores_per_rank(group), config.actors.count == 0
    serial |= config.offline and not config.eval.every
    private = None
    if not serial and not config.ray.address and group.local_rank == 0:
        actors = min(config.actors.count or actors_for(cores, False), cores) * group.local_size
        private = PrivateRay(actors + 1 + bool(config.eval.every))
        stack.callback(private.close)
    device = choose_device(config.learner, group, serial)
    shares = shares_of(config, group, actors_for(cores, device.startswith("GPU")))
    post = partial(
        Post,
        config.env,
        seed=seed,
        log_episodes=config.log.episodes,
        start=start,
        lockstep=config.actors.lockstep,
        device=inference_device(config.actors, group, serial),
    )
    posts = [post(indices) for indices in shares.actors]
    evaluator = None
    if config.eval.every and group.rank == 0:
        indices = range(shares.total_envs, shares.total_envs + config.actors.envs)
        evaluator = partial(Evaluator, config.env, config.eval, indices)
    if serial:
        local = LocalActors(posts[0], evaluator)
        stack.callback(local.close)
        return Placement(device, shares, local, False)

    from r2d2.cluster.ray_actors import RayActors
    from r2d2.cluster.ray_connection import connection

    addresses = group.gather((group.host, private.address() if private else None))
    own = next((address for host, address in addresses if address and host == group.host), None)
    # The first rank of a host ends its Ray, so it waits until the others have left.
    stack.enter_context(_then_meet(group))
    stack.enter_context(connection(own or str(config.ray.address), own is None, group))
    remote = RayActors(config, posts, evaluator, group)
    stack.callback(remote.close)
    return Placement(device, shares, remote, not config.offline)
