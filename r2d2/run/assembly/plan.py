"""What one rank does: its share of the run's totals, with what follows the machine resolved."""

import math
import socket
from typing import NamedTuple

from r2d2.config.layout import MAX_ENVS, ActorSettings, LearnerSettings
from r2d2.config.settings import Config
from r2d2.config.widening import Shape, shapes
from r2d2.devices.device import cores_per_rank
from r2d2.devices.machine import Gpu, gpus_to_hand_out
from r2d2.errors import InputError
from r2d2.ranks.group import Group

# On a CPU, XLA speeds up networks that are ruled by the overhead of ops, and slows down the rest.
_SMALL_BELOW_WEIGHTS = 500_000
_GRID_SIDE = 16  # A picture up to this size costs too little for a convolution's speed to matter.


class Plan(NamedTuple):
    device: str
    inference_device: str
    actors_gpu: Gpu | None
    central: bool | None  # The learner's device acts for the actors. None leaves it to the network.
    cores: int
    serial: bool  # Nothing runs outside this process.
    offline: bool
    shapes: list[Shape]  # Of all stages. The sizes below are those of the first.
    batch_size: int
    actors: list[range]  # The run-wide index of each environment of each actor.
    total_envs: int
    queue_capacity: int
    queue_reserve: int  # What a shuffle queue keeps back.
    replay_steps: int  # 0 without replay.
    min_fill: int
    prefetch: int
    credits: int
    xla: bool | None  # None leaves it to the network.
    tf32: bool | None  # The same.
    asynchronous: bool = False  # Other processes train, and `device` only holds a copy.

    @property
    def envs(self) -> int:
        return sum(map(len, self.actors))

    @property
    def threaded(self) -> bool:
        """Reading and staging have threads of their own."""
        return not (self.serial or self.offline) and self.prefetch > 0

    @property
    def on_gpu(self) -> bool:
        return self.device.startswith("GPU")

    def compiles(self, weights: int, side: int, pools_grids: bool) -> bool:
        """`side` is that of the largest picture, or 0."""
        # On a CPU, XLA takes twice as long over the pooled torso's second convolution.
        cheap_side = 0 if pools_grids else _GRID_SIDE
        small = _is_small(weights, side > cheap_side)
        return (self.on_gpu or small) if self.xla is None else self.xla

    def acts_centrally(self, weights: int) -> bool:
        """A core runs a small network in less time than the way to a GPU and back takes."""
        return not _is_small(weights, False) if self.central is None else self.central

    def uses_tf32(self, weights: int, images: bool) -> bool:
        """A small network's time goes to launching kernels, so rounding would buy it nothing."""
        wanted = not _is_small(weights, images) if self.tf32 is None else self.tf32
        return wanted and self.on_gpu

    def describe(self, group: Group) -> str:
        where = f"actors {len(self.actors)}" if not self.serial else "serial"
        data = "offline" if self.offline else f"{where}, environments {self.envs}"
        how = "asynchronously" if self.asynchronous else f"on {self.device}"
        text = f"training {how}, {data}, batch {self.batch_size}"
        if self.replay_steps:
            text += f", replay {self.replay_steps:,} steps"
        if group.size == 1:
            return text[0].upper() + text[1:]
        return f"Rank {group.rank} on {socket.gethostname()}: {text}, allreduce {group.backend}"


def _is_small(weights: int, images: bool) -> bool:
    return weights < _SMALL_BELOW_WEIGHTS and not images


def is_serial(config: Config) -> bool:
    return config.actors.count == 0 or (config.offline and not config.eval.every)


def actors_on_ray(config: Config) -> bool:
    return not is_serial(config) and bool(config.ray.address or config.actors.transport == "ray")


def uses_ray(config: Config) -> bool:
    return actors_on_ray(config) or config.learner.asynchronous


