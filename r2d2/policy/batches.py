"""Takes one observation or a batch of them, as Stable-Baselines3's `predict` does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.spec import EnvSpec
from r2d2.errors import InputError
from r2d2.policy.predictor import Seen


def is_single(env: EnvSpec, observation: Any) -> bool:
    """Observations that hold a Sequence or a Graph cannot be stacked, so a batch is a list."""
    if env.sequences():
        return not isinstance(observation, list)
    leaf = env.observations[0]
    if isinstance(observation, list) and leaf.path:
        return False
    try:
        value = codec.pick(observation, leaf, "observation")
    except codec.BadValue as error:
        raise InputError(f"{error}.") from None
    return np.ndim(value) <= (0 if leaf.kind == "text" else len(leaf.shape))


def seen_by(
    env: EnvSpec, settings: EnvSettings, observation: Any, first: Any, reward: Any, masks: Any
) -> Seen:
    """`first` and `reward` may each be one value for all."""
    single = is_single(env, observation)
    observations = [observation] if single else _rows(observation)
    count = len(observations)
    if env.mask == "observation":
        if not all(settings.mask_key in own for own in observations):
            raise InputError(f"The observation lacks its mask, {settings.mask_key!r}.")
        masks = [own[settings.mask_key] for own in observations]
    elif env.mask and masks is None:
        raise InputError("This policy was trained with a mask. Pass action_masks=.")
    elif masks is not None and not env.mask:
        raise InputError("This policy was trained without a mask. Leave action_masks= out.")
    elif masks is not None:
        masks = [masks] if single else _one_each(list(masks), count, "action_masks")
    flags = _numbers(first, count, "episode_start").astype(bool)
    return Seen(observations, flags, _numbers(reward, count, "reward"), masks)


def actions_of(env: EnvSpec, columns: Sequence[np.ndarray], single: bool) -> Any:
    """In the action space's own form, with a batch axis if the observation had one."""
    if single:
        return codec.split_actions(env, columns)[0]
    return codec.nest([(leaf.path, x.copy()) for leaf, x in zip(env.actions, columns, strict=True)])


def _rows(batch: Any) -> list[Any]:
    if isinstance(batch, dict):
        return [dict(zip(batch, row, strict=True)) for row in _rows(tuple(batch.values()))]
    if not isinstance(batch, tuple):
        return list(batch)
    parts = list(map(_rows, batch))
    if len(set(map(len, parts))) > 1:
        raise InputError("The observation's parts have different numbers of rows. Give as many.")
    return list(zip(*parts, strict=True))


def _one_each(values: Any, count: int, name: str) -> Any:
    if len(values) != count:
        raise InputError(
            f"{name} has {len(values)} entries for {count} observations. Give as many."
        )
    return values


def _numbers(given: Any, count: int, name: str) -> np.ndarray:
    values = np.full(count, given) if np.ndim(given) == 0 else np.ravel(given)
    return _one_each(values.astype(float), count, name)
