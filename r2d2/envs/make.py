"""Builds a simulator with its wrappers, and gives it the adapter of its convention."""

import inspect
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from r2d2.config import features
from r2d2.config.environment import EnvSettings
from r2d2.config.variables import as_read
from r2d2.data.conventions import MASK_METHOD
from r2d2.envs.adapters.atari import FRAMES, Atari, OneAtari
from r2d2.envs.adapters.batches import Batch, BatchAsEnv, EnvPool, ManiSkill, layers
from r2d2.envs.adapters.single import Single, with_five_values
from r2d2.envs.adapters.stable_baselines import VecEnv
from r2d2.envs.adapters.task_mix import TaskMix
from r2d2.envs.games.parallel import ParallelGame
from r2d2.envs.games.turn_based import TurnBasedGame
from r2d2.envs.registry import find, is_atari
from r2d2.envs.wrappers import ActionRepeat, MaskFromMethod
from r2d2.errors import InputError
from r2d2.user_code.imports import import_object

# Where Gymnasium's wrappers and their copies keep them, and our setting for the same.
_RUNNING_STATISTICS = dict.fromkeys(["obs_rms", "ob_rms"], "env.normalize_observations")
_RUNNING_STATISTICS |= dict.fromkeys(["return_rms", "ret_rms"], "env.normalize_rewards")
_UPDATES = "update_running_mean"


@dataclass(frozen=True)
class Recipe:
    """How the simulators of one host are built."""

    settings: EnvSettings
    count: int = 1  # For a batch's `num_envs`.
    render: bool = False
    needs_seed: bool = False  # Its `seed` gets one even though it takes no `num_envs`.

    def __call__(self, index: int, seed: int) -> Any:
        """The adapter of the simulator with this run-wide index."""
        if self.settings.tasks:
            return TaskMix(self.settings, index, partial(self._task, index, seed))
        if is_atari(self.settings.id):
            return Atari(self.settings, self.count)
        return _adapted(self._built(index, seed), self.settings)

    @property
    def batched(self) -> bool:
        """As far as that shows before it is built."""
        if self.settings.tasks:
            return False
        creator, registered_batch = self._creator()
        of_class = isinstance(creator, type) and issubclass(creator, gym.vector.VectorEnv)
        single = isinstance(creator, type) and not self.settings.strict and not of_class
        takes_size = "num_envs" in inspect.signature(creator).parameters and not single
        return is_atari(self.settings.id) or registered_batch or of_class or takes_size

    @property
    def takes_seed(self) -> bool:
        """Whether a constructor has a `seed` that neither the config nor the registry gives."""
        if self.settings.tasks:
            return any(replace(self, settings=x).takes_seed for x in self.settings.of_each_task())
        if is_atari(self.settings.id):
            return False
        given = getattr(find(self.settings.id), "kwargs", {}) | self.settings.kwargs
        return self._takes("seed") and "seed" not in given

    @property
    def takes_index(self) -> bool:
        if self.settings.tasks:
            return any(replace(self, settings=x).takes_index for x in self.settings.of_each_task())
        return not is_atari(self.settings.id) and self._takes("env_index")

    @property
    def sets_size(self) -> bool:
        """Whether a batch has as many environments as `count` says."""
        if "num_envs" in self.settings.kwargs:
            return False
        return is_atari(self.settings.id) or self._creator()[1] or self._takes("num_envs")

    def _takes(self, parameter: str) -> bool:
        return parameter in inspect.signature(self._creator()[0]).parameters

    @property
    def seeded(self) -> bool:
        return self.takes_seed and (self.batched or self.needs_seed)

    def _task(self, index: int, seed: int, settings: EnvSettings) -> Any:
        if is_atari(settings.id):
            return Single(OneAtari(settings), FRAMES)
        adapter = replace(self, settings=settings)(index, seed)
        if isinstance(adapter, Batch):
            adapter.close()
            features.refuse(features.asked({"env": self.settings}), features.Form.RESETTABLE)
        return adapter

    def _creator(self) -> tuple[Any, bool]:
        """The class or function that builds it, and whether it is the registry's for batches."""
        found = find(self.settings.id)
        creator: Any = getattr(found, "entry_point", found)
        for_batches = getattr(found, "vector_entry_point", None)
        registered_batch = bool(for_batches and (self.settings.native or not creator))
        creator = for_batches if registered_batch else creator
        if isinstance(creator, str):
            creator = gym.envs.registration.load_env_creator(creator)
        return creator, registered_batch

    def _arguments(self, index: int, seed: int) -> dict[str, Any]:
        named = inspect.signature(self._creator()[0]).parameters
        ours = {"num_envs": self.count} if self.batched and "num_envs" in named else {}
        if self.seeded:
            ours["seed"] = seed % 2**31
        arguments = ours | as_read(self.settings.kwargs)  # A copy, which it may change.
        arguments |= {"env_index": index} if "env_index" in named else {}
        return arguments | ({"render_mode": "rgb_array"} if self.render else {})

    def _built(self, index: int, seed: int) -> Any:
        settings = self.settings
        arguments = self._arguments(index, seed)
        found = find(settings.id)
        (creator, registered_batch) = self._creator()
        try:
            if callable(found):
                env: Any = found(**arguments)
            elif registered_batch:
                size = arguments.pop("num_envs", self.count)
                mode = "vector_entry_point"
                env = gym.make_vec(found, size, mode, **arguments)
            elif self.batched:
                env = creator(**found.kwargs | arguments)
            else:  # The contract checks all that Gymnasium's checker would, and on every step.
                env = gym.make(
                    replace(found, order_enforce=False), disable_env_checker=True, **arguments
                )
            return _wrapped(env, settings)
        except TypeError as error:
            # Gymnasium adds all the arguments, secrets among them.
            cause = str(error).partition(" was raised from the environment creator")[0]
            if "argument" not in cause:
                error.args = (cause,)
                raise
            if self.render and ("render_mode" in cause or "takes no arguments" in cause):
                raise InputError(f"{settings.id} takes no render_mode to draw with.") from None
            raise InputError(
                f"Check env.kwargs and env.wrappers of {settings.id}: {cause}"
            ) from None
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{settings.id}: {error}") from error


