"""Ties a Discrete action to the items of a Sequence, or to the nodes of a Graph."""

from dataclasses import replace

from r2d2.config.environment import EnvSettings
from r2d2.data.spec import EnvSpec, Leaf, dotted
from r2d2.errors import InputError, nearest

_EDGES_FOR_EACH_NODE = 8


def with_items(spec: EnvSpec, settings: EnvSettings) -> EnvSpec:
    """With the room that each set needs, and with those marked whose items are scored."""
    one_choice = len(spec.choices) == 1 and not spec.continuous
    if settings.picks:
        _check_picks(spec, settings.picks, one_choice)

    def fitted(leaf: Leaf) -> Leaf:
        if leaf.sequence is None:
            return leaf
        picked = _key(leaf) == settings.picks
        room = spec.choices[0] if picked else leaf.shape[0]
        if leaf.is_edge:
            room = settings.max_edges or _EDGES_FOR_EACH_NODE * room
        leaf = replace(leaf, shape=(room, *leaf.shape[1:]))
        if not _can_be_picked(leaf):
            return leaf
        if settings.picks:
            return replace(leaf, scored="alone" if picked else "")
        return replace(leaf, scored="too" if one_choice and settings.item_scores else "")

    return replace(spec, observations=tuple(map(fitted, spec.observations)))


def _key(leaf: Leaf) -> str:
    """The name of its Sequence or Graph."""
    assert leaf.sequence is not None
    return dotted(leaf.sequence[:-1] if leaf.graph else leaf.sequence) or "observation"


def _can_be_picked(leaf: Leaf) -> bool:
    return leaf.kind == "present" and not leaf.critic and not leaf.is_edge


def _check_picks(spec: EnvSpec, key: str, one_choice: bool) -> None:
    keys = [_key(leaf) for leaf in spec.observations if _can_be_picked(leaf)]
    if key not in keys:
        hint = nearest(key, keys) or "Set env.picks=null."
        raise InputError(f"env.picks: the policy sees no Sequence or Graph {key!r}. {hint}")
    if not one_choice:
        raise InputError("env.picks needs an action that is one Discrete. Set env.picks=null.")