def learners_gpus(settings: LearnerSettings) -> int:
    """Those of this host that asynchronous learners may take."""
    return gpus_to_hand_out() if settings.asynchronous and settings.device != "cpu" else 0


def actors_for(cores: int, on_gpu: bool) -> int:
    """A CPU learner needs cores itself. On two, the second actor works while the learner waits."""
    return max(min(cores, 2), cores - 2 if on_gpu else cores // 2)


def make_plan(config: Config, group: Group, device: str, cores: int | None = None) -> Plan:
    """Every rank must call this together. `cores` are those of a rank on another host."""
    cores = cores or cores_per_rank(group)
    serial, count = is_serial(config), config.actors.count
    on_gpu = device.startswith("GPU")
    if count is None:
        count = sum(group.gather(actors_for(cores, on_gpu or learners_gpus(config.learner) > 0)))
        count = count if config.actors.envs else min(count, config.actors.total_envs)
    if config.has_one_simulator and group.size > 1 and not config.offline:
        raise InputError(f"actors.total_envs is 1, too few for {group.size} learners. Raise it.")
    # Each rank needs a segment and an environment, whatever the config says.
    stages = [x._replace(batch_size=max(x.batch_size, group.size)) for x in shapes(config)]
    total = max(count, 1) * (config.actors.envs or 0) or max(config.actors.total_envs, count)
    total = 1 if config.offline else max(total, group.size)
    if config.actors.lockstep:  # A batch is one segment of each environment.
        total = stages[0].batch_size
    if total > MAX_ENVS:
        raise InputError(f"actors.count × actors.envs is {total:,}, and the limit is {MAX_ENVS:,}.")
    # Interleaved, so that each rank and actor gets the whole range of ε.
    own = range(1) if config.offline else range(group.rank, total, group.size)
    actors = min(max(group.share(count), 1), len(own))
    batch_size = group.share(stages[0].batch_size)
    capacity = max(1, group.share(config.queue_capacity))
    reserve = capacity // 2 if config.queue.kind == "shuffle" else 0
    # A copy to a GPU starts when the work queued before it ends, so it needs a longer lead. On a
    # CPU, only replay is work enough for a thread, and only if that has a core.
    prefetch = 2 if on_gpu else int(cores > 2 and (config.uses_replay or config.uses_demos))
    prefetch = prefetch if config.learner.prefetch is None else config.learner.prefetch
    if serial or config.offline or not prefetch:  # No other thread would make room.
        capacity = reserve + max(
            group.share(x.batch_size) + 2 * math.ceil(len(own) * x.envs_growth) for x in stages
        )
    central = _central(config, on_gpu)
    return Plan(
        device,
        *(("CPU:0", None) if central else _inference(config.actors, group, serial)),
        central,
        cores,
        serial,
        config.offline,
        stages,
        batch_size,
        [own[index::actors] for index in range(actors)],
        total,
        capacity,
        reserve,
        max(1, group.share(config.replay.capacity)) if config.uses_replay else 0,
        group.share(config.replay.min_fill),
        prefetch,
        config.actors.credits or (2 if actors == 1 or config.ray.address else 1),
        config.learner.xla,
        config.learner.tf32,
        config.learner.asynchronous,
    )


def _central(config: Config, on_gpu: bool) -> bool | None:
    actors = config.actors
    if not on_gpu or config.offline or is_serial(config) or actors_on_ray(config):
        return False
    if actors.device == "auto":
        return None if actors.runtime == "auto" else False
    return actors.device == "gpu" and actors.gpu is None


def _inference(settings: ActorSettings, group: Group, serial: bool) -> tuple[str, Gpu | None]:
    """A serial actor is in the learner's process, which sees the rank's GPU alone."""
    if settings.device != "gpu":
        return "CPU:0", None
    if serial:
        return f"GPU:{settings.gpu or 0}", None
    return "GPU:0", Gpu(group.local_rank, False) if settings.gpu is None else Gpu(
        settings.gpu, True
    )
