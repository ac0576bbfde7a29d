"""The conventions that every kind of simulator and dataset is read by.

| what | where it is looked for |
|---|---|
| an action mask | `env.mask_key` in the observation or in `info`, or else the method below |
| another trainer's mask | under the names below. It is refused until `env.mask_key` names it |
| success | the keys below, in an episode's last `info` |
| Gym's old `reset` and `step` | refused, with the signatures below |
"""

from collections.abc import Iterable
from typing import Any

from r2d2.errors import SimulatorError

MASK_METHOD = "action_masks"
OTHER_MASKS = frozenset(
    {"action_masks", "avail_actions", "available_actions", "invalid_action_mask"}
    | {"legal_actions", "legal_moves", "valid_actions", "valid_action_mask"}
)
LIFE_LOST = "life_lost"  # A flag in an Atari game's `info`.
SUCCESS_KEYS = ("is_success", "success")
SIGNATURES = (
    "It must have `reset(self, *, seed=None, options=None)`, which returns the observation and "
    "`info`, and `step(self, action)`, which returns observation, reward, terminated, truncated, "
    "info"
)


def refuse_other_masks(names: Iterable[Any]) -> None:
    """For a run without a mask. `names` are the keys of an observation and of an `info`."""
    if found := OTHER_MASKS.intersection(names):
        key = min(found)
        raise SimulatorError(
            f"The environment gives {key!r}, which looks like an action mask. If it has 1 for "
            f"each allowed option, set env.mask_key={key}. To ignore it, set env.mask_key=null."
        )
