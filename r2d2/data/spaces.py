"""From Gymnasium's spaces to a spec, and back."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from r2d2.config.environment import EnvSettings
from r2d2.data.codec import nest
from r2d2.data.picking import with_items
from r2d2.data.spec import EnvSpec, Leaf, Path, dotted
from r2d2.errors import InputError, nearest

MAX_OPTIONS = 65_536
_FAR_NODE = 2**24  # Whole numbers with so wide a range reach a network unscaled.
_SUPPORTED = "Box, Discrete, MultiDiscrete, MultiBinary, and Dict or Tuple of them"


def describe(
    observation_space: spaces.Space,
    action_space: spaces.Space,
    settings: EnvSettings,
    mask_in_info: bool = False,
    frame_stack: int = 1,
) -> EnvSpec:
    mask = "info" if mask_in_info else None
    if isinstance(observation_space, spaces.Dict):
        parts = dict(observation_space.spaces)
        if settings.mask_key in parts:
            mask = "observation"
            del parts[settings.mask_key]
        for key in settings.observation_keys:
            if key not in parts:
                raise InputError(f"env.observation_keys: no part {key!r}. {nearest(key, parts)}")
        kept = {*(settings.observation_keys or parts)}
        kept |= {k for k in parts if any(_within(x, k) for x in settings.critic_keys)}
        observation_space = spaces.Dict({key: x for key, x in parts.items() if key in kept})
    elif settings.observation_keys:
        raise InputError(
            f"env.observation_keys needs a Dict, not {observation_space}. Set "
            "env.observation_keys=null."
        )
    observations = tuple(_leaves(observation_space, "observation", (), settings))
    if mask:  # It has a flag for each value.
        settings = replace(settings, max_choices=MAX_OPTIONS)
    actions = tuple(_leaves(action_space, "action", (), settings))
    actions = tuple(replace(leaf, anchored=settings.format > 2) for leaf in actions)
    if not observations or not actions:
        raise InputError("The environment's observation or action space is empty.")
    discrete = any(leaf.kind == "discrete" for leaf in actions)
    observations = _with_critic_keys(observations, settings.critic_keys)
    mask, tasks = mask if discrete else None, tuple(settings.tasks)
    spec = with_items(EnvSpec(observations, actions, mask, frame_stack, tasks=tasks), settings)
    if settings.format == 1:
        return spec
    return replace(
        spec,
        observations=tuple(replace(x, axes=_picture_axes(x)) for x in spec.observations),
        padded=math.prod(spec.options) <= 2 * sum(spec.choices) + 256,
    )


def _picture_axes(leaf: Leaf) -> str:
    """By its shape, whatever its type and range. A convolution needs sides of 5."""
    shape = leaf.shape
    if leaf.kind != "box" or leaf.sequence is not None or not 2 <= len(shape) <= 4:
        return ""
    if len(shape) == 2:  # Or else it is a table, whose columns are different things.
        grid = shape[0] == shape[1] or min(shape) >= 20 or leaf.dtype == "uint8"
        axes = "hw" * (grid and len(leaf.low) == 1)
    else:
        a, b, c = shape[-3:]
        first = a != b and (b == c or (a < min(b, c) and (a < 5 or min(b, c) >= 20)))
        axes = "s" * (len(shape) - 3) + ("chw" if first and min(b, c) >= 5 else "hwc")
    return axes if axes and min(shape[axes.index(side)] for side in "hw") >= 5 else ""


def _within(name: str, part: str) -> bool:
    return f"{name}.".startswith(f"{part}.")


def _with_critic_keys(leaves: tuple[Leaf, ...], keys: list[str]) -> tuple[Leaf, ...]:
    names = [leaf.input_name for leaf in leaves if leaf.kind != "present"]
    for key in keys:
        if not any(_within(name, key) for name in names):
            raise InputError(
                f"env.critic_keys: the observation has no part {key!r}. {nearest(key, names)}"
            )
    leaves = tuple(replace(x, critic=any(_within(x.input_name, k) for k in keys)) for x in leaves)
    if all(leaf.critic for leaf in leaves):
        raise InputError("env.critic_keys leaves the policy nothing to see. Remove one of them.")
    return leaves


def _sequence(space: spaces.Sequence, path: Path, settings: EnvSettings) -> Iterator[Leaf]:
    flags = Leaf((*path, "present"), "present", (), "float32", (0,), (1,))
    items = list(_leaves(space.feature_space, "observation", path, settings))
    if not items or any(x.sequence is not None or x.path == flags.path for x in items):
        raise InputError(
            f"The items of {dotted(('observation', *path))} cannot be empty, hold another Sequence "
            "or have a part named `present`. Change them with env.wrappers."
        )
    for leaf in *items, flags:
        shape = (settings.max_items, *leaf.shape)
        yield replace(leaf, shape=shape, sequence=path, stacked=space.stack)


def _graph(space: spaces.Graph, path: Path, settings: EnvSettings) -> Iterator[Leaf]:
    edges: dict[str, Any] = {"links": spaces.Box(0, _FAR_NODE, (2,), np.int32)}
    if space.edge_space is not None:
        edges["features"] = space.edge_space
    for name, item in ("edges", spaces.Dict(edges)), ("nodes", space.node_space):
        for leaf in _sequence(spaces.Sequence(item, stack=True), (*path, name), settings):
            is_link = leaf.path == (*path, "edges", "links")
            yield replace(leaf, graph="edge_links" if is_link else name)


def _leaves(space: Any, root: str, path: Path, settings: EnvSettings) -> Iterator[Leaf]:
    where = dotted((root, *path))

    def leaf(kind: str, low: Any, high: Any, dtype: Any = None) -> Leaf:
        low, high = (np.asarray(x, np.float64).ravel() for x in np.broadcast_arrays(low, high))
        if kind == "discrete" and (high - low).max(initial=0) >= MAX_OPTIONS:
            raise InputError(
                f"{where} has over {MAX_OPTIONS:,} options. Split it, or make it a Box."
            )
        if (low == low[:1]).all() and (high == high[:1]).all():
            low, high = low[:1], high[:1]
        shape, name = tuple(map(int, space.shape)), np.dtype(dtype or space.dtype).name
        return Leaf(path, kind, shape, name, tuple(low.tolist()), tuple(high.tolist()))

    if isinstance(space, spaces.Dict):
        if not all(isinstance(key, str) for key in space):
            raise InputError(f"{where} is a Dict with keys that are not text. Rename them.")
        for key in sorted(space.spaces):
            yield from _leaves(space[key], root, (*path, key), settings)
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _leaves(part, root, (*path, index), settings)
    elif isinstance(space, spaces.Discrete):
        yield leaf("discrete", space.start, space.start + space.n - 1)
    elif isinstance(space, spaces.MultiDiscrete):
        yield leaf("discrete", space.start, space.start + space.nvec - 1)
    elif isinstance(space, spaces.MultiBinary):
        yield leaf("discrete" if root == "action" else "box", 0, 1)
    elif isinstance(space, spaces.Box):
        values = (space.high.astype(float) - space.low).max(initial=0) + 1
        few = space.dtype.kind == "b" or (
            space.dtype.kind != "f" and values <= settings.max_choices
        )
        yield leaf("discrete" if few and root == "action" else "box", space.low, space.high)
    elif root == "observation" and isinstance(space, spaces.Sequence):
        yield from _sequence(space, path, settings)
    elif root == "observation" and isinstance(space, spaces.Graph):
        yield from _graph(space, path, settings)
    elif root == "observation" and isinstance(space, spaces.Text):
        width = max(len(character.encode()) for character in space.character_set)
        yield Leaf(path, "text", (space.max_length * width,), "uint8", (0,), (255,))
    elif root == "observation" and type(space).__name__ == "MissionSpace":  # MiniGrid's text.
        yield Leaf(path, "text", (settings.text_bytes,), "uint8", (0,), (255,))
    else:
        raise InputError(
            f"Cannot train on {where}, a {type(space).__name__} space. "
            f"Use env.wrappers to turn it into one of {_SUPPORTED}."
        )


def to_space(leaves: Sequence[Leaf]) -> spaces.Space:
    """A space that holds the same values as the one that the leaves came from."""

    def one(leaf: Leaf) -> spaces.Space:
        if leaf.kind == "text":
            return spaces.Text(leaf.size, min_length=0, charset="".join(map(chr, range(32, 127))))
        low, high = (x.reshape(leaf.shape).astype(leaf.dtype) for x in leaf.safe_bounds())
        dtype: Any = np.dtype(leaf.dtype).type
        if leaf.kind != "discrete":
            return spaces.Box(low, high, dtype=dtype)
        count = high.astype(np.int64) - low + 1
        if not leaf.shape:
            return spaces.Discrete(int(count), start=int(low))
        return spaces.MultiDiscrete(count, start=low.astype(np.int64))

    return nest([(leaf.path, one(leaf)) for leaf in leaves], spaces.Dict, spaces.Tuple)
