"""Finds an environment by its id and builds one."""

import inspect
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym

from r2d2.config.environment import EnvSettings
from r2d2.config.load import MISSING_ENV
from r2d2.config.variables import as_read
from r2d2.data.conventions import MASK_METHOD
from r2d2.envs.batched import Batched
from r2d2.envs.game import is_pettingzoo, make_game
from r2d2.envs.wrappers import ActionRepeat, MaskFromMethod
from r2d2.system.errors import InputError, missing_extra, nearest
from r2d2.system.imports import import_module, import_object

# Families that register themselves on import: a pattern of their ids, the module, our extra.
_FAMILIES = (
    (r"ale/|.*noframeskip", "ale_py", "atari"),
    (r"minigrid|babyai", "minigrid", "tasks"),
    (r"popgym", "popgym", "tasks"),
    (r"minatar", "minatar.gym", "tasks"),
)
# Where Gymnasium's wrappers and their copies keep them, and our setting for the same.
_RUNNING_STATISTICS = dict.fromkeys(["obs_rms", "ob_rms"], "env.normalize_observations")
_RUNNING_STATISTICS |= dict.fromkeys(["return_rms", "ret_rms"], "env.normalize_rewards")


def find(env_id: str) -> gym.envs.registration.EnvSpec | Callable[..., gym.Env]:
    """The registry's entry or the user's factory. Starts no simulator."""
    if not env_id:
        raise InputError(MISSING_ENV)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    where, _, name = env_id.rpartition(":")
    if where.split(".")[0] in ("pettingzoo", "mpe2") and not find_spec(where.split(".")[0]):
        raise missing_extra(env_id, "players")
    if where:
        module = import_module(where)
        if name not in gym.registry and (hasattr(module, name) or not re.search(r"-v\d+$", name)):
            return import_object(env_id)
    for pattern, family, extra in _FAMILIES:
        if name not in gym.registry and re.match(pattern, name.lower()):
            try:
                module = import_module(family)
            except InputError as error:
                raise missing_extra(name, extra) from error
            if family == "minatar.gym" and "MinAtar/Breakout-v1" not in gym.registry:
                module.register_envs()
    if name not in gym.registry:
        raise InputError(
            f"env.id: no environment {name!r}. {nearest(name, gym.registry)} If an import "
            f"registers it, name that module too, as in env.id=my_module:{name}"
        )
    return gym.registry[name]


def problems_of(settings: EnvSettings) -> Iterator[tuple[str, str]]:
    """Yields the key and the problem for a mistyped id or wrapper."""
    atari = False
    try:
        atari = bool(settings.id) and is_atari(settings)
    except InputError as error:
        yield "env.id", str(error)
    for name, task in zip(settings.tasks, settings.of_each_task(), strict=False):
        try:
            find(task.id)
        except InputError as error:
            yield "env.tasks", f"env.tasks: {name}: {error}"
    if atari and settings.controls:
        yield "env.controls", "Atari's `reset` takes no options. Set env.controls=null."
    for wrapper in settings.wrappers:
        try:
            import_object(next(iter(wrapper)))
        except InputError as error:
            yield "env.wrappers", f"env.wrappers: {error}"
    if atari and (settings.wrappers or settings.action_repeat > 1):
        yield (
            "env.id",
            "Atari runs in ALE's native vector environment, which takes no env.wrappers or "
            "env.action_repeat. Use env.kwargs, such as frameskip.",
        )


def is_atari(settings: EnvSettings) -> bool:
    return getattr(find(settings.id), "entry_point", None) == "ale_py.env:AtariEnv"


def has_time_limit(settings: EnvSettings) -> bool:
    if settings.tasks:
        return all(map(has_time_limit, settings.of_each_task()))
    registered = getattr(find(settings.id), "max_episode_steps", None)
    own = settings.time_limit or settings.kwargs.get("max_episode_steps")
    return bool(own or registered or is_atari(settings))


