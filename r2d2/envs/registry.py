"""Finds an environment by its id, and what shows of it before it is built."""

import os
import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import gymnasium as gym

from r2d2.config import features
from r2d2.config.environment import EnvSettings
from r2d2.config.load import MISSING_ENV
from r2d2.errors import InputError, missing_extra, nearest
from r2d2.user_code import in_memory
from r2d2.user_code.imports import import_module, import_object

# Families that register themselves on import: a pattern of their ids, the module, our extra.
_FAMILIES = (
    (r"ale/|.*noframeskip", "ale_py", "atari"),
    (r"minigrid|babyai", "minigrid", "tasks"),
    (r"popgym", "popgym", "tasks"),
    (r"minatar", "minatar.gym", "tasks"),
)
# Settings that do nothing elsewhere, each with what to do there.
_FOR_ATARI = {
    "frame_size": "Resize others with env.wrappers.",
    "terminal_on_life_loss": "Set it to false.",
}


def find(env_id: str) -> gym.envs.registration.EnvSpec | Callable[..., gym.Env]:
    """The registry's entry or the user's factory. Starts no simulator."""
    if not env_id:
        raise InputError(MISSING_ENV)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if in_memory.is_in_memory(env_id):
        return in_memory.find(env_id)
    where, _, name = env_id.rpartition(":")
    if where.split(".")[0] in ("pettingzoo", "mpe2") and not find_spec(where.split(".")[0]):
        raise missing_extra(env_id, "players")
    if where:
        module = import_module(where)
        if name not in gym.registry and (hasattr(module, name) or not re.search(r"-v\d+$", name)):
            return import_object(env_id)
    _import_family(name)
    if name not in gym.registry:
        raise InputError(
            f"env.id: no environment {name!r}. {nearest(name, gym.registry)} If an import "
            f"registers it, name that module too, as in env.id=my_module:{name}"
        )
    return gym.registry[name]


def _import_family(name: str) -> None:
    for pattern, family, extra in _FAMILIES:
        if name not in gym.registry and re.match(pattern, name.lower()):
            try:
                module = import_module(family)
            except InputError as error:
                raise missing_extra(name, extra) from error
            if family == "minatar.gym" and "MinAtar/Breakout-v1" not in gym.registry:
                module.register_envs()


def problems_of(settings: EnvSettings) -> Iterator[tuple[str, str]]:
    """Yields the key and the problem for a mistyped id or wrapper."""
    ids = {"env.id: ": settings.id} if settings.id else {}
    ids |= {f"env.tasks: {name}: ": x["id"] for name, x in settings.tasks.items() if "id" in x}
    lacks_atari = bool(ids)
    for where, env_id in ids.items():
        try:
            if is_atari(env_id):
                lacks_atari = False
                own = features.asked({"env": settings})
                yield from features.refused_by_form(own, features.Form.ATARI)
        except InputError as error:
            yield where.partition(":")[0], f"{where.removeprefix('env.id: ')}{error}"
    for name, fix in _FOR_ATARI.items():
        if lacks_atari and getattr(settings, name) != getattr(EnvSettings, name):
            yield f"env.{name}", f"env.{name} is for Atari. {fix}"
    for wrapper in settings.wrappers:
        try:
            import_object(next(iter(wrapper)))
        except InputError as error:
            yield "env.wrappers", f"env.wrappers: {error}"


def modules_of(settings: EnvSettings) -> Iterator[str]:
    """Those that define its simulators and wrappers, or register them."""
    yield from (str(import_object(name).__module__) for own in settings.wrappers for name in own)
    for env_id in filter(None, (task.id for task in settings.of_each_task())):
        if in_memory.is_in_memory(env_id):
            continue
        found = find(env_id)
        where = env_id.rpartition(":")[0]
        yield import_module(where).__name__ if where else ""
        for creator in (getattr(found, x, None) for x in ("entry_point", "vector_entry_point")):
            yield str(getattr(creator, "__module__", creator or "")).partition(":")[0]


def is_atari(env_id: str) -> bool:
    return getattr(find(env_id), "entry_point", None) == "ale_py.env:AtariEnv"


def has_time_limit(settings: EnvSettings) -> bool:
    if settings.tasks:
        return all(map(has_time_limit, settings.of_each_task()))
    registered = getattr(find(settings.id), "max_episode_steps", None)
    own = settings.time_limit or settings.kwargs.get("max_episode_steps")
    return bool(own or registered or is_atari(settings.id))
