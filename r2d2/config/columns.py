"""Reads `demos.columns`, which says what each column of a table is."""

from typing import Any

from r2d2.config.fields import choice
from r2d2.errors import InputError

Columns = dict[str, list[str]]  # The names of the columns in each role.

# Each role, with the other names that its columns have without being mapped.
ROLES = {
    "episode": ("episodes", "episode_id"),
    "observation": ("observations", "obs"),
    "next_observation": ("next_observations", "next_obs"),
    "action": ("actions",),
    "action_mask": ("action_masks",),
    "reward": ("rewards",),
    "terminal": ("terminals", "terminated", "terminations", "done", "dones"),
    "truncated": ("timeout", "timeouts", "truncations"),
}
ONE_COLUMN = ("reward", "terminal", "truncated")


def read_columns(written: dict[Any, Any]) -> Columns:
    """Null leaves a role to its usual names, and an empty list says that it has no column."""
    found: Columns = {}
    for key, value in written.items():
        role = choice(str(key), ROLES)
        if value is None:
            found.pop(role, None)
            continue
        names = value if isinstance(value, list) else [value]
        if any(type(name) is bool or not isinstance(name, str | int) for name in names):
            raise InputError(f"{role} must be a column's name or a list of names, not {value!r}")
        if role in ONE_COLUMN and len(names) > 1:
            raise InputError(f"{role} takes one column, not {len(names)}")
        found[role] = [str(name) for name in names]
    return found