def _creator(settings: EnvSettings) -> tuple[Any, bool]:
    """The class or function that builds it, and whether that is known to give a VectorEnv."""
    found = find(settings.id)
    creator: Any = getattr(found, "entry_point", found)
    vector = (settings.native or not creator) and getattr(found, "vector_entry_point", None)
    if isinstance(creator := vector or creator, str):
        creator = gym.envs.registration.load_env_creator(creator)
    if isinstance(creator, type):
        return creator, issubclass(creator, gym.vector.VectorEnv)
    return creator, bool(vector) or "num_envs" in inspect.signature(creator).parameters


def is_batched(settings: EnvSettings) -> bool:
    """As far as that shows before it is built."""
    return not settings.tasks and _creator(settings)[1]


def make_env(
    settings: EnvSettings, index: int = 0, count: int = 1, seed: int = 0, **extra: Any
) -> Any:
    """One simulator with its wrappers. It gets `env_index` if its constructor has that name.

    So does a vector environment get `num_envs`, and `seed`, as EnvPool's `reset` takes none.
    """
    found, (creator, batched) = find(settings.id), _creator(settings)
    kwargs = as_read(settings.kwargs) | extra  # It may change what it is given.
    if "env_index" in (named := inspect.signature(creator).parameters):
        kwargs["env_index"] = index
    # Our own checks name the field and the step, and hold for every step.
    build: Any = found if callable(found) else partial(gym.make, found, disable_env_checker=True)
    if batched:
        ours = {"num_envs": count, "seed": seed % 2**31}
        kwargs = {name: x for name, x in ours.items() if name in named} | kwargs
    if batched and not callable(found):
        build = partial(creator, **found.kwargs)
        if found.vector_entry_point:
            mode, size = gym.VectorizeMode.VECTOR_ENTRY_POINT, kwargs.pop("num_envs", count)
            build = partial(gym.make_vec, found, size, mode)
    try:
        env = build(**kwargs)
        for wrapper in settings.wrappers:
            ((name, arguments),) = wrapper.items()
            _check_wrapper(name, env)
            env = import_object(name)(env, **as_read(arguments))
    except TypeError as error:
        # Gymnasium adds all the arguments, secrets among them.
        cause = str(error).partition(" was raised from the environment creator")[0]
        if "argument" not in cause:
            error.args = (cause,)
            raise
        raise InputError(f"Check env.kwargs and env.wrappers of {settings.id}: {cause}") from None
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"{settings.id}: {error}") from error
    if is_pettingzoo(env):
        return make_game(env, settings)
    if isinstance(env, gym.vector.VectorEnv) and not settings.tasks:
        _refuse_running_statistics(env)
        return Batched(settings, env)
    if settings.native:
        raise InputError(f"{settings.id} has no native vector form. Set env.native=false.")
    if not isinstance(env, gym.Env):
        raise InputError(
            f"{settings.id} gave {env!r}. It must return a gymnasium.Env or a PettingZoo one or, "
            "outside env.tasks, a VectorEnv."
        )
    for name in "observation_space", "action_space":
        if not isinstance(getattr(env, name, None), gym.Space):
            raise InputError(f"{settings.id} has no {name}. Set it to one of gymnasium.spaces.")
    if "wrappers" not in settings.exempt:
        _refuse_running_statistics(env)
    if settings.seeks_masks and settings.mask_key and env.has_wrapper_attr(MASK_METHOD):
        env = MaskFromMethod(env, settings.mask_key)
    if settings.action_repeat > 1:
        env = ActionRepeat(env, settings.action_repeat, settings.mask_key)
    return gym.wrappers.TimeLimit(env, settings.time_limit) if settings.time_limit else env


def _check_wrapper(name: str, env: Any) -> None:
    kind = import_object(name)
    single = isinstance(kind, type) and issubclass(kind, gym.Wrapper)
    if single and isinstance(env, gym.vector.VectorEnv):
        raise InputError(
            f"env.wrappers: {name} wraps one environment, and this is a vector of them. Use one of "
            "gymnasium.wrappers.vector."
        )


def _refuse_running_statistics(env: Any) -> None:
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        for attribute, ours in _RUNNING_STATISTICS.items():
            if attribute in vars(env) and getattr(env, "update_running_mean", True):
                raise InputError(
                    f"The wrapper {type(env).__name__} keeps running statistics, which evaluation "
                    f"and exports would lack. Remove it: {ours}=true, the default, does its work "
                    "and is saved."
                )
        env = env.env
