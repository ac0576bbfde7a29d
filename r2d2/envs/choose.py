"""Picks what the simulators of a config are, and where they run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import psutil

from r2d2.config.environment import EnvSettings
from r2d2.envs import game_spec, gym_streams
from r2d2.envs.atari import Atari
from r2d2.envs.batched import Batched, VectorSurvey
from r2d2.envs.game import Game
from r2d2.envs.game_spec import GameSurvey
from r2d2.envs.game_streams import GameStreams
from r2d2.envs.gym_streams import GymStreams, GymSurvey
from r2d2.envs.hosts import Host, Local, Processes
from r2d2.envs.make import is_atari, is_batched, make_env
from r2d2.envs.simulator import Make, Simulator
from r2d2.envs.streams import Streams
from r2d2.envs.task_mix import TaskMix
from r2d2.envs.threads import Threads
from r2d2.envs.vector import VectorStreams
from r2d2.system import machine
from r2d2.system.errors import InputError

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
    only_cuts: bool = False,
    threads: bool = True,
) -> Streams:
    """With one environment for each run-wide index. `seed` is the first one's.

    With `together`, every row is of all environments, even if each has its own process. With
    `trial`, random steps look for masks that `reset` does not give. With `spare_cores`, they are
    timed, and slow environments get their own processes or `threads`. `policies` are for a game
    and, with `by_player`, each index stands for one player of it. With `only_cuts`, the time limit
    is only for episodes that would never end.
    """
    count, atari = len(indices), is_atari(settings) and not settings.tasks
    settings = replace(settings, native=settings.native and not render)
    make: Make = TaskMix if settings.tasks else partial(make_env, count=count, seed=seed)
    make = partial(make, render_mode="rgb_array") if render else make
    make = partial(Atari, count=count) if atari else make
    own = indices[:1] if atari or is_batched(settings) else indices
    host: Host = Local(settings, own, make)
    if settings.processes and not render:
        host = Processes(settings, own, make, together)
    try:
        timed = settings.processes is None and spare_cores is not None and count > 1
        found = host.call(partial(_survey, seed, trial, timed, policies or {}))
        if isinstance(found, VectorSurvey):
            host.close(keep=1)
            if not atari:
                _refuse_for_vectors(settings, only_cuts)
            return VectorStreams(settings, host, found, None if atari else settings.time_limit)
        if len(own) < count:  # It takes `num_envs`, and is a single environment all the same.
            raise InputError(f"{settings.id} takes num_envs, so it must give a VectorEnv.")
        if isinstance(found, GameSurvey):
            host.close(keep=-(-count // found.at_start) if by_player else count)
            host.together |= spare_cores is None  # So that evaluations can be repeated.
            return GameStreams(settings, host, found)
        if threads and found.trial and _gains_from_threads(found, count, spare_cores or 0):
            host.close()
            host = threaded = Threads(settings, indices, make, together)
            if threaded.undisturbed(found.trial, found.seconds):
                return GymStreams(settings, host, found.spec)
            host.close()
            host = Local(settings, indices, make)
        if timed and _gains_from_processes(found, count, spare_cores or 0):
            host.close()
            host = Processes(settings, indices, make, together)
        return GymStreams(settings, host, found.spec)
    except BaseException:
        host.close()
        raise


def _survey(
    seed: int, trial: bool, timed: bool, policies: dict[str, list[str]], simulator: Simulator
) -> GameSurvey | GymSurvey | VectorSurvey:
    env = simulator.built()
    if isinstance(env, Atari | Batched):
        return env.describe(simulator)
    if isinstance(env.current if isinstance(env, TaskMix) else env, Game):
        return game_spec.survey(simulator, policies, trial)
    return gym_streams.survey(simulator, seed + simulator.is_replacement, trial, timed)


def _refuse_for_vectors(settings: EnvSettings, only_cuts: bool) -> None:
    asked = {"action_repeat": settings.action_repeat > 1, "controls": settings.controls}
    asked["time_limit"] = settings.time_limit and not only_cuts
    for key in filter(asked.get, asked):
        raise InputError(
            f"{settings.id} is a vector environment, which steps and resets all its environments "
            f"itself, so it takes no env.{key}. Build that into it."
        )


def _waits(step: GymSurvey) -> bool:
    return step.seconds > _SLOW_SECONDS and step.cpu_seconds < step.seconds / 4


def _gains_from_threads(step: GymSurvey, count: int, spare_cores: int) -> bool:
    """Threads take turns on one core."""
    return _waits(step) and (count * step.cpu_seconds < step.seconds or not spare_cores)


def _gains_from_processes(step: GymSurvey, count: int, spare_cores: int) -> bool:
    fits = count * psutil.Process().memory_info().rss < machine.free_memory() / 4
    return fits and (_waits(step) or (step.seconds > _SLOW_SECONDS and spare_cores > 0))
