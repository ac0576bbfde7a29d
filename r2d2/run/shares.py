"""A rank's share of the run's totals."""

from typing import NamedTuple

from r2d2.config.errors import InputError
from r2d2.config.settings import Config
from r2d2.learner.group import Group


class Shares(NamedTuple):
    batch_size: int
    actors: list[range]  # The run-wide index of each environment of each actor.
    total_envs: int

    @property
    def envs(self) -> int:
        return sum(map(len, self.actors))


def actors_for(cores: int, on_gpu: bool) -> int:
    # A CPU learner needs cores itself, and more actors than it can keep up with only add lag.
    return max(1, cores - 2 if on_gpu else min(cores // 2, 4))


def shares_of(config: Config, group: Group, wanted_here: int) -> Shares:
    """`wanted_here` is this rank's number of actors if the config leaves that to the cores."""
    count = config.actors.count
    if count is None:
        count = sum(group.gather(wanted_here))
    total = 1 if config.offline else max(count, 1) * config.actors.envs
    if config.actors.lockstep:  # A batch is one segment of each environment.
        total = config.learner.batch_size
    sizes = {"learner.batch_size": config.learner.batch_size}
    if not config.offline:
        sizes["actors.count × actors.envs"] = total
    for name, size in sizes.items():
        if size < group.size:
            raise InputError(f"{name} is {size}, too few for {group.size} learners. Raise it.")
    # Interleaved, so that each rank and actor gets the whole range of ε.
    own = range(1) if config.offline else range(group.rank, total, group.size)
    actors = min(max(group.share(count), 1), len(own))
    batch_size = group.share(config.learner.batch_size)
    return Shares(batch_size, [own[index::actors] for index in range(actors)], total)
