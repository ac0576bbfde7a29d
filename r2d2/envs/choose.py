"""Picks the kind of batch that a config asks for."""

from collections.abc import Sequence

import psutil

from r2d2.config.environment import EnvSettings
from r2d2.envs.batch import EnvBatch
from r2d2.envs.game_batch import GameBatch
from r2d2.envs.make import is_atari
from r2d2.envs.native import AtariBatch, native_batch
from r2d2.envs.process_batch import ProcessBatch
from r2d2.envs.simulator import Simulator
from r2d2.envs.sync_batch import SyncBatch, Trial
from r2d2.envs.watchdog import pulse
from r2d2.system import machine

_SLOW_SECONDS = 2e-3  # A step in another process costs a tenth of this.


def make_batch(
    settings: EnvSettings,
    indices: Sequence[int],
    seed: int,
    render: bool = False,
    together: bool = False,
    trial: bool = False,
    spare_cores: int | None = None,
    policies: dict[str, list[str]] | None = None,
    by_player: bool = False,
) -> EnvBatch:
    """A batch with one environment for each run-wide index. `seed` is the first one's.

    With `together`, every row is of all environments, even if each has its own process. With
    `trial`, random steps look for masks that `reset` does not give. With `spare_cores`, they are
    timed, and slow environments get their own processes. `policies` are for a game and, with
    `by_player`, each index stands for one player of it.
    """
    with pulse.during("start"):
        if is_atari(settings) and not settings.tasks:
            return AtariBatch(settings, len(indices))
        if settings.native and not render:
            return native_batch(settings, len(indices))
    if settings.processes and not render:
        return ProcessBatch(settings, indices, seed, together, trial)
    extra = {"render_mode": "rgb_array"} if render else {}
    simulators = [Simulator(settings, index, **extra) for index in indices]
    if simulators[0].is_game():
        games = -(-len(indices) // simulators[0].env.at_start) if by_player else len(indices)
        return GameBatch(settings, policies or {}, simulators[:games], trial)
    batch = SyncBatch(settings, simulators, seed)
    timed = settings.processes is None and spare_cores is not None and len(indices) > 1
    found = batch.try_out(timed) if trial or timed else None
    if found and timed and _gains_from_processes(found, len(indices), spare_cores or 0):
        batch.close()
        return ProcessBatch(settings, indices, seed, together, trial)
    if found and trial and found.masked:
        batch.expect_masks()
    return batch


def _gains_from_processes(step: Trial, count: int, spare_cores: int) -> bool:
    waits = step.cpu_seconds < step.seconds / 4
    fits = count * psutil.Process().memory_info().rss < machine.free_memory() / 4
    return step.seconds > _SLOW_SECONDS and (waits or spare_cores > 0) and fits
