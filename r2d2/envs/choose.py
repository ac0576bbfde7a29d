"""Opens the simulators of a config: finds what they are, and picks where they run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import psutil

from r2d2 import seeds
from r2d2.config import features
from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.data.codec import BadValue
from r2d2.devices import machine
from r2d2.envs.autoreset import mode_of
from r2d2.envs.batch_streams import BatchStreams
from r2d2.envs.contract import after_reset, breach
from r2d2.envs.games.streams import GameStreams
from r2d2.envs.games.survey import by_policy
from r2d2.envs.hosts.host import Host, Local, Order, Processes
from r2d2.envs.hosts.simulator import Simulator
from r2d2.envs.hosts.threads import Threads
from r2d2.envs.make import Recipe
from r2d2.envs.plain import Survey
from r2d2.envs.single_streams import SingleStreams
from r2d2.envs.streams import Streams
from r2d2.envs.trial import Trial
from r2d2.errors import InputError

_SLOW_SECONDS = 2e-3  # A step in another process costs a tenth of this.


@dataclass(frozen=True)
class Purpose:
    """What simulators are opened for."""

    explores: bool = False  # No trained policy says whether they have masks, or are rivals.
    serial: bool = False  # They stay in this process, unless they would disturb each other.
    repeatable: bool = False  # Rows are not to depend on their speed, unless env.processes asks.
    lockstep: bool = False  # Not even then.
    placed: bool = False  # Several like them have had the trial, and `expect` will place these.
    render: bool = False
    policies: dict[str, list[str]] = field(default_factory=dict)  # For a game.
    by_player: bool = False  # In a game, each index stands for a player and not for a whole game.


def make_streams(
    settings: EnvSettings, indices: Sequence[int], seed: int, purpose: Purpose | None = None
) -> Streams:
    """With one environment for each run-wide index. `seed` is the first one's."""
    purpose = purpose or Purpose()
    if purpose.render:  # A graphics library that finds no screen may end its process.
        settings = replace(settings, native=False, processes=True, threads=False)
    recipe = Recipe(settings, len(indices), purpose.render)
    first_seeds = {x: seeds.derive(seed, "built", x) for x in indices} | {indices[0]: seed}
    if recipe.batched:
        first_seeds = {indices[0]: seed}
    together = purpose.lockstep or (purpose.repeatable and not settings.processes)
    kind = Threads if settings.threads else Processes if settings.processes else Local
    host: Host = kind(Order(settings, recipe, first_seeds, together))
    try:
        envs = _streams(host, host.call(_survey), len(indices), seed, purpose)
        _try_out(envs, seed, purpose)
        return envs
    except BaseException:
        host.close()
        raise


def _survey(simulator: Simulator) -> Survey:
    """Runs where the simulator is."""
    try:
        return simulator.built().survey(
            simulator.settings, lambda: after_reset(simulator.peek().shown)
        )
    except BadValue as error:
        raise breach(simulator.settings, "on reset", error) from None


def _streams(host: Host, survey: Survey, count: int, seed: int, purpose: Purpose) -> Streams:
    settings = host.order.settings
    asked = features.asked({"env": settings})
    if any(spec.sequences() for spec in survey.specs.values()):
        asked.append(features.SEQUENCES)
    features.refuse(asked, survey.form)
    if survey.form not in (Form.SINGLE, Form.GAME):
        host.close(keep=1)
        if survey.autoreset is None and settings.strict:
            survey = survey._replace(autoreset=mode_of(BatchStreams(settings, host, survey), seed))
        return BatchStreams(settings, host, survey)
    if host.count < count:
        raise InputError(
            f"{settings.id} takes num_envs, so it must give a batch of environments. If it gives "
            "one, rename that parameter."
        )
    if survey.form == Form.SINGLE:
        return SingleStreams(settings, host, survey)
    host.close(keep=math.ceil(count / survey.size) if purpose.by_player else count)
    if purpose.repeatable:
        host.order = host.order._replace(together=True)
    return GameStreams(
        settings, host, survey._replace(specs=by_policy(survey.specs, purpose.policies))
    )


def _try_out(envs: Streams, seed: int, purpose: Purpose) -> None:
    """Looks for masks and rivals, and gives the simulators processes where they need them."""
    settings = envs.settings
    host = envs.host
    recipe = envs.host.order.make
    assert isinstance(recipe, Recipe)
    unmasked = any(spec.choices and not spec.mask for spec in envs.specs.values())
    may_have_masks = unmasked and settings.seeks_masks and not isinstance(envs, BatchStreams)
    explores = purpose.explores and (envs.players or may_have_masks)
    placed = purpose.placed and not envs.players  # A game's indices may have been of one game.
    to_place = settings.places_itself and host.count > 1 and not placed
    may_need_seed = settings.strict and recipe.takes_seed and not recipe.seeded
    if not (explores or to_place or may_need_seed):
        return
    trial = Trial(envs, seed)
    if explores and len(envs.players) > 1:
        rivals = trial.are_rivals()
        envs.specs = {name: replace(x, competitive=rivals) for name, x in envs.specs.items()}
    if may_need_seed and not trial.repeats():  # The seed of `reset` does not reach it.
        envs.host = host.anew(replace(recipe, needs_seed=True))
    if to_place and _needs_processes(trial, envs.host, purpose):
        envs.host = envs.host.in_processes()


def _needs_processes(trial: Trial, host: Host, purpose: Purpose) -> bool:
    if trial.step_seconds > _SLOW_SECONDS and _fit(host) and not purpose.serial:
        return True
    repeats = trial.repeats()
    if not trial.can_have_company():
        return True
    if not repeats:  # What it keeps from one episode to the next is not to be the trial's.
        host.simulators[0].close()
    return repeats and trial.is_disturbed()


def _fit(host: Host) -> bool:
    """Whether there is memory for a process for each simulator."""
    return host.count * psutil.Process().memory_info().rss < machine.free_memory() / 4
