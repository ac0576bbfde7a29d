"""Picks what the simulators of a config are, and where they run."""

from collections.abc import Sequence
from functools import partial

import psutil

from r2d2.config.environment import EnvSettings
from r2d2.envs import game_spec, gym_streams, vector
from r2d2.envs.game import Game
from r2d2.envs.game_spec import GameSurvey
from r2d2.envs.game_streams import GameStreams
from r2d2.envs.gym_streams import GymStreams, GymSurvey
from r2d2.envs.hosts import Host, Local, Processes
from r2d2.envs.make import is_atari, make_env
from r2d2.envs.simulator import Make, Simulator
from r2d2.envs.streams import Streams
from r2d2.envs.task_mix import TaskMix
from r2d2.system import machine

_SLOW_SECONDS = 2e-3  # A step in another process costs a tenth of this.


def make_streams(
    settings: EnvSettings,
    indices: Sequence[int],
    seed: int,
    render: bool = False,
    together: bool = False,
    trial: bool = False,
    spare_cores: int | None = None,
    policies: dict[str, list[str]] | None = None,
    by_player: bool = False,
) -> Streams:
    """With one environment for each run-wide index. `seed` is the first one's.

    With `together`, every row is of all environments, even if each has its own process. With
    `trial`, random steps look for masks that `reset` does not give. With `spare_cores`, they are
    timed, and slow environments get their own processes. `policies` are for a game and, with
    `by_player`, each index stands for one player of it.
    """
    count, atari = len(indices), is_atari(settings) and not settings.tasks
    is_vector = atari or (settings.native and not render)
    make: Make = TaskMix if settings.tasks else make_env
    make = partial(make, render_mode="rgb_array") if render else make
    if is_vector:
        make, indices = partial(vector.Atari if atari else vector.Native, count=count), indices[:1]
    host: Host = Local(settings, indices, make)
    if settings.processes and not render:
        host = Processes(settings, indices, make, together)
    try:
        if is_vector:
            return vector.VectorStreams(settings, host, host.call(vector.survey), count)
        timed = settings.processes is None and spare_cores is not None and count > 1
        found = host.call(partial(_survey, seed, trial, timed, policies or {}))
        if isinstance(found, GameSurvey):
            host.close(keep=-(-count // found.at_start) if by_player else count)
            host.together |= spare_cores is None  # So that evaluations can be repeated.
            return GameStreams(settings, host, found)
        if timed and _gains_from_processes(found, count, spare_cores or 0):
            host.close()
            host = Processes(settings, indices, make, together)
        return GymStreams(settings, host, found.spec)
    except BaseException:
        host.close()
        raise


def _survey(
    seed: int, trial: bool, timed: bool, policies: dict[str, list[str]], simulator: Simulator
) -> GameSurvey | GymSurvey:
    env = simulator.built()
    if isinstance(env.current if isinstance(env, TaskMix) else env, Game):
        return game_spec.survey(simulator, policies, trial)
    return gym_streams.survey(simulator, seed + simulator.is_replacement, trial, timed)


def _gains_from_processes(step: GymSurvey, count: int, spare_cores: int) -> bool:
    waits = step.cpu_seconds < step.seconds / 4
    fits = count * psutil.Process().memory_info().rss < machine.free_memory() / 4
    return step.seconds > _SLOW_SECONDS and (waits or spare_cores > 0) and fits