def _wrapped(env: Any, settings: EnvSettings) -> Any:
    for wrapper in settings.wrappers:
        ((name, arguments),) = wrapper.items()
        kind = import_object(name)
        for_one = isinstance(kind, type) and issubclass(kind, gym.Wrapper)
        if for_one and _batch_adapter(env) not in (None, BatchAsEnv):
            raise InputError(
                f"env.wrappers: {name} wraps one environment, and this is a batch of them. Use "
                "one of gymnasium.wrappers.vector or, for a VecEnv, a VecEnvWrapper."
            )
        env = kind(env, **as_read(arguments))
    return env


def _adapted(env: Any, settings: EnvSettings) -> Any:
    if "pettingzoo" in _packages(env):
        parallel = any(kind.__name__ == "ParallelEnv" for kind in type(env).__mro__)
        return (ParallelGame if parallel else TurnBasedGame)(env, settings)
    if adapter := _batch_adapter(env):
        _refuse_running_statistics(env)
        return _checked(adapter(env, settings), settings)
    if settings.native:
        raise InputError(f"{settings.id} has no native vector form. Set env.native=false.")
    if not isinstance(env, gym.Env):
        raise InputError(
            f"{settings.id} gave {env!r}. It must return a gymnasium.Env, a VectorEnv, a "
            "PettingZoo environment or a VecEnv of Stable-Baselines3."
        )
    for name in "observation_space", "action_space":
        if not isinstance(getattr(env, name, None), gym.Space):
            raise InputError(f"{settings.id} has no {name}. Set it to one of gymnasium.spaces.")
    if "wrappers" not in settings.exempt:
        _refuse_running_statistics(env)
    env = with_five_values(env)
    if settings.seeks_masks and settings.mask_key and env.has_wrapper_attr(MASK_METHOD):
        env = MaskFromMethod(env, settings.mask_key)
    if settings.action_repeat > 1:
        env = ActionRepeat(env, settings.action_repeat, settings.mask_key)
    return Single(env)


def _packages(env: Any) -> set[str]:
    """Those that its class and its bases come from."""
    return {kind.__module__.partition(".")[0] for kind in type(env).__mro__}


def _batch_adapter(env: Any) -> type[Batch] | None:
    packages = _packages(layers(env)[-1])
    if isinstance(env, gym.vector.VectorEnv):
        return (
            EnvPool if "envpool" in packages else ManiSkill if "mani_skill" in packages else Batch
        )
    if isinstance(env, gym.Env):
        is_batch = all(map(env.has_wrapper_attr, ["num_envs", "single_observation_space"]))
        return BatchAsEnv if is_batch else None
    return VecEnv if hasattr(env, "num_envs") and hasattr(env, "step") else None


def _checked(batch: Batch, settings: EnvSettings) -> Batch:
    for name, value in batch.declared().items():
        if value is None:
            raise InputError(f"{settings.id} is a batch of environments without {name}. Set it.")
    modes = [None, *AutoresetMode, *(mode.value for mode in AutoresetMode)]
    if batch.autoreset not in modes:
        raise InputError(
            f"{settings.id} has the autoreset_mode {batch.autoreset!r}. Use one of "
            f"{', '.join(mode.value for mode in AutoresetMode)}."
        )
    if "mani_skill" in _packages(batch.core) and not getattr(batch.envs, "auto_reset", False):
        raise InputError(f"{settings.id} never resets itself. Give it in a ManiSkillVectorEnv.")
    if len({id(member.unwrapped) for member in batch.members}) < len(batch.members):
        raise InputError(f"{settings.id} holds one environment several times. Build each anew.")
    if not settings.strict:
        return batch
    for member in batch.members:
        _refuse_running_statistics(member)
    for attribute, ours in _RUNNING_STATISTICS.items():
        has_them = batch.has_remotely(attribute) and batch.has_remotely(_UPDATES)
        if has_them and any(batch.core.get_attr(_UPDATES)):
            raise _keeps_statistics(f"in each of {settings.id}", ours)
    return batch


def _refuse_running_statistics(env: Any) -> None:
    for wrapper in layers(env)[:-1]:
        for attribute, ours in _RUNNING_STATISTICS.items():
            has_them = hasattr(wrapper, attribute) and attribute in vars(wrapper)
            if has_them and getattr(wrapper, _UPDATES, vars(wrapper).get("training", True)):
                raise _keeps_statistics(type(wrapper).__name__, ours)


def _keeps_statistics(wrapper: str, ours: str) -> InputError:
    return InputError(
        f"The wrapper {wrapper} keeps running statistics, which evaluation and exports would "
        f"lack. Remove it: {ours}=true, the default, does its work and is saved."
    )
