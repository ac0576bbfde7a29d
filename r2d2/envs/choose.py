"""Picks the kind of batch that a config asks for."""

from collections.abc import Sequence

from r2d2.config.settings import EnvSettings
from r2d2.envs.batch import EnvBatch
from r2d2.envs.make import is_atari
from r2d2.envs.native import AtariBatch, native_batch
from r2d2.envs.process_batch import ProcessBatch
from r2d2.envs.simulator import Simulator
from r2d2.envs.sync_batch import SyncBatch
from r2d2.envs.watchdog import pulse


def make_batch(
    settings: EnvSettings,
    indices: Sequence[int],
    seed: int,
    render: bool = False,
    together: bool = False,
) -> EnvBatch:
    """A batch with one environment for each run-wide index. `seed` is the first one's.

    With `together`, every row is of all environments, even if each has its own process.
    """
    with pulse.during("start"):
        if is_atari(settings):
            return AtariBatch(settings, len(indices))
        if settings.native and not render:
            return native_batch(settings, len(indices))
    if settings.processes and not render:
        return ProcessBatch(settings, indices, seed, together)
    extra = {"render_mode": "rgb_array"} if render else {}
    return SyncBatch(settings, [Simulator(settings, index, **extra) for index in indices], seed)
