"""Fits the sizes that a config leaves open to the hardware on which its run begins."""

import math
from typing import Any, NamedTuple

from r2d2.config.layout import MAX_BATCH, MAX_ENVS
from r2d2.config.settings import Config

# What one default batch, with its environments, keeps busy.
_RANKS = 4
_CORES = 32  # Of one rank.
_GPU_BATCHES = 2  # For an agent that does not widen.
_GPU_MINIBATCHES = 5  # Each optimizer step of an LSTM is about 240 kernel launches.
_GPU_LAST_STAGE = 10_000_000
_GPU_LAST_GROWTH = 4


class Hardware(NamedTuple):
    """The default is that on which an agent's table holds as it stands."""

    cores: int = 2  # Of each rank.
    gpu: bool = False  # Each rank has one.
    ranks: int = 1

    def trains_on_gpu(self, config: Config) -> bool:
        return self.gpu and config.learner.device != "cpu"


def fitted(config: Config, hardware: Hardware) -> dict[str, Any]:
    """Further defaults, for a config that has its agent's batch."""
    batches = config.stages_of("learner.batch_size")
    envs = config.stages_of("actors.total_envs")
    minibatches = config.stages_of("learner.minibatches")
    widen_at = config.learner.widen_at
    scale = math.ceil(hardware.ranks / _RANKS)
    if config.actors.count != 0 and not config.offline:
        scale *= max(1, hardware.cores // _CORES)
    batch_scale = scale
    if hardware.trains_on_gpu(config):
        if widen_at:  # A GPU would be idle in the narrow stages.
            widen_at = [0] * len(widen_at) + [_GPU_LAST_STAGE]
            batches.append(_GPU_LAST_GROWTH * batches[-1])
            envs.append(_GPU_LAST_GROWTH * envs[-1])
            minibatches = [min(count, _GPU_MINIBATCHES) for count in minibatches]
        else:
            batch_scale *= _GPU_BATCHES
    return {
        "learner.widen_at": widen_at,
        "learner.batch_size": [min(batch_scale * size, MAX_BATCH) for size in batches],
        "learner.minibatches": minibatches,
        "actors.total_envs": [min(scale * count, MAX_ENVS) for count in envs],
    }
