"""Turns the config that an earlier release stored into one of today's, which acts the same."""

from typing import Any

from r2d2.config.environment import FORMAT
from r2d2.config.variables import escaped


def migrated(tree: dict[str, Any], new_run: bool = False) -> dict[str, Any]:
    """A `new_run` only takes the old one's settings, and goes by today's rules."""
    if "format" not in tree:
        tree = _from_format_2(tree, new_run)
    return _from_format_3(tree, new_run) if tree["format"] == 3 else tree


def _from_format_3(tree: dict[str, Any], new_run: bool) -> dict[str, Any]:
    env, goals = tree.setdefault("env", {}), tree.get("goals", {})
    if not new_run:
        env["exempt"] = [*env.get("exempt", []), "contract"]
    if goals.get("relabel") == 4:  # The default, which applied only where there were goals.
        goals["relabel"] = None
    return tree | {"format": FORMAT}


def _from_format_2(tree: dict[str, Any], new_run: bool) -> dict[str, Any]:
    tree = {"format": 3} | escaped(tree)  # `${NAME}` was plain text.
    env, optimizer = tree.setdefault("env", {}), tree.get("optimizer", {})
    # Format 1 lacks these three keys.
    exempt = ["more_masks"] + ["masks"] * (not env.pop("find_masks", False))
    exempt += ["wrappers"] * env.pop("stateful_wrappers", True)
    rules = {"format": env.pop("reading", 1), "exempt": exempt}
    env |= {} if new_run else rules
    if optimizer.get("decay") == 1:  # It could not train.
        optimizer["decay"] = None
    return tree
